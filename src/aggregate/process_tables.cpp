#include "aggregate/process_tables.h"

#include <algorithm>

namespace jetprof {

StreamRow& ProcessTables::new_stream(uint32_t stream, NameKind kind) {
  const StreamRow fresh{streams_.size() < kMaxStreamRows ? stream : kOtherStream, kind};
  StreamRow* row = streams_.find(fresh.key());
  return row != nullptr ? *row : streams_.insert(fresh.key(), fresh);
}

InsideRow* ProcessTables::new_inside(InsideRow row, bool past_limit) {
  return inside_.size() < kMaxInsideRows || past_limit ? &inside_.insert(row.key(), row) : nullptr;
}

void ProcessTables::new_shape(uint64_t key, ShapeRow row) {
  if (shapes_.size() < kMaxShapeRows) shapes_.insert(key, row);
}

void ProcessTables::add_worst_frame(const WorstFrame& frame) {
  merge_into(window_.worst_frames, frame);
  window_.keep_worst_frames(kWorstFramesPerWindow);
}

void ProcessTables::add_frame_period(NameId name, int64_t period_ns) {
  Row* row = frame_periods_.find(name);
  if (row == nullptr) row = &frame_periods_.insert(name, {name});
  row->totals.add(period_ns);
  row->histogram.add(period_ns);
}

MetricRow* ProcessTables::add_metric(const MetricRow& row) {
  uint64_t key = (uint64_t{row.range} << 32 | row.name) ^ static_cast<uint64_t>(row.metric) << 52;
  MetricRow* sum = nullptr;
  // Its parts do not quite fit 64 bits.
  while (key == 0 || ((sum = metrics_.find(key)) != nullptr && sum->key() != row.key())) ++key;
  if (sum != nullptr) {
    sum->merge(row);
  } else if (metrics_.size() < kMaxMetricRows) {
    sum = &metrics_.insert(key, row);
  } else {
    window_.loss.dropped += row.values.count;
  }
  return sum;
}

ProcessWindow ProcessTables::take() && {
  window_.rows.reserve(rows_.size());
  for (NamedRow& named : std::move(rows_).take()) window_.rows.push_back(std::move(named.row));
  window_.inside = std::move(inside_).take();
  window_.streams = std::move(streams_).take();
  window_.shapes = std::move(shapes_).take();
  window_.frame_periods = std::move(frame_periods_).take();
  window_.metrics = std::move(metrics_).take();
  ProcessWindow::for_each_table([&](auto table) {
    std::ranges::sort(window_.*table, {}, [](const auto& row) { return row.key(); });
  });
  return std::move(window_);
}

}  // namespace jetprof
