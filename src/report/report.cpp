#include "report/report.h"

#include <algorithm>
#include <utility>

#include "analysis/coverage.h"
#include "analysis/diff/limits.h"
#include "analysis/sampling.h"
#include "model/imported_metrics.h"
#include "report/answer.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

Measurements measurements_of(const Metrics& metrics) {
  Measurements listed;
  for (const MetricKind& kind : metric_kinds()) {
    const MetricSum values = sum_of(metrics, kind.id);
    if (kind.title.empty() || values.count == 0) continue;
    listed.push_back({&kind, kind.statistic == Statistic::kSum ? values.sum
                             : kind.statistic == Statistic::kMax
                                 ? values.max
                                 : ratio(values.sum, values.count)});
  }
  return listed;
}

// Returns the table's totals.
Totals set_shares(std::vector<ReportRow>& rows) {
  Totals all;
  for (const ReportRow& row : rows) all.merge({row.calls, row.total.value});
  for (ReportRow& row : rows) row.share = {ratio(row.total.value, all.total_ns), row.total};
  return all;
}

// Shed copies have their calls and time counted, but not their bytes or kind of memory.
void set_bytes(ReportRow& out, const ProfileRow& row, bool was_shed) {
  if (row.bytes == 0) return;
  const Doubt doubt = doubt_if(was_shed, Trust::kAtLeast, Reason::kShed);
  out.bytes = {row.bytes, doubt};
  if (was_shed) {
    out.throughput = Throughput::unknown(Reason::kShed);
  } else if (row.totals.total_ns > 0) {
    out.throughput = {ratio(row.bytes, row.totals.total_ns) * kSecondNs, sampling_doubt(row)};
  }
  if (row.name.kind != NameKind::kMemcpy) return;
  out.pageable_calls = {row.pageable_calls, doubt};
  out.pageable_bytes = {row.pageable_bytes, doubt};
}

// The extremes and percentiles are those of the sample.
void mark_sampled(Spread& spread, Doubt doubt) {
  if (doubt == Doubt()) return;
  if (spread.total.value <= 0) doubt = {Trust::kUnknown, Reason::kNotTimed};
  spread.total = {spread.total.value, doubt};
  spread.mean = {spread.mean.value, doubt};
  doubt.trust = doubt.trust == Trust::kUnknown ? doubt.trust : Trust::kEstimated;
  for (Duration* figure : {&spread.min, &spread.max, &spread.p50, &spread.p99}) {
    *figure = {figure->value, doubt};
  }
}

// Those of several printed tables cannot be added up.
void set_stated_percentiles(Spread& spread, const Metrics& metrics) {
  for (const auto& [metric, figure] :
       {std::pair(kStatedP50, &spread.p50), {kStatedP99, &spread.p99}}) {
    const MetricSum stated = sum_of(metrics, metric);
    if (stated.count != 0)
      *figure =
          stated.count == 1 && !figure->known() ? Duration(std::llround(stated.sum)) : Duration();
  }
}

// Whether a later collector went on with the same process, as after a daemon's restart.
bool is_taken_over(const Profile& profile, ProcessId id) {
  const auto& all = profile.processes;
  const auto own =
      std::ranges::find(all, id, [](const ProcessProfile& each) { return each.info.id; });
  return own != all.end() && own->info.state == ProcessState::kRunning &&
         std::any_of(own + 1, all.end(), [&](const ProcessProfile& later) {
           return later.info.pid == own->info.pid && later.info.name == own->info.name;
         });
}

class RowMaker {
 public:
  explicit RowMaker(const Profile& profile)
      : profile_(profile),
        inside_doubt_(gpu_time_known(profile) ? range_gpu_doubt(profile) : Duration()),
        // It has no error of its own, and that of all the work is no smaller.
        no_range_doubt_(profile.no_range.gpu_calls == 0
                            ? Doubt()
                            : sampling_doubt(profile.metrics, profile.no_range.gpu_calls,
                                             profile.no_range.gpu_ns)) {}

