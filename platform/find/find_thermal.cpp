// Temperatures and their throttle points, throttling states, over-current counters and the fan.

#include <fmt/format.h>

#include <algorithm>

#include "os/clock.h"
#include "platform/find/discovery.h"
#include "text/words.h"

namespace jetprof {
namespace {

// As tegrastats prints it: "CPU-therm" is "CPU", "Tboard_tegra" is "Tboard".
std::string zone_label(std::string_view type) {
  if (type.starts_with("thermal-fan-est")) return "thermal";
  for (const std::string_view suffix : {"-therm", "-thermal", "_therm", "_tegra", "-Die"}) {
    if (type.size() > suffix.size() && type.ends_with(suffix)) type.remove_suffix(suffix.size());
  }
  return plain_name(type);
}

bool throttles(const Profiles& profiles, const std::string& cooling_type) {
  const auto names_it = [&](const std::string& part) { return contains(cooling_type, part); };
  return std::ranges::any_of(profiles.throttles, names_it);
}

// The lowest passive trip is not it: on Orin that one, at 70 °C, only warns of a hot surface.
std::optional<double> throttle_point_c(const Board& board, const std::string& zone) {
  std::map<int64_t, bool> bound;  // By trip: whether a device that throttles is bound to it.
  std::map<int64_t, double> passive_c;
  for (const std::string& path : board.root.list(zone)) {
    if (const auto device = number_between(base_name(path), "cdev", "_trip_point")) {
      const auto trip = board.root.number(path);
      const auto type = board.root.text(fmt::format("{}/cdev{}/type", zone, *device));
      if (trip && type) bound[*trip] |= throttles(board.profiles, *type);
    }
    const auto trip = number_between(base_name(path), "trip_point_", "_type");
    if (!trip || board.root.text(path) != "passive") continue;
    const auto millidegrees = board.root.number(fmt::format("{}/trip_point_{}_temp", zone, *trip));
    if (millidegrees && *millidegrees > 0) {
      passive_c[*trip] = static_cast<double>(*millidegrees) / 1e3;
    }
  }
  std::optional<double> lowest_bound;
  std::optional<double> highest_unbound;
  for (const auto& [trip, degrees] : passive_c) {
    if (!bound.contains(trip)) {
      highest_unbound = std::max(degrees, highest_unbound.value_or(degrees));
    } else if (bound[trip]) {
      lowest_bound = std::min(degrees, lowest_bound.value_or(degrees));
    }
  }
  return lowest_bound ? lowest_bound : highest_unbound;
}

void add_zone(Discovery& found, const std::string& zone, const std::string& type) {
  std::string label = zone_label(type);
  for (int copy = 2; !found.is_free("temp." + lower_case(label)); ++copy) {
    label = fmt::format("{}_{}", zone_label(type), copy);
  }
  const std::string name = "temp." + lower_case(label);
  const File file = found.open(name, {zone + "/temp"});
  if (!file) return;
  found.labels[name] = label;
  if (const auto limit = throttle_point_c(found.board, zone)) found.limits[name] = *limit;
  const uint32_t sensor = found.sensor(name, "°C");
  const auto read = [=](SensorOutput& out) {
    constexpr double kPoweredOff = -256000;
    if (const auto value = file->number(); value > kPoweredOff) out.add(sensor, value, 1e3);
  };
  // A Wi-Fi card's driver asks the firmware, and holds its main lock until that answers.
  found.add(name, read, type.starts_with("iwlwifi") ? 5 * kSecondNs : 0);
}

void find_zones_and_throttles(Discovery& found) {
  bool has_zone = false;
  std::vector<std::string> entries = found.list("/sys/class/thermal");
  if (entries.empty()) entries = found.list("/sys/devices/virtual/thermal");
  for (const std::string& entry : entries) {
    const std::string type = found.board.root.text(entry + "/type").value_or("");
    if (type.empty()) continue;
    if (base_name(entry).starts_with("thermal_zone")) {
      add_zone(found, entry, type);
      has_zone = true;
    } else if (throttles(found.board.profiles, type)) {
      const std::string name = "throttle." + plain_name(type);
      found.add_number(name, "", found.open(name, {entry + "/cur_state"}), 1);
    }
  }
  if (!has_zone) found.probes.push_back({"temp", "/sys/class/thermal", ENOENT});
}

void find_over_current(Discovery& found) {
  for (const std::string& folder : found.hwmon("soctherm_oc")) {
    for (const std::string& path : found.board.root.list(folder, "oc")) {
      auto alarm = number_between(base_name(path), "oc", "_event_cnt");
      if (!alarm) alarm = number_between(base_name(path), "oc", "_irq_cnt");  // Xavier
      if (!alarm) continue;
      const std::string name = fmt::format("oc{}.events", *alarm);
      found.add_number(name, "", found.open(name, {path}), 1, kSlowPeriodNs);
    }
  }
}

// The tachometer's driver logs a kernel line for each read of a fan that stands still. So one that
// is switched off is not read, and one that is stuck or absent is read ever less often.
void add_fan_speed(Discovery& found, const File& rpm, const File& pwm) {
  constexpr int64_t kLongestPauseNs = 10 * kMinuteNs;
  if (!rpm || !found.is_free("fan.rpm")) return;
  // Up to L4T 32 the speed is 0 unless someone has switched this on.
  const File counting = found.board.root.open("/sys/devices/pwm-fan/tach_enable");
  const uint32_t sensor = found.sensor("fan.rpm", "rpm");
  const auto read = [=, &state = found.board.memory.tachometer](SensorOutput& out) {
    if (number_in(pwm) == 0 || number_in(counting) == 0) {
      state = {};
    } else if (monotonic_ns() >= state.next_read_ns) {
      const auto speed = rpm->number();
      out.add(sensor, speed);
      state.pause_ns =
          speed > 0 ? 0 : std::clamp(2 * state.pause_ns, 2 * kSecondNs, kLongestPauseNs);
      state.next_read_ns = monotonic_ns() + state.pause_ns;
    }
  };
  found.add("fan.rpm", read, kSlowPeriodNs);
}

void find_fan(Discovery& found) {
  std::vector<std::string> pwm;
  std::vector<std::string> rpm;
  for (const std::string& folder : found.hwmon("pwm_tach")) rpm.push_back(folder + "/rpm");
  for (const std::string& folder : found.hwmon("pwmfan")) {
    pwm.push_back(folder + "/pwm1");
    rpm.push_back(folder + "/fan1_input");
  }
  for (const std::string& folder :
       {std::string("/sys/devices/pwm-fan"), std::string(kDebugFs) + "/tegra_fan"}) {
    pwm.insert(pwm.end(), {folder + "/cur_pwm", folder + "/target_pwm"});
    rpm.push_back(folder + "/rpm_measured");
  }
  const File file = found.open_optional("fan.pwm", pwm);
  if (file) {
    const uint32_t sensor = found.sensor("fan.pwm", "%");
    const auto read = [=](SensorOutput& out) {
      if (const auto duty = file->number()) out.add(sensor, 100 * *duty, 255);
    };
    found.add("fan.pwm", read, kSlowPeriodNs);
  }
  add_fan_speed(found, found.open_optional("fan.rpm", rpm), file);
}

}  // namespace

void find_thermal(Discovery& found) {
  find_zones_and_throttles(found);
  find_over_current(found);
  find_fan(found);
}

}  // namespace jetprof
