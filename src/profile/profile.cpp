#include "profile/profile.h"

#include <algorithm>
#include <set>

namespace jetprof {

std::optional<int64_t> Timing::percentile_ns(double fraction) const {
  const std::optional<int64_t> value = histogram.quantile(fraction);
  if (!value || totals.calls == 0) return std::nullopt;
  return std::max(totals.min_ns, std::min(*value, totals.max_ns));
}

const std::vector<ProfileRow>& Profile::rows(NameKind kind) const {
  if (is_gpu(kind)) return gpu;
  if (kind == NameKind::kApi) return api;
  return kind == NameKind::kRange ? ranges : marks;
}

bool Profile::gpu_observed() const {
  return !gpu.empty() || std::ranges::any_of(processes, [](const ProcessProfile& process) {
    return sees_gpu(process.info.gpu_status);
  });
}

bool Profile::gpu_sampled() const {
  return has_estimates(metrics) ||
         std::ranges::any_of(processes, [](const ProcessProfile& process) {
           return process.info.gpu_status == GpuStatus::kSampling;
         });
}

bool Profile::lacks_gpu_work_in(TimeSpan time) const {
  return std::ranges::any_of(missing, [&](const Missing& each) {
    return each.kind >= Missing::Kind::kGpuPending && each.span && each.span->overlaps(time);
  });
}

const GpuInfo* Profile::gpu_info(GpuIndex index) const {
  const GpuInfo* found = nullptr;
  for (const ProcessProfile& process : processes) {
    for (const GpuInfo& info : process.info.gpus) {
      if (info.index != index) continue;
      if (found != nullptr && *found != info) return nullptr;
      found = &info;
    }
  }
  return found;
}

std::string Profile::gpu_names() const {
  std::set<std::string_view> seen = {""};
  std::string names;
  for (const ProcessProfile& process : processes) {
    for (const GpuInfo& info : process.info.gpus) {
      const bool idle = !gpu_overlaps.empty() &&
                        std::ranges::count(gpu_overlaps, info.index, &GpuOverlap::gpu) == 0;
      if (!idle && seen.insert(info.name).second) names += (names.empty() ? "" : ", ") + info.name;
    }
  }
  return names;
}

const SensorSummary* Profile::sensor(Sensor role) const {
  const auto found = sensors.find(sensor_name(role));
  return found == sensors.end() ? nullptr : &found->second;
}

std::vector<std::string> Profile::sensors_with(Sensor role) const {
  std::vector<std::string> names;
  for (const auto& [name, summary] : sensors) {
    if (role_of(name) == role) names.push_back(name);
  }
  return names;
}

std::string Profile::process_of_frame() const {
  if (frame->lanes.size() < 2) return {};
  const auto found = std::ranges::find(processes, frame->lanes[0].back(),
                                       [](const ProcessProfile& each) { return each.info.id; });
  return found == processes.end() ? "an earlier process" : label_of(found->info);
}

std::string Profile::label_of_frame() const {
  const std::string process = process_of_frame();
  return process.empty() ? frame->typed : frame->typed + " in " + process;
}

void Profile::swap_frame(size_t other) {
  std::swap(*frame, other_frames[other]);
  for (std::vector<Slot>* slots : {&timeline.slots, &opening}) {
    for (Slot& slot : *slots) std::swap(slot.of_frame(0), slot.of_frame(other + 1));
  }
}

const RunProfile& Profile::run_at(int64_t time_ns) const {
  const auto next = std::ranges::upper_bound(runs, time_ns, {}, &RunProfile::offset_ns);
  return next == runs.begin() ? *next : next[-1];
}

bool Profile::was_alive(const ProcessInfo& process) const {
  return process.start_ns <= span.to_ns && process.end_ns.value_or(kForeverNs) >= span.from_ns;
}

Totals Profile::gpu_totals() const {
  Totals sum;
  for (const ProfileRow& each : gpu) sum.merge(each.totals);
  return sum;
}

ProfileOptions ProfileOptions::detailed() {
  return {.max_slots = 1024, .max_rows = 16384, .max_numbered = 16384, .max_inside = 131072};
}

}  // namespace jetprof
