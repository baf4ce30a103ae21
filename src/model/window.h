#pragma once

// What happened in one span of time. An event belongs to the window in which it ended. Everything
// here merges by addition, so late data is sent as one more Window for the same span. Rows with the
// same key() are merged.

#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "model/catalogue.h"
#include "model/events.h"
#include "model/histogram.h"
#include "model/pauses.h"
#include "model/totals.h"
#include "model/worst_frame.h"

namespace jetprof {

// Adds a Row, or anything that has its figures, to another.
void add_row(auto& sum, const auto& row) {
  sum.totals.merge(row.totals);
  sum.histogram.merge(row.histogram);
  sum.bytes += row.bytes;
  sum.pageable_calls += row.pageable_calls;
  sum.pageable_bytes += row.pageable_bytes;
}

struct Row {
  NameId name = kNoName;
  Totals totals;
  Histogram histogram;  // Lacks shed events: percentiles are partial if count() < totals.calls.
  uint64_t bytes = 0;   // Copies and memsets, like the next two; all lack shed events.
  uint64_t pageable_calls = 0;
  uint64_t pageable_bytes = 0;

  NameId key() const { return name; }
  void merge(const Row& other) { add_row(*this, other); }
  bool operator==(const Row&) const = default;
};

// GPU work and API calls launched inside `range` at any depth, or a range that is its direct child.
// GPU work launched outside every range has range == kNoName.
struct InsideRow {
  NameId range = kNoName;
  NameId name = kNoName;
  Totals totals;

  uint64_t key() const { return uint64_t{range} << 32 | name; }
  void merge(const InsideRow& other) { totals.merge(other.totals); }
  bool operator==(const InsideRow&) const = default;
};

inline constexpr uint32_t kOtherStream = UINT32_MAX;  // Streams past a window's limit.

// All GPU work on one stream, by kind.
struct StreamRow {
  uint32_t stream = 0;
  NameKind kind = NameKind::kKernel;
  Totals totals;

  uint64_t key() const { return uint64_t{stream} << 8 | static_cast<uint8_t>(kind); }
  void merge(const StreamRow& other) { totals.merge(other.totals); }
  bool operator==(const StreamRow&) const = default;
};

// A kernel's launches with one set of the resources that decide occupancy.
struct ShapeRow {
  NameId name = kNoName;
  uint32_t threads_per_block = 0;
  uint32_t registers_per_thread = 0;
  uint32_t shared_bytes = 0;  // Static and dynamic.
  uint64_t calls = 0;

  auto key() const {
    return std::tuple(name, threads_per_block, registers_per_thread, shared_bytes);
  }
  void merge(const ShapeRow& other) { calls += other.calls; }
  bool operator==(const ShapeRow&) const = default;
};

// min and max need count > 0.
struct MetricSum {
  uint64_t count = 0;
  double sum = 0, min = 0, max = 0;

  static MetricSum of(double value) { return {1, value, value, value}; }
  void merge(const MetricSum& other) {
    if (other.count == 0) return;
    min = count == 0 ? other.min : std::min(min, other.min);
    max = count == 0 ? other.max : std::max(max, other.max);
    count += other.count;
    sum += other.sum;
  }
  bool operator==(const MetricSum&) const = default;
};

// Values of one metric of the catalogue: inside `range`, or else of the row `name`, or with neither
// of the whole process.
struct MetricRow {
  Metric metric{};
  NameId name = kNoName;
  NameId range = kNoName;
  MetricSum values;

  auto key() const { return std::tuple(metric, range, name); }
  void merge(const MetricRow& later) {
    if (metric == Metric::kLiveBytes) values = {};
    values.merge(later.values);
  }
  bool operator==(const MetricRow&) const = default;
};

struct Loss {
  uint64_t shed = 0;          // In the totals, but in no histogram, range, stream or overlap.
  uint64_t dropped = 0;       // In nothing: lost by CUPTI, without valid times, or past a limit.
  uint64_t late = 0;          // In everything but the overlap.
  uint64_t unattributed = 0;  // GPU work whose launch was not found: in no range.

  void merge(const Loss& other) {
    shed += other.shed;
    dropped += other.dropped;
    late += other.late;
    unattributed += other.unattributed;
  }
  bool operator==(const Loss&) const = default;
};

// What a ProcessWindow's tables hold. The values are stored in captures.
enum class Content : uint8_t {
  kMeasured = 0,
  kEstimated = 1,  // GPU work with exact counts and estimated times. Its metrics give the error.
  kUntimed = 2,    // GPU work that was only counted. Its times are stored as 0, and mean nothing.
  kLatencies = 3,  // `rows` has frames, from the range's start to the end of their GPU work.
};

// What one process did on one GPU, which so is part of each row's key. All that is on no GPU stands
// with GPU 0. Each table is sorted by key.
struct ProcessWindow {
  ProcessId process = 0;
  std::vector<Row> rows;
  std::vector<InsideRow> inside;
  std::vector<StreamRow> streams;
  std::vector<ShapeRow> shapes;
  std::vector<Row> frame_periods;  // Start to start, for the names that RunInfo::frame selects.
  Loss loss;
  int64_t cupti_overhead_ns = 0;  // CUPTI's own flush, instrumentation and resource records.
  std::vector<MetricRow> metrics;
  GpuIndex gpu = 0;
  Content content = Content::kMeasured;
  std::vector<WorstFrame> worst_frames;

