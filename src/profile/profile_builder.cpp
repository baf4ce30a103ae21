#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <variant>

#include "profile/frame_builder.h"
#include "profile/profile.h"
#include "profile/region_notes.h"
#include "profile/row_table.h"
#include "profile/run_log.h"
#include "text/names.h"

namespace jetprof {
namespace {

using Entry = RowTable::Entry;

constexpr size_t kFollowedGpuRows = 24;
constexpr size_t kFollowedRanges = 8;
constexpr size_t kMaxSensors = 256;
constexpr size_t kMaxStreams = 96;
constexpr size_t kMaxPauses = 1024;
constexpr int64_t kOpeningWindows = 256;

// The largest rows of one table, which have series in the timeline.
struct Followed {
  struct Member {
    Entry* entry = nullptr;
    int64_t since_ns = 0;
  };
  size_t limit = 0;
  std::vector<Member> members;
  int64_t bar_ns = 0;  // A row under this total need not apply.
};

struct FollowedSensor {
  Entry* entry = nullptr;
  SensorStats stats;
};

bool has_events(const Window& window) {
  return std::ranges::any_of(window.processes, [](const ProcessWindow& process) {
    return !process.rows.empty() || process.metrics.empty();
  });
}

void add_stream(std::vector<OnGpu<StreamRow>>& streams, OnGpu<StreamRow> row) {
  if (streams.size() >= kMaxStreams &&
      !std::ranges::binary_search(streams, row.key(), {}, &OnGpu<StreamRow>::key)) {
    row.stream = kOtherStream;
  }
  merge_into(streams, row);
}

}  // namespace

class ProfileBuilder::State {
 public:
  explicit State(ProfileOptions options)
      : options_(std::move(options)),
        span_(options_.span),
        log_(options_),
        rows_(options_),
        grid_(options_.max_slots) {}

  void add(const RunInfo& info) {
    if (log_.begins_another_run(info)) {
      note_last_readings();
      rows_.retire_all();
    }
    log_.add(info);
    frames_.choose(info.frame, info.more_frames);
  }
  void add(const NameList& names) {
    for (const auto& [id, name] : names.defined) rows_.define(id, name);
    for (const NameId id : names.retired) rows_.retire(id);
  }
  void add(const Summary& summary) {
    log_.add(summary);
    for (const Window& window : summary.windows) add(window);
  }
  void add(const ProcessInfo& info) { log_.add(info); }
  void add(const RunEnd& end) { log_.add(end); }
  void add(const Damage& damage) { log_.add(damage); }
  void add(const Trace& trace) { log_.add(trace); }  // Its events are already in the windows.

  Profile build(bool take, const std::vector<Damage>& gaps = {});

 private:
  bool admit(TimeSpan window);
  void add(const Window& window);
  void add(const ProcessWindow& window);
  void add_untimed(ProcessWindow window);
  void add(Pauses pauses);
  void add_to_opening();
  void add_to_running(const Window& window);
  void note_last_readings();
  void add(const Row& row, ProcessProfile& process);
  void add(const InsideRow& row, ProcessId process);
  void add(const MetricRow& row, ProcessProfile& process);
  const SensorStats& frame_power() const { return has_module_power_ ? power_ : card_power_; }
  void add(const SensorRow& row);
  void follow(Followed& followed, Entry& entry, const Totals& totals);
  std::vector<RowSeries> series_of(const Followed& followed, const Timeline& timeline) const;
  void fill_timeline(Profile& profile) const;

