#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "model/record.h"
#include "model/sample.h"
#include "model/units.h"

namespace jetprof {

struct AggregatorOptions {
  int64_t window_ns = kSecondNs;
  // Samples of one sensor that lie further apart than this are a gap, which no integral bridges.
  int64_t sensor_gap_ns = 2500 * kMillisecondNs;
  // Selects the ranges and kernels whose start-to-start periods are kept. May be empty.
  std::function<bool(const Name&)> is_frame;
  // Writes every event in Trace records too, until this many are written.
  uint64_t trace_events = 0;
};

// Like launches. `bytes` is their sum.
struct LaunchSums : Launch {
  uint64_t calls = 0;
};

// The time of such launches. It has no calls if there is no sample to go by.
struct Estimate {
  Totals totals;
  Histogram histogram;
  uint64_t timed_calls = 0;
  double bias_ns = 0;
  double variance_ns2 = 0;
};

// Events and samples in, NameList, Summary and Trace records out, in bounded memory. Live and
// imported events both pass through here. The caller writes RunInfo, ProcessInfo and RunEnd.
// Times and durations are not negative; events may come in any order. Not thread-safe.
class Aggregator {
 public:
  Aggregator(AggregatorOptions options, RecordSink& sink);
  ~Aggregator();

  // Finds or defines a name and holds it. Ids stay valid until as many release() calls.
  NameId name(NameKind kind, std::string_view text, std::string_view domain = {});
  void hold(NameId name);
  void release(NameId name);
  bool is_frame(NameId name) const;
  const Name* find(NameId name) const;

  // `ranges` were open at the launch; nothing if the launch is not known.
  void add(const GpuEvent& event, std::optional<OpenRanges> ranges,
           RangeSource source = RangeSource::kOwnThread);
  // `ranges` is nothing for launches that were shed.
  void add(ProcessId process, const LaunchSums& launches, const Estimate& estimate,
           std::optional<OpenRanges> ranges);
  // Both count in the window in which the frame's range ended.
  void add_latency(const RangeEvent& frame, int64_t latency_ns);
  void add(const RangeEvent& frame, const WorstFrame& worst);
  void add(const ApiEvent& event, OpenRanges ranges);
  // Calls whose duration is an estimate, and the sample that such estimates come from.
  void add_estimated(const ApiEvent& event, OpenRanges ranges, uint64_t calls);
  void add_drawn_call(const ApiEvent& event, double variance_ns2);
  // `held_ns` of it were the profiler's own, and stay out of every table. A trace has it whole.
  void add(const RangeEvent& event, int64_t held_ns = 0);
  void add(const Sample& sample, const std::vector<SensorInfo>& sensors);
  void add(Note note);
  void add(int64_t time_ns, ProcessId process, const MetricRow& row, GpuIndex gpu = 0);
  // Recording is off while `who`, a process or 0 for the collector, or anyone else has it off.
  void set_recording(int64_t time_ns, ProcessId who, bool on);
  // Events of which only the totals are known. They are not counted as loss here.
  void add_totals(int64_t time_ns, ProcessId process, NameId name, const Totals& totals);
  void add_loss(int64_t time_ns, ProcessId process, const Loss& loss);
  void add_cupti_overhead(int64_t time_ns, ProcessId process, int64_t duration_ns);

  // The caller has added all of its events.
  void end_process(ProcessId process);
  // The caller has added all GPU events that start before this. Overlap is swept up to here.
  void sweep_gpu_until(int64_t time_ns);

  // Writes one Summary with every window that ends by `summary.time_ns`. The caller fills in the
  // time, and the watermark and cost if it has them.
  void close_windows(Summary summary);
  // The same at the end of the run: sweeps all overlap and writes the open windows too.
  void finish(Summary summary);

  // The end of the window that holds `time_ns`.
  int64_t window_end_ns(int64_t time_ns) const;
  // Windows that have not begun get this length.
  void set_window_ns(int64_t window_ns);
  // A long window that is open now ends after a whole number of seconds, as soon as it can.
  void cut_window_short(int64_t now_ns);

  // Defines every name in use to another sink, one that joins a run late.
  void write_names(RecordSink& sink) const;

  // Writes events whose names are still held, for the flight recorder.
  void write_trace(Trace trace);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace jetprof
