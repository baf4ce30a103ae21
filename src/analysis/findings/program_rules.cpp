// Findings about the program itself: late frames, stalls, its death and its launches.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analysis/coverage.h"
#include "analysis/findings/finding_rules.h"
#include "analysis/frames.h"
#include "analysis/notices.h"
#include "model/api_calls.h"
#include "text/deadline.h"
#include "text/names.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

// docs/findings.md gives the rules.
constexpr int64_t kShortestStallNs = 500 * kMillisecondNs;
constexpr int64_t kStallPeriods = 3;
constexpr double kUsualPeriods = 0.9;  // The quantile; a program may work in bursts.
constexpr uint64_t kFewestPeriods = 10;
constexpr double kThinSlot = 0.75;  // Of the usual count of frames.
constexpr int64_t kLongestCountedSlotNs = 2 * kSecondNs;
constexpr int64_t kShortestSilenceNs = 3 * kSecondNs;
constexpr int64_t kLongestDeathNs = 10 * kMinuteNs;
constexpr int64_t kEndOfRunNs = 2 * kSecondNs;
constexpr double kLeastLaunchingShare = 0.05;
constexpr int kSignalStatus = 128;

const RowSeries* series_for(const Timeline& timeline, const auto& is_wanted) {
  const auto found = std::ranges::find_if(timeline.ranges, is_wanted);
  return found == timeline.ranges.end() ? nullptr : &*found;
}

std::optional<int32_t> status_of_run(const RunProfile& run) {
  return run.end ? run.end->exit_status : std::nullopt;
}

// Starts a sentence about the frame, if there are several.
std::string which_frame(const Profile& profile) {
  return profile.other_frames.empty() ? "" : "Frame " + profile.label_of_frame() + ": ";
}

// `slots` is empty if it is not known when, within `seen`, the late calls were.
void raise_late_calls(RuleContext& in, const std::string& subject, const Timing& timing,
                      int64_t deadline_ns, const std::vector<Totals>& slots, TimeSpan seen) {
  if (timing.totals.calls == 0 || timing.totals.max_ns <= deadline_ns) return;
  const auto raise = [&](TimeSpan span, int64_t max_ns) {
    in.add(span, fmt::format("{} up to {}; the deadline is {}. In all, {}{} of {} missed it.",
                             subject, format_duration(max_ns), format_duration(deadline_ns),
                             timing.partial() ? "at least " : "",
                             format_count(count_over(timing, deadline_ns)),
                             format_count(timing.totals.calls)));
  };
  const std::vector<Episode> episodes =
      in.episodes(0, [&](size_t i) { return i < slots.size() && slots[i].max_ns > deadline_ns; });
  if (episodes.empty()) raise(seen.within(in.profile.span), timing.totals.max_ns);
  for (const Episode& episode : episodes) {
    Totals sum;
    for (size_t i = episode.first; i <= episode.last; ++i) sum.merge(slots[i]);
    raise(episode.span, sum.max_ns);
  }
}

// Whether a lack of frames in `span` would be the program's own doing.
bool would_show_frames(const RuleContext& in, TimeSpan span) {
  const Profile& profile = in.profile;
  const bool on_gpu = profile.frame && profile.frame->name && is_gpu(profile.frame->name->kind);
  const auto is_pause = [&](const TimeSpan& pause) { return pause.overlaps(span); };
  return std::ranges::none_of(profile.pauses.spans, is_pause) && !miscounted_in(profile, span) &&
         !(on_gpu && (profile.lacks_gpu_work_in(span) || profile.loss.dropped != 0)) &&
         &profile.run_at(span.from_ns) == &profile.run_at(span.to_ns - 1);
}

