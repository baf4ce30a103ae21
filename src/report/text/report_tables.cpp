#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "report/text/report_sections.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

constexpr size_t kMaxDepth = 8;
constexpr size_t kMaxChildren = 5;  // Unless every row was asked for.

std::string sum_in_words(const Duration& total, uint64_t calls, std::string_view noun) {
  return (total.known() ? with_error(total) + " in " : "") + plural(calls, noun);
}

std::string count_cell(uint64_t count) { return count == 0 ? "" : format_count(count); }

// One cell for each metric of the catalogue. A table leaves out the columns that stay empty.
void add_cells(std::vector<std::string>& cells, const Measurements& measurements) {
  for (const MetricKind& kind : metric_kinds()) {
    const auto found = std::ranges::find(measurements, &kind, &Measurement::kind);
    cells.push_back(found == measurements.end() ? "" : format_value(found->value, kind.unit));
  }
}

Table table_with_measurements(std::vector<std::string> headings) {
  for (const MetricKind& kind : metric_kinds()) headings.emplace(headings.end() - 1, kind.title);
  return Table(std::move(headings));
}

void add_timed_table(Page& page, const std::vector<ReportRow>& rows, size_t limit,
                     const std::string& name_heading) {
  if (rows.size() - 1 <= limit) limit = rows.size();  // "1 more" would take that line anyway.
  Table table(
      {"Share", "Total", "Error", "Calls", "Timed", "Mean", "p50", "p99", "Max", name_heading});
  Totals rest;
  double rest_share = 0;
  Doubt rest_doubt;
  for (size_t i = 0; i < rows.size(); ++i) {
    const ReportRow& row = rows[i];
    if (i >= limit) {
      rest.merge({row.calls, row.total.value});
      rest_share += row.share.value;
      if (row.timed_calls) rest_doubt.trust = Trust::kEstimated;
      continue;
    }
    table.row({in_cell(row.share), in_cell(row.total), error_cell(row.total),
               format_count(row.calls), row.timed_calls ? format_count(*row.timed_calls) : "",
               row.p50.known() ? "" : in_cell(row.mean), in_cell(row.p50), in_cell(row.p99),
               in_cell(row.max)},
              row.name);
  }
  if (rows.size() > limit) {
    table.row({in_cell(Share(rest_share, rest_doubt)), in_cell(Duration(rest.total_ns, rest_doubt)),
               "", format_count(rest.calls)},
              fmt::format("… {} more", rows.size() - limit));
  }
  page.table(table);
}

void add_measured_rows(Page& page, const std::vector<ReportRow>& rows, size_t limit,
                       const std::string& name_heading) {
  Table table = table_with_measurements({name_heading});
  for (const ReportRow& row : rows) {
    if (row.measurements.empty() || row.counters || limit == 0) continue;
    --limit;
    std::vector<std::string> cells;
    add_cells(cells, row.measurements);
    table.row(std::move(cells), row.name);
  }
  page.table(table);
}

// Ranges under the ranges that hold them, those with the most GPU time first. Every row has the
// figures of all its calls, so a range that is spread over several parents stands alone.
class RangeTree {
 public:
  RangeTree(const Report& report, const TextOptions& options)
      : report_(report),
        options_(options),
        has_gpu_(!report.gpu.empty()),
        children_(report.ranges.size() + 1) {
    const auto top = static_cast<uint32_t>(report.ranges.size());
    std::vector<uint32_t> parents(top, top);
    for (uint32_t parent = 0; parent < top; ++parent) {
      for (const InsideShare& share : report.ranges[parent].inside) {
        if (share.kind != NameKind::kRange) continue;
        if (ratio(share.totals.calls, report.row(share).calls) < 0.9) continue;
        uint32_t above = parent;  // Ranges may hold each other, or themselves.
        while (above != top && above != share.index) above = parents[above];
        if (above == top) parents[share.index] = parent;
      }
    }
    for (uint32_t i = 0; i < top; ++i) children_[parents[i]].push_back(i);
    for (std::vector<uint32_t>& siblings : children_) {
      std::ranges::stable_sort(siblings, std::greater(),
                               [&](uint32_t i) { return report.ranges[i].gpu.value; });
    }
  }

  Table table() {
    add(children_.back(), 0, {});
    if (has_gpu_ && report_.no_range.gpu_calls != 0) add(report_.no_range, 0, {});
    return std::move(table_);
  }

