// Findings about how the program and the board meet.

#include <fmt/format.h>

#include <algorithm>

#include "analysis/findings/finding_rules.h"
#include "analysis/statistics.h"
#include "model/units.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

constexpr int64_t kLastingNs = 5 * kSecondNs;
// Shares of the time, the top clock or the top bandwidth. docs/findings.md gives the rules.
constexpr double kWorkingGpu = 0.2;
constexpr double kLowClock = 0.7;
constexpr double kFullBandwidthPercent = 70;
constexpr double kDesktopLoad = 0.05;
constexpr double kWaitingGpu = 0.5;
constexpr double kFullCorePercent = 90;
constexpr double kLittleCpu = 0.25;
constexpr double kUnprofiledLoad = 0.35;
constexpr double kFullGpu = 0.85;
constexpr double kRivalWork = 0.15;
constexpr double kToldUnprofiledPercent = 20;  // From here on, the evidence blames unprofiled work.

// The mean over the episode's slots that have a value.
template <typename Value>
double mean_over(const Episode& episode, Value value) {
  Moments moments;
  for (size_t i = episode.first; i <= episode.last; ++i) {
    if (const std::optional<double> each = value(i)) moments.add(*each);
  }
  return moments.mean();
}

double busy_percent(const RuleContext& in, const Episode& episode) {
  return 100 * mean_over(episode, [&](size_t i) { return in.conditions.gpu_busy(i); });
}

// The cap in that slot, or else the highest clock of the run. `clock` is one that the profile has.
double top_mhz(const RuleContext& in, Sensor clock, size_t slot) {
  const Sensor limit = clock == Sensor::kGpuClock ? Sensor::kGpuClockLimit : Sensor::kEmcClockLimit;
  return in.timeline.mean(limit, slot).value_or(in.profile.sensor(clock)->max);
}

// True, with the rule skipped, if the profile cannot show something that lasts.
bool too_short(RuleContext& in) {
  if (in.profile.span.to_ns - std::max(in.profile.span.from_ns, in.steady_from_ns) >= kLastingNs)
    return false;
  in.skip("under 5 s of steady running");
  return true;
}

bool knows_gpu_use(const RuleContext& in) {
  return in.profile.gpu_observed() || in.has(Sensor::kGpuLoad);
}

// A sentence that names the process, with a space before it. Empty if none is known.
std::string busiest_program(const Profile& profile, TimeSpan span) {
  const ProcessProfile* busiest = nullptr;
  const auto use = [](const ProcessProfile& process) {
    return std::pair(sum_of(process.metrics, Metric::kCpuTime).sum, process.gpu.calls);
  };
  for (const ProcessProfile& process : profile.processes) {
    if (!span.overlaps({process.info.start_ns, process.info.end_ns.value_or(kForeverNs)})) continue;
    if (busiest == nullptr || use(process) > use(*busiest)) busiest = &process;
  }
  if (busiest == nullptr) return {};
  if (const double cpu_ns = use(*busiest).first; cpu_ns > 0) {
    return fmt::format(" Of the profiled programs, {} used the most CPU time: {} in all.{}",
                       label_of(busiest->info), format_duration(cpu_ns),
                       ratio(cpu_ns, span.duration_ns()) < kLittleCpu
                           ? " That is too little to fill a core, so look at what else ran."
                           : "");
  }
  return busiest->gpu.calls == 0 ? ""
                                 : fmt::format(" The GPU waited for {}.", label_of(busiest->info));
}

}  // namespace

void check_governor_low_clock(RuleContext& in) {
  if (!in.has(Sensor::kGpuClock)) return in.skip("no GPU clock");
  if (!knows_gpu_use(in)) return in.skip("no GPU load");
  const SensorSummary& clock = *in.profile.sensor(Sensor::kGpuClock);
  if (!in.has(Sensor::kGpuClockLimit) && clock.min == clock.max)
    return in.skip("no GPU clock limit");
  if (too_short(in)) return;
  const auto low = [&](size_t i) {
    const std::optional<double> mhz = in.timeline.mean(Sensor::kGpuClock, i);
    return mhz && in.steady(i) && !in.conditions.throttled(i) &&
           in.conditions.gpu_busy(i).value_or(0) >= kWorkingGpu &&
           *mhz < kLowClock * top_mhz(in, Sensor::kGpuClock, i);
  };
  for (const Episode& episode : in.episodes(kLastingNs, low)) {
    in.raise(
        episode.span,
        fmt::format(
            "The GPU was busy {:.0f}% of the time at {:.0f} MHz, unthrottled, and {} {:.0f} MHz.",
            busy_percent(in, episode), in.during(episode, Sensor::kGpuClock).mean(),
            in.has(Sensor::kGpuClockLimit) ? "is allowed" : "at other times ran at",
            top_mhz(in, Sensor::kGpuClock, episode.last)));
  }
}

void check_memory_bandwidth(RuleContext& in) {
  if (!in.has(Sensor::kEmcLoad)) return in.skip("no EMC load");
  if (too_short(in)) return;
  // The load is a share of the present clock, and means little while that could still rise.
  const auto share_of_top = [&](size_t i) {
    const std::optional<double> mhz = in.timeline.mean(Sensor::kEmcClock, i);
    const double scale = mhz ? std::min(1.0, ratio(*mhz, top_mhz(in, Sensor::kEmcClock, i))) : 1;
    return in.timeline.mean(Sensor::kEmcLoad, i).value_or(0) * scale;
  };
  for (const Episode& episode : in.episodes(
           kLastingNs, [&](size_t i) { return share_of_top(i) >= kFullBandwidthPercent; })) {
    const SensorStats load = in.during(episode, Sensor::kEmcLoad);
    const SensorStats clock = in.during(episode, Sensor::kEmcClock);
    in.raise(episode.span,
             fmt::format("The memory controller's load averaged {:.0f}% and reached {:.0f}%{}.",
                         load.mean(), load.max,
                         clock.samples == 0 ? "" : fmt::format(", at {:.0f} MHz", clock.mean())));
  }
}