void find_stalls_by_periods(RuleContext& in, const Timing& periods) {
  const int64_t usual_ns = periods.percentile_ns(0.5).value_or(0);
  const int64_t bar_ns = std::max(
      std::min(usual_ns, kForeverNs) + kShortestStallNs,
      kStallPeriods * std::min(periods.percentile_ns(kUsualPeriods).value_or(0), kForeverNs));
  for (const Slot& slot : in.timeline.slots) {
    const int64_t gap_ns = slot.frame_periods.max_ns;
    if (gap_ns < bar_ns || slot.span.to_ns - gap_ns <= in.steady_from_ns) continue;
    // A period belongs to the slot in which it ended.
    const int64_t run_ns = in.profile.run_at(slot.span.from_ns).span.from_ns;
    const int64_t from_ns = (slot.span.from_ns - gap_ns) / kSecondNs * kSecondNs;
    const TimeSpan span{std::max({from_ns, run_ns, in.profile.span.from_ns}), slot.span.to_ns};
    if (!would_show_frames(in, span)) continue;
    in.add(span, fmt::format("No frame began for {}; one usually does every {}.",
                             format_duration(gap_ns), format_duration(usual_ns)));
  }
}

// A slowdown thins many slots. A stall empties one, or thins the one or two that it falls in.
void find_stalls_by_counts(RuleContext& in, const std::vector<double>& counts, double usual,
                           const std::string& noun) {
  const std::vector<Slot>& slots = in.timeline.slots;
  const auto thin = [&](size_t i) { return counts[i] < kThinSlot * usual; };
  for (size_t first = 1; first < counts.size(); ++first) {
    if (!thin(first) || thin(first - 1) || !in.steady(first)) continue;
    size_t end = first;
    double lacking = 0;
    bool emptied = false;
    for (; end < counts.size() && thin(end); ++end) {
      lacking += usual - counts[end];
      emptied = emptied || counts[end] == 0;
    }
    const double lost_ns = lacking / usual * static_cast<double>(in.timeline.slot_ns);
    const TimeSpan span{slots[first].span.from_ns, slots[end - 1].span.to_ns};
    if (end == counts.size() || (!emptied && end - first > 2) || lacking < kStallPeriods ||
        lost_ns < kShortestStallNs || !would_show_frames(in, {span.from_ns - 1, span.to_ns + 1})) {
      continue;
    }
    in.add(span, fmt::format("About {:.0f} {} are lacking, as if none came for {}.", lacking, noun,
                             format_duration(lost_ns)));
  }
}

// In a program that exits, the time after the last frame is its shutdown. One that hangs is still
// running when the run ends, or gets a signal.
void find_lasting_stall(RuleContext& in, const std::vector<double>& counts, double period_ns) {
  const Profile& profile = in.profile;
  const RunProfile& run = profile.runs.back();
  const std::optional<int32_t> status = status_of_run(run);
  const auto still_works = [&](const ProcessProfile& process) {
    const ProcessInfo& info = process.info;
    const bool lasted = status
                            ? *status > kSignalStatus && info.end_ns >= run.span.to_ns - kEndOfRunNs
                            : info.state == ProcessState::kRunning;
    return lasted && info.id > run.process_offset && process.ranges.calls + process.kernels != 0;
  };
  if (!is_live(profile.run) || profile.span.to_ns < run.span.to_ns ||
      std::ranges::none_of(profile.processes, still_works)) {
    return;
  }
  size_t end = counts.size();
  while (end > 0 && counts[end - 1] == 0) --end;
  if (end == 0) return;
  const TimeSpan span{in.timeline.slots[end - 1].span.to_ns,
                      profile.gpu_pending_from_ns.value_or(profile.span.to_ns)};
  if (span.duration_ns() < kShortestSilenceNs ||
      ratio(span.duration_ns(), period_ns) < kStallPeriods ||
      !would_show_frames(in, {span.from_ns - 1, span.to_ns})) {
    return;
  }
  const std::string silence = format_duration(span.duration_ns());
  in.add(span, run.end ? "No frame came in the last " + silence + ", though the program still ran."
                       : "No frame has come for " + silence + ", though the program still runs.");
}

