#include "aggregate/aggregator.h"

#include <array>
#include <cmath>
#include <unordered_set>

#include "aggregate/frame_periods.h"
#include "aggregate/name_table.h"
#include "aggregate/open_windows.h"
#include "aggregate/overlap_sweep.h"
#include "aggregate/pause_sweep.h"
#include "model/fold_counters.h"

namespace jetprof {
namespace {

constexpr uint32_t kMarkNotesPerWindow = 4;
constexpr size_t kMaxNotesPerSummary = 1024;
constexpr double kClockedCallBias = 0.02;  // Reading the clock makes a call this much longer.
constexpr size_t kEventsPerTrace = 16384;

Metric metric_of(RangeSource source) {
  return source == RangeSource::kInherited ? Metric::kInheritedGpuTime : Metric::kDeclinedGpuTime;
}

size_t event_count(const Trace& trace) {
  return trace.gpu.size() + trace.api.size() + trace.ranges.size();
}

}  // namespace

class Aggregator::State {
 public:
  State(AggregatorOptions chosen, RecordSink& out) : options(std::move(chosen)), sink(out) {}

  ProcessTables::NamedRow& row(ProcessTables& tables, NameId name) {
    ProcessTables::NamedRow* found = tables.find_row(name);
    return found != nullptr ? *found : new_row(tables, name);
  }

  ProcessTables::NamedRow& count(ProcessTables& tables, NameId name, int64_t duration_ns) {
    ProcessTables::NamedRow& named = row(tables, name);
    named.row.totals.add(duration_ns);
    named.row.histogram.add(duration_ns);
    return named;
  }

  void count_inside(ProcessTables& tables, NameId range, NameId name, NameKind kind,
                    int64_t duration_ns) {
    count_inside(tables, range, name, kind, {1, duration_ns, duration_ns, duration_ns});
  }

  void count_inside(ProcessTables& tables, NameId range, NameId name, NameKind kind,
                    const Totals& totals) {
    if (!tables.add_inside(range, name, totals)) count_as_other(tables, range, kind, totals);
  }

  template <typename Event>
  void keep(std::vector<Event> Trace::*list, const Event& event) {
    if (traced_events < options.trace_events) keep_slowly(list, event);
  }

  void write_pending_trace() {
    if (event_count(trace) == 0) return;
    names.write_defined(sink);
    sink.write(std::exchange(trace, {}));
  }

  void write_summary(Summary summary, int64_t until_ns) {
    range_periods.sweep_until(INT64_MAX);
    summary.windows = windows.take_until(until_ns);
    summary.notes = std::exchange(notes, {});
    write_pending_trace();
    names.write_defined(sink);
    sink.write(std::move(summary));
    names.write_retired(until_ns, sink);
  }

  struct Sensor {
    NameId name = kNoName;
    std::optional<int64_t> last_ns;
    double last_value = 0;
  };

  const AggregatorOptions options;
  RecordSink& sink;
  NameTable names;
  std::unordered_set<NameId> frame_names;
  std::array<NameId, 16> other_names{};
  OpenWindows windows{options.window_ns};
  OverlapSweep overlap{windows};
  PauseSweep pauses{windows};
  FramePeriods kernel_periods{windows};
  FramePeriods range_periods{windows};
  std::vector<Sensor> sensors;
  std::vector<Note> notes;
  Trace trace;
  uint64_t traced_events = 0;

 private:
  [[gnu::noinline]] void count_as_other(ProcessTables& tables, NameId range, NameKind kind,
                                        Totals totals) {
    NameId& other = other_names[static_cast<size_t>(kind)];
    if (other == kNoName) other = names.hold({kind, std::string(kOtherName)});
    tables.add_inside(range, other, totals, true);
  }

  [[gnu::noinline]] ProcessTables::NamedRow& new_row(ProcessTables& tables, NameId id) {
    const Name* name = names.find(id);
    return tables.add_row(
        {{id}, frame_names.contains(id), name != nullptr && name->kind == NameKind::kMark});
  }

