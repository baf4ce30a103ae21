#pragma once

// Everything that jetprof says about a profile. make_report() works out each figure and its trust
// once. The text, the JSON documents, the page, /metrics, `top` and the exports only render it.
// Strings hold names from the user's program, and are not yet safe to print.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/counters.h"
#include "analysis/figure.h"
#include "analysis/findings/findings.h"
#include "analysis/frames.h"
#include "analysis/gate.h"
#include "analysis/history.h"
#include "analysis/notices.h"
#include "analysis/occupancy.h"
#include "analysis/warm_up.h"
#include "report/graphs.h"
#include "report/worst_frames.h"

namespace jetprof {

// Live views call this much of the end of a run its present.
inline constexpr int64_t kPresentNs = 30 * kSecondNs;

// The durations of some calls.
struct Spread {
  uint64_t calls = 0;
  Duration total, min, max, p50, p99;
  MeanDuration mean;
  Histogram histogram;
};

// A metric of the catalogue that has a title.
struct Measurement {
  const MetricKind* kind = nullptr;
  double value = 0;
};
using Measurements = std::vector<Measurement>;

struct ReportRow : Spread {
  Name name;
  std::string title;                    // A kernel's full demangled name; else name.text.
  std::optional<uint64_t> timed_calls;  // If the times come from a sample.
  Share share;                          // Of its table's total.

  Bytes bytes;  // Copies and memsets, like the next one.
  Throughput throughput;
  Count pageable_calls;  // Copies, like the next one.
  Bytes pageable_bytes;
  std::optional<Occupancy> occupancy;
  std::optional<KernelCounters> counters;

  Duration gpu;  // Ranges: launched inside, nested ranges included.
  uint64_t gpu_calls = 0;
  Bytes allocated_bytes, live_bytes;  // Ranges that allocate GPU memory.
  std::vector<InsideShare> inside;    // Their times are as sure as `gpu`.
  Measurements measurements;
};

// Each with the largest total first.
struct Tables {
  std::vector<ReportRow> gpu, api, ranges;
};

struct ProcessReport {
  ProcessInfo info;
  Duration gpu;
  uint64_t gpu_calls = 0, kernels = 0, api_calls = 0, range_calls = 0;
  std::vector<OnGpu<StreamRow>> streams;
  Measurements measurements;
  Tables tables;  // With ProfileOptions::by_process.
  // All of it, then each kind, then the ranges with the most that is live first.
  std::vector<MemoryProfile> gpu_memory;
};

struct GpuReport {
  GpuIndex index = 0;
  std::string name;
  Overlap overlap;
};

// Unknown if nobody looked, or the source has no times.
struct GpuUse {
  Duration busy;  // Each overlap is as sure as this.
  Overlap overlap;
  Share busy_share;
  int64_t observed_ns = 0;  // What that is a share of: the time for which all is known.
  std::vector<GpuReport> gpus;
};

struct FrameReport {
  std::string typed;
  uint64_t count = 0;  // If it is 0, nothing below is known.
  Name name;
  std::string title;
  bool is_range = false;
  Spread duration;  // If the frame is a kernel, these are that kernel's.
  Spread period;    // Start to start.
  Rate rate;
  MeanDuration gpu;
  Share busy_share;
  BusyDuringFrames::Basis busy_basis = BusyDuringFrames::Basis::kAllWork;
  std::optional<int64_t> deadline_ns;
  Count deadline_misses;
  Share missed_share;
  std::optional<FrameEnergy> energy;
  Spread latency;  // To the end of the GPU work, of the frames for which that is known.
  Count late_frames;
  std::vector<WorstFrameReport> worst;
  std::string energy_refusal;
  std::string energy_sharing;  // A sentence, if the energy also pays for other work.
  std::string process;         // Its label, if other processes ran the frame at the same time.
  ProcessId process_id = 0;    // The latest that ran it.

  // "infer", or "infer in camera (pid 4242)".
  std::string label() const { return process.empty() ? typed : typed + " in " + process; }

  // A kernel marks a frame but is not one, so its periods stand for the frame if they are known.
  bool goes_by_period() const { return !is_range && period.calls > 0; }
  const Spread& timing() const { return goes_by_period() ? period : duration; }
  // A range may only queue its work, so latency says more where it is known for most frames.
  bool goes_by_latency() const { return is_range && 2 * latency.calls > count; }
  const Spread& time_taken() const { return goes_by_latency() ? latency : timing(); }
};

struct SensorReport : SensorSummary {
  const SensorKind* kind = nullptr;
  bool is_present = false;  // It was read within kPresentNs of the end.
};

struct RunReport : RunProfile {
  Ending ending = Ending::kClean;
};

struct CostReport {
  std::optional<OwnCost> collector;  // Of the whole run, whatever the span.
  Share core_share;
  Duration cupti_overhead;
  Duration light_time;  // What the light level took inside the programs,
  Share light_share;    // and its share of their time in frames, launches and waits.
};

struct Report : Tables {
  RunInfo run;  // The first of `runs`.
  std::vector<RunReport> runs;
  TimeSpan span;
  std::string gpu_names;
  std::vector<std::string> answer;  // The sentences that it opens with.

  std::vector<ReportRow> marks;
  ReportRow no_range;  // Has only a name, gpu, gpu_calls and inside.
  Duration gpu_total, api_total;
  uint64_t gpu_calls = 0, api_calls = 0;
  std::optional<uint64_t> timed_gpu_calls;  // At the light level.
  Totals inherited;                         // GPU work that counts in another thread's ranges.
  GpuUse use;
  std::vector<GraphReport> graphs;
  std::vector<ProcessReport> processes;

  std::optional<FrameReport> frame;
  std::vector<FrameReport> other_frames;
  std::optional<std::string> suggested_frame;  // If there is no frame.
  std::optional<WarmUp> warm_up;
  Findings findings;
  std::optional<Gate> gate;  // If limits were given.

  std::map<std::string, SensorReport> sensors;
  Energy energy;  // The module's, in `energy_ns` of readings.
  int64_t energy_ns = 0;
  Timeline timeline;
  std::vector<Share> busy_by_slot;
  std::vector<Note> notes;
  std::vector<Snapshot> snapshots;
  uint64_t traced_events = 0;

  bool complete = false;
  std::vector<Missing> missing;
  std::vector<std::string> warnings;
  std::vector<TimeSpan> warning_spans;  // Warning::span of each.
  std::optional<NoGpuData> no_gpu_data;
  Pauses pauses;
  Duration recording_off;
  std::string pauses_in_words;
  Loss loss;
  uint64_t missing_windows = 0;
  CostReport cost;

  bool has_times() const { return span.duration_ns() > 0; }
  // Of `frame` and `other_frames`, those that ran.
  std::vector<const FrameReport*> frames() const;
  const ReportRow& row(const InsideShare& share) const;
};

Report make_report(Profile profile, const std::vector<Limit>& limits = {});

Spread spread_of(Timing timing);
Spread spread_in_window(const Row& row, Content content);

}  // namespace jetprof
