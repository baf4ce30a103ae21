#include "top/top_gauges.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/engines.h"
#include "report/text/style.h"
#include "text/quantities.h"
#include "text/words.h"

namespace jetprof {
namespace {

using History = std::vector<std::optional<double>>;
using Series = std::pair<const std::string, SensorHistory>;

constexpr double kNearLimitC = 5;

// A window can close just before its sample arrives, so the one before it counts too.
template <typename Values>
std::optional<double> latest(const Values& values) {
  if (values.empty()) return std::nullopt;
  return values.back() || values.size() == 1 ? values.back() : values[values.size() - 2];
}

std::vector<const Series*> with_role(const RecentView& view, Sensor role) {
  std::vector<const Series*> found;
  for (const Series& sensor : view.sensors) {
    if (role_of(sensor.first) == role) found.push_back(&sensor);
  }
  return found;
}

// Window by window, the mean of those that were read.
History mean_of(const std::vector<const Series*>& sensors) {
  History means(sensors[0]->second.means.size());
  for (size_t i = 0; i < means.size(); ++i) {
    double sum = 0, count = 0;
    for (const Series* sensor : sensors) {
      sum += sensor->second.means[i].value_or(0);
      count += sensor->second.means[i] ? 1 : 0;
    }
    if (count > 0) means[i] = sum / count;
  }
  return means;
}

class Gauges {
 public:
  explicit Gauges(const RecentView& view) : view_(view) {}

  // `ceiling` gives the highest bar.
  void add(std::string label, Sensor role, std::optional<Sensor> ceiling = {}) {
    Gauge* gauge = add(std::move(label), with_role(view_, role));
    if (gauge == nullptr || !ceiling) return;
    for (const Series* top : with_role(view_, *ceiling)) {
      gauge->high = std::max(gauge->high, latest(top->second.means).value_or(0));
    }
  }

  Gauge* add(std::string label, const std::vector<const Series*>& sensors) {
    if (sensors.empty()) return nullptr;
    Gauge& gauge = all.emplace_back(Gauge{std::move(label), "-", mean_of(sensors)});
    const std::string& unit = sensors[0]->second.unit;
    if (const auto now = latest(gauge.history)) gauge.reading = format_reading(*now, unit);
    gauge.high = unit == "%" ? 100 : 1;
    for (const auto& value : gauge.history) gauge.high = std::max(gauge.high, value.value_or(0));
    return &gauge;
  }

  void add_temperature() {
    const std::vector<const Series*> zones = with_role(view_, Sensor::kTemperature);
    if (zones.empty()) return;
    const Series* hottest = *std::ranges::max_element(
        zones, {}, [](const Series* zone) { return latest(zone->second.means); });
    Gauge& gauge = *add("Temp " + std::string(sensor_part(hottest->first)), std::vector{hottest});
    gauge.low = gauge.high - 10;
    for (const auto& value : gauge.history) gauge.low = std::min(gauge.low, value.value_or(1e9));
    const std::map<std::string, double>& limits = view_.report.run.limits;
    for (const Series* zone : zones) {
      const auto limit = limits.find(zone->first);
      gauge.alarm |=
          limit != limits.end() && latest(zone->second.means) >= limit->second - kNearLimitC;
    }
  }

  // A cooling device is in use, or an over-current counter has risen.
  void add_throttling() {
    const std::vector<const Series*> coolers = with_role(view_, Sensor::kThrottle);
    const std::vector<const Series*> alarms = with_role(view_, Sensor::kOverCurrent);
    if (coolers.empty() && alarms.empty()) return;
    const size_t windows = view_.sensors.begin()->second.means.size();
    Gauge& gauge = all.emplace_back(Gauge{"Throttle", "-", History(windows)});
    const auto note = [&](size_t i, bool active, const char* cause) {
      if (gauge.history[i] > 0) return;
      gauge.history[i] = active ? 1 : 0;
      if (i + 2 < windows) return;
      gauge.alarm = active;
      gauge.reading = active ? cause : "none";
    };
    for (size_t i = 0; i < windows; ++i) {
      for (const Series* cooler : coolers) {
        if (const auto state = cooler->second.means[i]) note(i, *state > 0, "THERMAL");
      }
      for (const Series* alarm : alarms) {
        const auto& counts = alarm->second.means;
        if (i > 0 && counts[i] && counts[i - 1]) note(i, counts[i] > counts[i - 1], "CURRENT");
      }
    }
  }

