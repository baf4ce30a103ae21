#pragma once

// nvprof's summary and GPU trace, in its layout, for people and scripts that know it.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "report/report.h"

namespace jetprof {

// nvprof's -u.
enum class NvprofUnits : uint8_t { kAuto, kColumn, kSeconds, kMs, kUs, kNs };
// "auto", "col", "s", "ms", "us" or "ns". Throws Error.
NvprofUnits parse_nvprof_units(std::string_view text);

struct NvprofOptions {
  bool csv = false;
  NvprofUnits units = NvprofUnits::kAuto;
  bool gpu_only = false;                // --print-gpu-summary
  std::string prefix = "======== ";     // Of message lines; a live run has "==PID== ".
  CounterSet counters = kEveryCounter;  // --metrics
};

// One message line. nvprof does not quote these, so in CSV an apostrophe goes before whatever a
// spreadsheet would take for the start of a formula or of a quoted cell.
std::string nvprof_message(const NvprofOptions& options, std::string_view text);

// Message lines that say what is missing or doubtful.
std::string nvprof_warnings(const Report& report, const NvprofOptions& options = {});

// From "Profiling result:" on, with the NVTX section. Warnings come first, as message lines.
std::string nvprof_summary(const Report& report, const NvprofOptions& options = {});

// From "Metric result:" on. Empty if the report has no hardware counters.
std::string nvprof_metrics(const Report& report, const NvprofOptions& options = {});

// Keeps the GPU events of a run's Trace records: those of --trace, or else those of its snapshots.
class NvprofTrace : public RecordSink {
 public:
  void write(const Record& record) override;
  size_t size() const { return events_.size(); }

  // Passes the table to `out` in pieces, since it can be large. It lists the events that end in
  // `span`.
  void print(const NvprofOptions& options, const std::function<void(std::string_view)>& out,
             TimeSpan span = {0, kForeverNs});

 private:
  std::unordered_map<NameId, Name> names_;  // Of GPU work.
  std::map<std::pair<ProcessId, GpuIndex>, std::string> devices_;
  std::vector<GpuEvent> events_;
  bool whole_trace_ = false;
};

}  // namespace jetprof