  ReportRow take(ProfileRow& row) const {
    ReportRow out{{}, row.name, row.title};
    const Doubt sampled = &row == &profile_.no_range ? no_range_doubt_ : sampling_doubt(row);
    if (row.name.kind != NameKind::kRange) out.timed_calls = timed_calls(row.metrics);
    set_bytes(out, row, out.timed_calls ? profile_.loss.shed != 0 : row.partial());
    out.occupancy = occupancy(profile_, row);
    if (is_gpu(row.name.kind)) out.counters = kernel_counters(profile_, row);
    out.measurements = measurements_of(row.metrics);
    if (row.name.kind == NameKind::kRange) out.gpu = {row.gpu_ns, inside_doubt_ | sampled};
    out.gpu_calls = row.gpu_calls;
    for (const MemoryProfile& holder : profile_.gpu_memory) {
      if (holder.range != row.name) continue;
      out.allocated_bytes = out.allocated_bytes.value + holder.allocated_bytes;
      out.live_bytes = out.live_bytes.value + holder.live_bytes;
    }
    out.inside = std::move(row.inside);
    static_cast<Spread&>(out) = spread_of(std::move(static_cast<Timing&>(row)));
    set_stated_percentiles(out, row.metrics);
    if (out.timed_calls) mark_sampled(out, sampled);
    return out;
  }

  std::vector<ReportRow> take(std::vector<ProfileRow>& rows) const {
    std::vector<ReportRow> table;
    table.reserve(rows.size());
    for (ProfileRow& row : rows) table.push_back(take(row));
    return table;
  }

  std::vector<ReportRow> of_process(const std::vector<ProfileRow>& rows, ProcessId process) const {
    std::vector<ReportRow> table;
    for (const ProfileRow& row : rows) {
      const auto share = std::ranges::find(row.by_process, process, &ProcessShare::process);
      if (share == row.by_process.end()) continue;
      ReportRow& out = table.emplace_back(ReportRow{spread_of(*share), row.name, row.title});
      if (row.name.kind == NameKind::kRange)
        out.gpu = {share->gpu_ns, inside_doubt_ | sampling_doubt(row)};
      if (row.name.kind != NameKind::kRange) mark_sampled(out, sampling_doubt(row));
    }
    std::ranges::stable_sort(table, std::greater(),
                             [](const ReportRow& row) { return row.total.value; });
    set_shares(table);
    return table;
  }

 private:
  const Profile& profile_;
  const Doubt inside_doubt_, no_range_doubt_;
};

std::vector<MemoryProfile> gpu_memory_of(const Profile& profile, ProcessId process) {
  std::vector<MemoryProfile> holders;
  std::ranges::copy_if(profile.gpu_memory, std::back_inserter(holders),
                       [&](const MemoryProfile& each) { return each.process == process; });
  std::ranges::stable_sort(holders, {}, [](const MemoryProfile& each) {
    return std::tuple(each.range.has_value(), !each.kind.empty(), ~each.live_bytes,
                      ~each.peak_bytes);
  });
  return holders;
}

ProcessReport process_report(const Profile& profile, const ProcessProfile& process,
                             const RowMaker& rows) {
  const ProcessId id = process.info.id;
  const bool traced = sees_gpu(process.info.gpu_status) || process.gpu.calls > 0;
  return {.info = process.info,
          .gpu = traced ? Duration(process.gpu.total_ns,
                                   sums_doubt(profile) |
                                       sampling_doubt(process.metrics, process.gpu.calls,
                                                      process.gpu.total_ns))
                        : Duration(),
          .gpu_calls = process.gpu.calls,
          .kernels = process.kernels,
          .api_calls = process.api.calls,
          .range_calls = process.ranges.calls,
          .streams = process.streams,
          .measurements = measurements_of(process.metrics),
          .tables = {rows.of_process(profile.gpu, id), rows.of_process(profile.api, id),
                     rows.of_process(profile.ranges, id)},
          .gpu_memory = gpu_memory_of(profile, id)};
}

