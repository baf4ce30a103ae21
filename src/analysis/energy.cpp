#include "analysis/energy.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/conditions.h"
#include "analysis/statistics.h"
#include "analysis/warm_up.h"
#include "model/units.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

constexpr uint64_t kFewestEnergyFrames = 10;
constexpr int64_t kSettleNs = 2 * kSecondNs;  // Some four time constants of the sensor.
constexpr size_t kPieces = 5;
constexpr double kIdleGpuPercent = 3;
constexpr double kIdleCorePercent = 30;

using BySlot = std::vector<std::pair<size_t, EnergySum>>;

bool is_enough(const EnergySum& sum) {
  return sum.ns >= kShortestEnergyNs && sum.frames >= kFewestEnergyFrames;
}
double mj_per_frame(const EnergySum& sum) { return ratio(sum.mj, sum.frames); }

// What a slot holds from `time_ns` on. The opening tells that of a slot that has grown long.
EnergySum energy_from(const Profile& profile, const Slot& slot, int64_t time_ns) {
  EnergySum sum = slot.running.powered;
  if (slot.span.from_ns >= time_ns) return sum;
  if (slot.span.to_ns <= time_ns || profile.opening.empty() ||
      profile.opening.back().span.to_ns < time_ns) {
    return {};
  }
  for (const Slot& window : profile.opening) {
    if (window.span.from_ns < slot.span.from_ns || window.span.from_ns >= time_ns) continue;
    const EnergySum& early = window.running.powered;
    if (early.ns > sum.ns || early.frames > sum.frames) return {};
    sum = {sum.mj - early.mj, sum.ns - early.ns, sum.frames - early.frames};
  }
  return sum;
}

// Leaves out warm-up and the time that the sensor needs to catch up, as far as enough remains.
BySlot settled(const Profile& profile, const std::vector<size_t>& running) {
  std::vector<int64_t> starts_ns = {0};
  for (const std::vector<Slot>* slots : {&profile.opening, &profile.timeline.slots}) {
    const auto first =
        std::ranges::find_if(*slots, [](const Slot& s) { return s.frames.calls > 0; });
    if (first != slots->end() && profile.starts_with_run() && starts_ns.size() == 1)
      starts_ns.push_back(first->span.from_ns + kSettleNs);
  }
  if (const auto warm_up = find_warm_up(profile)) starts_ns.push_back(warm_up->span.to_ns);
  std::ranges::sort(starts_ns, std::greater());
  BySlot measured;
  for (const int64_t start_ns : starts_ns) {
    measured.clear();
    EnergySum all;
    for (const size_t i : running) {
      const EnergySum sum = energy_from(profile, profile.timeline.slots[i], start_ns);
      if (sum.ns != 0) all.merge(measured.emplace_back(i, sum).second);
    }
    if (is_enough(all)) break;
  }
  return measured;
}

double standard_error(const std::vector<EnergySum>& pieces, const EnergySum& all) {
  Moments spread;
  for (const EnergySum& piece : pieces) {
    if (piece.frames > 0) spread.add(mj_per_frame(piece));
  }
  const double by_scatter = spread.deviation() / std::sqrt(std::max(1.0, spread.weight() - 1));
  return std::max(by_scatter,
                  ratio(mj_per_frame(all) / 2, all.frames));  // Half a frame at the edges.
}

}  // namespace

std::optional<IdlePower> find_idle_power(const Profile& profile) {
  const Timeline& timeline = profile.timeline;
  const Conditions conditions(profile);
  std::optional<IdlePower> best;
  Moments power;
  Moments clock;
  int64_t active_until_ns = -kSettleNs;
  TimeSpan quiet;
  for (size_t i = 0; i + 1 < timeline.slots.size(); ++i) {
    const auto is_idle = [&](size_t index) {
      const Slot& slot = timeline.slots[index];
      return !slot.gpu_pending && slot.gpu.calls == 0 && slot.range_calls == 0 &&
             slot.api_ns == 0 &&
             timeline.mean(Sensor::kGpuLoad, index).value_or(0) < kIdleGpuPercent &&
             conditions.busiest_core(index).second < kIdleCorePercent;
    };
    const TimeSpan span = timeline.slots[i].span;
    const std::optional<double> mw = timeline.mean(profile.energy_source(), i);
    // Work is filed where it ends, so that of the next slot may have begun in this one.
    if (!is_idle(i) || !is_idle(i + 1)) active_until_ns = span.to_ns;
    if (!mw || span.from_ns < active_until_ns + kSettleNs) {
      power = clock = {};
      continue;
    }
    quiet = {power.empty() ? span.from_ns : quiet.from_ns, span.to_ns};
    power.add(*mw);
    if (const auto mhz = timeline.mean(Sensor::kGpuClock, i)) clock.add(*mhz);
    if (quiet.duration_ns() >= (best ? best->span->duration_ns() : kSettleNs)) {
      best = {power.mean(), quiet, clock.empty() ? std::nullopt : std::optional(clock.mean())};
    }
  }
  return best;
}

std::optional<FrameEnergy> frame_energy(const Profile& profile, const std::vector<size_t>& running,
                                        std::string& refusal) {
  if (profile.sensor(profile.energy_source()) == nullptr) {
    refusal = "The module's total power was not recorded.";
    return std::nullopt;
  }
  const BySlot measured = settled(profile, running);

  const Conditions conditions(profile);
  EnergySum all;
  std::vector<EnergySum> pieces(kPieces);
  std::map<std::string, EnergySum> parts;
  for (size_t n = 0; n < measured.size(); ++n) {
    const auto& [i, own] = measured[n];
    std::string condition = conditions.power_mode(i);
    if (conditions.throttled(i)) condition += condition.empty() ? "throttled" : ", throttled";
    for (EnergySum* sum : {&all, &pieces[n * kPieces / measured.size()], &parts[condition]}) {
      sum->merge(own);
    }
  }
  if (!is_enough(all)) {
    refusal = fmt::format(
        "The power sensor lags, so energy needs 10 s and 10 frames of steady running with power "
        "readings; this span has {} and {}.",
        format_time(all.ns), plural(all.frames, "frame"));
    return std::nullopt;
  }

  FrameEnergy energy{mj_per_frame(all), ratio(all.mj, all.ns) * 1e9, all.ns, all.frames,
                     standard_error(pieces, all)};
  energy.source = profile.energy_source();
  energy.idle = profile.frame->idle ? profile.frame->idle : find_idle_power(profile);
  // NVIDIA gives the sensor a margin of 5%.
  if (energy.idle && energy.mean_mw - energy.idle->mw > 0.05 * energy.mean_mw) {
    energy.above_idle_mj = energy.mj_per_frame * (1 - energy.idle->mw / energy.mean_mw);
  }
  for (const auto& [condition, sum] : parts) {
    if (parts.size() < 2 || !is_enough(sum)) continue;
    energy.parts.push_back(
        {condition.empty() ? "not throttled" : condition, sum.ns, mj_per_frame(sum)});
  }
  return energy;
}

}  // namespace jetprof
