#include "analysis/findings/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analysis/counters.h"
#include "analysis/coverage.h"
#include "analysis/findings/finding_rules.h"
#include "analysis/statistics.h"
#include "analysis/warm_up.h"
#include "model/units.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

constexpr size_t kMaxOfAKind = 5;
constexpr int64_t kLongestBreakNs = 5 * kSecondNs;
constexpr double kFallenClock = 0.9;  // A share of the clock before.
constexpr double kMostOfAnEpisode = 0.6;
constexpr int64_t kLeastCompleteNs = 5 * kSecondNs;

struct Rule {
  std::string_view name;
  std::string_view title;
  void (*check)(RuleContext&);
  std::string_view advice;
};

// In the order of FindingKind.
constexpr std::array<Rule, kFindingKinds> kRules = {{
    {"thermal_throttle", "Thermal throttling", check_thermal_throttle,
     "Improve the cooling (fan profile, heat sink contact, airflow), or choose a lower power mode "
     "with nvpmodel, which is slower but steady."},
    {"over_current", "Over-current throttling", check_over_current,
     "The module cuts its clocks at current spikes too short for the power sensor. Use a power "
     "mode with a budget rather than MAXN, or lower the GPU's top clock."},
    {"low_voltage", "Low input voltage", check_low_voltage,
     "Check the supply, the battery and the cable: a thin or long lead sags under load, and the "
     "board throttles or resets."},
    {"power_mode_change", "Power mode changed", check_power_mode_change,
     "Find what ran nvpmodel, and compare only spans in one mode (--from, --to)."},
    {"governor_low_clock", "Governor kept the GPU clock low", check_governor_low_clock,
     "The governor reads short bursts as light load. For lower latency run `sudo jetson_clocks`, "
     "or raise the GPU's min_freq; both cost power."},
    {"memory_bandwidth", "Memory bandwidth is used up", check_memory_bandwidth,
     "CPU, GPU and video engines share one memory. Use FP16 or INT8, fuse kernels, and replace "
     "copies with mapped or managed buffers."},
    {"cpu_bound", "CPU-bound", check_cpu_bound,
     "The GPU waits for the CPU. Move pre- and post-processing to the GPU or another thread, "
     "batch, or launch through CUDA graphs."},
    {"gpu_contention", "The GPU is shared", check_gpu_contention,
     "Processes take turns on a Jetson's GPU. Stop the other user (often the desktop), or run "
     "both workloads as streams of one process."},
    {"memory_growth", "Memory keeps growing", check_memory_growth,
     "Look for a leak or a queue without a limit. CPU and GPU share this memory, so compare the "
     "calls to cudaMalloc and cudaFree too."},
    {"unexplained_slowdown", "Slowdown with no known cause", check_unexplained_slowdown,
     "Compare this span with an earlier one (--from, --to) to see which rows grew, and look at "
     "what the input and other programs did then."},
    {"deadline_missed", "Deadline missed", check_deadline_missed,
     "Compare this span with a usual one (--from, --to) to see which range or kernel grew. A "
     "deadline that is given when collecting also saves a snapshot of a late frame."},
    {"frames_stalled", "Frames stalled", check_frames_stalled,
     "Look at what feeds the program (camera, network, disk), and at what it may wait for: a lock, "
     "a full queue or swap."},
    {"program_died", "The program died", check_program_died,
     "Read its last output, and `sudo dmesg`: the kernel logs a crash, and a kill for lack of "
     "memory."},
    {"launch_bound", "Launch-bound", check_launch_bound,
     "The GPU waits for launches. Launch through CUDA graphs, fuse kernels (TensorRT, "
     "torch.compile), or use larger batches."},
    {"gpu_memory_growth", "GPU memory keeps growing", check_gpu_memory_growth,
     "Free what that code allocates, or allocate once and reuse it. Under a caching allocator such "
     "as PyTorch's, look for tensors that are kept."},
}};

const Rule& rule_for(FindingKind kind) { return kRules[static_cast<size_t>(kind)]; }

int64_t steady_start_ns(const Profile& profile) {
  const std::optional<WarmUp> warm_up = find_warm_up(profile);
  return warm_up ? warm_up->span.to_ns : 0;
}

