#pragma once

// All that another profiler recorded, as model values in memory.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "model/events.h"
#include "model/run.h"

namespace jetprof {

// An NVTX range or mark. `event.parent` is not filled in.
struct RecordedRange {
  RangeEvent event;
  bool pushed = true;       // By push and pop; else by start and end, which need not nest.
  bool finished = true;     // If not, it lasts to the end of the recording.
  uint32_t end_thread = 0;  // The one that closed it.
};

// Time that CUPTI says it took from the program.
struct RecordedOverhead {
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  ProcessId process = 0;
};

struct Recording {
  RunInfo run;
  int64_t end_ns = 0;
  std::vector<Name> names;             // By NameId; the first is kNoName's.
  std::vector<ProcessInfo> processes;  // By ProcessId - 1.
  std::vector<uint64_t> dropped;       // By ProcessId - 1: records without valid times.
  // Each by start. Of two ranges that start together, the longer comes first.
  std::vector<GpuEvent> gpu;
  std::vector<ApiEvent> api;
  std::vector<RecordedRange> ranges;
  std::vector<RecordedOverhead> overhead;
  std::vector<std::string> warnings;  // The source tool's own.
};

class Database;

// Reads a database of nvprof or nsys. `label` names the file in messages. Throws Error.
Recording read_database(const Database& database);
Recording read_database(const std::string& path, const std::string& label);

// One thing that a thread of the program did.
struct CpuStep {
  enum class Kind : uint8_t { kClose, kOpen, kMark, kCall };

  int64_t time_ns = 0;
  Kind kind = Kind::kCall;
  uint32_t index = 0;  // Into Recording::api for a call, else into Recording::ranges.
};

// In the order in which they happened. A range holds its first nanosecond, but not its last.
std::vector<CpuStep> cpu_steps(const Recording& recording);

// Identifies a thread or a correlation id, which are unique only within a process.
constexpr uint64_t in_process(ProcessId process, uint32_t id) {
  return uint64_t{process} << 32 | id;
}

}  // namespace jetprof
