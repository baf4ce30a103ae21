#include "profile/run_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "model/overlap_lag.h"
#include "model/units.h"
#include "model/unprofiled.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

constexpr size_t kMaxProcesses = 512;
constexpr size_t kMaxDamage = 16;
constexpr size_t kListedUnprofiled = 8;
constexpr size_t kMaxUnread = 256;
constexpr size_t kMaxTriggerBytes = 400;

int64_t bounded(int64_t time_ns) { return std::clamp<int64_t>(time_ns, 0, kForeverNs); }

}  // namespace

TimeSpan RunLog::Run::span() const {
  // A later part of a rotated capture, read alone, starts where its windows do.
  const bool late_part = is_live(info) && first_ns > 10 * kSecondNs && first_ns != kForeverNs;
  return {bounded(offset_ns + (late_part ? first_ns : 0)), bounded(offset_ns + last_ns)};
}

int64_t RunLog::profile_ns(int64_t run_ns) const {
  return bounded(runs_.back().offset_ns + bounded(run_ns));
}

TimeSpan RunLog::extent() const {
  return {runs_.front().span().from_ns, runs_.back().span().to_ns};
}

void RunLog::add(const RunInfo& info) {
  const Run& current = runs_.back();
  if (begins_another_run(info)) {
    if (current.span().to_ns <= asked_.from_ns && asked_.from_ns > 0)
      notes_.erase(NoteKind::kWarning);
    // On a whole second, so that its windows fit the slots.
    const int64_t offset_ns = (current.span().to_ns + kSecondNs - 1) / kSecondNs * kSecondNs;
    runs_.push_back({.offset_ns = offset_ns, .process_offset = last_process_});
  }
  runs_.back().info = info;
}

void RunLog::set_last_readings(const std::vector<std::pair<std::string, SensorStats>>& sensors) {
  Run& run = runs_.back();
  run.last_readings.clear();
  for (const auto& [name, stats] : sensors) {
    // A sensor that fell silent earlier says nothing of the end.
    const int64_t since_ns = run.offset_ns + std::max<int64_t>(0, run.last_ns - 10 * kSecondNs);
    if (!run.end && stats.last_ns > since_ns) run.last_readings[name] = stats.last;
  }
}

ProcessProfile& RunLog::process(ProcessId id) {
  id += runs_.back().process_offset;
  if (const auto found = processes_.find(id); found != processes_.end()) return found->second;
  if (processes_.size() >= kMaxProcesses) forget_a_process();
  last_process_ = std::max(last_process_, id);
  ProcessProfile& process = processes_[id];
  process.info.id = id;
  return process;
}

bool RunLog::has_ended(ProcessId id, int64_t time_ns) const {
  const auto found = processes_.find(id);
  return id <= runs_.back().process_offset || found == processes_.end() ||
         found->second.info.end_ns.value_or(kForeverNs) <= time_ns;
}

void RunLog::forget_a_process() {
  const auto least = std::ranges::min_element(processes_, {}, [](const auto& entry) {
    const ProcessProfile& process = entry.second;
    return std::tuple(process.info.state == ProcessState::kRunning, process.gpu.calls != 0);
  });
  ++forgotten_processes_;
  const ProcessInfo& info = least->second.info;
  if (info.gpu_missing_from_ns || !info.gpu_gaps.empty()) ++forgotten_incomplete_;
  if (is_unprofiled(info) && stayed_unprofiled(info) &&
      ++forgotten_unprofiled_ <= kListedUnprofiled) {
    first_unprofiled_.push_back(info.gpu_detail);
  }
  processes_.erase(least);
}

void RunLog::add(const ProcessInfo& info) {
  ProcessInfo& known = process(info.id).info;
  // A repeat may have passed through an older receiver, which leaves out what it does not know.
  if (info.revision < known.revision || (info.revision == known.revision && info.revision != 0))
    return;
  const ProcessId id = known.id;
  known = info;
  known.id = id;
  known.start_ns = profile_ns(info.start_ns);
  if (info.end_ns) known.end_ns = profile_ns(*info.end_ns);
  if (info.gpu_missing_from_ns) known.gpu_missing_from_ns = profile_ns(*info.gpu_missing_from_ns);
  known.gpu_gaps.resize(std::min(known.gpu_gaps.size(), kMaxDamage));
  for (GpuGap& gap : known.gpu_gaps) {
    gap.from_ns = profile_ns(gap.from_ns);
    if (gap.to_ns) gap.to_ns = profile_ns(*gap.to_ns);
  }
}

void RunLog::add(const Summary& summary) {
  Run& run = runs_.back();
  const int64_t time_ns = bounded(summary.time_ns);
  run.first_ns = std::min(run.first_ns, time_ns);
  for (const Window& window : summary.windows) {
    run.first_ns = std::min(run.first_ns, bounded(window.start_ns));
    run.tells_pauses |= window.pauses.has_value();
  }
  run.last_ns = std::max(run.last_ns, time_ns);
  if (time_ns >= run.latest_summary_ns) {
    run.latest_summary_ns = time_ns;
    run.watermark_ns = summary.gpu_watermark_ns;
  }
  if (summary.cost && (!run.cost || summary.cost->cpu_ns >= run.cost->cpu_ns)) {
    run.cost = summary.cost;
  }
  for (const Note& note : summary.notes) add(note);
}