bool is_misled_by_counters(const Profile& profile, FindingKind kind) {
  return (kind == FindingKind::kDeadlineMissed || kind == FindingKind::kFramesStalled) &&
         std::ranges::any_of(profile.gpu, [&](const ProfileRow& row) {
           return kernel_counters(profile, row).has_value();
         });
}

// Why a rule that found nothing cannot give the all-clear; empty if it can.
std::string why_not_checked(const Profile& profile, FindingKind kind) {
  const bool paced_by_gpu = profile.frame && profile.frame->name ? is_gpu(profile.frame->name->kind)
                                                                 : profile.ranges.empty();
  const bool needs_gpu = kind == FindingKind::kGovernorLowClock || kind == FindingKind::kCpuBound ||
                         kind == FindingKind::kGpuContention ||
                         (kind == FindingKind::kUnexplainedSlowdown && paced_by_gpu);
  if (!needs_gpu || !profile.gpu_observed()) return {};
  const GpuCoverage coverage = gpu_coverage(profile);
  if (coverage.known_ns == profile.span.duration_ns()) return {};
  if (!coverage.covers_most) {
    return profile.lacks_gpu_work_in(profile.span) ? "most GPU data is pending or missing"
                                                   : "recording was off too often";
  }
  return coverage.known_ns < kLeastCompleteNs ? "under 5 s of complete GPU data" : "";
}

// Keeps the longest of each kind, and the latest, which may still be going on.
std::vector<Finding> thinned(const std::vector<Finding>& all) {
  std::vector<Finding> kept;
  for (auto first = all.begin(); first != all.end();) {
    const auto end =
        std::find_if(first, all.end(), [&](const Finding& f) { return f.kind != first->kind; });
    std::vector<Finding> same(first, end);
    first = end;
    if (same.size() > kMaxOfAKind) {
      std::stable_sort(same.begin(), same.end() - 1, [](const Finding& a, const Finding& b) {
        return a.span.duration_ns() > b.span.duration_ns();
      });
      same.back().evidence += fmt::format(" It happened {} times in all.", same.size());
      same.erase(same.begin() + kMaxOfAKind - 1, same.end() - 1);
    }
    kept.insert(kept.end(), same.begin(), same.end());
  }
  std::ranges::stable_sort(kept, {}, [](const Finding& finding) { return finding.span.from_ns; });
  return kept;
}

}  // namespace

std::string_view to_string(FindingKind kind) { return rule_for(kind).name; }
std::string_view title_of(FindingKind kind) { return rule_for(kind).title; }

RuleContext::RuleContext(const Profile& checked)
    : profile(checked),
      timeline(profile.timeline),
      conditions(profile),
      steady_from_ns(steady_start_ns(profile)),
      pace(profile, steady_from_ns) {}

std::vector<Episode> RuleContext::episodes(int64_t shortest_ns,
                                           const std::function<bool(size_t)>& holds) const {
  std::vector<std::pair<Episode, int64_t>> all;  // With the time for which it held.
  for (size_t i = 0; i < timeline.slots.size(); ++i) {
    if (!holds(i)) continue;
    const TimeSpan span = timeline.slots[i].span;
    if (all.empty() || span.from_ns - all.back().first.span.to_ns > kLongestBreakNs) {
      all.push_back({{i, i, span}, 0});
    }
    auto& [episode, held_ns] = all.back();
    episode.last = i;
    episode.span.to_ns = span.to_ns;
    held_ns += span.duration_ns();
  }
  std::vector<Episode> lasting;
  for (const auto& [episode, held_ns] : all) {
    // A log with a line every few seconds has slots without readings, which count for neither side.
    int64_t observed_ns = 0;
    for (size_t i = episode.first; i <= episode.last; ++i) {
      const bool read = std::ranges::any_of(
          timeline.sensors, [&](const auto& sensor) { return sensor.second[i].samples > 0; });
      if (read || timeline.sensors.empty()) observed_ns += timeline.slots[i].span.duration_ns();
    }
    if (shortest_ns == 0 ||
        (held_ns >= shortest_ns && ratio(held_ns, observed_ns) > kMostOfAnEpisode)) {
      lasting.push_back(episode);
    }
  }
  return lasting;
}

