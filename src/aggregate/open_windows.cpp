#include "aggregate/open_windows.h"

#include <algorithm>

#include "model/units.h"

namespace jetprof {
namespace {

constexpr size_t kMaxGrids = 256;

}  // namespace

std::pair<int64_t, int64_t> OpenWindows::span_of(int64_t time_ns) const {
  auto grid = grids_.rbegin();
  while (grid->start_ns > time_ns && grid + 1 != grids_.rend()) ++grid;
  // Before the oldest grid that is remembered, all is one window.
  if (time_ns < grid->start_ns && grid->start_ns > 0) return {0, grid->start_ns};
  const int64_t start_ns = grid->start_ns + std::max<int64_t>(time_ns - grid->start_ns, 0) /
                                                grid->window_ns * grid->window_ns;
  const int64_t next_grid_ns = grid == grids_.rbegin() ? INT64_MAX : std::prev(grid)->start_ns;
  return {start_ns, std::min(start_ns + grid->window_ns, next_grid_ns)};
}

void OpenWindows::seek(OpenWindow& window, ProcessId process, GpuIndex gpu) {
  last_key_ = {process, gpu};
  last_tables_ =
      &window.processes.try_emplace(last_key_, process, gpu, Content::kMeasured).first->second;
}

void OpenWindows::seek(int64_t time_ns) {
  const auto [start_ns, end_ns] = span_of(time_ns);
  last_ = &open_[start_ns];
  last_->start_ns = start_ns;
  last_->end_ns = std::max(last_->end_ns, end_ns);
  last_tables_ = nullptr;
  latest_end_ns_ = std::max(latest_end_ns_, end_ns);
}

void OpenWindows::set_window_ns(int64_t window_ns) {
  if (grids_.back().window_ns == window_ns) return;
  if (grids_.back().start_ns == latest_end_ns_) grids_.pop_back();
  grids_.push_back({latest_end_ns_, window_ns});
  if (grids_.size() > kMaxGrids) grids_.pop_front();
}

void OpenWindows::cut_short(int64_t now_ns) {
  const auto [start_ns, end_ns] = span_of(now_ns);
  const int64_t cut_ns = now_ns + kSecondNs - (now_ns - start_ns) % kSecondNs;
  if (cut_ns >= end_ns || latest_end_ns_ > end_ns) return;
  if (grids_.back().start_ns != end_ns) grids_.push_back(grids_.back());
  grids_.back().start_ns = latest_end_ns_ = cut_ns;
  if (grids_.size() > kMaxGrids) grids_.pop_front();
  if (const auto open = open_.find(start_ns); open != open_.end()) open->second.end_ns = cut_ns;
}

std::vector<Window> OpenWindows::take_until(int64_t end_ns) {
  std::vector<Window> taken;
  while (!open_.empty() && open_.begin()->second.end_ns <= end_ns) {
    OpenWindow& open = open_.begin()->second;
    Window& window = taken.emplace_back();
    window.start_ns = open.start_ns;
    window.duration_ns = open.end_ns - open.start_ns;
    for (auto& [id, tables] : open.processes) window.processes.push_back(std::move(tables).take());
    for (auto& [id, tables] : open.derived) window.derived.push_back(std::move(tables).take());
    window.sensors = std::move(open.sensors).take();
    std::ranges::sort(window.sensors, {}, &SensorRow::key);
    window.overlap = open.overlap;
    window.gpu_overlaps = std::move(open.gpu_overlaps);
    window.pauses = std::move(open.pauses);
    open_.erase(open_.begin());
  }
  if (end_ns > latest_end_ns_) latest_end_ns_ = std::max(latest_end_ns_, span_of(end_ns).first);
  last_ = nullptr;
  last_tables_ = nullptr;
  return taken;
}

}  // namespace jetprof
