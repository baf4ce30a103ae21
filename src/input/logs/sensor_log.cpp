#include "input/logs/sensor_log.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "aggregate/aggregator.h"
#include "input/logs/log_clock.h"
#include "input/text/text_stream.h"
#include "model/error.h"
#include "platform/profiles.h"

namespace jetprof {
namespace {

constexpr size_t kMaxSensors = 1024;

// What the first pass learns.
struct Survey {
  void add(const LogLine& line) {
    if (samples++ == 0) power_mode = line.power_mode;
    own_stamps.add(line.stamp);
    prefix_stamps.add(line.prefix);
    for (const TegrastatsField& field : line.fields) {
      if (sensors.size() < kMaxSensors) sensors.insert(field.name);
    }
  }

  uint64_t samples = 0;
  std::string power_mode;
  StampSurvey own_stamps, prefix_stamps;
  std::set<std::string> sensors;
};

enum class Stamps { kNone, kOwn, kPrefix };

struct LogTiming {
  Stamps stamps = Stamps::kNone;
  int64_t interval_ns = 0;
  std::string remark;
};

LogTiming choose_timing(const Survey& survey, std::optional<int64_t> given_ns) {
  const int64_t assumed_ns =
      std::clamp(given_ns.value_or(kSecondNs), kMillisecondNs, 86400 * kSecondNs);
  const std::string assumption = fmt::format(
      "lines are assumed to be {:g} ms apart, {}.", static_cast<double>(assumed_ns) / 1e6,
      given_ns ? "as --interval says" : "tegrastats' default; --interval sets another");
  const uint64_t unstamped = survey.samples - survey.own_stamps.stamped_lines();
  if (const auto interval_ns = survey.own_stamps.interval_ns()) {
    LogTiming timing{Stamps::kOwn, *interval_ns};
    if (unstamped > 0) {
      timing.remark = fmt::format(
          "{} lines have no timestamp, and are assumed to be as far apart "
          "as the others.",
          unstamped);
    } else if (given_ns) {
      timing.remark = "The log has timestamps, so they were used instead of --interval.";
    }
    return timing;
  }
  const std::optional<int64_t> by_prefix_ns = survey.prefix_stamps.interval_ns();
  if (by_prefix_ns && !given_ns) {
    return {Stamps::kPrefix, *by_prefix_ns, "Times were taken from the prefix of each line."};
  }
  if (by_prefix_ns) return {Stamps::kNone, assumed_ns, "The prefixes were not used: " + assumption};
  if (unstamped > 0) return {Stamps::kNone, assumed_ns, "The log has no timestamps: " + assumption};
  if (given_ns) return {Stamps::kNone, assumed_ns, "The timestamps do not advance: " + assumption};
  // All in one second.
  return {Stamps::kOwn, kSecondNs / static_cast<int64_t>(std::min<uint64_t>(survey.samples, 1000))};
}

RunInfo describe_run(std::string_view tool, const Survey& survey, const Profiles& profiles,
                     const InputOptions& options) {
  RunInfo run{.id = imported_run_id(tool),
              .source = std::string(tool),
              .device = {.power_mode = survey.power_mode},
              .start_wall_ns = survey.own_stamps.start_wall_ns(),
              .collect = CollectLevel::kSensors,
              .frame = options.frame};
  if (!run.start_wall_ns) run.start_wall_ns = survey.prefix_stamps.start_wall_ns();
  const FamilyProfile* family =
      profiles.for_sensors([&](const std::string& name) { return survey.sensors.contains(name); });
  if (family == nullptr) return run;
  run.device.board = family->name;
  for (const char* part : {"cpu", "bcpu", "mcpu", "gpu"}) {
    const std::string zone = sensor_name(Sensor::kTemperature, part);
    if (family->throttle_c && survey.sensors.contains(zone)) run.limits[zone] = *family->throttle_c;
  }
  return run;
}

// Turns fields into Samples, and adds the totals. jtop's own total counts some rails twice.
class SampleMaker {
 public:
  explicit SampleMaker(const Profiles& profiles) : profiles_(profiles) {}