  // Calls `visit` with a pointer to each member that is a table.
  static void for_each_table(const auto& visit) {
    visit(&ProcessWindow::rows);
    visit(&ProcessWindow::inside);
    visit(&ProcessWindow::streams);
    visit(&ProcessWindow::shapes);
    visit(&ProcessWindow::frame_periods);
    visit(&ProcessWindow::metrics);
    visit(&ProcessWindow::worst_frames);
  }
  // Leaves the `count` longest frames of each name.
  void keep_worst_frames(size_t count) {
    std::vector<WorstFrame> kept;
    for (const WorstFrame& frame : worst_frames) {
      if (kept.size() < count || kept[kept.size() - count].name != frame.name)
        kept.push_back(frame);
    }
    worst_frames = std::move(kept);
  }
  auto key() const { return std::tuple(process, gpu, content); }
  bool operator==(const ProcessWindow&) const = default;
};

// Time during which, over all profiled processes, a GPU ran at least...
struct Overlap {
  int64_t kernel_ns = 0;             // one kernel or graph launch
  int64_t copy_ns = 0;               // one memcpy
  int64_t copy_and_kernel_ns = 0;    // one of each
  int64_t concurrent_kernel_ns = 0;  // two kernels
  int64_t busy_ns = 0;               // one operation of any kind, memsets included

  static void for_each_figure(const auto& visit) {
    for (const auto figure : {&Overlap::kernel_ns, &Overlap::copy_ns, &Overlap::copy_and_kernel_ns,
                              &Overlap::concurrent_kernel_ns, &Overlap::busy_ns}) {
      visit(figure);
    }
  }
  void merge(const Overlap& other) {
    for_each_figure(
        [&](auto figure) { this->*figure = wrapping_sum(this->*figure, other.*figure); });
  }
  bool operator==(const Overlap&) const = default;
};

struct GpuOverlap {
  GpuIndex gpu = 0;
  Overlap overlap;

  GpuIndex key() const { return gpu; }
  void merge(const GpuOverlap& other) { overlap.merge(other.overlap); }
  bool operator==(const GpuOverlap&) const = default;
};

// Adds a SensorRow, or anything that has its figures, to an earlier one.
void add_readings(auto& sum, const auto& row) {
  if (row.samples != 0) {
    sum.min = sum.samples == 0 ? row.min : std::min(sum.min, row.min);
    sum.max = sum.samples == 0 ? row.max : std::max(sum.max, row.max);
    sum.last = row.last;
    sum.samples += row.samples;
    sum.sum += row.sum;
  }
  sum.integral_value_s += row.integral_value_s;
  sum.covered_ns = wrapping_sum(sum.covered_ns, row.covered_ns);
}

struct SensorRow {
  NameId name = kNoName;
  uint32_t samples = 0;
  double min = 0, max = 0, sum = 0, last = 0;
  // The value integrated over time (mW gives mJ), by trapezoids between neighbouring samples, and
  // the time that this covers. A gap is not bridged.
  double integral_value_s = 0;
  int64_t covered_ns = 0;

  NameId key() const { return name; }
  void merge(const SensorRow& later) { add_readings(*this, later); }
  bool operator==(const SensorRow&) const = default;
};

struct Window {
  int64_t start_ns = 0;
  int64_t duration_ns = 0;  // Nominal: the last window may reach past the end of the run.
  std::vector<ProcessWindow> processes;
  std::vector<SensorRow> sensors;
  Overlap overlap;                       // On any one GPU.
  std::vector<GpuOverlap> gpu_overlaps;  // Empty if all of `overlap` is GPU 0's.
  // Recording was on for the rest of the window. Absent in captures that tell it only by notes.
  std::optional<Pauses> pauses;
  // Those that are not kMeasured. They stand apart, so that no reader takes them for that.
  std::vector<ProcessWindow> derived;

  std::vector<GpuOverlap> overlap_by_gpu() const {
    if (!gpu_overlaps.empty() || overlap == Overlap()) return gpu_overlaps;
    return {{0, overlap}};
  }
  bool operator==(const Window&) const = default;
};

// Merges `row` into a table that is sorted by key. False if it took a new place there.
template <typename Entry>
bool merge_into(std::vector<Entry>& table, const Entry& row) {
  const auto place = std::ranges::lower_bound(table, row.key(), {}, &Entry::key);
  const bool found = place != table.end() && place->key() == row.key();
  found ? place->merge(row) : void(table.insert(place, row));
  return found;
}

}  // namespace jetprof
