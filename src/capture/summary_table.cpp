// The messages of a summary. Its rows are packed by summary_columns.h.

#include <utility>

#include "capture/message.h"
#include "capture/summary_columns.h"
#include "capture/tables.h"

namespace jetprof {
namespace {

// A single value is its own min and max.
struct StoredMetric {
  Metric metric{};
  uint32_t name = 0, range = 0;  // Positions among the used names.
  uint64_t count = 0;
  double sum = 0, min = 0, max = 0;
};

// Its names are positions among the used names.
struct StoredWorstFrame : WorstFrame {};

// Scalars stand in the message. Of its packed tables it holds only the lengths.
struct StoredProcess {
  ProcessId process = 0;
  uint32_t rows = 0, inside = 0, streams = 0, shapes = 0, frame_periods = 0;
  Loss loss;
  int64_t cupti_overhead_ns = 0;
  std::vector<StoredMetric> metrics;
  GpuIndex gpu = 0;
  Content content = Content::kMeasured;
  std::vector<StoredWorstFrame> worst_frames;
};

struct StoredWindow {
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  std::vector<std::string_view> processes;  // Decoded one by one, to count them against the limit.
  uint32_t sensors = 0;
  Overlap overlap;
  std::vector<GpuOverlap> gpu_overlaps;
  std::optional<Pauses> pauses;
  std::vector<std::string_view> derived;
};

constexpr uint32_t kWindowField = 3;
constexpr uint32_t kColumnsField = 6;
constexpr uint32_t kBucketsField = 7;

}  // namespace

template <>
struct Fields<StoredMetric> {
  static void each(auto& field, auto& row) {
    field(1, row.metric);
    field(2, row.name);
    field(3, row.range);
    field(4, row.count);
    field(5, row.sum);
    field(6, row.min);
    field(7, row.max);
  }
};

template <>
struct Fields<FrameTimes> {
  static void each(auto& field, auto& times) {
    field(1, times.latency_ns);
    field(2, times.gpu_ns);
    field(3, times.running_ns);
    field(4, times.preempted_ns);
    field(5, times.blocked_ns);
  }
};

template <>
struct Fields<StoredWorstFrame> {
  static void each(auto& field, auto& frame) {
    field(1, frame.name);
    field(2, frame.start_ns);
    field(3, frame.times);
    field(4, frame.usual);
    field(5, frame.cause);
    field(6, frame.where);
    field(7, frame.kernel);
  }
};

template <>
struct Fields<TimeSpan> {
  static void each(auto& field, auto& span) {
    field(1, span.from_ns);
    field(2, span.to_ns);
  }
};

template <>
struct Fields<Pauses> {
  static void each(auto& field, auto& pauses) {
    field(1, pauses.total_ns);
    field(2, pauses.spans);
  }
};

template <>
struct Fields<Overlap> {
  static void each(auto& field, auto& overlap) {
    field(5, overlap.kernel_ns);
    field(6, overlap.copy_ns);
    field(7, overlap.copy_and_kernel_ns);
    field(8, overlap.concurrent_kernel_ns);
    field(9, overlap.busy_ns);
  }
};

template <>
struct Fields<GpuOverlap> {
  static void each(auto& field, auto& each) {
    field(1, each.gpu);
    Fields<Overlap>::each(field, each.overlap);
  }
};

template <>
struct Fields<StoredProcess> {
  static void each(auto& field, auto& process) {
    field(1, process.process);
    field(2, process.rows);
    field(3, process.inside);
    field(4, process.streams);
    field(5, process.shapes);
    field(6, process.frame_periods);
    field(7, process.loss.shed);
    field(8, process.loss.dropped);
    field(9, process.loss.late);
    field(10, process.loss.unattributed);
    field(11, process.cupti_overhead_ns);
    field(12, process.metrics);
    field(13, process.gpu);
    field(14, process.content);
    field(15, process.worst_frames);
  }
};

template <>
struct Fields<StoredWindow> {
  static void each(auto& field, auto& window) {
    field(1, window.start_ns);
    field(2, window.duration_ns);
    field(3, window.processes);
    field(4, window.sensors);
    Fields<Overlap>::each(field, window.overlap);
    field(10, window.gpu_overlaps);
    field(11, window.pauses);
    field(12, window.derived);
  }
};

template <>
struct Fields<Note> {
  static void each(auto& field, auto& note) {
    field(1, note.time_ns);
    field(2, note.kind);
    field(3, note.text);
    field(4, note.momentary);
  }
};

template <>
struct Fields<OwnCost> {
  static void each(auto& field, auto& cost) {
    field(1, cost.cpu_ns);
    field(2, cost.peak_rss_bytes);
    field(3, cost.output_bytes);
  }
};

namespace {

uint32_t length(const auto& rows) { return static_cast<uint32_t>(rows.size()); }

// A switch, so that the compiler points here when the model gains a kind.
bool is_known(NoteKind kind) {
  switch (kind) {
    case NoteKind::kWarning:
    case NoteKind::kMark:
    case NoteKind::kPowerMode:
    case NoteKind::kClockStep:
    case NoteKind::kRegionStart:
    case NoteKind::kRegionStop:
    case NoteKind::kBacklog:
      return true;
  }
  return false;
}

std::vector<StoredMetric> stored(const std::vector<MetricRow>& rows, const NamePositions& names) {
  std::vector<StoredMetric> all;
  all.reserve(rows.size());
  for (const auto& [metric, name, range, values] : rows) {
    const bool single = values.count == 1;
    all.push_back({metric, names.position_of(name), names.position_of(range), values.count,
                   values.sum, single ? 0 : values.min, single ? 0 : values.max});
  }
  return all;
}

MetricRow restored(const StoredMetric& row, const NamePositions& names) {
  return {
      row.metric, names.id_at(row.name), names.id_at(row.range),
      row.count == 1 ? MetricSum::of(row.sum) : MetricSum{row.count, row.sum, row.min, row.max}};
}

WorstFrame with_names(WorstFrame frame, const auto& convert) {
  for (NameId* name : {&frame.name, &frame.where, &frame.kernel}) *name = convert(*name);
  if (frame.cause > kFrameCauses.back()) frame.cause = FrameCause::kUnknown;
  return frame;
}

std::vector<std::string> encode_processes(const std::vector<ProcessWindow>& processes, auto& tables,
                                          const NamePositions& names) {
  std::vector<std::string> all;
  for (const ProcessWindow& process : processes) {
    tables.code_process(process);
    StoredProcess out{process.process,
                      length(process.rows),
                      length(process.inside),
                      length(process.streams),
                      length(process.shapes),
                      length(process.frame_periods),
                      process.loss,
                      process.cupti_overhead_ns,
                      stored(process.metrics, names),
                      process.gpu,
                      process.content};
    for (const WorstFrame& frame : process.worst_frames) {
      out.worst_frames.push_back(
          {with_names(frame, [&](NameId id) { return names.position_of(id); })});
    }
    all.push_back(write_message(out));
  }
  return all;
}

void check(const std::optional<Pauses>& pauses) {
  if (!pauses) return;
  int64_t last_ns = 0;
  for (const TimeSpan& span : pauses->spans) {
    if (span.from_ns < std::exchange(last_ns, span.to_ns) || span.to_ns < span.from_ns) {
      throw BadBlock("its pauses are out of order");
    }
  }
}

void summary_fields(auto& field, auto& summary, auto& notes) {
  field(1, summary.time_ns);
  field(2, summary.gpu_watermark_ns);
  field(4, notes);
  field(5, summary.cost);
}

}  // namespace

std::string encode_summary(const Summary& summary, const std::vector<UsedName>& names) {
  MessageWriter message;
  std::vector<Note> notes = summary.notes;
  for (Note& note : notes) note.text.resize(std::min(note.text.size(), kMaxTextBytes));
  summary_fields(message, summary, notes);

  ColumnsWriter columns;
  BitWriter buckets;
  SummaryColumns tables(columns, buckets, names);
  const NamePositions positions(names);
  std::vector<std::vector<std::string>> measured;
  for (const Window& window : summary.windows) {
    measured.push_back(encode_processes(window.processes, tables, positions));
    tables.code_sensors(window.sensors);
  }
  // Their rows come last in the columns, where a reader that does not know of them never looks.
  for (size_t w = 0; w < measured.size(); ++w) {
    const Window& window = summary.windows[w];
    const std::vector<std::string> derived = encode_processes(window.derived, tables, positions);
    message(kWindowField, StoredWindow{window.start_ns,
                                       std::max<int64_t>(window.duration_ns, 0),
                                       {measured[w].begin(), measured[w].end()},
                                       length(window.sensors),
                                       window.overlap,
                                       window.gpu_overlaps,
                                       window.pauses,
                                       {derived.begin(), derived.end()}});
  }
  message(kColumnsField, columns.finish());
  message(kBucketsField, buckets.finish());
  return message.take();
}

Summary decode_summary(std::string_view body, const std::vector<UsedName>& names) {
  Summary summary;
  std::vector<std::string_view> windows;
  std::string_view column_bytes;
  std::string_view bucket_bytes;
  read_fields(body, [&](FieldReader& field) {
    summary_fields(field, summary, summary.notes);
    field(kWindowField, windows);
    field(kColumnsField, column_bytes);
    field(kBucketsField, bucket_bytes);
  });
  // A later version may have more kinds of note.
  std::erase_if(summary.notes, [](const Note& note) { return !is_known(note.kind); });

  size_t items = 0;
  const auto count_items = [&](size_t count) {
    items += count;
    if (items > kMaxBlockItems) throw BadBlock("it has too many rows");
  };
  const bool all_known = are_all_known(names);
  const auto make_room = [&](auto& rows, size_t count) {
    count_items(count);
    rows.resize(count);
  };
  ColumnsReader columns(column_bytes);
  BitReader buckets(bucket_bytes);
  SummaryColumns tables(columns, buckets, names);
  const NamePositions positions(names);
  const auto decode_processes = [&](const std::vector<std::string_view>& stored) {
    std::vector<ProcessWindow> processes;
    make_room(processes, stored.size());
    for (size_t p = 0; p < stored.size(); ++p) {
      const auto lengths = read_message<StoredProcess>(stored[p]);
      ProcessWindow& process = processes[p];
      process.process = lengths.process;
      process.loss = lengths.loss;
      process.cupti_overhead_ns = lengths.cupti_overhead_ns;
      process.gpu = lengths.gpu;
      process.content = lengths.content;
      count_items(lengths.metrics.size() + lengths.worst_frames.size());
      for (const StoredMetric& row : lengths.metrics) {
        process.metrics.push_back(restored(row, positions));
      }
      for (const WorstFrame& frame : lengths.worst_frames) {
        process.worst_frames.push_back(
            with_names(frame, [&](uint32_t position) { return positions.id_at(position); }));
      }
      make_room(process.rows, lengths.rows);
      make_room(process.inside, lengths.inside);
      make_room(process.streams, lengths.streams);
      make_room(process.shapes, lengths.shapes);
      make_room(process.frame_periods, lengths.frame_periods);
      tables.code_process(process);
      erase_unknown(process.streams, names);
      if (all_known) continue;
      ProcessWindow::for_each_table([&](auto table) { erase_unknown(process.*table, names); });
    }
    return processes;
  };
  make_room(summary.windows, windows.size());
  std::vector<std::vector<std::string_view>> derived;
  for (size_t w = 0; w < windows.size(); ++w) {
    auto stored = read_message<StoredWindow>(windows[w]);
    if (stored.duration_ns < 0) throw BadBlock("a window has a negative length");
    Window& window = summary.windows[w];
    window = {stored.start_ns, stored.duration_ns,  {},           {},
              stored.overlap,  stored.gpu_overlaps, stored.pauses};
    check(window.pauses);
    count_items(window.gpu_overlaps.size() + (window.pauses ? window.pauses->spans.size() : 0));
    window.processes = decode_processes(stored.processes);
    make_room(window.sensors, stored.sensors);
    tables.code_sensors(window.sensors);
    if (!all_known) erase_unknown(window.sensors, names);
    derived.push_back(std::move(stored.derived));
  }
  for (size_t w = 0; w < windows.size(); ++w) {
    summary.windows[w].derived = decode_processes(derived[w]);
    // A later version may have more.
    std::erase_if(summary.windows[w].derived, [](const ProcessWindow& process) {
      return process.content == Content::kMeasured || process.content > Content::kLatencies;
    });
  }
  return summary;
}

}  // namespace jetprof