  const Sample& make(int64_t time_ns, const std::vector<TegrastatsField>& fields) {
    sample_.time_ns = time_ns;
    sample_.readings.clear();
    std::map<std::string, double> rails;
    for (const TegrastatsField& field : fields) {
      const Sensor role = role_of(field.name);
      if (role == Sensor::kRailPower || role == Sensor::kModulePower) {
        rails[std::string(sensor_part(field.name))] = field.value;
      } else {
        add(field.name, field.unit, field.value);
      }
    }
    const auto has_rail = [&](const std::string& rail) { return rails.contains(rail); };
    const auto set_sum = [&](const std::string& name, const Words& parts) {
      if (parts.empty() || !std::ranges::all_of(parts, has_rail)) return;
      double sum = 0;
      for (const std::string& part : parts) sum += rails[part];
      rails[name] = sum;
    };
    if (const BoardProfile* rule = profiles_.for_rails(nullptr, has_rail)) {
      set_sum("total", rule->total);
      set_sum("system", rule->system);
    }
    for (const auto& [rail, mw] : rails)
      add(sensor_name(Sensor::kRailPower, rail), sensor_kind(Sensor::kRailPower).unit, mw);
    return sample_;
  }

  std::vector<SensorInfo> sensors;

 private:
  void add(const std::string& name, std::string_view unit, double value) {
    const auto [place, is_new] = index_.try_emplace(name, sensors.size());
    if (is_new) sensors.push_back({name, std::string(unit)});
    sample_.readings.push_back({place->second, value});
  }

  const Profiles& profiles_;
  std::unordered_map<std::string, uint32_t> index_;
  Sample sample_;
};

void remark_on(const LogClock& clock, std::vector<std::string>& remarks) {
  if (clock.pauses() > 0) {
    remarks.push_back(
        fmt::format("The log pauses {} time(s), as when runs are appended; no energy "
                    "is counted across a pause.",
                    clock.pauses()));
  }
  if (clock.clock_steps() > 0) {
    remarks.push_back(
        fmt::format("The timestamps jump back, or ahead by over 30 days, {} time(s); "
                    "what follows is placed after a short gap.",
                    clock.clock_steps()));
  }
}

}  // namespace

void import_sensor_log(std::string_view tool, ReadLog read, std::istream& log,
                       const std::string& label, const InputOptions& options, RecordSink& sink) {
  Survey survey;
  read(log, label, [&](const LogLine& line) { survey.add(line); });
  if (survey.sensors.size() == kMaxSensors) {
    throw Error(
        fmt::format("{} names over {} sensors, which no board has; remove the damaged lines.",
                    label, kMaxSensors - 1));
  }
  const LogTiming timing = choose_timing(survey, options.interval_ns);
  const Profiles profiles = Profiles::load({});
  sink.write(describe_run(tool, survey, profiles, options));

  std::optional<Aggregator> aggregator;
  SampleMaker maker(profiles);
  int64_t last_ns = 0;
  std::string power_mode = survey.power_mode;
  const StampSurvey& used =
      timing.stamps == Stamps::kOwn ? survey.own_stamps : survey.prefix_stamps;
  LogClock clock(timing.interval_ns, used.tick_ns(), [&](int64_t time_ns, const LogLine& line) {
    const int64_t window_end_ns = aggregator->window_end_ns(last_ns);
    if (time_ns >= window_end_ns) aggregator->close_windows({.time_ns = window_end_ns});
    aggregator->add(maker.make(time_ns, line.fields), maker.sensors);
    if (!line.power_mode.empty() && line.power_mode != power_mode) {
      power_mode = line.power_mode;
      aggregator->add(Note{time_ns, NoteKind::kPowerMode, power_mode});
    }
    last_ns = time_ns;
  });
  aggregator.emplace(AggregatorOptions{.sensor_gap_ns = clock.gap_ns()}, sink);
  if (!timing.remark.empty()) aggregator->add(Note{0, NoteKind::kWarning, timing.remark});

  start_again(log);
  std::vector<std::string> remarks = read(log, label, [&](LogLine line) {
    std::optional<TimeStamp> stamp;
    if (timing.stamps != Stamps::kNone)
      stamp = timing.stamps == Stamps::kOwn ? line.stamp : line.prefix;
    clock.add(std::move(line), stamp);
  });
  clock.finish();
  remark_on(clock, remarks);
  for (std::string& remark : remarks)
    aggregator->add(Note{0, NoteKind::kWarning, std::move(remark)});
  const int64_t end_ns = last_ns + timing.interval_ns;
  aggregator->finish({.time_ns = end_ns});
  sink.write(RunEnd{end_ns});
}

}  // namespace jetprof