 private:
  size_t count_with_children(uint32_t root) const {
    std::vector<uint32_t> queue = {root};
    for (size_t i = 0; i < queue.size(); ++i) {
      const std::vector<uint32_t>& children = children_[queue[i]];
      queue.insert(queue.end(), children.begin(), children.end());
    }
    return queue.size();
  }

  void add(const std::vector<uint32_t>& siblings, size_t depth, std::string_view domain) {
    const bool lists_all = depth == 0 || options_.rows > TextOptions().rows;
    const size_t limit = lists_all ? options_.rows : std::min(options_.rows, kMaxChildren);
    size_t hidden = 0;
    for (size_t i = 0; i < siblings.size(); ++i) {
      const bool spent = shown_ / 2 >= options_.rows && depth > 0;
      if (i >= limit || spent || depth > kMaxDepth) {
        hidden += count_with_children(siblings[i]);
        continue;
      }
      ++shown_;
      const ReportRow& range = report_.ranges[siblings[i]];
      add(range, depth, domain);
      add(children_[siblings[i]], depth + 1, range.name.domain);
    }
    if (hidden != 0)
      table_.row({}, fmt::format("{:{}}… {} more", "", depth * 2, format_count(hidden)));
  }

  // `domain` is that of the parent, and is not repeated.
  void add(const ReportRow& range, size_t depth, std::string_view domain) {
    Name name = range.name;
    if (name.domain == domain) name.domain.clear();
    table_.row({has_gpu_ ? in_cell(range.gpu) : "", error_cell(range.gpu),
                range.calls == 0 ? "" : in_cell(range.total), count_cell(range.calls),
                in_cell(range.p50), in_cell(range.p99), in_cell(range.max)},
               name, std::string(depth * 2, ' '));
    if (!options_.by_range) return;
    size_t listed = 0;
    for (const InsideShare& share : range.inside) {
      if (!is_gpu(share.kind) || ++listed > options_.rows) continue;
      const Doubt timed = share.totals.has_times() ? Doubt() : Duration();
      table_.row({in_cell(Duration(share.totals.total_ns, range.gpu | timed)), "", "",
                  format_count(share.totals.calls), "", "",
                  in_cell(Duration(share.totals.max_ns, report_.row(share).max | timed))},
                 report_.row(share).name, std::string(depth * 2, ' ') + "· ");
    }
    if (listed > options_.rows) {
      table_.row({}, fmt::format("{:{}}· … {} more", "", depth * 2, listed - options_.rows));
    }
  }

  const Report& report_;
  const TextOptions& options_;
  bool has_gpu_;
  std::vector<std::vector<uint32_t>> children_;  // The last holds the outermost ranges.
  size_t shown_ = 0;
  Table table_{{"GPU", "Error", "Total", "Calls", "p50", "p99", "Max", "Range"}};
};

}  // namespace

void add_gpu_table(Page& page, const Report& report, const TextOptions& options) {
  if (const auto& why = report.no_gpu_data) {
    if (why->cause != NoGpuData::Cause::kSensorsOnly) page.heading("No GPU data", why->message);
    return;
  }
  page.heading("GPU", sum_in_words(report.gpu_total, report.gpu_calls, "operation"));
  add_timed_table(page, report.gpu, options.rows, "Kernel or copy");
  add_measured_rows(page, report.gpu, options.rows, "Kernel");
}

void add_api_table(Page& page, const Report& report, const TextOptions& options) {
  if (report.api.empty()) return;
  page.heading("CUDA API", sum_in_words(report.api_total, report.api_calls, "call"));
  const size_t rows = options.rows == TextOptions().rows ? options.rows / 2 : options.rows;
  add_timed_table(page, report.api, rows, "Call");
}