GpuUse gpu_use(const Profile& profile) {
  if (!profile.gpu_observed() || profile.span.duration_ns() == 0) return {};
  if (profile.gpu_sampled())
    return {.busy = Duration::unknown(Reason::kSampled), .busy_share = busy_share(profile)};
  GpuUse use{.busy = {profile.overlap.busy_ns, overlap_doubt(profile) | gpu_totals_doubt(profile)},
             .overlap = profile.overlap,
             .busy_share = busy_share(profile),
             .observed_ns = gpu_coverage(profile).known_ns};
  std::vector<GpuOverlap> overlaps = profile.gpu_overlaps;
  if (overlaps.empty() && profile.gpu_info(0) != nullptr) overlaps.emplace_back();
  for (const auto& [index, overlap] : overlaps) {
    const GpuInfo* info = profile.gpu_info(index);
    use.gpus.push_back({index, info != nullptr ? info->name : "", overlap});
  }
  return use;
}

void add_latency(FrameReport& out, const FrameProfile& frame) {
  if (frame.latencies.totals.calls == 0) return;
  out.latency = spread_of(frame.latencies);
  const bool has_all = out.latency.calls >= frame.totals.calls;
  for (Duration* figure : {&out.latency.p50, &out.latency.p99, &out.latency.max}) {
    *figure = {figure->value, doubt_if(!has_all, Trust::kPartial, Reason::kNotTimed)};
  }
  if (!frame.deadline_ns) return;
  out.late_frames = {
      std::max(count_over(frame.latencies, *frame.deadline_ns), out.deadline_misses.value),
      doubt_if(!has_all, Trust::kAtLeast, Reason::kNotTimed)};
}

FrameReport frame_report(const Profile& profile, const FrameProfile& frame) {
  const std::optional<FrameCost> cost = frame_cost(profile);
  if (!cost || !frame.name) return {frame.typed};
  FrameReport out{.typed = frame.typed,
                  .count = cost->count,
                  .name = *frame.name,
                  .title = cost->title,
                  .is_range = cost->is_range,
                  .duration = spread_of(frame),
                  .period = spread_of(frame.periods),
                  .rate = cost->rate_hz ? Rate(*cost->rate_hz) : Rate::unknown(Reason::kTooShort),
                  .gpu = {cost->gpu_ns, frame_gpu_doubt(profile) | frame_sampling_doubt(profile)},
                  .deadline_ns = frame.deadline_ns,
                  .energy = cost->energy,
                  .energy_refusal = cost->energy_refusal};
  for (const ProfileRow& row : profile.rows(frame.name->kind)) {
    if (row.name == *frame.name && row.totals == frame.totals)
      set_stated_percentiles(out.duration, row.metrics);
  }
  for (Duration* figure : {&out.period.p50, &out.period.p99, &out.period.max}) {
    *figure = {figure->value, *figure | periods_doubt(profile)};
  }
  if (const std::optional<BusyDuringFrames> busy = busy_during_frames(profile)) {
    out.busy_share = {busy->share, overlap_doubt(profile) | frame_sampling_doubt(profile)};
    out.busy_basis = busy->basis;
  }
  if (out.energy) out.energy_sharing = energy_sharing(profile);
  out.process = profile.process_of_frame();
  if (!frame.lanes.empty()) out.process_id = frame.lanes[0].back();
  if (cost->deadline_misses) {
    const Doubt doubt =
        doubt_if(out.timing().p99.reason == Reason::kShed, Trust::kAtLeast, Reason::kShed);
    out.deadline_misses = {*cost->deadline_misses, doubt};
    out.missed_share = {ratio(*cost->deadline_misses, out.timing().calls), doubt};
  }
  if (!out.is_range) mark_sampled(out.duration, sampling_doubt(profile));
  add_latency(out, frame);
  out.worst = explain_worst_frames(profile);
  return out;
}

