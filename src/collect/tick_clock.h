#pragma once

#include <cstdint>

#include "ring/ticks.h"

namespace jetprof {

// Turns ticks of one source into the run's time, by comparing it with CLOCK_MONOTONIC.
class TickClock {
 public:
  TickClock(ring::TickSource source, int64_t origin_ns);

  // Call before each use. The first call may wait for up to two milliseconds.
  void update();

  // As doubles, so that a forged value can be told before it overflows.
  double time_ns(uint64_t ticks) const {
    return anchor_time_ns_ +
           static_cast<double>(static_cast<int64_t>(ticks - anchor_.ticks)) * ns_per_tick_;
  }
  double duration_ns(uint64_t ticks) const {
    return static_cast<double>(ticks) * ns_per_tick_ + 0.5;
  }

 private:
  struct Pair {
    uint64_t ticks = 0;
    int64_t monotonic_ns = 0;
  };

  Pair read_pair() const;

  ring::TickSource source_;
  int64_t origin_ns_;
  Pair base_;    // The rate is measured from here.
  Pair anchor_;  // Times are measured from here.
  double anchor_time_ns_ = 0;
  double ns_per_tick_ = 0;
  int64_t measured_over_ns_ = 0;
};

}  // namespace jetprof