void add_range_tree(Page& page, const Report& report, const TextOptions& options) {
  if (!report.ranges.empty()) {
    page.heading("NVTX ranges",
                 plural(report.ranges.size(), "name") +
                     (report.gpu.empty() ? "" : "; GPU is the time of the work launched inside"));
    page.table(RangeTree(report, options).table());
    add_measured_rows(page, report.ranges, options.rows, "Range");
    if (report.inherited.calls != 0) {
      page.fact("Inherited",
                fmt::format("{} in {} came from a thread with no range open, and counts "
                            "inside the ranges of the thread that it worked for",
                            (report.timed_gpu_calls ? "about " : "") +
                                format_duration(report.inherited.total_ns),
                            plural(report.inherited.calls, "operation")));
    }
  } else if (!report.gpu.empty() && report.has_times()) {
    page.heading("No NVTX ranges",
                 "For GPU time by layer, run PyTorch inside torch.autograd.profiler.emit_nvtx(), "
                 "or put nvtxRangePush and nvtxRangePop around your own stages.");
  }
  if (report.marks.empty()) return;
  page.heading("NVTX marks");
  Table marks({"Calls", "Mark"});
  for (size_t i = 0; i < std::min(options.rows, report.marks.size()); ++i) {
    marks.row({format_count(report.marks[i].calls)}, report.marks[i].name);
  }
  if (report.marks.size() > options.rows) {
    marks.row({}, fmt::format("… {} more", report.marks.size() - options.rows));
  }
  page.table(marks);
}

void add_process_tables(Page& page, const Report& report, const TextOptions& options) {
  std::vector<const ProcessReport*> active;
  for (const ProcessReport& process : report.processes) {
    if (process.gpu_calls + process.api_calls + process.range_calls != 0)
      active.push_back(&process);
  }
  std::ranges::stable_sort(active, std::greater(),
                           [](const ProcessReport* process) { return process->gpu.value; });
  if (options.by_process) {
    for (const ProcessReport* process : active) {
      page.heading(label_of(process->info),
                   process->gpu_calls == 0
                       ? ""
                       : sum_in_words(process->gpu, process->gpu_calls, "GPU operation"));
      add_timed_table(page, process->tables.gpu, options.rows, "Kernel or copy");
      add_timed_table(page, process->tables.ranges, options.rows, "Range");
      add_timed_table(page, process->tables.api, options.rows, "API call");
    }
  }
  if (active.empty() || (active.size() == 1 && active[0]->measurements.empty())) return;
  page.heading("Processes", active.size() == 1 || options.by_process
                                ? ""
                                : "--by process gives each its own tables");
  Table table = table_with_measurements({"GPU", "Operations", "API calls", "Ranges", "Process"});
  for (size_t i = 0; i < std::min(options.rows, active.size()); ++i) {
    const ProcessReport& process = *active[i];
    std::vector<std::string> cells = {process.gpu_calls == 0 ? "" : in_cell(process.gpu),
                                      count_cell(process.gpu_calls), count_cell(process.api_calls),
                                      count_cell(process.range_calls)};
    add_cells(cells, process.measurements);
    table.row(std::move(cells), label_of(process.info));
  }
  if (active.size() > options.rows)
    table.row({}, fmt::format("… {} more", active.size() - options.rows));
  page.table(table);
}

void add_stream_table(Page& page, const Report& report) {
  Table table({"GPU", "Stream", "Total", "Kernels", "Calls", "Copies, sets", "Calls", "Process"});
  for (const ProcessReport& process : report.processes) {
    std::map<std::pair<GpuIndex, uint32_t>, std::pair<Totals, Totals>> streams;
    for (const OnGpu<StreamRow>& row : process.streams) {
      auto& [kernels, copies] = streams[{row.gpu, row.stream}];
      (is_compute(row.kind) ? kernels : copies).merge(row.totals);
    }
    for (const auto& [key, work] : streams) {
      const auto& [gpu, stream] = key;
      const auto& [kernels, copies] = work;
      const auto cell = [&](int64_t ns, uint64_t calls) {
        const bool sampled = process.info.gpu_status == GpuStatus::kSampling && calls != 0;
        return in_cell(Duration(ns, doubt_if(sampled, ns == 0 ? Trust::kUnknown : Trust::kEstimated,
                                             Reason::kSampled)));
      };
      table.row({report.use.gpus.size() > 1 ? std::to_string(gpu) : "",
                 stream == kOtherStream ? std::string(kOtherName) : std::to_string(stream),
                 cell(kernels.total_ns + copies.total_ns, kernels.calls + copies.calls),
                 cell(kernels.total_ns, kernels.calls), format_count(kernels.calls),
                 cell(copies.total_ns, copies.calls), format_count(copies.calls)},
                label_of(process.info));
    }
  }
  if (table.empty()) return;
  page.heading("Streams");
  page.table(table);
}

}  // namespace jetprof
