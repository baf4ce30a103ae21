#include "rig/player/gpu_plan.h"

#include <algorithm>
#include <array>

#include "os/clock.h"

namespace jetprof::rig {

GpuPlan::GpuPlan(const Recording& recording, int64_t max_idle_ns)
    : recording_(recording), stretches_(1), origin_ns_(monotonic_ns()) {
  const auto begin_stretch = [&](int64_t start_ns) {
    const Stretch last = stretches_.back();
    const int64_t idle_ns = std::min(start_ns - last.end_ns, max_idle_ns);
    const int64_t busy_ns = last.end_ns - last.start_ns;
    stretches_.push_back({start_ns, start_ns, last.shortened_start_ns + busy_ns + idle_ns});
  };
  for (const GpuEvent& event : recording.gpu) {
    if (stretches_.size() == 1 || event.start_ns > stretches_.back().end_ns) {
      begin_stretch(event.start_ns);
    }
    Stretch& stretch = stretches_.back();
    stretch.end_ns = std::max(stretch.end_ns, event.start_ns + event.duration_ns);
    ++stretch.unlaunched;
    stretch_of_.push_back(static_cast<uint32_t>(stretches_.size() - 1));
  }
  begin_stretch(recording.end_ns + 1);
}

int64_t GpuPlan::shortened(int64_t recorded_ns) const {
  const auto next =
      std::partition_point(stretches_.begin() + 1, stretches_.end() - 1,
                           [&](const Stretch& stretch) { return stretch.start_ns <= recorded_ns; });
  const Stretch& last = next[-1];
  const int64_t busy_ns = std::min(recorded_ns, last.end_ns) - last.start_ns;
  const int64_t idle_from_ns = last.shortened_start_ns + busy_ns;
  if (recorded_ns <= last.end_ns) return idle_from_ns;
  const double part = static_cast<double>(recorded_ns - last.end_ns) /
                      static_cast<double>(next->start_ns - last.end_ns);
  return idle_from_ns +
         static_cast<int64_t>(part * static_cast<double>(next->shortened_start_ns - idle_from_ns));
}

void GpuPlan::add_work(uint32_t index, std::vector<RigWork>& work) const {
  const GpuEvent& event = recording_.gpu[index];
  const Stretch& stretch = stretches_[stretch_of_[index]];
  const std::string& name = recording_.names[event.name].text;
  const LaunchShape& shape = event.shape;
  RigWork item = {.kind = kRigKernel,
                  .name = name.c_str(),
                  .duration_ns = event.duration_ns,
                  .stream = event.stream,
                  .grid = {shape.grid_x, shape.grid_y, shape.grid_z},
                  .block = {shape.block_x, shape.block_y, shape.block_z},
                  .registers_per_thread = shape.registers_per_thread,
                  .static_shared_bytes = shape.static_shared_bytes,
                  .dynamic_shared_bytes = shape.dynamic_shared_bytes,
                  .bytes = event.bytes,
                  .source_kind = static_cast<uint32_t>(event.source),
                  .destination_kind = static_cast<uint32_t>(event.destination),
                  .gate_ns = &stretch.gate_ns,
                  .after_gate_ns = event.start_ns - stretch.start_ns};
  if (event.kind == NameKind::kMemset) item.kind = kRigMemset;
  if (event.kind == NameKind::kMemcpy) {
    item.kind = kRigMemcpy;
    for (uint32_t kind = 1; memcpy_name(kind) != memcpy_name(0); ++kind) {
      if (memcpy_name(kind) == name) item.copy_kind = kind;
    }
  }
  if (event.kind != NameKind::kGraph) {
    work.push_back(item);
    return;
  }
  const int64_t quarter_ns = event.duration_ns / 4;
  const std::array<std::pair<const char*, int64_t>, 3> nodes = {
      {{"made_up_graph_node_a", quarter_ns},
       {"made_up_graph_node_b", event.duration_ns - 2 * quarter_ns},
       {"made_up_graph_node_c", quarter_ns}}};
  item.in_graph = 1;
  for (const auto& [node, duration_ns] : nodes) {
    item.name = node;
    item.duration_ns = duration_ns;
    work.push_back(item);
    item.after_gate_ns += duration_ns;
  }
}

void GpuPlan::launched(uint32_t index) {
  Stretch& own = stretches_[stretch_of_[index]];
  const int64_t into_stretch_ns = recording_.gpu[index].start_ns - own.start_ns;
  own.earliest_ns = std::max(own.earliest_ns, monotonic_ns() - into_stretch_ns);
  --own.unlaunched;

  for (; first_shut_ + 1 < stretches_.size(); ++first_shut_) {
    Stretch& stretch = stretches_[first_shut_];
    if (stretch.unlaunched > 0) break;
    // If the GPU starts late, all that follows is put off too, so launches do not pile up.
    origin_ns_ = std::max(origin_ns_, stretch.earliest_ns - stretch.shortened_start_ns);
    const int64_t start_ns = origin_ns_ + stretch.shortened_start_ns;
    idle_from_ns_ = start_ns + stretch.end_ns - stretch.start_ns;
    __atomic_store_n(&stretch.gate_ns, start_ns, __ATOMIC_RELEASE);
  }
}

}  // namespace jetprof::rig