  std::vector<Gauge> all;

 private:
  const RecentView& view_;
};

// By number. A core that is off has no reading.
std::vector<std::string> list_cores(const RecentView& view) {
  std::map<int64_t, std::string> cores;
  for (const Series* core : with_role(view, Sensor::kCoreLoad)) {
    const int64_t number = whole_number(sensor_part(core->first)).value_or(0);
    const std::optional<double> load = latest(core->second.means);
    cores[number] = fmt::format("{}:{:>4}", number, load ? fmt::format("{:.0f}%", *load) : "-");
  }
  std::vector<std::string> readings;
  for (const auto& [number, text] : cores) readings.push_back(text);
  return readings;
}

std::vector<std::string> list_rails(const RecentView& view) {
  std::vector<std::string> readings;
  for (const Series* rail : with_role(view, Sensor::kRailPower)) {
    const std::optional<double> mw = latest(rail->second.means);
    readings.push_back(
        fmt::format("{} {}", sensor_part(rail->first), mw ? format_reading(*mw, "mW") : "-"));
  }
  return readings;
}

// Those that work, then the names of the others.
std::vector<std::string> list_engines(const RecentView& view) {
  std::map<std::string_view, std::string> engines;
  for (const auto& [name, sensor] : view.sensors) {
    const std::optional<double> now = latest(sensor.means);
    if (engine_of(name).empty() || !now) continue;
    std::string& text = engines[engine_of(name)];
    if (*now > 0) text.insert(0, " " + format_reading(*now, sensor.unit));
  }
  std::vector<std::string> readings;
  std::string idle;
  for (const auto& [name, text] : engines) {
    text.empty() ? idle.append(" ").append(name) : readings.emplace_back(std::string(name) + text);
  }
  if (!idle.empty()) readings.push_back("idle:" + idle);
  return readings;
}

}  // namespace

std::vector<ReadingList> top_lists(const RecentView& view) {
  std::vector<ReadingList> lists = {
      {"Cores", list_cores(view)}, {"Rails", list_rails(view)}, {"Engines", list_engines(view)}};
  std::erase_if(lists, [](const ReadingList& list) { return list.readings.empty(); });
  return lists;
}

std::string Gauge::bars(size_t columns) const {
  const size_t shown = std::min(columns, history.size());
  std::string text;
  for (size_t i = history.size() - shown; i < history.size(); ++i) {
    const double level = ratio(history[i].value_or(low) - low, high - low);
    text += history[i] ? trend_bar(level * 7.49) : " ";
  }
  return text + std::string(columns - shown, ' ');
}

std::vector<Gauge> top_gauges(const RecentView& view) {
  Gauges gauges(view);
  gauges.add("Power", Sensor::kModulePower);
  gauges.add("GPU power", Sensor::kCardPower);
  gauges.add_temperature();
  gauges.add("GPU load", Sensor::kGpuLoad);
  gauges.add("GPU clock", Sensor::kGpuClock, Sensor::kGpuClockLimit);
  gauges.add("CPU load", Sensor::kCoreLoad);
  gauges.add("CPU clock", Sensor::kCoreClock);
  gauges.add("EMC load", Sensor::kEmcLoad);
  gauges.add("EMC clock", Sensor::kEmcClock, Sensor::kEmcClockLimit);
  gauges.add("RAM used", Sensor::kRamUsed, Sensor::kRamTotal);
  gauges.add("Swap used", Sensor::kSwapUsed);
  gauges.add_throttling();
  return gauges.all;
}

}  // namespace jetprof
