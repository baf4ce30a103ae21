#pragma once

#include <deque>
#include <map>

#include "aggregate/process_tables.h"

namespace jetprof {

struct OpenWindow {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  std::map<std::pair<ProcessId, GpuIndex>, ProcessTables> processes;
  std::map<std::tuple<ProcessId, GpuIndex, Content>, ProcessTables> derived;
  KeyedRows<SensorRow> sensors;
  Overlap overlap;
  std::vector<GpuOverlap> gpu_overlaps;  // As in Window.
  Pauses pauses;
  uint32_t mark_notes = 0;
};

// Divides time into windows and keeps those that have data. Asking for a window that was already
// taken opens a new, empty one for the same span: a delta.
class OpenWindows {
 public:
  explicit OpenWindows(int64_t window_ns) : grids_{{0, window_ns}} {}

  OpenWindow& at(int64_t time_ns) {
    if (last_ == nullptr || time_ns < last_->start_ns || time_ns >= last_->end_ns) seek(time_ns);
    return *last_;
  }

  ProcessTables& at(int64_t time_ns, ProcessId process, GpuIndex gpu = 0) {
    OpenWindow& window = at(time_ns);
    if (last_tables_ == nullptr || last_key_ != std::pair(process, gpu)) seek(window, process, gpu);
    return *last_tables_;
  }

  ProcessTables& derived_at(int64_t time_ns, ProcessId process, GpuIndex gpu, Content content) {
    return at(time_ns)
        .derived.try_emplace({process, gpu, content}, process, gpu, content)
        .first->second;
  }

  // Calls `take(OpenWindow&, TimeSpan)` for each window's part of `span`.
  void divide(TimeSpan span, const auto& take) {
    // A damaged record may claim to last for years; it must not open a window for each second.
    constexpr int kMaxWindows = 3600;
    for (int count = 1; span.from_ns < span.to_ns; ++count) {
      OpenWindow& window = at(span.from_ns);
      const int64_t until_ns =
          count < kMaxWindows ? std::min(span.to_ns, window.end_ns) : span.to_ns;
      take(window, TimeSpan{span.from_ns, until_ns});
      span.from_ns = until_ns;
    }
  }

  int64_t window_end_ns(int64_t time_ns) const { return span_of(time_ns).second; }
  // The end of the latest window that has been opened or taken.
  int64_t latest_end_ns() const { return latest_end_ns_; }
  void set_window_ns(int64_t window_ns);
  void cut_short(int64_t now_ns);

  std::vector<Window> take_until(int64_t end_ns);

 private:
  struct Grid {
    int64_t start_ns;
    int64_t window_ns;
  };

  std::pair<int64_t, int64_t> span_of(int64_t time_ns) const;
  void seek(int64_t time_ns);
  void seek(OpenWindow& window, ProcessId process, GpuIndex gpu);

  std::deque<Grid> grids_;  // By start. A new one begins each time the length changes.
  std::map<int64_t, OpenWindow> open_;
  int64_t latest_end_ns_ = 0;
  OpenWindow* last_ = nullptr;
  ProcessTables* last_tables_ = nullptr;
  std::pair<ProcessId, GpuIndex> last_key_;
};

}  // namespace jetprof
