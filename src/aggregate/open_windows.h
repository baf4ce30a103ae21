#pragma once

#include <deque>
#include <map>

#include "aggregate/process_tables.h"

namespace jetprof {

struct OpenWindow {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  std::map<ProcessId, ProcessTables> processes;
  KeyedRows<SensorRow> sensors;
  Overlap overlap;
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

  ProcessTables& at(int64_t time_ns, ProcessId process) {
    OpenWindow& window = at(time_ns);
    if (last_tables_ == nullptr || last_process_ != process) {
      last_tables_ = &window.processes.try_emplace(process, process).first->second;
      last_process_ = process;
    }
    return *last_tables_;
  }

  int64_t window_end_ns(int64_t time_ns) const { return span_of(time_ns).second; }
  // The end of the latest window that has been opened or taken.
  int64_t latest_end_ns() const { return latest_end_ns_; }
  void set_window_ns(int64_t window_ns);

  std::vector<Window> take_until(int64_t end_ns);

 private:
  struct Grid {
    int64_t start_ns;
    int64_t window_ns;
  };

  std::pair<int64_t, int64_t> span_of(int64_t time_ns) const;
  void seek(int64_t time_ns);

  std::deque<Grid> grids_;  // By start. A new one begins each time the length changes.
  std::map<int64_t, OpenWindow> open_;
  int64_t latest_end_ns_ = 0;
  OpenWindow* last_ = nullptr;
  ProcessTables* last_tables_ = nullptr;
  ProcessId last_process_ = 0;
};

}  // namespace jetprof
