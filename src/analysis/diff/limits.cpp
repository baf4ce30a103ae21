#include "analysis/diff/limits.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/coverage.h"
#include "analysis/frame_work.h"
#include "analysis/frames.h"
#include "analysis/sampling.h"
#include "text/names.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

using What = Limit::What;

// One run's figure.
struct Judged {
  std::optional<double> value;
  double error = 0;  // The standard error, in the value's unit.
  bool at_least = false;
  std::string why;  // There is no value, or it is only a lower bound.
};

Judged unknown_because(std::string why) { return {.why = std::move(why)}; }

std::string subject_of(const Limit& limit) {
  static constexpr auto kSubjects = std::to_array<std::string_view>(
      {"The frame's p50", "The frame's p99", "The frame rate", "The share of late frames",
       "GPU time", "Energy", "The GPU time of range", "The programs' peak memory"});
  const std::string subject(kSubjects[static_cast<size_t>(limit.what)]);
  return limit.what == What::kRange ? subject + " '" + limit.range + "'" : subject;
}

std::string in_unit_of(What what, double value) {
  if (what == What::kRate) return format_number(value) + " fps";
  if (what == What::kLate) return format_percent(value);
  if (what == What::kEnergy) return format_energy(value);
  return what == What::kMemory ? format_bytes(value) : format_duration(value);
}

Gate::Check undecided(const Limit& limit, const std::string& why) {
  return {limit.typed, Gate::Result::kUndecided,
          fmt::format("--limit {} cannot be judged: {}.", limit.typed, why)};
}

// The most that the peaks of processes that lived at one time add up to.
Judged peak_memory(const Profile& profile) {
  double peak = 0;
  for (const ProcessProfile& started : profile.processes) {
    double sum = 0;
    for (const ProcessProfile& process : profile.processes) {
      const ProcessInfo& info = process.info;
      const int64_t end_ns = info.end_ns.value_or(profile.run_at(info.start_ns).span.to_ns);
      if (&process == &started ||
          (info.start_ns <= started.info.start_ns && started.info.start_ns < end_ns)) {
        sum += sum_of(process.metrics, Metric::kResidentMemory).max;
      }
    }
    peak = std::max(peak, sum);
  }
  return peak > 0 ? Judged{peak} : unknown_because("no program's memory was recorded");
}

Judged gpu_per_frame(const Profile& profile, std::optional<double> ns, Doubt doubt) {
  if (!ns || profile.gpu.empty()) return unknown_because("no GPU work was recorded");
  if (*ns == 0) return unknown_because("no GPU work was launched inside it");
  return {ns, 0, doubt.trust == Trust::kAtLeast,
          "some GPU work was shed, dropped, never timed or is missing"};
}

Judged range_per_frame(const Profile& profile, const FrameCost& cost, const std::string& typed) {
  if (profile.frame->lanes.size() > 1)
    return unknown_because(
        "several processes run the frame, and a range's GPU time is of them all");
  const NameMatcher matches = name_matcher(typed);
  std::optional<double> ns;
  Doubt doubt = range_gpu_doubt(profile);
  for (const ProfileRow& range : profile.ranges) {
    if (matches(range.name)) doubt = doubt | sampling_doubt(range);
  }
  for (const ProfileRow& range : cost.is_range ? work_of_frames(profile).ranges : profile.ranges) {
    if (matches(range.name)) ns = ns.value_or(0) + ratio(range.gpu_ns, cost.count);
  }
  if (!ns) return unknown_because("no range has that name (`jetprof report --top 0` lists them)");
  return gpu_per_frame(profile, ns, doubt);
}

Judged of_frame_times(const Profile& profile, const FrameCost& cost, What what) {
  const Timing& timing = judged_timing(*profile.frame);
  if (timing.histogram.count() == 0) {
    return unknown_because(cost.is_range
                               ? "the input has no times of single frames"
                               : "a kernel's periods are kept only if --frame is given when "
                                 "collecting");
  }
  if (timing.partial() || (!cost.is_range && periods_doubt(profile).trust != Trust::kExact))
    return unknown_because("some frames were shed");
  // Work on several streams may add up to somewhat more than the frame that waits for it.
  if (&timing == &*profile.frame && cost.gpu_ns > 4 * mean_ns(timing.totals)) {
    return unknown_because(
        "the frame's GPU work outlasts its range, and when it ends is known only if --frame is "
        "given when collecting");
  }
  if (what != What::kLate) {
    const double fraction = what == What::kP50 ? 0.5 : 0.99;
    return {timing.percentile_ns(fraction), percentile_error_ns(timing, fraction)};
  }
  if (!cost.deadline_misses) return unknown_because("frames have no deadline (give --deadline)");
  const double share = std::min(
      1.0, ratio(count_over(timing, profile.frame->deadline_ns.value_or(0)), timing.totals.calls));
  return {share, std::sqrt(ratio(share * (1 - share), timing.totals.calls))};
}

Judged figure_for(const Profile& profile, const Limit& limit) {
  if (limit.what == What::kMemory) return peak_memory(profile);
  const std::optional<FrameCost> cost = frame_cost(profile);
  if (!cost) return unknown_because("there are no frames (give --frame NAME)");
  switch (limit.what) {
    case What::kRate:
      if (!cost->is_range && profile.loss.dropped != 0)
        return unknown_because("some GPU work was dropped, so frames may be uncounted");
      return {.value = cost->rate_hz, .why = "frames ran too briefly to have a rate"};
    case What::kGpu:
      return gpu_per_frame(profile, cost->gpu_ns,
                           frame_gpu_doubt(profile) | frame_sampling_doubt(profile));
    case What::kRange:
      return range_per_frame(profile, *cost, limit.range);
    case What::kEnergy:
      if (cost->energy) return {cost->energy->mj_per_frame};
      return unknown_because(
          "energy needs 10 s and 10 frames of steady running with power readings");
    default:
      return of_frame_times(profile, *cost, limit.what);
  }
}

