#include "report/fleet_history.h"

#include <algorithm>
#include <csignal>
#include <map>
#include <tuple>

namespace jetprof {
namespace {

std::optional<Trouble> trouble_of(FindingKind kind) {
  if (kind == FindingKind::kThermalThrottle) return Trouble::kThrottled;
  if (kind == FindingKind::kOverCurrent || kind == FindingKind::kLowVoltage)
    return Trouble::kBrownedOut;
  if (kind == FindingKind::kFramesStalled) return Trouble::kStalled;
  if (kind == FindingKind::kProgramDied) return Trouble::kCrashed;
  return std::nullopt;
}

// Empty if the run ended well, was asked to stop, or may still be going.
std::string crash_of(const PastRun& run, Ending ending) {
  if (ending == Ending::kReboot) return "Power loss or reset";
  if (ending == Ending::kKilled) return "The collector died";
  const int signal = run.profile.end ? run.profile.end->exit_status.value_or(0) - 128 : 0;
  const bool is_found =
      std::ranges::count(run.incidents, Trouble::kCrashed, &Incident::trouble) != 0;
  if (signal <= 0 || signal > 64 || signal == SIGINT || signal == SIGTERM || signal == SIGHUP ||
      is_found)
    return {};
  return "The program died of signal " + std::to_string(signal);
}

// `runs` are one device's, in the order of time.
void add_crashes(std::span<PastRun> runs, TimeSpan span) {
  Profile endings;
  for (const PastRun& run : runs) endings.runs.push_back(run.profile);
  for (size_t i = 0; i < runs.size(); ++i) {
    PastRun& run = runs[i];
    run.checked[static_cast<size_t>(Trouble::kCrashed)] = true;
    const int64_t end_ns = run.wall_span().to_ns;
    const std::string what = crash_of(run, ending_of(endings, i));
    if (!what.empty() && end_ns > span.from_ns && end_ns <= span.to_ns)
      run.incidents.push_back({Trouble::kCrashed, {end_ns, end_ns}, what, run.key});
  }
}

// The time that at least one of them covers.
int64_t covered_ns(std::vector<TimeSpan> spans) {
  std::ranges::sort(spans, {}, &TimeSpan::from_ns);
  int64_t sum_ns = 0;
  int64_t reached_ns = 0;
  for (const TimeSpan& span : spans) {
    sum_ns += TimeSpan{std::max(span.from_ns, reached_ns), span.to_ns}.duration_ns();
    reached_ns = std::max(reached_ns, span.to_ns);
  }
  return sum_ns;
}

void add_to_count(std::optional<uint64_t>& count, uint64_t more) {
  count = count.value_or(0) + more;
}

void keep_latest(std::optional<Incident>& latest, const Incident& incident) {
  if (!latest || incident.span.from_ns >= latest->span.from_ns) latest = incident;
}

// Runs that went on side by side read the same sensors, and what both saw counts once.
HistoryLine device_history(const std::vector<const PastRun*>& runs, TimeSpan span,
                           Timing& all_frames) {
  HistoryLine line{runs.front()->device, runs.size()};
  std::vector<TimeSpan> seen, throttled;
  std::vector<const Incident*> counted;
  Timing frames;
  for (const PastRun* run : runs) {
    seen.push_back(run->wall_span().within(span));
    frames.merge(run->frames.totals, run->frames.histogram);
    for (size_t i = 0; i < line.counts.size(); ++i) {
      if (run->checked[i]) add_to_count(line.counts[i], 0);
    }
    const size_t of_other_runs = counted.size();
    for (const Incident& incident : run->incidents) {
      if (incident.trouble == Trouble::kThrottled) throttled.push_back(incident.span);
      const auto is_same = [&](const Incident* other) {
        const TimeSpan near{other->span.from_ns - 2 * kSecondNs, other->span.to_ns + 2 * kSecondNs};
        return other->trouble != Trouble::kStalled && other->what == incident.what &&
               near.overlaps(incident.span);
      };
      if (std::ranges::any_of(std::span(counted).first(of_other_runs), is_same)) continue;
      counted.push_back(&incident);
      add_to_count(line.counts[static_cast<size_t>(incident.trouble)], 1);
      keep_latest(line.latest, incident);
    }
  }
  line.seen_ns = covered_ns(seen);
  line.throttled_ns = covered_ns(throttled);
  all_frames.merge(frames.totals, frames.histogram);
  line.frames = spread_of(frames);
  return line;
}

void add_device(HistoryLine& all, const HistoryLine& device) {
  all.runs += device.runs;
  all.seen_ns += device.seen_ns;
  all.throttled_ns += device.throttled_ns;
  for (size_t i = 0; i < all.counts.size(); ++i) {
    if (const auto count = device.counts[i]) add_to_count(all.counts[i], *count);
  }
  if (device.latest) keep_latest(all.latest, *device.latest);
}

}  // namespace

TimeSpan PastRun::wall_span() const {
  const int64_t start_ns = profile.start_wall_ns.value_or(0);
  return {start_ns, start_ns + profile.span.duration_ns()};
}

void PastRun::take(const Report& part) {
  seen_ns = part.span.duration_ns();
  for (size_t i = 0; i < kFindingKinds; ++i) {
    const auto kind = static_cast<FindingKind>(i);
    const std::optional<Trouble> trouble = trouble_of(kind);
    if (trouble && std::ranges::count(part.findings.not_checked, kind, &NotChecked::kind) == 0)
      checked[static_cast<size_t>(*trouble)] = true;
  }
  const int64_t to_wall_ns = wall_span().from_ns - profile.span.from_ns;
  for (const Finding& finding : part.findings.found) {
    const std::optional<Trouble> trouble = trouble_of(finding.kind);
    if (!trouble) continue;
    incidents.push_back({*trouble,
                         {finding.span.from_ns + to_wall_ns, finding.span.to_ns + to_wall_ns},
                         std::string(title_of(finding.kind)),
                         key});
  }
  if (!part.frame || !(part.frame->is_range || part.frame->goes_by_period())) return;
  const Spread& timing = part.frame->timing();
  if (timing.calls != 0)
    frames = {{timing.calls, timing.total.value, timing.min.value, timing.max.value},
              timing.histogram};
}

FleetHistory make_history(std::vector<PastRun> runs, TimeSpan span, const std::string& tag) {
  std::ranges::stable_sort(
      runs, {}, [](const PastRun& run) { return std::tie(run.device, run.profile.start_wall_ns); });
  for (auto first = runs.begin(); first != runs.end();) {
    const auto last = std::find_if(first, runs.end(),
                                   [&](const PastRun& run) { return run.device != first->device; });
    add_crashes({first, last}, span);
    first = last;
  }
  std::map<std::optional<std::string>, std::map<std::string, std::vector<const PastRun*>>> sorted;
  for (const PastRun& run : runs) {
    if (run.seen_ns == 0 && run.incidents.empty()) continue;
    const auto& tags = run.profile.info.tags;
    const auto value = tag.empty() ? tags.end() : tags.find(tag);
    sorted[value == tags.end() ? std::nullopt : std::optional(value->second)][run.device].push_back(
        &run);
  }
  FleetHistory history{span, tag};
  for (const auto& [value, devices] : sorted) {
    HistoryGroup& group = history.groups.emplace_back(HistoryGroup{value});
    Timing frames;
    for (const auto& [name, own] : devices)
      add_device(group.all, group.devices.emplace_back(device_history(own, span, frames)));
    group.all.frames = spread_of(frames);
    std::ranges::stable_sort(group.devices, std::greater(), [](const HistoryLine& line) {
      const auto& [throttled, browned_out, stalled, crashed] = line.counts;
      return std::tuple(crashed.value_or(0), stalled.value_or(0), browned_out.value_or(0),
                        line.throttled_ns);
    });
  }
  return history;
}

}  // namespace jetprof
