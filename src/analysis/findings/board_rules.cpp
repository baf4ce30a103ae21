// Findings about the board: heat, supply, power mode and memory.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/findings/finding_rules.h"
#include "analysis/statistics.h"
#include "model/units.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

constexpr double kLowestInputMv = 4750;  // The least that the 5 V modules are specified for.
constexpr double kDeepestSag = 0.15;
constexpr double kLevelFollowing = 0.1;  // The share of the way that the level moves in a slot.
constexpr int64_t kShortestGrowthNs = 180 * kSecondNs;
constexpr size_t kGrowthSteps = 7;
constexpr double kLeastGrowthMb = 50;
constexpr int kFewestRises = 5;
// Shares of the growth: a step that counts as a rise, one that is a fall, and the last two
// together.
constexpr double kLeastRiseShare = 0.025;
constexpr double kDeepestFallShare = 0.25;
constexpr double kLeastLateShare = 0.1;
constexpr double kLeastProgramShare = 0.25;  // Of the growth, for a program to be named.
constexpr double kLoweredClockShare = 0.98;

std::string throttle_evidence(const RuleContext& in, const Episode& episode) {
  std::string text;
  // A card may throttle below its limit, so a zone whose own throttle came on goes first.
  std::pair<bool, double> nearest{false, -1000};
  for (const auto& [zone, limit] : in.conditions.zones()) {
    const SensorStats heat = in.during(episode, zone);
    const SensorStats own = in.during(episode, sensor_name(Sensor::kThrottle, sensor_part(zone)));
    const std::pair<bool, double> rank{own.max >= 1, heat.max - limit};
    if (heat.samples == 0 || rank <= nearest) continue;
    nearest = rank;
    text = fmt::format("{} reached {:.1f} °C; {} at {:g} °C. ", zone, heat.max,
                       in.conditions.knows_throttle_points()
                           ? "the board throttles"
                           : "Orin, the most tolerant Jetson, throttles",
                       limit);
  }
  std::vector<std::string> active;
  for (const std::string& device : in.conditions.cooling_devices()) {
    if (in.during(episode, device).max >= 1) active.push_back(device);
  }
  if (!active.empty()) text += fmt::format("{} came on. ", fmt::join(active, ", "));
  for (const Sensor clock : {Sensor::kGpuClockLimit, Sensor::kGpuClock}) {
    if (!in.has(clock)) continue;
    const SensorStats then = in.during(episode, clock);
    const double top = in.profile.sensor(clock)->max;
    if (then.samples > 0 && then.mean() < kLoweredClockShare * top) {
      text += fmt::format("{} averaged {:.0f} MHz, down from {:.0f} MHz. ", sensor_name(clock),
                          then.mean(), top);
    }
    break;
  }
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

bool run_began_in(const Profile& profile, TimeSpan span) {
  const auto run = std::ranges::lower_bound(profile.runs, span.from_ns, {}, &RunProfile::offset_ns);
  return run != profile.runs.end() && run->offset_ns < span.to_ns;
}

// RAM and swap in use, for each slot that has a reading.
using Usage = std::vector<std::pair<TimeSpan, double>>;

Usage memory_usage(const Timeline& timeline) {
  Usage usage;
  for (size_t i = 0; i < timeline.slots.size(); ++i) {
    if (const std::optional<double> mb = timeline.mean(Sensor::kRamUsed, i)) {
      usage.emplace_back(timeline.slots[i].span,
                         *mb + timeline.mean(Sensor::kSwapUsed, i).value_or(0));
    }
  }
  return usage;
}

// The first and last level if the entries `first` to `end` climb in many steps. Loading a model is
// one step, and a cache levels off.
std::optional<std::pair<double, double>> climb(const Usage& usage, size_t first, size_t end) {
  if (end - first <= kGrowthSteps ||
      usage[end - 1].first.to_ns - usage[first].first.from_ns < kShortestGrowthNs) {
    return std::nullopt;
  }
  std::vector<std::vector<double>> blocks(kGrowthSteps + 1);
  for (size_t i = first; i < end; ++i) {
    blocks[(i - first) * blocks.size() / (end - first)].push_back(usage[i].second);
  }
  std::vector<double> steps;
  for (size_t i = 0; i < kGrowthSteps; ++i)
    steps.push_back(median(blocks[i + 1]) - median(blocks[i]));
  const double low = median(blocks.front());
  const double high = median(blocks.back());
  const double gradual = high - low - std::ranges::max(steps);
  const auto rises = [&](double step) { return step > gradual * kLeastRiseShare; };
  const bool climbs = gradual >= kLeastGrowthMb &&
                      std::ranges::count_if(steps, rises) >= kFewestRises &&
                      std::ranges::min(steps) > -gradual * kDeepestFallShare &&
                      steps[kGrowthSteps - 1] + steps[kGrowthSteps - 2] > gradual * kLeastLateShare;
  return climbs ? std::optional(std::pair(low, high)) : std::nullopt;
}

// A sentence with a space before it. Empty if no program's memory is known in `span`.
std::string growing_program(const Profile& profile, TimeSpan span, double board_mb) {
  constexpr double kMegabyte = 1 << 20;
  std::optional<double> most_mb;
  std::string sentence = " No profiled program's resident memory grew by much.";
  for (const ProcessProfile& process : profile.processes) {
    const auto ends = process.memory.ends_within(span);
    if (!ends) continue;
    const double from_mb = ends->first.bytes / kMegabyte, to_mb = ends->second.bytes / kMegabyte;
    if (most_mb >= to_mb - from_mb) continue;
    most_mb = to_mb - from_mb;
    if (*most_mb < kLeastProgramShare * board_mb) continue;
    sentence = fmt::format(" The resident memory of {} grew most, from {:.0f} MB to {:.0f} MB.",
                           label_of(process.info), from_mb, to_mb);
  }
  return most_mb ? sentence : "";
}

}  // namespace

