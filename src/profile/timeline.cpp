#include "profile/timeline.h"

#include <algorithm>
#include <utility>

#include "model/units.h"

namespace jetprof {
namespace {

constexpr size_t kMaxCoveredSpans = 1024;

template <typename Cell>
std::vector<Cell> first_cells(const std::vector<Cell>& cells, size_t count) {
  return {cells.begin(), cells.begin() + static_cast<ptrdiff_t>(count)};
}

}  // namespace

void SensorStats::merge(const SensorStats& other) {
  const bool is_earlier = samples != 0 && other.last_ns < last_ns;
  const double latest = last;
  add_readings(*this, other);
  if (is_earlier) last = latest;
  if (!is_earlier && other.samples != 0) last_ns = other.last_ns;
}

void RunningSums::merge(const RunningSums& other) {
  ns += other.ns;
  frames += other.frames;
  periods.merge(other.periods);
  busy_ns = wrapping_sum(busy_ns, other.busy_ns);
  gpu_ns = wrapping_sum(gpu_ns, other.gpu_ns);
  frame_gpu_ns = wrapping_sum(frame_gpu_ns, other.frame_gpu_ns);
  powered.merge(other.powered);
}

void FrameSums::merge(const FrameSums& other) {
  frames.merge(other.frames);
  frame_periods.merge(other.frame_periods);
  frame_latencies.merge(other.frame_latencies);
  frame_gpu_ns += other.frame_gpu_ns;
  running.merge(other.running);
}

FrameSums& Slot::of_frame(size_t number) {
  if (other_frames.size() < number) other_frames.resize(number);
  return number == 0 ? *this : other_frames[number - 1];
}

void Slot::merge(const Slot& other) {
  covered_ns += other.covered_ns;
  gpu_pending = gpu_pending || other.gpu_pending;
  overlap.merge(other.overlap);
  gpu.merge(other.gpu);
  kernel_ns += other.kernel_ns;
  rival_gpu_ns += other.rival_gpu_ns;
  range_calls += other.range_calls;
  api_ns += other.api_ns;
  setup_ns += other.setup_ns;
  FrameSums::merge(other);
  frame_histogram.merge(other.frame_histogram);
  for (size_t i = 0; i < other.other_frames.size(); ++i)
    of_frame(i + 1).merge(other.other_frames[i]);
}

const std::vector<SensorStats>* Timeline::sensor(const std::string& name) const {
  const auto found = sensors.find(name);
  return found == sensors.end() ? nullptr : &found->second;
}

std::optional<double> Timeline::mean(const std::string& name, size_t slot) const {
  const std::vector<SensorStats>* series = sensor(name);
  if (series == nullptr || (*series)[slot].samples == 0) return std::nullopt;
  return (*series)[slot].mean();
}

TimelineGrid::TimelineGrid(size_t max_slots)
    : max_slots_(std::max<size_t>(max_slots, 4)), slots_(max_slots_) {}

size_t TimelineGrid::place(TimeSpan window) {
  if (used_ == 0) {
    slot_ns_ = std::max<int64_t>(window.duration_ns(), 1);
    first_ = window.from_ns / slot_ns_;
    used_ = 1;
  }
  const int64_t index = window.from_ns / slot_ns_;
  const int64_t low = std::min(first_, index);
  const int64_t high = std::max(first_ + static_cast<int64_t>(used_) - 1, index);
  // A capture's roll-ups are minutes, which slots of 64 s would cut unevenly.
  const bool rolled_up = window.duration_ns() > std::max(slot_ns_, 32 * kSecondNs);
  int64_t factor = rolled_up && kMinuteNs % slot_ns_ == 0 ? kMinuteNs / slot_ns_ : 1;
  while (slot_ns_ * factor < window.duration_ns() ||
         std::cmp_greater_equal(high / factor - low / factor, max_slots_)) {
    factor *= 2;
  }
  if (factor != 1 || low != first_) regrid(low / factor, factor);
  used_ = static_cast<size_t>(high / factor - first_ + 1);
  const auto place = static_cast<size_t>(index / factor - first_);
  slots_[place].covered_ns += newly_covered_ns(window);
  return place;
}

std::optional<size_t> TimelineGrid::index_at(int64_t time_ns) const {
  if (used_ == 0) return std::nullopt;
  const auto index = static_cast<size_t>(time_ns / slot_ns_ - first_);
  return index < used_ ? std::optional(index) : std::nullopt;
}

void TimelineGrid::regrid(int64_t first, int64_t factor) {
  const auto move_cells = [&]<typename Cell>(std::vector<Cell>& cells) {
    std::vector<Cell> moved(max_slots_);
    for (size_t i = 0; i < used_; ++i) {
      moved[(first_ + static_cast<int64_t>(i)) / factor - first].merge(cells[i]);
    }
    cells = std::move(moved);
  };
  move_cells(slots_);
  for (auto& series : sensors_) move_cells(series);
  for (auto& series : rows_) move_cells(series);
  first_ = first;
  slot_ns_ *= factor;
}

int64_t TimelineGrid::newly_covered_ns(TimeSpan window) {
  const auto begin = std::ranges::lower_bound(covered_, window.from_ns, {}, &TimeSpan::to_ns);
  auto end = begin;
  TimeSpan joined = window;
  int64_t old_ns = 0;
  for (; end != covered_.end() && end->from_ns <= window.to_ns; ++end) {
    joined = {std::min(joined.from_ns, end->from_ns), std::max(joined.to_ns, end->to_ns)};
    old_ns += end->duration_ns();
  }
  covered_.insert(covered_.erase(begin, end), joined);
  if (covered_.size() > kMaxCoveredSpans) {  // The oldest gap is the least likely to be filled.
    covered_[1].from_ns = covered_[0].from_ns;
    covered_.erase(covered_.begin());
  }
  return joined.duration_ns() - old_ns;
}

size_t TimelineGrid::add_sensor_series() {
  sensors_.emplace_back(max_slots_);
  return sensors_.size() - 1;
}

size_t TimelineGrid::add_row_series() {
  rows_.emplace_back(max_slots_);
  return rows_.size() - 1;
}

void TimelineGrid::clear_row_series(size_t series) { rows_[series].assign(max_slots_, {}); }

std::vector<Slot> TimelineGrid::slots(TimeSpan span) const {
  std::vector<Slot> slots = first_cells(slots_, used_);
  int64_t start_ns = first_ * slot_ns_;
  for (Slot& slot : slots) {
    const int64_t from_ns = std::max(start_ns, span.from_ns);
    start_ns += slot_ns_;
    slot.span = {from_ns, std::max(from_ns, std::min(start_ns, span.to_ns))};
  }
  // The last window may reach past the end of the run.
  if (!slots.empty() && covered_.back().to_ns > span.to_ns) {
    int64_t& covered_ns = slots.back().covered_ns;
    covered_ns = std::max<int64_t>(0, covered_ns - (covered_.back().to_ns - span.to_ns));
  }
  return slots;
}

std::vector<SensorStats> TimelineGrid::sensor_series(size_t series) const {
  return first_cells(sensors_[series], used_);
}

std::vector<Totals> TimelineGrid::row_series(size_t series) const {
  return first_cells(rows_[series], used_);
}

}  // namespace jetprof
