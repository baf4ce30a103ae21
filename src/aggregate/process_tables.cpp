#include "aggregate/process_tables.h"

#include <algorithm>
#include <tuple>

namespace jetprof {
namespace {

template <typename Value, typename Key>
std::vector<Value> sorted(std::vector<Value> values, Key key) {
  std::sort(values.begin(), values.end(),
            [&](const Value& a, const Value& b) { return key(a) < key(b); });
  return values;
}

}  // namespace

void ProcessTables::add_stream(const GpuEvent& event) {
  const auto key = [&](uint32_t stream) {
    return uint64_t{stream} << 8 | static_cast<uint8_t>(event.kind);
  };
  StreamRow* row = streams_.find(key(event.stream));
  if (row == nullptr) {
    const uint32_t stream = streams_.size() < kMaxStreamRows ? event.stream : kOtherStream;
    row = streams_.find(key(stream));
    if (row == nullptr) row = &streams_.insert(key(stream), {stream, event.kind});
  }
  row->totals.add(event.duration_ns);
}

void ProcessTables::add_shape(const GpuEvent& event) {
  const LaunchShape& shape = event.shape;
  const ShapeRow wanted{event.name, uint32_t{shape.block_x} * shape.block_y * shape.block_z,
                        shape.registers_per_thread,
                        shape.static_shared_bytes + shape.dynamic_shared_bytes};
  if (wanted.threads_per_block == 0) return;
  // Real limits (1024 threads, 255 registers, 256 KiB) and 2^25 names fit the key without overlap.
  const uint64_t key = uint64_t{wanted.name} << 39 ^ uint64_t { wanted.shared_bytes } << 20 ^
                       uint64_t { wanted.registers_per_thread } << 12 ^
                       (uint64_t{wanted.threads_per_block} << 1 | 1);
  ShapeRow* row = shapes_.find(key);
  if (row == nullptr && shapes_.size() < kMaxShapeRows) row = &shapes_.insert(key, wanted);
  if (row != nullptr) ++row->calls;
}

void ProcessTables::add_frame_period(NameId name, int64_t period_ns) {
  Row* row = frame_periods_.find(name);
  if (row == nullptr) row = &frame_periods_.insert(name, {name});
  row->totals.add(period_ns);
  row->histogram.add(period_ns);
}

ProcessWindow ProcessTables::take() && {
  const auto by_name = [](const Row& row) { return row.name; };
  std::vector<Row> rows;
  rows.reserve(rows_.size());
  for (NamedRow& named : std::move(rows_).take()) rows.push_back(std::move(named.row));
  window_.rows = sorted(std::move(rows), by_name);
  window_.frame_periods = sorted(std::move(frame_periods_).take(), by_name);
  window_.inside = sorted(std::move(inside_).take(), [](const InsideRow& row) {
    return uint64_t{row.range} << 32 | row.name;
  });
  window_.streams = sorted(std::move(streams_).take(),
                           [](const StreamRow& row) { return std::pair(row.stream, row.kind); });
  window_.shapes = sorted(std::move(shapes_).take(), [](const ShapeRow& row) {
    return std::tuple(row.name, row.threads_per_block, row.registers_per_thread, row.shared_bytes);
  });
  return std::move(window_);
}

}  // namespace jetprof
