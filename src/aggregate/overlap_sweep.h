#pragma once

#include <vector>

#include "aggregate/open_windows.h"

namespace jetprof {

// Measures Overlap. Overlap does not add up from parts, so operations wait here, in a bounded
// buffer, until they can be taken in order of their start.
class OverlapSweep {
 public:
  explicit OverlapSweep(OpenWindows& windows) : windows_(windows) {}

  // False if it comes too late: operations that start after it have been swept.
  bool add(const GpuEvent& event) {
    if (event.start_ns < swept_until_ns_) return false;
    waiting_.push_back(
        {event.start_ns, event.start_ns + event.duration_ns, event.kind, event.device});
    if (waiting_.size() >= kMaxWaiting) sweep_older_half();
    return true;
  }

  void sweep_until(int64_t time_ns);

 private:
  static constexpr size_t kMaxWaiting = 32768;

  struct Interval {
    int64_t start_ns;
    int64_t end_ns;
    NameKind kind;
    GpuIndex gpu;
  };

  void sort_waiting();
  void sweep_older_half();
  void sweep_first(size_t count);
  void sweep(const Interval& interval);
  void extend(int64_t Overlap::*figure, const Interval& interval, int64_t end_ns);
  TimeSpan credit_one_of_several(int64_t Overlap::*figure, GpuIndex gpu, TimeSpan span);

  OpenWindows& windows_;
  std::vector<Interval> waiting_;
  size_t sorted_count_ = 0;
  int64_t swept_until_ns_ = 0;
  // All that was swept starts no later than what comes next. So from that start on, what is
  // already running is known from the time until which each figure holds.
  std::vector<Overlap> ends_ns_ = {{}};  // By GPU.
  Overlap any_ends_ns_;                  // Kept only once there are several.
};

}  // namespace jetprof
