#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "model/time_span.h"

namespace jetprof {

// A process's resident memory at a few times that are spread over its life.
class MemoryTrend {
 public:
  struct Reading {
    int64_t time_ns = 0;
    double bytes = 0;
  };

  // Readings may come in any order.
  void add(Reading reading) {
    const auto step_of = [&](const Reading& each) { return each.time_ns >> step_bits_; };
    const auto place = std::ranges::lower_bound(readings_, step_of(reading), {}, step_of);
    if (place != readings_.end() && step_of(*place) == step_of(reading)) return;
    readings_.insert(place, reading);
    while (readings_.size() > kMaxReadings) {
      ++step_bits_;
      const auto in_one_step = [&](Reading a, Reading b) { return step_of(a) == step_of(b); };
      readings_.erase(std::unique(readings_.begin(), readings_.end(), in_one_step),
                      readings_.end());
    }
  }

  // The first and the last in `span`, if it has two.
  std::optional<std::pair<Reading, Reading>> ends_within(TimeSpan span) const {
    const auto first = std::ranges::lower_bound(readings_, span.from_ns, {}, &Reading::time_ns);
    const auto end = std::ranges::lower_bound(readings_, span.to_ns, {}, &Reading::time_ns);
    return end - first < 2 ? std::nullopt : std::optional(std::pair(*first, end[-1]));
  }

 private:
  static constexpr size_t kMaxReadings = 64;

  std::vector<Reading> readings_;  // By time, one in each step.
  int step_bits_ = 33;             // Of nanoseconds: 8.6 s.
};

}  // namespace jetprof