void check_cpu_bound(RuleContext& in) {
  if (in.profile.sensors_with(Sensor::kCoreLoad).empty()) return in.skip("no CPU load");
  if (!knows_gpu_use(in)) return in.skip("no GPU load");
  if (too_short(in)) return;
  // With no trace, a little GPU load may be the desktop's.
  const double least_busy = in.profile.gpu_observed() ? 0 : kDesktopLoad;
  const auto starved = [&](size_t i) {
    const double busy = in.conditions.gpu_busy(i).value_or(0);
    // A core also spins at 100% while it waits for a GPU that someone else is using.
    const double load = in.timeline.mean(Sensor::kGpuLoad, i).value_or(0) / 100;
    return in.steady(i) && busy > least_busy && std::max(busy, load) < kWaitingGpu &&
           in.conditions.busiest_core(i).second >= kFullCorePercent;
  };
  for (const Episode& episode : in.episodes(kLastingNs, starved)) {
    const double core = mean_over(episode, [&](size_t i) -> std::optional<double> {
      const auto [name, load] = in.conditions.busiest_core(i);
      return name.empty() ? std::nullopt : std::optional(load);
    });
    Finding& finding = in.raise(
        episode.span,
        fmt::format(
            "The busiest CPU core was at {:.0f}% while the GPU worked {:.0f}% of the time.{}", core,
            busy_percent(in, episode), busiest_program(in.profile, episode.span)));
    const auto is_graph = [](const ProfileRow& row) { return row.name.kind == NameKind::kGraph; };
    if (std::ranges::any_of(in.profile.gpu, is_graph)) {
      finding.advice =
          "The GPU waits for the CPU. Move pre- and post-processing to the GPU or another thread, "
          "or batch.";
    }
  }
}

void check_gpu_contention(RuleContext& in) {
  if (!in.profile.gpu_observed()) return in.skip("no GPU trace");
  const auto uses_gpu = [](const ProcessProfile& process) { return process.gpu.calls > 0; };
  if (!in.has(Sensor::kGpuLoad) && std::ranges::count_if(in.profile.processes, uses_gpu) < 2) {
    return in.skip("no GPU load");
  }
  if (too_short(in)) return;
  const auto rivals = [&](size_t i) -> std::optional<double> {
    const Slot& slot = in.timeline.slots[i];
    return ratio(slot.rival_gpu_ns, slot.covered_ns);
  };
  const auto shared = [&](size_t i) {
    const double busy = in.conditions.traced_busy(i).value_or(0);
    const double load = in.timeline.mean(Sensor::kGpuLoad, i).value_or(0) / 100;
    return in.steady(i) && busy > 0 &&
           (load - busy >= kUnprofiledLoad || (busy >= kFullGpu && rivals(i) >= kRivalWork));
  };
  for (const Episode& episode : in.episodes(kLastingNs, shared)) {
    const double busy = busy_percent(in, episode);
    const SensorStats load = in.during(episode, Sensor::kGpuLoad);
    in.raise(episode.span,
             load.samples > 0 && load.mean() - busy > kToldUnprofiledPercent
                 ? fmt::format(
                       "The GPU's load was {:.0f}%, but the profiled work ran only {:.0f}% of the "
                       "time: something else used it.",
                       load.mean(), busy)
                 : fmt::format(
                       "The GPU was busy {:.0f}% of the time, and for {:.0f}% with work of other "
                       "processes than the busiest (--by process).",
                       busy, 100 * mean_over(episode, rivals)));
  }
}

void check_unexplained_slowdown(RuleContext& in) {
  if (!in.pace.known()) return in.skip("too little recurring work");
  const std::vector<Finding> causes = in.result.found;
  const auto explained = [&](size_t i) {
    // A cause that is known to the second may show in the pace a slot sooner or later.
    TimeSpan near = in.timeline.slots[i].span;
    near = {near.from_ns - in.timeline.slot_ns, near.to_ns + in.timeline.slot_ns};
    return std::ranges::any_of(causes, [&](const Finding& cause) {
      return cause.kind != FindingKind::kMemoryGrowth && cause.span.overlaps(near);
    });
  };
  const size_t unchecked = in.result.not_checked.size();
  for (const Episode& episode :
       in.episodes(kLastingNs, [&](size_t i) { return in.pace.slow(i) && !explained(i); })) {
    if (const std::string clock = in.fallen_clock(episode.span); !clock.empty()) {
      Finding& finding = in.raise(episode.span, "At the same time, " + clock);
      finding.title = "Slowdown while a clock fell";
      finding.advice =
          "A governor lowers a clock under light load. Pin the clocks with `sudo jetson_clocks` to "
          "see whether that is the cause; it costs power.";
      continue;
    }
    in.raise(episode.span,
             unchecked == 0
                 ? "No other finding covers this span."
                 : fmt::format("No other finding covers this span, but {} could not be checked.",
                               plural(unchecked, "cause")));
  }
}

}  // namespace jetprof