// The figures that a diff has worked out already. Null if it has left that one out.
const Change* change_in(const Diff& diff, std::string_view key) {
  const auto found = std::ranges::find(diff.measures, key, &Measure::key);
  return found != diff.measures.end() && found->share ? &*found : nullptr;
}

std::optional<Change> change_of_ranges(const Diff& diff, const std::string& typed) {
  const NameMatcher matches = name_matcher(typed);
  double a = 0, b = 0, noise = 0;
  for (const RowChange& row : diff.range_gpu) {
    if (!matches(row.name)) continue;
    a += row.a.value_or(0);
    b += row.b.value_or(0);
    noise += row.a.value_or(0) * row.noise.value_or(0);
  }
  if (a == 0 || diff.basis == DiffBasis::kCall) return std::nullopt;
  return Change{a, b, b / a - 1, noise / a};
}

// Its share is the change for the worse.
std::optional<Change> change_for(const Limit& limit, const Judged& a, const Judged& b,
                                 const Diff& diff) {
  if (limit.what == What::kRange) return change_of_ranges(diff, limit.range);
  if (limit.what == What::kGpu || limit.what == What::kEnergy) {
    const Change* change = change_in(diff, limit.what == What::kGpu ? "gpu_time" : "energy");
    if (change == nullptr || (limit.what == What::kGpu && diff.gpu_time_exceeds_frames))
      return std::nullopt;
    return *change;
  }
  if (!a.value || !b.value) return std::nullopt;
  const double noise = 2 * std::hypot(a.error, b.error);
  if (limit.what == What::kLate) return Change{a.value, b.value, *b.value - *a.value, noise};
  if (*a.value <= 0) return std::nullopt;
  const double share = *b.value / *a.value - 1;
  if (limit.what == What::kMemory) return Change{a.value, b.value, share, 0};
  if (limit.what != What::kRate)
    return Change{a.value, b.value, share, std::max(noise / *a.value, kPercentileNoise)};
  const Change* period = change_in(diff, "frame_period");
  if (period == nullptr) return std::nullopt;
  const double period_noise = period->noise.value_or(0);
  return Change{a.value, b.value, -share, period_noise / (1 + period_noise)};
}

}  // namespace

Gate::Check check_limit(const Profile& profile, const Limit& limit) {
  const Judged figure = figure_for(profile, limit);
  if (!figure.value) return undecided(limit, figure.why);
  const bool is_floor = limit.what == What::kRate;
  const bool past = is_floor ? *figure.value < limit.value : *figure.value > limit.value;
  if (!past && figure.at_least) return undecided(limit, figure.why);
  const bool per_frame = limit.what >= What::kGpu && limit.what <= What::kRange;
  const bool looks_equal =
      in_unit_of(limit.what, *figure.value) == in_unit_of(limit.what, limit.value);
  return {limit.typed, past ? Gate::Result::kFailed : Gate::Result::kPassed,
          fmt::format("{} is {}{}{}, {}{} the limit of {}.", subject_of(limit),
                      figure.at_least ? "at least " : "", in_unit_of(limit.what, *figure.value),
                      per_frame ? " per frame" : "", past && looks_equal ? "just " : "",
                      !past      ? "within"
                      : is_floor ? "under"
                                 : "over",
                      in_unit_of(limit.what, limit.value))};
}

Gate::Check check_limit(const Profile& a, const Profile& b, const Diff& diff, const Limit& limit) {
  const std::array sides = {figure_for(a, limit), figure_for(b, limit)};
  const std::optional<Change> change = change_for(limit, sides[0], sides[1], diff);
  if (!change) {
    for (const Judged& side : sides) {
      if (side.value && !side.at_least) continue;
      return undecided(limit, (&side == sides.data() ? "in A, " : "in B, ") + side.why);
    }
    return undecided(limit, "the runs cannot be compared in it, as the warnings say");
  }
  const double worse = *change->share;
  const double noise = change->noise.value_or(0);
  const std::string what_happened = fmt::format(
      "{} went from {} to {} ({:+.1f}{})", subject_of(limit), in_unit_of(limit.what, *change->a),
      in_unit_of(limit.what, *change->b), 100 * (limit.what == What::kRate ? -worse : worse),
      limit.what == What::kLate ? " points" : "%");
  const auto check = [&](Gate::Result result, std::string_view side, const std::string& but) {
    return Gate::Check{
        limit.typed, result,
        fmt::format("{}, {} the limit of {:g}%{}.", what_happened, side, 100 * limit.value, but)};
  };
  const bool is_percentile = limit.what == What::kP50 || limit.what == What::kP99;
  if (is_percentile && limit.value < kPercentileNoise && worse <= noise &&
      worse + kPercentileNoise > limit.value) {
    return undecided(
        limit,
        fmt::format(
            "a change in a percentile is known only to {0:g}%; give a limit of {0:g}% or more",
            100 * kPercentileNoise));
  }
  if (worse <= limit.value) return check(Gate::Result::kPassed, "within", "");
  if (worse > noise) return check(Gate::Result::kFailed, "past", "");
  const std::string but = " but within the noise of " + format_percent(noise);
  if (noise <= 2 * limit.value) return check(Gate::Result::kPassed, "past", but);
  // Such noise could hide a change of twice the limit.
  return check(Gate::Result::kUndecided, "past",
               but + ", so it cannot be judged; record for longer, or raise the limit");
}

}  // namespace jetprof