void check_thermal_throttle(RuleContext& in) {
  const Conditions& board = in.conditions;
  if (board.zones().empty() && board.cooling_devices().empty()) return in.skip("no temperatures");
  const auto episodes = in.episodes(0, [&](size_t i) { return board.throttled(i); });
  for (const Episode& episode : episodes) {
    Finding& finding = in.raise(episode.span, throttle_evidence(in, episode));
    if (!in.has(Sensor::kCardPower)) continue;
    finding.advice =
        "Improve the cooling, or lower the card's power limit with `nvidia-smi -pl`, which is "
        "slower but steady.";
  }
  if (!episodes.empty() || board.knows_throttle_points() || !board.cooling_devices().empty())
    return;
  for (const auto& [zone, limit] : board.zones()) {
    const double hottest = in.profile.sensors.at(zone).max;
    if (hottest < Conditions::kLowestThrottleC) continue;
    return in.skip(fmt::format("{} reached {:.1f} °C, and this board's throttle point is not known",
                               zone, hottest));
  }
}

void check_over_current(RuleContext& in) {
  const std::vector<std::string> counters = in.profile.sensors_with(Sensor::kOverCurrent);
  if (counters.empty()) return in.skip("no over-current counters");
  // They count since boot, so only a rise says anything about this run.
  std::vector<std::vector<double>> rises(in.timeline.slots.size(),
                                         std::vector<double>(counters.size()));
  for (size_t c = 0; c < counters.size(); ++c) {
    double before = HUGE_VAL;
    int64_t before_ns = 0;
    for (size_t i = 0; i < rises.size(); ++i) {
      const SensorStats& count = (*in.timeline.sensor(counters[c]))[i];
      if (count.samples == 0) continue;
      if (run_began_in(in.profile, {before_ns, in.timeline.slots[i].span.to_ns})) before = HUGE_VAL;
      before_ns = in.timeline.slots[i].span.to_ns;
      rises[i][c] = std::max(0.0, count.last - std::min(before, count.min));
      before = count.last;
    }
  }
  for (const Episode& episode :
       in.episodes(0, [&](size_t i) { return std::ranges::max(rises[i]) > 0; })) {
    std::vector<std::string> parts;
    for (size_t c = 0; c < counters.size(); ++c) {
      double sum = 0;
      for (size_t i = episode.first; i <= episode.last; ++i) sum += rises[i][c];
      if (sum > 0) parts.push_back(fmt::format("{} rose by {:.0f}", counters[c], sum));
    }
    const SensorStats power = in.during(episode, Sensor::kModulePower);
    if (power.samples > 0)
      parts.push_back("the highest power read was " + format_reading(power.max, "mW"));
    in.raise(episode.span, fmt::format("{}.", fmt::join(parts, "; ")));
  }
}

