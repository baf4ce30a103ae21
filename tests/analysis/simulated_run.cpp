#include "tests/analysis/simulated_run.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "text/names.h"

namespace jetprof::test {
namespace {

constexpr int64_t kSamplePeriodNs = 100 * kMillisecondNs;

int64_t to_ns(double ms) { return std::llround(ms * 1e6); }

}  // namespace

RunInfo SimulatedRun::default_info() {
  return {.id = "simulated-1",
          .source = "run",
          .command = "./camera",
          .device = {"robot", "Simulated Orin Nano", "36.4", "15W", "boot-1"},
          .start_wall_ns = 1'772'366'400 * kSecondNs,  // 2026-03-01T12:00:00Z
          .limits = {{"temp.gpu", 99}}};
}

SimulatedRun::SimulatedRun(RunInfo info, uint64_t seed, const std::string& board_name)
    : board(board_name),
      aggregator_({.is_frame = info.frame.empty() ? nullptr : name_matcher(info.frame)}, log_),
      random_(seed),
      top_mhz_(rig::board_spec(board_name).gpu_steps_mhz.back()),
      cap_mhz_(top_mhz_) {
  log_.records.emplace_back(std::move(info));
  for (const ProcessId id : {1U, 2U}) {
    log_.write(ProcessInfo{.id = id,
                           .pid = 100 + id,
                           .name = id == 1 ? "camera" : "mapper",
                           .gpu_status = GpuStatus::kTracing});
  }
}

void SimulatedRun::sample() {
  std::map<std::string, double> values = {
      {"power.total", board.measured_power_mw()},
      {"voltage.input", 5000},
      {"temp.gpu", board.gpu_celsius()},
      {"throttle.gpu", board.throttle_state()},
      {"oc3.events", 379},
      {"gpu.clock", cap_mhz_},
      {"gpu.clock_max", cap_mhz_},
      {"gpu.load", std::min(100.0, untraced_gpu_load + 100 * gpu_busy_ns_ / kSamplePeriodNs)},
      {"cpu0.load", 100 * cpu_busy_ns_ / kSamplePeriodNs},
      {"cpu1.load", 2},
      {"emc.load", 20},
      {"emc.clock", 2133},
      {"ram.used", 2000},
  };
  gpu_busy_ns_ = cpu_busy_ns_ = 0;
  for (const auto& [name, value] : readings) values[name] = value;
  for (const std::string& name : broken_sensors) values.erase(name);
  Sample sample{now_ns_};
  for (const auto& [name, value] : values) {
    auto known = std::ranges::find(sensors_, name, &SensorInfo::name);
    if (known == sensors_.end())
      known = sensors_.insert(known, {name, std::string(sensor_kind(name).unit)});
    sample.readings.push_back({static_cast<uint32_t>(known - sensors_.begin()), value});
  }
  aggregator_.add(sample, sensors_);
}

void SimulatedRun::pass(double ms, const rig::Load& load) {
  for (const int64_t end_ns = now_ns_ + to_ns(ms); now_ns_ < end_ns;) {
    const int64_t step_ns = std::min({end_ns, next_sample_ns_, next_window_ns_}) - now_ns_;
    board.step(step_ns, load);
    if (load.gpu > 0) cap_mhz_ = board.gpu_mhz();
    gpu_busy_ns_ += load.gpu * static_cast<double>(step_ns);
    cpu_busy_ns_ += load.cpu * static_cast<double>(step_ns);
    now_ns_ += step_ns;
    if (now_ns_ == next_sample_ns_) {
      sample();
      next_sample_ns_ += kSamplePeriodNs;
    }
    if (now_ns_ == next_window_ns_) {
      aggregator_.sweep_gpu_until(now_ns_);
      aggregator_.close_windows({.time_ns = now_ns_, .gpu_watermark_ns = now_ns_});
      next_window_ns_ += kSecondNs;
    }
  }
}

void SimulatedRun::kernel(const std::string& name, double ms, OpenRanges ranges,
                          ProcessId process) {
  ms *= top_mhz_ / cap_mhz_;
  aggregator_.add(GpuEvent{.start_ns = now_ns_,
                           .duration_ns = to_ns(ms),
                           .process = process,
                           .name = aggregator_.name(NameKind::kKernel, name),
                           .stream = 6 + process},
                  ranges);
  pass(ms, {.gpu = 1, .memory = 0.3});
}

void SimulatedRun::call(const std::string& name, double ms) {
  aggregator_.add(ApiEvent{now_ns_, to_ns(ms), 1, aggregator_.name(NameKind::kApi, name)}, {});
  pass(ms, {.cpu = 1});
}

void SimulatedRun::record(bool on, ProcessId who) {
  aggregator_.set_recording(now_ns_, who, on);
  note(on ? NoteKind::kRegionStart : NoteKind::kRegionStop, who == 0
                                                                ? std::string(kCollectorNoteText)
                                                            : who == 1 ? "camera"
                                                                       : "mapper");
}

void SimulatedRun::frames(double seconds) {
  const NameId range = aggregator_.name(NameKind::kRange, "frame");
  for (const int64_t end_ns = now_ns_ + to_ns(seconds * 1000) - kMillisecondNs; now_ns_ < end_ns;
       ++frame_count_) {
    const int64_t start_ns = now_ns_;
    pass(jittered(cpu_ms), {.cpu = 1});
    kernel("resize", jittered(gpu_ms * 0.2), {&range, 1});
    kernel("_Z5inferILi8EEvPf", jittered(gpu_ms * 0.8), {&range, 1});
    aggregator_.add(RangeEvent{start_ns, now_ns_ - start_ns, 1, range});
    if (rival_gpu_ms > 0) kernel("slam", jittered(rival_gpu_ms), {}, 2);
    pass(std::max(0.0, period_ms - static_cast<double>(now_ns_ - start_ns) / 1e6), {});
  }
}

const std::vector<Record>& SimulatedRun::finish(bool clean) {
  if (!std::exchange(finished_, true) && clean) {
    aggregator_.finish({.time_ns = now_ns_});
    log_.write(RunEnd{now_ns_, 0});
  }
  for (Record& record : log_.records) {
    auto* summary = std::get_if<Summary>(&record);
    if (summary == nullptr || tells_pauses) continue;
    for (Window& window : summary->windows) window.pauses.reset();
  }
  return log_.records;
}

Profile SimulatedRun::profile(ProfileOptions options) {
  return profile_of(finish(), std::move(options));
}

Profile profile_of(const std::vector<Record>& records, ProfileOptions options) {
  ProfileBuilder builder(std::move(options));
  for (const Record& record : records) builder.write(record);
  return builder.finish();
}

}  // namespace jetprof::test