SensorStats RuleContext::during(const Episode& episode, const std::string& sensor) const {
  SensorStats sum;
  if (const std::vector<SensorStats>* series = timeline.sensor(sensor)) {
    for (size_t i = episode.first; i <= episode.last; ++i) sum.merge((*series)[i]);
  }
  return sum;
}

std::string RuleContext::fallen_clock(TimeSpan span) const {
  // A CPU's clock may fall only because it waits longer, so it comes last.
  for (const Sensor role : {Sensor::kGpuClock, Sensor::kEmcClock, Sensor::kCoreClock}) {
    const std::vector<std::string> clocks = profile.sensors_with(role);
    std::vector<double> before;
    std::vector<double> then;
    for (size_t i = 0; i < timeline.slots.size(); ++i) {
      const Slot& slot = timeline.slots[i];
      if (!steady(i) || slot.gpu.calls + slot.range_calls == 0 || slot.span.from_ns >= span.to_ns)
        continue;
      SensorStats mhz;
      for (const std::string& clock : clocks) mhz.merge((*timeline.sensor(clock))[i]);
      if (mhz.samples != 0) (slot.span.overlaps(span) ? then : before).push_back(mhz.mean());
    }
    if (then.empty() || median(then) >= kFallenClock * median(before)) continue;
    return fmt::format("{} fell from {:.0f} MHz to {:.0f} MHz.",
                       role == Sensor::kCoreClock ? "cpu*.clock" : clocks.front(), median(before),
                       median(then));
  }
  return {};
}

Finding& RuleContext::add(TimeSpan span, std::string evidence) {
  return result.found.emplace_back(
      Finding{kind, span, std::move(evidence), rule_for(kind).title, rule_for(kind).advice});
}

Finding& RuleContext::raise(TimeSpan span, std::string evidence) {
  const std::string effect = pace.describe(span);
  if (effect.empty()) return add(span, std::move(evidence));
  if (kind == FindingKind::kUnexplainedSlowdown) return add(span, effect + " " + evidence);
  // These two name their clock themselves.
  const bool named =
      kind == FindingKind::kThermalThrottle || kind == FindingKind::kGovernorLowClock;
  const std::string clock = named ? "" : fallen_clock(span);
  return add(span, evidence + " " + effect + (clock.empty() ? "" : " ") + clock);
}

Findings find_findings(const Profile& profile) {
  RuleContext context(profile);
  for (size_t i = 0; i < kRules.size(); ++i) {
    context.kind = static_cast<FindingKind>(i);
    const Findings& so_far = context.result;
    const size_t before = so_far.found.size() + so_far.not_checked.size();
    if (is_misled_by_counters(profile, context.kind)) {
      context.skip("--metrics held frames up");
      continue;
    }
    kRules[i].check(context);
    if (so_far.found.size() + so_far.not_checked.size() != before) continue;
    if (std::string reason = why_not_checked(profile, context.kind); !reason.empty())
      context.skip(std::move(reason));
  }
  return {thinned(context.result.found), std::move(context.result.not_checked)};
}

void add_findings_of_frame(const Profile& profile, Findings& findings) {
  RuleContext context(profile);
  for (const FindingKind kind : {FindingKind::kDeadlineMissed, FindingKind::kFramesStalled}) {
    if (is_misled_by_counters(profile, kind)) continue;
    context.kind = kind;
    const size_t skipped = context.result.not_checked.size();
    rule_for(kind).check(context);
    if (context.result.not_checked.size() != skipped || !why_not_checked(profile, kind).empty())
      continue;
    std::erase_if(findings.not_checked, [&](const NotChecked& each) { return each.kind == kind; });
  }
  for (Finding& finding : thinned(context.result.found)) {
    // A range that is no frame misses its deadline whichever frame is looked at.
    const auto is_same = [&](const Finding& known) {
      return known.span == finding.span && known.evidence == finding.evidence;
    };
    if (std::ranges::none_of(findings.found, is_same)) findings.found.push_back(std::move(finding));
  }
  std::ranges::stable_sort(findings.found, {},
                           [](const Finding& each) { return each.span.from_ns; });
}

}  // namespace jetprof