void find_stalls(RuleContext& in) {
  const std::optional<FrameProfile>& frame = in.profile.frame;
  std::vector<double> counts;
  std::string noun = "frames";
  if (frame && frame->name) {
    for (const Slot& slot : in.timeline.slots)
      counts.push_back(static_cast<double>(slot.frames.calls));
  } else if (const RowSeries* range = series_for(
                 in.timeline, [suggested = suggest_frame(in.profile)](const RowSeries& each) {
                   return each.title == suggested;
                 })) {
    noun = fmt::format("calls of '{}'", range->title);
    for (const Totals& totals : range->slots) counts.push_back(static_cast<double>(totals.calls));
  }
  std::vector<double> busy = counts;
  std::erase(busy, 0.0);
  if (busy.empty()) return in.skip("no frames");
  const double usual = median(busy);
  if (frame && frame->periods.histogram.count() >= kFewestPeriods) {
    if (periods_doubt(in.profile).trust != Trust::kExact) return in.skip("frames were shed");
    find_stalls_by_periods(in, frame->periods);
    const int64_t period_ns = frame->periods.percentile_ns(kUsualPeriods).value_or(0);
    return find_lasting_stall(in, counts, static_cast<double>(period_ns));
  }
  if (in.timeline.slot_ns > kLongestCountedSlotNs || usual < kStallPeriods || busy.size() < 3)
    return in.skip("no periods of frames");
  find_stalls_by_counts(in, counts, usual, noun);
  find_lasting_stall(in, counts, ratio(in.timeline.slot_ns, usual));
}

// Empty for a status that tells of no crash. SIGINT, SIGTERM and SIGHUP are requests to stop.
std::string_view fatal_signal_of(int status) {
  static constexpr auto kFatal = std::to_array<std::pair<int, std::string_view>>({{4, "SIGILL"},
                                                                                  {5, "SIGTRAP"},
                                                                                  {6, "SIGABRT"},
                                                                                  {7, "SIGBUS"},
                                                                                  {8, "SIGFPE"},
                                                                                  {9, "SIGKILL"},
                                                                                  {11, "SIGSEGV"}});
  for (const auto& [number, name] : kFatal) {
    if (status == kSignalStatus + number) return name;
  }
  return {};
}

// Helper processes often end by _exit, so only the loss of one that did the work counts.
bool did_the_work(const Profile& profile, const ProcessProfile& process) {
  const auto did_more = [&](const ProcessProfile& other) {
    return other.kernels != 0 ||
           (other.ranges.calls > process.ranges.calls && other.info.name != process.info.name);
  };
  return process.kernels + process.launches != 0 ||
         (process.ranges.calls != 0 && std::ranges::none_of(profile.processes, did_more));
}

// Until a process of its name starts, so that a fleet shows it for a while.
TimeSpan death_span(const Profile& profile, const ProcessInfo& dead) {
  TimeSpan span{*dead.end_ns, std::min(*dead.end_ns + kLongestDeathNs, profile.span.to_ns)};
  span.to_ns = std::min(span.to_ns, profile.run_at(dead.start_ns).span.to_ns);
  for (const ProcessProfile& process : profile.processes) {
    if (process.info.name == dead.name && process.info.start_ns >= span.from_ns)
      span.to_ns = std::min(span.to_ns, process.info.start_ns);
  }
  return {std::min(span.from_ns, span.to_ns), span.to_ns};
}

}  // namespace

void check_deadline_missed(RuleContext& in) {
  const Profile& profile = in.profile;
  const std::optional<FrameProfile>& frame = profile.frame;
  const size_t found_before = in.result.found.size();
  const bool judges_frame = frame && frame->deadline_ns && judged_timing(*frame).totals.calls != 0;
  if (judges_frame) {
    std::vector<Totals> slots;
    for (const Slot& slot : in.timeline.slots) slots.push_back(judged_timing(*frame, slot));
    raise_late_calls(in,
                     which_frame(profile) +
                         (is_gpu(frame->name->kind) ? "Frames came at periods of" : "Frames took"),
                     judged_timing(*frame), *frame->deadline_ns, slots, profile.span);
    for (size_t i = found_before; i < in.result.found.size() && !frame->worst.empty(); ++i) {
      in.result.found[i].advice =
          "See the worst frames for where the time went; --from and --to give those of a span. A "
          "snapshot has the single events.";
    }
  }
  bool judged = judges_frame;
  for (const ProfileRow& range : profile.ranges) {
    const std::optional<int64_t> deadline_ns = deadline_of(range.name, profile.run.deadlines_ns);
    if (!deadline_ns) continue;
    const auto judges_range = [&](const FrameProfile& each) {
      return each.deadline_ns && name_matcher(each.typed)(range.name);
    };
    if ((judges_frame && judges_range(*frame)) ||
        std::ranges::any_of(profile.other_frames, judges_range))
      continue;
    judged = true;
    const RowSeries* series =
        series_for(in.timeline, [&](const RowSeries& each) { return each.name == range.name; });
    raise_late_calls(in, fmt::format("Range '{}' took", range.title), range, *deadline_ns,
                     series != nullptr ? series->slots : std::vector<Totals>(), range.seen);
    if (range.totals.max_ns > *deadline_ns || range.slowest.duration_ns() <= *deadline_ns) continue;
    in.add(range.slowest,
           fmt::format("Range '{}' took up to {} with its GPU work; the deadline is {}.",
                       range.title, format_duration(range.slowest.duration_ns()),
                       format_duration(*deadline_ns)))
        .advice = "Give that range as --frame, to see how many were late and why.";
  }
  if (!judged) in.skip("no deadline");
}

