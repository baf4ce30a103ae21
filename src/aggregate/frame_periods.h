#pragma once

#include <map>
#include <vector>

#include "aggregate/open_windows.h"

namespace jetprof {

// Turns the starts of frames, which arrive out of order, into start-to-start periods.
class FramePeriods {
 public:
  explicit FramePeriods(OpenWindows& windows) : windows_(windows) {}

  void add(int64_t start_ns, ProcessId process, NameId name);
  // The time across this is no period, for one `process` or with 0 for all.
  void interrupt(int64_t time_ns, ProcessId process = 0) { add(time_ns, process, kNoName); }
  // Of every name, unless `only` gives one.
  void sweep_until(int64_t time_ns, NameId only = kNoName);
  void forget(NameId name);

 private:
  using Source = std::pair<ProcessId, NameId>;

  OpenWindows& windows_;
  std::vector<std::pair<int64_t, Source>> waiting_;
  std::map<Source, int64_t> last_start_ns_;
};

}  // namespace jetprof