CostReport cost_report(const Profile& profile) {
  CostReport cost{profile.cost};
  if (profile.cost) {
    // The collector counts from its start, also where the first parts of a capture are gone.
    const int64_t all_ns = profile.runs.back().span.to_ns;
    if (all_ns > 0) cost.core_share = ratio(profile.cost->cpu_ns, all_ns);
  }
  if (profile.cupti_overhead_ns != 0 ||
      (profile.cost && profile.gpu_observed() && !profile.gpu_sampled())) {
    cost.cupti_overhead = profile.cupti_overhead_ns;
  }
  if (const MetricSum own = sum_of(profile.metrics, Metric::kOwnTime); own.count != 0) {
    cost.light_time = std::llround(std::clamp(own.sum, 0.0, 1e18));
    const double working_ns = sum_of(profile.metrics, Metric::kWorkingTime).sum;
    if (working_ns > 0) cost.light_share = own.sum / working_ns;
  }
  return cost;
}

void add_sensors(Report& report, const Profile& profile) {
  for (const auto& [name, sensor] : profile.sensors) {
    report.sensors[name] = {sensor, &sensor_kind(name),
                            sensor.last_ns >= profile.span.to_ns - kPresentNs};
  }
  const SensorSummary* power = profile.sensor(Sensor::kModulePower);
  if (power == nullptr || power->covered_ns == 0) return;
  report.energy = {power->integral_value_s, sums_doubt(profile)};
  report.energy_ns = power->covered_ns;
}

void check_limits(Gate& gate, const Profile& profile, const std::vector<Limit>& limits,
                  bool is_main_frame) {
  for (const Limit& limit : limits) {
    // A range's work belongs to one frame, and memory to none.
    const bool once = limit.what == Limit::What::kRange || limit.what == Limit::What::kMemory;
    if (once && !is_main_frame) continue;
    Gate::Check check = check_limit(profile, limit);
    if (!once && !profile.other_frames.empty()) {
      if (!is_main_frame) check.name += " of " + profile.label_of_frame();
      check.explanation.insert(0, "Frame " + profile.label_of_frame() + ": ");
    }
    gate.add(std::move(check));
  }
}

void add_other_frames(Report& report, Profile& profile, const std::vector<Limit>& limits) {
  for (size_t i = 0; i < profile.other_frames.size(); ++i) {
    profile.swap_frame(i);
    report.other_frames.push_back(frame_report(profile, *profile.frame));
    if (profile.frame->name) add_findings_of_frame(profile, report.findings);
    if (report.gate) check_limits(*report.gate, profile, limits, false);
    profile.swap_frame(i);
  }
}

void mark_lasting_findings(Report& report, const Profile& profile) {
  // A rule leaves out the last slot, which is not whole, and slots whose GPU work is pending.
  const int64_t since_ns = profile.gpu_pending_from_ns.value_or(profile.span.to_ns) -
                           std::max(kPresentNs, 2 * profile.timeline.slot_ns);
  const bool has_ended = !profile.runs.empty() && profile.runs.back().end;
  for (Finding& finding : report.findings.found) {
    const bool ended_with_run = finding.kind == FindingKind::kFramesStalled && has_ended;
    finding.lasts = finding.span.to_ns >= since_ns && !ended_with_run;
  }
}

void add_trust(Report& report, const Profile& profile) {
  report.complete = profile.complete;
  report.missing = profile.missing;
  for (Warning& warning : timed_warnings(profile)) {
    report.warnings.push_back(std::move(warning.text));
    report.warning_spans.push_back(warning.span);
  }
  report.no_gpu_data = why_no_gpu_data(profile);
  report.pauses = profile.pauses;
  // The first release's notes tell when recording was off, but not always for how long.
  if (profile.pauses.spans.empty() || profile.pauses.total_ns != 0)
    report.recording_off = {profile.pauses.total_ns, sums_doubt(profile)};
  report.pauses_in_words = describe(profile.pauses);
  report.loss = profile.loss;
  report.missing_windows = profile.missing_windows;
  report.cost = cost_report(profile);
}

