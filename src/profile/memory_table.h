#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "model/time_span.h"
#include "model/window.h"

namespace jetprof {

// The GPU memory of a process, of one of its ranges, or of one kind of its allocations.
struct MemoryProfile {
  ProcessId process = 0;
  std::optional<Name> range;
  std::string kind;

  uint64_t allocated_bytes = 0;
  uint64_t live_bytes = 0;  // At the end of the span, or of the process.
  uint64_t peak_bytes = 0;

  double growth_bytes = 0;  // Metric::kMemoryGrowth
  uint64_t rises = 0;       // Metric::kMemoryRises
  TimeSpan rising{kForeverNs, 0};
  TimeSpan seen{kForeverNs, 0};
};

// Bounded: what was seen longest ago is forgotten first.
class MemoryTable {
 public:
  static bool takes(Metric metric) {
    return metric >= Metric::kAllocatedBytes && metric <= Metric::kMemoryGrowth;
  }
  // `name` is that of the row's range or kind.
  void add(ProcessId process, const Name* name, const MetricRow& row, TimeSpan window);
  std::vector<MemoryProfile> list() const;

 private:
  std::map<std::tuple<ProcessId, bool, std::string, std::string>, MemoryProfile> holders_;
};

}  // namespace jetprof
