#pragma once

#include "aggregate/keyed_rows.h"
#include "model/window.h"

namespace jetprof {

// A ProcessWindow while it fills.
class ProcessTables {
 public:
  // What the aggregator needs to know of a name with each event, kept here to save a look-up.
  struct NamedRow {
    Row row;
    bool is_frame = false;
    bool is_mark = false;
  };

  ProcessTables(ProcessId process, GpuIndex gpu, Content content)
      : window_{.process = process, .gpu = gpu, .content = content} {}

  NamedRow* find_row(NameId name) { return rows_.find(name); }
  NamedRow& add_row(NamedRow row) {
    const NameId name = row.row.name;
    return rows_.insert(name, std::move(row));
  }

  // False if the pair is new and the table is full; `past_limit` adds it all the same.
  bool add_inside(NameId range, NameId name, const Totals& totals, bool past_limit = false) {
    InsideRow* row = inside_.find(InsideRow{range, name}.key());
    if (row == nullptr && (row = new_inside({range, name}, past_limit)) == nullptr) return false;
    row->totals.merge(totals);
    return true;
  }

  void add_stream(const StreamRow& more) {
    StreamRow* row = streams_.find(more.key());
    (row != nullptr ? *row : new_stream(more.stream, more.kind)).merge(more);
  }

  void add_shape(const ShapeRow& more) {
    if (more.threads_per_block == 0) return;
    // Real limits (1024 threads, 255 registers, 256 KiB) and 2^25 names fit with no overlap.
    const uint64_t key = (uint64_t{more.name} << 39) ^ (uint64_t{more.shared_bytes} << 20) ^
                         (uint64_t{more.registers_per_thread} << 12) ^
                         (uint64_t{more.threads_per_block} << 1 | 1);
    ShapeRow* row = shapes_.find(key);
    row != nullptr ? row->merge(more) : new_shape(key, more);
  }

  void add_worst_frame(const WorstFrame& frame);
  void add_frame_period(NameId name, int64_t period_ns);
  // Null if the table is full.
  MetricRow* add_metric(const MetricRow& row);
  // For a metric of which only the sum matters: it stays one value, which takes fewer bytes.
  void add_to_single_metric(const MetricRow& row) {
    if (MetricRow* sum = add_metric(row)) sum->values = MetricSum::of(sum->values.sum);
  }
  Loss& loss() { return window_.loss; }
  int64_t& cupti_overhead_ns() { return window_.cupti_overhead_ns; }

  ProcessWindow take() &&;

 private:
  static constexpr size_t kMaxInsideRows = 32768;
  static constexpr size_t kMaxStreamRows = 4096;
  static constexpr size_t kMaxShapeRows = 8192;
  static constexpr size_t kMaxMetricRows = 16384;

  // Out of line, so that the above are small enough to be inlined for each event.
  InsideRow* new_inside(InsideRow row, bool past_limit);
  StreamRow& new_stream(uint32_t stream, NameKind kind);
  void new_shape(uint64_t key, ShapeRow row);

  ProcessWindow window_;
  KeyedRows<NamedRow> rows_;
  KeyedRows<InsideRow> inside_;
  KeyedRows<StreamRow> streams_;
  KeyedRows<ShapeRow> shapes_;
  KeyedRows<Row> frame_periods_;
  KeyedRows<MetricRow> metrics_;
};

}  // namespace jetprof