  ProfileOptions options_;
  TimeSpan span_;  // options_.span, moved to the edges of the windows that it cuts.
  RunLog log_;
  RowTable rows_;
  TimelineGrid grid_;
  TimelineGrid opening_{kOpeningWindows};
  std::optional<int64_t> opening_end_ns_;
  Followed followed_gpu_{kFollowedGpuRows};
  Followed followed_ranges_{kFollowedRanges};
  std::vector<FollowedSensor> sensors_;  // In the order of their series.
  Overlap overlap_;
  Loss loss_;
  std::vector<GpuOverlap> gpu_overlaps_;
  Pauses pauses_;
  Metrics metrics_;
  GraphTable graphs_;
  MemoryTable memory_;
  int64_t cupti_overhead_ns_ = 0;
  uint64_t unnamed_calls_ = 0;
  uint64_t surplus_readings_ = 0;  // Of the sensors past kMaxSensors.
  TimeSpan window_;                // The one being added,
  size_t slot_ = 0;                // its slot,
  Slot sums_;                      // and what it adds to that.
  SensorStats power_;              // The module's, in that window.
  SensorStats card_power_;
  bool has_module_power_ = false;
  FrameBuilder frames_{options_, log_, window_, sums_};
};

bool ProfileBuilder::State::admit(TimeSpan window) {
  const TimeSpan& asked = options_.span;
  const int64_t middle_ns = window.from_ns + window.duration_ns() / 2;
  const bool early = middle_ns < asked.from_ns;
  const bool late = middle_ns >= asked.to_ns;
  if (window.from_ns < asked.from_ns && asked.from_ns < window.to_ns) {
    span_.from_ns = early ? window.to_ns : window.from_ns;
  }
  if (window.from_ns < asked.to_ns && asked.to_ns < window.to_ns) {
    span_.to_ns = late ? window.from_ns : window.to_ns;
  }
  return !early && !late;
}

void ProfileBuilder::State::add(const Window& window) {
  const int64_t duration_ns = std::clamp<int64_t>(window.duration_ns, 1, kForeverNs / 4);
  const int64_t start_ns = std::min(log_.profile_ns(window.start_ns), kForeverNs - duration_ns);
  window_ = {start_ns, start_ns + duration_ns};
  if (!admit(window_)) return;
  slot_ = grid_.place(window_);
  overlap_.merge(window.overlap);
  sums_ = {};
  sums_.overlap = window.overlap;
  for (const GpuOverlap& each : window.overlap_by_gpu()) merge_into(gpu_overlaps_, each);
  if (window.pauses) add(*window.pauses);
  std::map<GpuIndex, int64_t> busiest_ns;
  for (const ProcessWindow& process : window.processes) {
    const int64_t before_ns = sums_.gpu.total_ns;
    add(process);
    const int64_t own_ns = sums_.gpu.total_ns - before_ns;
    int64_t& most_ns = busiest_ns[process.gpu];
    sums_.rival_gpu_ns += std::min(own_ns, most_ns);
    most_ns = std::max(most_ns, own_ns);
  }
  for (const ProcessWindow& process : window.derived) {
    if (process.content == Content::kEstimated) add(process);
    if (process.content == Content::kUntimed) add_untimed(process);
    if (process.content == Content::kLatencies)
      frames_.add_latencies(process, log_.process(process.process).info.id, rows_);
  }
  grid_.slot(slot_).merge(sums_);
  if (opening_end_ns_ || has_events(window)) add_to_opening();
  power_ = card_power_ = {};
  for (const SensorRow& sensor : window.sensors) add(sensor);
  add_to_running(window);
  rows_.enforce_quotas(duration_ns);
}

void ProfileBuilder::State::add_untimed(ProcessWindow window) {
  const auto count = [&](NameId name, NameId range, uint64_t calls) {
    window.metrics.push_back(
        {Metric::kUntimedCalls, name, range, MetricSum::of(static_cast<double>(calls))});
  };
  for (Row& row : window.rows) {
    row.totals = {row.totals.calls};
    count(kNoName, kNoName, row.totals.calls);
    count(row.name, kNoName, row.totals.calls);
  }
  for (InsideRow& row : window.inside) {
    row.totals = {row.totals.calls};
    if (row.range != kNoName) count(kNoName, row.range, row.totals.calls);
  }
  for (StreamRow& row : window.streams) row.totals = {row.totals.calls};
  add(window);
}

void ProfileBuilder::State::add(Pauses pauses) {
  for (TimeSpan& span : pauses.spans)
    span = {log_.profile_ns(span.from_ns), log_.profile_ns(span.to_ns)};
  pauses_.merge(pauses, kMaxPauses);
}

void ProfileBuilder::State::add_to_opening() {
  if (!opening_end_ns_) {
    const int64_t length_ns = std::min(window_.duration_ns(), kForeverNs / kOpeningWindows);
    opening_end_ns_ = window_.from_ns + kOpeningWindows * length_ns;
  }
  if (window_.to_ns <= *opening_end_ns_) opening_.slot(opening_.place(window_)).merge(sums_);
}

void ProfileBuilder::State::add_to_running(const Window& window) {
  RunningFrames::Part part{.span = window_,
                           .run_offset_ns = log_.profile_ns(0),
                           .sums = {.busy_ns = sums_.overlap.busy_ns, .gpu_ns = sums_.gpu.total_ns},
                           .power_mj = frame_power().integral_value_s,
                           .power_ns = frame_power().covered_ns};
  if (window.pauses) part.off_ns = window.pauses->total_ns;
  frames_.end_window(part, {.at_start = span_.from_ns != 0 || log_.extent().from_ns != 0},
                     [&](size_t frame, int64_t start_ns, const RunningSums& sums) {
                       for (TimelineGrid* grid : {&grid_, &opening_}) {
                         if (const auto i = grid->index_at(start_ns))
                           grid->slot(*i).of_frame(frame).running.merge(sums);
                       }
                     });
}

void ProfileBuilder::State::note_last_readings() {
  std::vector<std::pair<std::string, SensorStats>> readings;
  for (const auto& [entry, stats] : sensors_) readings.emplace_back(entry->name->text, stats);
  log_.set_last_readings(readings);
}

void ProfileBuilder::State::add(const ProcessWindow& window) {
  ProcessProfile& process = log_.process(window.process);
  for (const Row& row : window.rows) add(row, process);
  for (const InsideRow& row : window.inside) add(row, process.info.id);
  for (const StreamRow& row : window.streams) add_stream(process.streams, {row, window.gpu});
  for (const ShapeRow& row : window.shapes) {
    Entry* entry = rows_.find(row.name);
    if (entry != nullptr && entry->tally) entry->tally->add({row, window.gpu});
  }
  for (const Row& row : window.frame_periods) {
    if (Entry* entry = rows_.find(row.name)) frames_.add_periods(*entry, process.info.id, row);
  }
  loss_.merge(window.loss);
  for (const MetricRow& row : window.metrics) add(row, process);
  cupti_overhead_ns_ += window.cupti_overhead_ns;
}

void ProfileBuilder::State::add(const Row& row, ProcessProfile& process) {
  Entry* entry = rows_.find(row.name);
  if (entry == nullptr || entry->name->kind == NameKind::kSensor) {
    unnamed_calls_ += row.totals.calls;
    return;
  }
  RowTable::Tally& tally = rows_.touch(*entry, window_);
  add_row(tally, row);
  if (options_.by_process) tally.share(process.info.id).merge(row.totals, row.histogram);

  const NameKind kind = entry->name->kind;
  if (is_gpu(kind)) {
    process.gpu.merge(row.totals);
    sums_.gpu.merge(row.totals);
    if (is_compute(kind)) {
      process.kernels += row.totals.calls;
      sums_.kernel_ns += row.totals.total_ns;
    }
    follow(followed_gpu_, *entry, row.totals);
  } else if (kind == NameKind::kApi) {
    process.api.merge(row.totals);
    sums_.api_ns += row.totals.total_ns;
    if (is_launch(entry->call)) process.launches += row.totals.calls;
    if (is_set_up(entry->call)) sums_.setup_ns += row.totals.total_ns;
  } else if (kind == NameKind::kRange) {
    process.ranges.merge(row.totals);
    sums_.range_calls += row.totals.calls;
    follow(followed_ranges_, *entry, row.totals);
  }
  frames_.add_calls(*entry, process.info.id, row);
}

void ProfileBuilder::State::add(const InsideRow& row, ProcessId process) {
  Entry* range = row.range == kNoName ? nullptr : rows_.find(row.range);
  Entry* child = rows_.find(row.name);
  if (child == nullptr || child->name->kind == NameKind::kSensor) return;
  if (row.range != kNoName && (range == nullptr || range->name->kind != NameKind::kRange)) return;
  rows_.add_inside(range, *child, row.totals, window_);
  if (range == nullptr || !is_gpu(child->name->kind)) return;
  if (options_.by_process) range->tally->share(process).gpu_ns += row.totals.total_ns;
  frames_.add_gpu_work(*range, process, row.totals);
}

void ProfileBuilder::State::add(const MetricRow& row, ProcessProfile& process) {
  if (metric_kind(row.metric) == nullptr) return;
  const auto name_of = [&](NameId id) {
    const Entry* found = rows_.find(id);
    return found != nullptr ? found->name : nullptr;
  };
  const Name* range = name_of(row.range);
  if (range != nullptr && range->kind == NameKind::kGraph) {
    return graphs_.add(*range, name_of(row.name), row);
  }
  if (MemoryTable::takes(row.metric)) {
    const Name* holder = range != nullptr ? range : name_of(row.name);
    const bool is_of_process = row.name == kNoName && row.range == kNoName;
    if (holder != nullptr || is_of_process) memory_.add(process.info.id, holder, row, window_);
    if (!is_of_process) return;
  }
  const MetricRow unnamed{row.metric, kNoName, kNoName, row.values};
  if (row.name == kNoName && row.range == kNoName) {
    merge_into(process.metrics, unnamed);
    merge_into(metrics_, unnamed);
    if (row.metric == Metric::kResidentMemory)
      process.memory.add({window_.from_ns, row.values.max});
    return;
  }
  Entry* entry = rows_.find(row.range != kNoName ? row.range : row.name);
  if (entry == nullptr || entry->name->kind == NameKind::kSensor) return;
  merge_into(rows_.touch(*entry, window_).metrics, unnamed);
  if (row.range != kNoName) frames_.add_metric(*entry, process.info.id, unnamed);
}

void ProfileBuilder::State::add(const SensorRow& row) {
  Entry* entry = rows_.find(row.name);
  if (entry == nullptr || entry->name->kind != NameKind::kSensor) return;
  if (!std::isfinite(row.min + row.max + row.sum + row.last + row.integral_value_s)) return;
  if (!entry->followed) {
    if (sensors_.size() >= kMaxSensors) {
      surplus_readings_ += row.samples;
      return;
    }
    entry->followed = true;
    entry->series = static_cast<uint32_t>(grid_.add_sensor_series());
    sensors_.push_back({entry});
  }
  const SensorStats stats{
      row.samples,          row.min,       row.max, row.sum, row.last, window_.to_ns,
      row.integral_value_s, row.covered_ns};
  sensors_[entry->series].stats.merge(stats);
  grid_.sensor(entry->series, slot_).merge(stats);
  if (entry->name->text == sensor_kind(Sensor::kCardPower).pattern) card_power_.merge(stats);
  if (entry->name->text != sensor_kind(Sensor::kModulePower).pattern) return;
  power_.merge(stats);
  has_module_power_ = true;
}

void ProfileBuilder::State::follow(Followed& followed, Entry& entry, const Totals& totals) {
  const Totals& so_far = entry.tally->totals;
  if (!entry.followed) {
    // Followed from its first window, a row is known to be zero before it.
    const int64_t since_ns = so_far.calls == totals.calls ? 0 : window_.to_ns;
    if (followed.members.size() < followed.limit) {
      entry.series = static_cast<uint32_t>(grid_.add_row_series());
      followed.members.push_back({&entry, since_ns});
    } else {
      if (so_far.total_ns <= followed.bar_ns) return;
      const auto total_ns = [](const Followed::Member& m) {
        return m.entry->tally->totals.total_ns;
      };
      const auto least = std::ranges::min_element(followed.members, {}, total_ns);
      // The margin keeps rows of like size from taking turns and wiping each other's history.
      followed.bar_ns = std::min(total_ns(*least), kForeverNs) / 4 * 5;
      if (so_far.total_ns <= followed.bar_ns) return;
      least->entry->followed = false;
      entry.series = least->entry->series;
      grid_.clear_row_series(entry.series);
      *least = {&entry, since_ns};
    }
    entry.followed = true;
  }
  grid_.row(entry.series, slot_).merge(totals);
}

std::vector<RowSeries> ProfileBuilder::State::series_of(const Followed& followed,
                                                        const Timeline& timeline) const {
  std::vector<Followed::Member> members = followed.members;
  std::ranges::stable_sort(members, std::greater(), [](const Followed::Member& member) {
    return member.entry->tally->totals.total_ns;
  });
  std::vector<RowSeries> series;
  for (const auto& [entry, since_ns] : members) {
    const auto first = std::ranges::lower_bound(timeline.slots, since_ns, {},
                                                [](const Slot& slot) { return slot.span.from_ns; });
    series.push_back({*entry->name, title_of(*entry->name),
                      static_cast<size_t>(first - timeline.slots.begin()),
                      grid_.row_series(entry->series)});
  }
  return series;
}

void ProfileBuilder::State::fill_timeline(Profile& profile) const {
  Timeline& timeline = profile.timeline;
  timeline.slot_ns = grid_.slot_ns();
  timeline.slots = grid_.slots(profile.span);
  profile.opening = opening_.slots(profile.span);
  profile.pauses = pauses_;
  profile.pauses.merge(pauses_from_notes(profile), kMaxPauses);
  for (Slot& slot : timeline.slots) {
    slot.gpu_pending = profile.lacks_gpu_work_in(slot.span) || profile.pauses.touch(slot.span);
  }
  timeline.gpu = series_of(followed_gpu_, timeline);
  timeline.ranges = series_of(followed_ranges_, timeline);
  for (const auto& [entry, stats] : sensors_) {
    if (stats.samples == 0) continue;
    profile.sensors[entry->name->text] = {stats, entry->name->domain};
    timeline.sensors[entry->name->text] = grid_.sensor_series(entry->series);
  }
}

Profile ProfileBuilder::State::build(bool take, const std::vector<Damage>& gaps) {
  Profile profile;
  const TimeSpan extent = log_.extent();
  profile.span.from_ns = std::min(std::max(span_.from_ns, extent.from_ns), extent.to_ns);
  profile.span.to_ns = std::max(profile.span.from_ns, std::min(span_.to_ns, extent.to_ns));
  note_last_readings();
  std::optional<RunLog> with_gaps;
  if (!gaps.empty()) with_gaps = log_;
  for (const Damage& gap : gaps) with_gaps->add(gap);
  with_gaps ? with_gaps->fill(profile) : log_.fill(profile);
  if (unnamed_calls_ != 0) {
    profile.missing.push_back(
        {.description = fmt::format("{} calls are left out, because their names are missing.",
                                    unnamed_calls_)});
  }
  if (surplus_readings_ != 0) {
    profile.missing.push_back(
        {.description =
             fmt::format("{} readings are left out, because a report holds only {} sensors.",
                         surplus_readings_, kMaxSensors)});
  }
  profile.complete = profile.missing.empty();
  fill_timeline(profile);
  rows_.fill(profile, take);
  profile.overlap = overlap_;
  profile.gpu_overlaps = gpu_overlaps_;
  profile.metrics = metrics_;
  profile.graphs = graphs_.graphs();
  profile.gpu_memory = memory_.list();
  profile.loss = loss_;
  profile.loss.dropped += unnamed_calls_;
  profile.cupti_overhead_ns = cupti_overhead_ns_;
  frames_.fill(profile,
               {!profile.starts_with_run(), profile.span.to_ns < extent.to_ns, profile.span.to_ns},
               [&](size_t frame, int64_t start_ns, const RunningSums& sums) {
                 if (const auto i = grid_.index_at(start_ns))
                   profile.timeline.slots[*i].of_frame(frame).running.merge(sums);
                 if (const auto i = opening_.index_at(start_ns))
                   profile.opening[*i].of_frame(frame).running.merge(sums);
               });
  return profile;
}

ProfileBuilder::ProfileBuilder(ProfileOptions options)
    : state_(std::make_unique<State>(std::move(options))) {}

ProfileBuilder::~ProfileBuilder() = default;

void ProfileBuilder::write(const Record& record) {
  std::visit([this](const auto& value) { state_->add(value); }, record);
}

Profile ProfileBuilder::snapshot(const std::vector<Damage>& gaps) const {
  return state_->build(false, gaps);
}

Profile ProfileBuilder::finish() { return state_->build(true); }

}  // namespace jetprof