  template <typename Event>
  [[gnu::noinline]] void keep_slowly(std::vector<Event> Trace::*list, const Event& event) {
    (trace.*list).push_back(event);
    if (event_count(trace) >= kEventsPerTrace) write_pending_trace();
    if (++traced_events < options.trace_events) return;
    notes.push_back({event.start_ns, NoteKind::kWarning,
                     "The trace stops at its limit of " + std::to_string(traced_events) +
                         " events; the summaries go on. --trace-limit raises it."});
  }
};

Aggregator::Aggregator(AggregatorOptions options, RecordSink& sink)
    : state_(std::make_unique<State>(std::move(options), sink)) {}

Aggregator::~Aggregator() = default;

NameId Aggregator::name(NameKind kind, std::string_view text, std::string_view domain) {
  State& s = *state_;
  FoldBuffer buffer;
  if (kind == NameKind::kRange || kind == NameKind::kMark) text = fold_counters(text, buffer);
  const NameId id = s.names.hold({kind, std::string(text), std::string(domain)});
  if (s.names.holders(id) == 1 && s.options.is_frame && s.options.is_frame(*s.names.find(id))) {
    s.frame_names.insert(id);
  }
  return id;
}

void Aggregator::hold(NameId name) { state_->names.hold(name); }

bool Aggregator::is_frame(NameId name) const { return state_->frame_names.contains(name); }

void Aggregator::release(NameId name) {
  State& s = *state_;
  s.names.release(name, s.windows.latest_end_ns());
  if (s.names.holders(name) == 0 && s.frame_names.erase(name) > 0) {
    s.kernel_periods.forget(name);
    s.range_periods.forget(name);
  }
}

const Name* Aggregator::find(NameId name) const { return state_->names.find(name); }

[[gnu::flatten]] void Aggregator::add(const GpuEvent& event, std::optional<OpenRanges> ranges,
                                      RangeSource source) {
  State& s = *state_;
  const bool in_time = s.overlap.add(event);
  ProcessTables& tables =
      s.windows.at(event.start_ns + event.duration_ns, event.process, event.device);
  ProcessTables::NamedRow& named = s.count(tables, event.name, event.duration_ns);
  named.row.bytes += event.bytes;
  if (event.kind == NameKind::kKernel) {
    const LaunchShape& shape = event.shape;
    tables.add_shape({event.name, uint32_t{shape.block_x} * shape.block_y * shape.block_z,
                      shape.registers_per_thread,
                      shape.static_shared_bytes + shape.dynamic_shared_bytes, 1});
  } else if (event.kind == NameKind::kMemcpy && (event.source == MemoryKind::kPageable ||
                                                 event.destination == MemoryKind::kPageable)) {
    ++named.row.pageable_calls;
    named.row.pageable_bytes += event.bytes;
  }
  const int64_t ns = event.duration_ns;
  tables.add_stream({event.stream, event.kind, {1, ns, ns, ns}});
  if (!in_time) ++tables.loss().late;
  if (!ranges) {
    ++tables.loss().unattributed;
  } else if (ranges->empty()) {
    s.count_inside(tables, kNoName, event.name, event.kind, event.duration_ns);
  } else {
    for (const NameId range : *ranges) {
      s.count_inside(tables, range, event.name, event.kind, event.duration_ns);
    }
  }
  if (source != RangeSource::kOwnThread) {
    tables.add_metric({metric_of(source), kNoName, kNoName,
                       MetricSum::of(static_cast<double>(event.duration_ns))});
  }
  if (named.is_frame) s.kernel_periods.add(event.start_ns, event.process, event.name);
  s.keep(&Trace::gpu, event);
}

void Aggregator::add(ProcessId process, const LaunchSums& launches, const Estimate& estimate,
                     std::optional<OpenRanges> ranges) {
  State& s = *state_;
  const bool is_timed = estimate.totals.calls != 0;
  const Totals totals = is_timed ? estimate.totals : Totals{launches.calls, 0, 0, 0};
  ProcessTables& tables = s.windows.derived_at(launches.time_ns, process, launches.device,
                                               is_timed ? Content::kEstimated : Content::kUntimed);
  const NameId name = launches.name;
  const bool pageable = launches.pageable;
  s.row(tables, name)
      .row.merge({name, totals, estimate.histogram, launches.bytes, pageable ? launches.calls : 0,
                  pageable ? launches.bytes : 0});
  const auto add_error = [&](NameId of_name, NameId range) {
    const auto add = [&](Metric metric, double value) {
      if (value != 0) tables.add_to_single_metric({metric, of_name, range, MetricSum::of(value)});
    };
    add(Metric::kTimeBias, estimate.bias_ns);
    add(Metric::kTimeVariance, estimate.variance_ns2);
    if (range == kNoName) add(Metric::kTimedCalls, static_cast<double>(estimate.timed_calls));
  };
  add_error(kNoName, kNoName);
  add_error(name, kNoName);
  const MetricSum times{totals.calls, static_cast<double>(totals.total_ns),
                        static_cast<double>(totals.min_ns), static_cast<double>(totals.max_ns)};
  if (launches.graph != kNoName) {
    tables.add_metric({Metric::kGraphTime, kNoName, launches.graph, times});
    add_error(kNoName, launches.graph);
    if (!is_timed) {
      tables.add_to_single_metric({Metric::kUntimedCalls, kNoName, launches.graph,
                                   MetricSum::of(static_cast<double>(totals.calls))});
    }
  }
  if (!ranges) return;

  tables.add_shape({name, launches.threads_per_block, launches.registers_per_thread,
                    launches.shared_bytes, launches.calls});
  tables.add_stream({launches.stream, launches.kind, totals});
  if (ranges->empty()) s.count_inside(tables, kNoName, name, launches.kind, totals);
  for (const NameId range : *ranges) {
    s.count_inside(tables, range, name, launches.kind, totals);
    add_error(kNoName, range);
  }
  if (launches.range_source != RangeSource::kOwnThread) {
    tables.add_metric({metric_of(launches.range_source), kNoName, kNoName, times});
  }
}

void Aggregator::add_latency(const RangeEvent& frame, int64_t latency_ns) {
  State& s = *state_;
  s.count(s.windows.derived_at(frame.start_ns + frame.duration_ns, frame.process, 0,
                               Content::kLatencies),
          frame.name, latency_ns);
}

void Aggregator::add(const RangeEvent& frame, const WorstFrame& worst) {
  state_->windows
      .derived_at(frame.start_ns + frame.duration_ns, frame.process, 0, Content::kLatencies)
      .add_worst_frame(worst);
}

[[gnu::flatten]] void Aggregator::add(const ApiEvent& event, OpenRanges ranges) {
  State& s = *state_;
  ProcessTables& tables = s.windows.at(event.start_ns + event.duration_ns, event.process);
  s.count(tables, event.name, event.duration_ns);
  for (const NameId range : ranges) {
    s.count_inside(tables, range, event.name, NameKind::kApi, event.duration_ns);
  }
  s.keep(&Trace::api, event);
}

void Aggregator::add_estimated(const ApiEvent& event, OpenRanges ranges, uint64_t calls) {
  State& s = *state_;
  ProcessTables& tables =
      s.windows.derived_at(event.start_ns, event.process, 0, Content::kEstimated);
  const int64_t ns = event.duration_ns;
  const Totals totals{calls, static_cast<int64_t>(static_cast<uint64_t>(ns) * calls), ns, ns};
  Row& row = s.row(tables, event.name).row;
  row.totals.merge(totals);
  row.histogram.add_to_bucket(Histogram::bucket_of(ns), calls);
  for (const NameId range : ranges)
    s.count_inside(tables, range, event.name, NameKind::kApi, totals);
  tables.add_to_single_metric(
      {Metric::kTimeBias, event.name, kNoName,
       MetricSum::of(kClockedCallBias * static_cast<double>(totals.total_ns))});
}

void Aggregator::add_drawn_call(const ApiEvent& event, double variance_ns2) {
  ProcessTables& tables =
      state_->windows.derived_at(event.start_ns, event.process, 0, Content::kEstimated);
  tables.add_to_single_metric(
      {Metric::kTimeVariance, event.name, kNoName, MetricSum::of(variance_ns2)});
  tables.add_to_single_metric({Metric::kTimedCalls, event.name, kNoName, MetricSum::of(1)});
}

void Aggregator::add(const RangeEvent& event, int64_t held_ns) {
  State& s = *state_;
  const int64_t end_ns = event.start_ns + event.duration_ns;
  ProcessTables& tables = s.windows.at(end_ns, event.process);
  const int64_t own_ns = event.duration_ns - held_ns;
  const ProcessTables::NamedRow& named = s.count(tables, event.name, own_ns);
  if (named.is_mark) {
    // Only a name's first mark, so that one made every frame does not hide the rare ones.
    if (named.row.totals.calls == 1 && s.windows.at(end_ns).mark_notes++ < kMarkNotesPerWindow) {
      add(Note{event.start_ns, NoteKind::kMark, s.names.find(event.name)->text});
    }
  } else if (event.parent != kNoName) {
    s.count_inside(tables, event.parent, event.name, NameKind::kRange, own_ns);
  }
  if (named.is_frame) {
    s.range_periods.add(event.start_ns, event.process, event.name);
    if (held_ns != 0) s.range_periods.interrupt(end_ns - 1, event.process);
  }
  s.keep(&Trace::ranges, event);
}

void Aggregator::add(const Sample& sample, const std::vector<SensorInfo>& sensors) {
  State& s = *state_;
  if (s.sensors.size() < sensors.size()) s.sensors.resize(sensors.size());
  OpenWindow& window = s.windows.at(sample.time_ns);
  for (const auto [index, value] : sample.readings) {
    if (index >= sensors.size() || !std::isfinite(value)) continue;
    State::Sensor& sensor = s.sensors[index];
    if (sensor.name == kNoName) {
      sensor.name = s.names.hold({NameKind::kSensor, sensors[index].name, sensors[index].unit});
    }
    SensorRow reading{sensor.name, 1, value, value, value, value};
    const int64_t step_ns = sample.time_ns - sensor.last_ns.value_or(sample.time_ns);
    if (step_ns > 0 && step_ns <= s.options.sensor_gap_ns) {
      reading.integral_value_s =
          (value + sensor.last_value) / 2 * static_cast<double>(step_ns) / 1e9;
      reading.covered_ns = step_ns;
    }
    SensorRow* row = window.sensors.find(sensor.name);
    row != nullptr ? row->merge(reading) : void(window.sensors.insert(sensor.name, reading));
    sensor.last_ns = sample.time_ns;
    sensor.last_value = value;
  }
}

void Aggregator::add(Note note) {
  if (note.kind == NoteKind::kRegionStop) {
    state_->kernel_periods.interrupt(note.time_ns);
    state_->range_periods.interrupt(note.time_ns);
  }
  // Marks and region notes must not crowd out a warning.
  const size_t most = kMaxNotesPerSummary * (note.kind == NoteKind::kWarning ? 2 : 1);
  if (state_->notes.size() < most) state_->notes.push_back(std::move(note));
}

void Aggregator::add(int64_t time_ns, ProcessId process, const MetricRow& row, GpuIndex gpu) {
  state_->windows.at(time_ns, process, gpu).add_metric(row);
}

void Aggregator::set_recording(int64_t time_ns, ProcessId who, bool on) {
  state_->pauses.add(time_ns, who, on);
}

void Aggregator::add_totals(int64_t time_ns, ProcessId process, NameId name, const Totals& totals) {
  state_->row(state_->windows.at(time_ns, process), name).row.totals.merge(totals);
}

void Aggregator::add_loss(int64_t time_ns, ProcessId process, const Loss& loss) {
  state_->windows.at(time_ns, process).loss().merge(loss);
}

void Aggregator::add_cupti_overhead(int64_t time_ns, ProcessId process, int64_t duration_ns) {
  state_->windows.at(time_ns, process).cupti_overhead_ns() += duration_ns;
}

void Aggregator::end_process(ProcessId process) {
  State& s = *state_;
  if (s.frame_names.empty()) return;
  s.kernel_periods.interrupt(s.windows.latest_end_ns(), process);
  s.range_periods.interrupt(s.windows.latest_end_ns(), process);
}

void Aggregator::sweep_gpu_until(int64_t time_ns) {
  state_->overlap.sweep_until(time_ns);
  state_->kernel_periods.sweep_until(time_ns);
}

void Aggregator::close_windows(Summary summary) {
  const int64_t until_ns = summary.time_ns;
  state_->pauses.sweep_until(until_ns);
  state_->write_summary(std::move(summary), until_ns);
}

void Aggregator::finish(Summary summary) {
  sweep_gpu_until(INT64_MAX);
  state_->pauses.sweep_until(summary.time_ns);
  state_->write_summary(std::move(summary), state_->windows.latest_end_ns());
}

int64_t Aggregator::window_end_ns(int64_t time_ns) const {
  return state_->windows.window_end_ns(time_ns);
}

void Aggregator::set_window_ns(int64_t window_ns) { state_->windows.set_window_ns(window_ns); }

void Aggregator::cut_window_short(int64_t now_ns) { state_->windows.cut_short(now_ns); }

void Aggregator::write_names(RecordSink& sink) const { sink.write(state_->names.all()); }

void Aggregator::write_trace(Trace trace) {
  state_->names.write_defined(state_->sink);
  state_->sink.write(std::move(trace));
}

}  // namespace jetprof