void RunLog::add(Note note) {
  note.time_ns = profile_ns(note.time_ns);
  if (note.kind == NoteKind::kClockStep) {
    int64_t step_ns = 0;
    std::from_chars(note.text.data(), note.text.data() + note.text.size(), step_ns);
    int64_t& sum_ns = runs_.back().clock_steps_ns;
    if (int64_t next_ns = 0; !__builtin_add_overflow(sum_ns, step_ns, &next_ns)) sum_ns = next_ns;
  }
  if (note.kind == NoteKind::kMark && std::ranges::count(wanted_marks_, note.text) != 0 &&
      std::cmp_less(std::ranges::count(found_marks_, note.text, &Note::text), kMaxNotesOfAKind)) {
    found_marks_.push_back(std::move(note));
    return;
  }
  const bool is_backlog = note.kind == NoteKind::kBacklog;
  if ((note.kind == NoteKind::kWarning || is_backlog) &&
      (note.time_ns >= asked_.to_ns ||
       ((note.momentary || is_backlog) && note.time_ns < asked_.from_ns))) {
    return;
  }
  std::deque<Note>& kept = notes_[note.kind];
  const auto same_text = [&](const Note& other) { return other.text == note.text; };
  if (note.kind == NoteKind::kWarning && std::ranges::any_of(kept, same_text)) return;
  if (kept.size() >= kMaxNotesOfAKind) kept.erase(kept.begin() + kFirstNotesKept);
  kept.push_back(std::move(note));
}

void RunLog::add(const Trace& trace) {
  const size_t events = trace.gpu.size() + trace.api.size() + trace.ranges.size();
  if (trace.snapshot == 0) return void(traced_events_ += events);
  Snapshot snapshot{trace.snapshot, trace.trigger.substr(0, kMaxTriggerBytes),
                    profile_ns(trace.trigger_ns)};
  if (snapshot.time_ns < asked_.from_ns || snapshot.time_ns >= asked_.to_ns) return;
  auto known = std::ranges::find_if(snapshots_, [&](const Snapshot& each) {
    return each.number == snapshot.number && each.time_ns == snapshot.time_ns;
  });
  if (known == snapshots_.end()) {
    if (snapshots_.size() >= kMaxSnapshots) snapshots_.erase(snapshots_.begin());
    known = snapshots_.insert(snapshots_.end(), std::move(snapshot));
  }
  known->events += events;
}

void RunLog::add(const RunEnd& end) {
  Run& run = runs_.back();
  run.end = end;
  run.last_ns = std::max(run.last_ns, bounded(end.end_ns));
}

void RunLog::add(const Damage& damage) {
  std::optional<TimeSpan> span;
  if (damage.to_ns > damage.from_ns) {
    span = {profile_ns(damage.from_ns), profile_ns(damage.to_ns)};
    // Its summaries also carried the late GPU work of the time before.
    if (!asked_.overlaps({span->from_ns - kOverlapLagNs, span->to_ns})) return;
    if (unread_.size() < kMaxUnread) unread_.push_back(*span);
  }
  missing_windows_ += damage.missing_windows;
  if (++damage_count_ <= kMaxDamage)
    damage_.push_back({Missing::Kind::kDamage, span, damage.description});
}

void RunLog::fill(Profile& profile) const {
  profile.run = runs_.front().info;
  for (const Run& run : runs_) {
    RunProfile& out = profile.runs.emplace_back(RunProfile{run.info, run.span(), run.end});
    out.offset_ns = run.offset_ns;
    out.process_offset = run.process_offset;
    out.tells_pauses = run.tells_pauses;
    out.last_readings = run.last_readings;
    const int64_t since_start_ns = out.span.from_ns - run.offset_ns;
    int64_t wall_ns = 0;
    if (run.info.start_wall_ns &&
        !__builtin_add_overflow(*run.info.start_wall_ns, run.clock_steps_ns, &wall_ns) &&
        !__builtin_add_overflow(wall_ns, since_start_ns, &wall_ns)) {
      out.start_wall_ns = wall_ns;
    }
    if (!run.cost) continue;
    OwnCost& cost = profile.cost ? *profile.cost : profile.cost.emplace();
    cost.cpu_ns += run.cost->cpu_ns;
    cost.peak_rss_bytes = std::max(cost.peak_rss_bytes, run.cost->peak_rss_bytes);
    cost.output_bytes += run.cost->output_bytes;
  }
  for (const auto& [id, process] : processes_) {
    if (!is_unprofiled(process.info) || stayed_unprofiled(process.info)) {
      profile.processes.push_back(process);
    }
  }
  profile.forgotten_processes = forgotten_processes_;
  profile.notes = found_marks_;
  for (const auto& [kind, notes] : notes_) {
    profile.notes.insert(profile.notes.end(), notes.begin(), notes.end());
  }
  std::ranges::stable_sort(profile.notes, {}, &Note::time_ns);
  profile.snapshots = snapshots_;
  profile.traced_events = traced_events_;
  profile.unread = unread_;
  profile.missing_windows = missing_windows_;
  fill_missing(profile);
  add_unprofiled(profile);
}