// It takes the rows' histograms, so it comes last.
void take_rows(Report& report, Profile& profile) {
  for (MemoryProfile& holder : profile.gpu_memory) {
    if (is_taken_over(profile, holder.process)) holder.live_bytes = 0;  // The later entry has them.
  }
  const RowMaker rows(profile);
  const Doubt sampled = sampling_doubt(profile);
  report.timed_gpu_calls = timed_calls(profile.metrics);
  for (const ProcessProfile& process : profile.processes) {
    report.processes.push_back(process_report(profile, process, rows));
  }
  report.gpu = rows.take(profile.gpu);
  report.api = rows.take(profile.api);
  report.ranges = rows.take(profile.ranges);
  report.marks = rows.take(profile.marks);
  report.no_range = rows.take(profile.no_range);
  const Totals gpu = set_shares(report.gpu);
  const Totals api = set_shares(report.api);
  if (profile.gpu_observed())
    report.gpu_total = {gpu.total_ns, gpu_totals_doubt(profile) | sampled};
  report.gpu_calls = gpu.calls;
  Doubt api_doubt;
  for (const ReportRow& row : report.api) {
    if (!row.timed_calls) continue;
    api_doubt = {Trust::kEstimated, Reason::kSampled,
                 api_doubt.error_share + row.total.error_share * row.share.value};
  }
  report.api_total = {api.total_ns, api_doubt | sums_doubt(profile)};
  report.api_calls = api.calls;
  const MetricSum inherited = sum_of(profile.metrics, Metric::kInheritedGpuTime);
  report.inherited = {inherited.count, std::llround(inherited.sum)};
}

}  // namespace

Spread spread_of(Timing timing) {
  const Totals& totals = timing.totals;
  Spread spread{totals.calls, totals.total_ns};
  if (totals.calls == 0) return spread;
  // Some printed tables have neither.
  if (totals.max_ns != 0 || totals.total_ns == 0) {
    spread.min = totals.min_ns;
    spread.max = totals.max_ns;
  }
  spread.mean = ratio(totals.total_ns, totals.calls);
  const Doubt doubt = doubt_if(timing.partial(), Trust::kPartial, Reason::kShed);
  spread.p50 = {timing.percentile_ns(0.5), doubt};
  spread.p99 = {timing.percentile_ns(0.99), doubt};
  spread.histogram = std::move(timing.histogram);
  return spread;
}

Spread spread_in_window(const Row& row, Content content) {
  Spread spread = spread_of({row.totals, row.histogram});
  if (content != Content::kMeasured) mark_sampled(spread, {Trust::kEstimated, Reason::kSampled});
  return spread;
}

const ReportRow& Report::row(const InsideShare& share) const {
  const std::vector<ReportRow>& rows = is_gpu(share.kind)               ? gpu
                                       : share.kind == NameKind::kApi   ? api
                                       : share.kind == NameKind::kRange ? ranges
                                                                        : marks;
  return rows[share.index];
}

std::vector<const FrameReport*> Report::frames() const {
  std::vector<const FrameReport*> all;
  if (frame && frame->count > 0) all.push_back(&*frame);
  for (const FrameReport& other : other_frames) {
    if (other.count > 0) all.push_back(&other);
  }
  return all;
}

Report make_report(Profile profile, const std::vector<Limit>& limits) {
  Report report;
  if (!limits.empty()) check_limits(report.gate.emplace(), profile, limits, true);
  report.run = profile.run;
  for (size_t i = 0; i < profile.runs.size(); ++i) {
    report.runs.push_back({profile.runs[i], ending_of(profile, i)});
  }
  report.span = profile.span;
  report.gpu_names = profile.gpu_names();
  report.use = gpu_use(profile);
  report.graphs = graph_reports(profile);
  if (profile.frame) report.frame = frame_report(profile, *profile.frame);
  if (!profile.frame || !profile.frame->name) report.suggested_frame = suggest_frame(profile);
  report.warm_up = find_warm_up(profile);
  report.findings = find_findings(profile);
  add_other_frames(report, profile, limits);
  mark_lasting_findings(report, profile);
  add_sensors(report, profile);
  add_trust(report, profile);
  for (const Slot& slot : profile.timeline.slots)
    report.busy_by_slot.push_back(busy_share(profile, slot));
  take_rows(report, profile);
  report.timeline = std::move(profile.timeline);
  report.notes = std::move(profile.notes);
  report.snapshots = std::move(profile.snapshots);
  report.traced_events = profile.traced_events;
  report.answer = answer_of(report);
  return report;
}

}  // namespace jetprof
