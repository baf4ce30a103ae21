#include "rig/board/simulated_board.h"

#include <algorithm>
#include <cmath>

#include "model/units.h"

namespace jetprof::rig {
namespace {

constexpr double kMonitorLagS = 0.43;
constexpr int64_t kGovernorPeriodNs = 500 * kMillisecondNs;
constexpr double kHysteresisC = 2;

void approach(double& value, double target, double seconds, double time_constant_s) {
  value = target + (value - target) * std::exp(-seconds / time_constant_s);
}

}  // namespace

SimulatedBoard::SimulatedBoard(std::string_view board, Cooling cooling)
    : spec_(board_spec(board)), cooling_(cooling), until_governor_ns_(kGovernorPeriodNs) {
  for (const RailSpec& rail : spec_.rails) averaged_mw_.push_back(rail.idle_mw);
  gpu_c_ = settled_c();
}

double SimulatedBoard::cap_mhz() const { return spec_.gpu_steps_mhz.rbegin()[throttle_steps_]; }

double SimulatedBoard::gpu_mhz() const {
  return load_.gpu > 0 ? cap_mhz() : spec_.gpu_steps_mhz.front();
}

double SimulatedBoard::rail_mw(const RailSpec& rail) const {
  const double speed = gpu_mhz() / spec_.gpu_steps_mhz.back();
  return rail.idle_mw + rail.gpu_mw * load_.gpu * speed * speed + rail.cpu_mw * load_.cpu +
         rail.memory_mw * load_.memory;
}

double SimulatedBoard::true_power_mw() const {
  double total = 0;
  for (const RailSpec& rail : spec_.rails) total += rail.in_total ? rail_mw(rail) : 0;
  return total;
}

double SimulatedBoard::settled_c() const {
  double full_mw = 0;
  for (const RailSpec& rail : spec_.rails) {
    if (rail.in_total) full_mw += rail.idle_mw + rail.gpu_mw + rail.cpu_mw + rail.memory_mw;
  }
  return cooling_.ambient_c + cooling_.heating_c * true_power_mw() / full_mw;
}

int64_t SimulatedBoard::measured_ma(size_t rail) const {
  const RailSpec& spec = spec_.rails[rail];
  return spec.step_ma * std::llround(1000 * averaged_mw_[rail] / spec.millivolts / spec.step_ma);
}

double SimulatedBoard::measured_power_mw() const {
  double total = 0;
  for (size_t i = 0; i < spec_.rails.size(); ++i) {
    if (!spec_.rails[i].in_total) continue;
    total += static_cast<double>(spec_.rails[i].millivolts * measured_ma(i)) / 1000;
  }
  return total;
}

void SimulatedBoard::step(int64_t duration_ns, const Load& load) {
  load_ = load;
  while (duration_ns > 0) {
    const int64_t part_ns = std::min(duration_ns, until_governor_ns_);
    step_briefly(part_ns);
    duration_ns -= part_ns;
    until_governor_ns_ -= part_ns;
    if (until_governor_ns_ > 0) continue;
    until_governor_ns_ = kGovernorPeriodNs;
    if (gpu_c_ >= spec_.throttle_c) ++throttle_steps_;
    if (gpu_c_ < spec_.throttle_c - kHysteresisC) --throttle_steps_;
    const int most = static_cast<int>(spec_.gpu_steps_mhz.size()) - 1;
    throttle_steps_ = std::clamp(throttle_steps_, 0, most);
  }
}

// Power is constant here, so each of these is exact.
void SimulatedBoard::step_briefly(int64_t duration_ns) {
  const double seconds = static_cast<double>(duration_ns) / 1e9;
  energy_mj_ += true_power_mw() * seconds;
  for (size_t i = 0; i < spec_.rails.size(); ++i) {
    approach(averaged_mw_[i], rail_mw(spec_.rails[i]), seconds, kMonitorLagS);
  }
  approach(gpu_c_, settled_c(), seconds, cooling_.time_constant_s);
  busy_ticks_ += 100 * seconds * load_.cpu;
  idle_ticks_ += 100 * seconds * (1 - load_.cpu);
}

void SimulatedBoard::publish(const BoardTree& tree) const {
  for (size_t i = 0; i < spec_.rails.size(); ++i) {
    const RailSpec& rail = spec_.rails[i];
    if (!rail.name.empty()) tree.set_rail(rail.name, rail.millivolts, measured_ma(i));
  }
  for (const std::string& zone : spec_.zones) {
    if (zone_is(zone, "cv") || zone_is(zone, "pmic")) continue;
    const bool is_hottest = zone_is(zone, "gpu") || zone_is(zone, "tj");
    const double share = is_hottest ? 1 : zone_is(zone, "t") ? 0.6 : 0.9;
    const double celsius = cooling_.ambient_c + share * (gpu_c_ - cooling_.ambient_c);
    tree.set_temperature(zone, std::floor(celsius * 32) / 32);
  }
  tree.set_gpu(load_.gpu, gpu_mhz(), cap_mhz());
  tree.set_throttle_state(throttle_steps_);
  tree.set_emc_load(load_.memory);
  tree.set_cpu_clock(load_.cpu > 0.1 ? spec_.cpu_max_khz : spec_.cpu_min_khz);
  tree.set_cpu_ticks(std::llround(busy_ticks_), std::llround(idle_ticks_));
  tree.set_fan(std::clamp((gpu_c_ - 35) / 55, 0.2, 1.0));
}

}  // namespace jetprof::rig
