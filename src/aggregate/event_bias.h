#pragma once

// Two events around a launch measure more than its work. This takes that surplus off, by what the
// same device has shown of it.

#include <array>
#include <optional>

#include "model/events.h"

namespace jetprof {

struct EventPair {
  double elapsed_ns = 0;
  double cpu_ns = 0;  // From the return of the first record to that of the second.
  std::optional<double> empty_pair_ns;  // What two events with nothing between them measured.
  Queueing queueing = Queueing::kIdle;
  double launch_ns = cpu_ns;  // The launch call's part of cpu_ns.
};

struct TimedWork {
  double duration_ns = 0;
  double doubt_ns = 0;   // How much of the bias may remain, either way.
  bool is_poor = false;  // The CPU was held up between the events.
};

class EventBias {
 public:
  TimedWork remove_from(const EventPair& pair, NameKind kind);

 private:
  class RecentMedian {
   public:
    void add(double value) { values_[count_++ % values_.size()] = value; }
    std::optional<double> get() const;
    std::optional<double> least() const;

   private:
    std::array<double, 15> values_{};
    size_t count_ = 0;
  };

  RecentMedian empty_pair_ns_, idle_empty_pair_ns_, cpu_ns_;
};

}  // namespace jetprof