void check_low_voltage(RuleContext& in) {
  const std::vector<SensorStats>* input = in.timeline.sensor(Sensor::kInputVoltage);
  if (input == nullptr) return in.skip("no input voltage");
  // A battery runs down slowly and without harm, so the level to hold against follows it.
  std::vector<double> levels_mv(input->size());
  double level_mv = 0;
  for (size_t i = 0; i < input->size(); ++i) {
    const SensorStats& mv = (*input)[i];
    if (mv.samples == 0) continue;
    levels_mv[i] = level_mv > 0 ? level_mv : mv.max;
    level_mv = std::lerp(levels_mv[i], mv.mean(), kLevelFollowing);
  }
  const auto low = [&](size_t i) {
    const SensorStats& mv = (*input)[i];
    return mv.samples > 0 && mv.min < std::max(kLowestInputMv, (1 - kDeepestSag) * levels_mv[i]);
  };
  for (const Episode& episode : in.episodes(0, low)) {
    const double lowest_mv = in.during(episode, Sensor::kInputVoltage).min;
    const std::string against = lowest_mv < kLowestInputMv
                                    ? "; the module needs " + format_reading(kLowestInputMv, "mV")
                                    : " from " + format_reading(levels_mv[episode.first], "mV");
    in.raise(episode.span,
             fmt::format("voltage.input fell to {}{}.", format_reading(lowest_mv, "mV"), against));
  }
}

void check_power_mode_change(RuleContext& in) {
  const Profile& profile = in.profile;
  bool known = false;
  auto note = profile.notes.begin();
  // Each run starts in a mode of its own, and what was set in it holds no longer than it does.
  for (size_t r = 0; r < profile.runs.size(); ++r) {
    const RunProfile& run = profile.runs[r];
    const bool is_last = r + 1 == profile.runs.size();
    std::string mode = run.info.device.power_mode;
    std::vector<std::pair<const Note*, std::string>> changes;  // With the mode before.
    for (;
         note != profile.notes.end() && (is_last || note->time_ns < profile.runs[r + 1].offset_ns);
         ++note) {
      if (note->kind != NoteKind::kPowerMode || note->text == mode) continue;
      const bool inside =
          note->time_ns >= profile.span.from_ns && note->time_ns <= profile.span.to_ns;
      if (inside) changes.emplace_back(&*note, mode);
      mode = note->text;
    }
    known = known || !mode.empty();
    const int64_t end_ns = std::min(run.span.to_ns, profile.span.to_ns);
    for (size_t i = 0; i < changes.size(); ++i) {
      const auto& [change, before] = changes[i];
      const int64_t until_ns = i + 1 < changes.size() ? changes[i + 1].first->time_ns : end_ns;
      in.raise({change->time_ns, std::max(change->time_ns, until_ns)},
               fmt::format("The power mode changed{} to {}.",
                           before.empty() ? "" : " from " + before, change->text));
    }
  }
  if (!known) in.skip("no power mode");
}

void check_memory_growth(RuleContext& in) {
  if (!in.has(Sensor::kRamUsed)) return in.skip("no RAM readings");
  if (in.profile.span.duration_ns() < kShortestGrowthNs) return in.skip("under 3 minutes");
  const Usage usage = memory_usage(in.timeline);
  // A leak ends with the run, or at its peak when the program is killed.
  const auto peak = std::ranges::max_element(usage, {}, &Usage::value_type::second);
  const size_t after_peak = static_cast<size_t>(peak - usage.begin()) + 1;
  for (const size_t end : {usage.size(), after_peak}) {
    for (const size_t first : {end / 10, end / 2, end - end / 4, end - end / 8}) {
      const auto levels = climb(usage, first, end);
      if (!levels) continue;
      const auto [low, high] = *levels;
      if (end != usage.size() &&
          usage[std::min(end + 2, usage.size() - 1)].second > (low + high) / 2)
        continue;
      const TimeSpan span{usage[first].first.from_ns, usage[end - 1].first.to_ns};
      // The levels are those of the middles of the first and last block.
      const double hours =
          ratio(span.duration_ns(), 3600 * kSecondNs) * kGrowthSteps / (kGrowthSteps + 1);
      std::string evidence =
          fmt::format("Memory in use climbed from {:.0f} MB to {:.0f} MB, about {:.0f} MB an hour.",
                      low, high, (high - low) / hours);
      if (in.has(Sensor::kRamTotal))
        evidence +=
            fmt::format(" The board has {:.0f} MB.", in.profile.sensor(Sensor::kRamTotal)->max);
      in.raise(span, evidence + growing_program(in.profile, span, high - low));
      return;
    }
  }
}

}  // namespace jetprof