void check_frames_stalled(RuleContext& in) {
  std::vector<Finding>& found = in.result.found;
  const size_t before = found.size();
  find_stalls(in);
  for (size_t i = before; i < found.size(); ++i)
    found[i].evidence.insert(0, which_frame(in.profile));
}

void check_program_died(RuleContext& in) {
  const Profile& profile = in.profile;
  if (!is_live(profile.run) || (profile.processes.empty() && !status_of_run(profile.runs.back())))
    return in.skip("no program was watched");
  const auto in_span = [&](int64_t time_ns, const RunProfile& run) {
    time_ns = std::min(time_ns, run.span.to_ns);
    return profile.span.from_ns <= time_ns && time_ns <= profile.span.to_ns;
  };
  std::map<const RunProfile*, std::string> last_to_die;
  for (const ProcessProfile& process : profile.processes) {
    const ProcessInfo& info = process.info;
    const RunProfile& run = profile.run_at(info.start_ns);
    if (info.state != ProcessState::kVanished || !info.end_ns || !in_span(*info.end_ns, run) ||
        !did_the_work(profile, process)) {
      continue;
    }
    // Where the run ended with it, the exit status tells how.
    if (status_of_run(run) && *info.end_ns >= run.span.to_ns - kEndOfRunNs) {
      last_to_die[&run] = label_of(info);
      continue;
    }
    in.add(death_span(profile, info),
           fmt::format("{} ended at {} without its exit handlers: by a signal, _exit or exec.",
                       label_of(info), format_time(*info.end_ns)));
  }
  for (const RunProfile& run : profile.runs) {
    const std::string_view signal = fatal_signal_of(status_of_run(run).value_or(0));
    if (signal.empty() || !in_span(run.span.to_ns, run)) continue;
    in.add({std::max(run.span.from_ns, run.span.to_ns - kSecondNs), run.span.to_ns},
           fmt::format("{} was ended by {} at {}.",
                       last_to_die.contains(&run) ? last_to_die[&run] : "The program", signal,
                       format_time(run.span.to_ns)));
  }
}

void check_launch_bound(RuleContext& in) {
  Totals launches;
  for (const ProfileRow& call : in.profile.api) {
    if (classify_call(call.name.text) == CallClass::kKernelLaunch) launches.merge(call.totals);
  }
  if (launches.calls == 0 || in.profile.gpu.empty() || in.timeline.slots.empty())
    return in.skip("no trace of launches");
  const std::optional<TimeSpan> span = span_of_many_brief_operations(in.profile);
  if (!span) return;
  Slot sum;
  for (const Slot& slot : in.timeline.slots) {
    if (slot.span.overlaps(*span) && slot.gpu.calls != 0) sum.merge(slot);
  }
  const double launching_ns = mean_ns(launches) * static_cast<double>(sum.gpu.calls);
  if (mean_ns(launches) < mean_ns(sum.gpu) / 2 ||
      ratio(launching_ns, sum.covered_ns) < kLeastLaunchingShare) {
    return;
  }
  in.add(*span,
         fmt::format(
             "A launch took {} on the CPU, and an operation {} on the GPU. With {} of them, "
             "the GPU worked {} of that time.",
             format_duration(mean_ns(launches)), format_duration(mean_ns(sum.gpu)),
             format_count(sum.gpu.calls), format_percent(ratio(sum.gpu.total_ns, sum.covered_ns))));
}

}  // namespace jetprof