// A program that is taken late brings its totals with it.
bool RunLog::stayed_unprofiled(const ProcessInfo& info) const {
  const auto run_of = [&](ProcessId id) {
    return std::ranges::lower_bound(runs_, id, {}, &Run::process_offset);
  };
  const auto is_the_same = [&](const auto& entry) {
    const ProcessInfo& other = entry.second.info;
    return other.end_ns.value_or(kForeverNs) >= info.start_ns &&
           run_of(other.id) == run_of(info.id) &&
           info.gpu_detail.starts_with(label_of(other).append(kNotProfiled));
  };
  const bool has_run = run_of(info.id) != runs_.begin();
  return info.start_ns < asked_.to_ns &&
         (!has_run || std::prev(run_of(info.id))->span().to_ns >= asked_.from_ns) &&
         std::ranges::none_of(processes_, is_the_same);
}

void RunLog::add_unprofiled(Profile& profile) const {
  std::vector<std::string> listed = first_unprofiled_;
  uint64_t count = forgotten_unprofiled_;
  for (const ProcessProfile& process : profile.processes) {
    if (is_unprofiled(process.info) && ++count <= kListedUnprofiled) {
      listed.push_back(process.info.gpu_detail);
    }
  }
  if (count > listed.size()) {
    listed.push_back(fmt::format("In all, {} programs are not profiled", count));
  }
  for (const std::string& sentence : listed) {
    profile.missing.push_back({Missing::Kind::kGpuWork, {}, sentence + "."});
  }
}

void RunLog::add_missing_gpu_work(const ProcessInfo& process, std::vector<Missing>& missing) const {
  const auto add = [&](int64_t from_ns, std::optional<int64_t> to_ns, std::string_view cause) {
    const TimeSpan span{from_ns, to_ns.value_or(process.end_ns.value_or(extent().to_ns))};
    if (span.from_ns >= asked_.to_ns || span.to_ns < asked_.from_ns) return;
    missing.push_back({Missing::Kind::kGpuWork, span,
                       fmt::format("GPU work of {} from {} is missing: {}.", label_of(process),
                                   format_span(span), cause)});
  };
  for (const GpuGap& gap : process.gpu_gaps) {
    add(gap.from_ns, gap.to_ns,
        "CUPTI gave no records for its launches. CUPTI failed, or another profiler switched it "
        "off");
  }
  if (!process.gpu_missing_from_ns) return;
  add(*process.gpu_missing_from_ns, {},
      process.state == ProcessState::kRunning
          ? "it was still running, and CUPTI had not handed that over"
          : "it ended without CUPTI's final flush");
}

void RunLog::fill_missing(Profile& profile) const {
  using Kind = Missing::Kind;
  std::vector<Missing>& missing = profile.missing = damage_;
  if (damage_count_ > kMaxDamage) {
    missing.push_back(
        {Kind::kDamage, {}, fmt::format("{} more parts are damaged.", damage_count_ - kMaxDamage)});
  }
  for (const Run& run : runs_) {
    const TimeSpan span = run.span();
    if (run.end || span.to_ns < asked_.from_ns) continue;
    if (span.to_ns < asked_.to_ns) {
      missing.push_back(
          {Kind::kEnd,
           {},
           fmt::format(
               "{} has no end: it is still going or goes on in another file, or its collector "
               "was killed or lost power. What followed {} is missing.",
               runs_.size() == 1 ? "The run" : "Run " + run.info.id, format_time(span.to_ns))});
    }
    if (!run.watermark_ns) continue;
    // The busy time is summed later still than the rows.
    const int64_t known_ns = std::max<int64_t>(bounded(*run.watermark_ns) - kOverlapLagNs, 0);
    const TimeSpan pending{bounded(run.offset_ns + known_ns), span.to_ns};
    if (known_ns >= run.last_ns || pending.from_ns >= asked_.to_ns) continue;
    if (&run == &runs_.back()) profile.gpu_pending_from_ns = pending.from_ns;
    missing.push_back(
        {Kind::kGpuPending, pending,
         fmt::format("GPU data from {} is pending: it was still on its way, so that time "
                     "is not counted as idle.",
                     format_span(pending))});
  }
  for (const auto& [id, process] : processes_) add_missing_gpu_work(process.info, missing);
  if (forgotten_incomplete_ != 0) {
    missing.push_back(
        {Kind::kGpuWork,
         {},
         fmt::format("GPU work of {} earlier processes is missing.", forgotten_incomplete_)});
  }
}

}  // namespace jetprof
