#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "model/api_calls.h"
#include "report/nvprof/nvprof_cells.h"
#include "report/nvprof/nvprof_report.h"
#include "text/quantities.h"
#include "text/text.h"

namespace jetprof {
namespace {

struct Line {
  std::string_view name;
  Totals totals;
};

struct Section {
  std::string_view type;
  std::vector<Line> lines;
};

constexpr std::string_view kRange = "Range:";
constexpr std::string_view kGpu = "GPU activities";
constexpr std::string_view kApi = "API calls";

// Time, Avg, Min and Max. nvprof truncates the average to whole nanoseconds.
std::array<int64_t, 4> times_of(const Totals& totals) {
  return {totals.total_ns,
          static_cast<int64_t>(static_cast<uint64_t>(totals.total_ns) / totals.calls),
          totals.min_ns, totals.max_ns};
}

// The GPU rows choose the units, and the others follow.
std::array<NvprofUnit, 4> units_of(const std::vector<Section>& sections,
                                   const NvprofOptions& options) {
  const auto leading = std::ranges::min_element(sections, {}, [](const Section& section) {
    return std::pair(section.lines.empty(), section.type != kGpu);
  });
  std::array<int64_t, 4> largest{};
  for (const Line& line : leading->lines) {
    const std::array<int64_t, 4> times = times_of(line.totals);
    for (size_t i = 0; i < times.size(); ++i) largest[i] = std::max(largest[i], times[i]);
  }
  std::array<NvprofUnit, 4> units;
  for (size_t i = 0; i < units.size(); ++i) units[i] = time_column_unit(options, largest[i]);
  return units;
}

std::string text_row(std::string_view type, std::string_view share, std::string_view calls,
                     const std::array<std::string, 4>& times) {
  return fmt::format("{:>16}{:>9}{:>10}{:>10}{:>10}{:>10}{:>10}", type, share, times[0], calls,
                     times[1], times[2], times[3]);
}

std::string csv_row(std::string_view type, std::string_view share, std::string_view calls,
                    const std::array<std::string, 4>& times) {
  return fmt::format("{},{},{},{},{},{},{},", type, share, times[0], calls, times[1], times[2],
                     times[3]);
}

std::string header(const std::array<NvprofUnit, 4>& units, const NvprofOptions& options) {
  std::array<std::string, 4> suffixes;
  for (size_t i = 0; i < units.size(); ++i) suffixes[i] = units[i].suffix;
  if (options.csv) {
    return R"x("Type","Time(%)","Time","Calls","Avg","Min","Max","Name")x"
           "\n" +
           csv_row("", "%", "", suffixes) + "\n";
  }
  std::string text =
      text_row("Type", "Time(%)", "Calls", {"Time", "Avg", "Min", "Max"}) + "  Name\n";
  if (has_units_row(options)) text += text_row("", "%", "", suffixes) + "\n";
  return text;
}

std::string table(const std::vector<Section>& sections, const NvprofOptions& options) {
  const auto is_empty = [](const Section& section) { return section.lines.empty(); };
  if (std::ranges::all_of(sections, is_empty)) return {};
  const std::array<NvprofUnit, 4> units = units_of(sections, options);
  std::string text = header(units, options);
  for (const Section& section : sections) {
    Totals sum;
    for (const Line& line : section.lines) sum.merge(line.totals);
    std::string type(section.type);
    if (!options.csv && section.type != kRange) type += ':';
    for (const Line& line : section.lines) {
      const double percent = 100 * ratio(line.totals.total_ns, sum.total_ns);
      const std::string calls = std::to_string(line.totals.calls);
      const std::array<int64_t, 4> times = times_of(line.totals);
      std::array<std::string, 4> cells;
      for (size_t i = 0; i < cells.size(); ++i) {
        cells[i] = nvprof_cell(options, static_cast<double>(times[i]), units[i], nvprof_time_unit);
      }
      if (line.totals.max_ns == 0 && line.totals.total_ns != 0) cells[2] = cells[3] = "-";
      if (options.csv) {
        text += csv_row(csv_text(type), fmt::format("{:.6f}", percent), calls, cells);
        text += csv_text(line.name) + "\n";
      } else {
        const auto share = fmt::format("{:.2f}{}", percent, has_units_row(options) ? "" : "%");
        text += text_row(std::exchange(type, {}), share, calls, cells);
        text += "  " + printable(line.name) + "\n";
      }
    }
  }
  return text;
}

Line line_of(const ReportRow& row) {
  return {row.title, {row.calls, row.total.value, row.min.value, row.max.value}};
}

Section section_of(std::string_view type, const std::vector<ReportRow>& rows) {
  Section section{type};
  for (const ReportRow& row : rows) {
    if (row.calls != 0) section.lines.push_back(line_of(row));
  }
  return section;
}

std::string range_table(const Report& report, const ReportRow& range,
                        const NvprofOptions& options) {
  Section gpu{kGpu};
  Section api{kApi};
  for (const InsideShare& share : range.inside) {
    const Line line{report.row(share).title, share.totals};
    if (share.totals.calls == 0) continue;
    if (is_gpu(share.kind)) gpu.lines.push_back(line);
    // Of the calls inside a range, nvprof lists those that start GPU work.
    const CallClass call =
        share.kind == NameKind::kApi ? classify_call(line.name) : CallClass::kOther;
    if (!options.gpu_only && (is_launch(call) || call == CallClass::kCopy)) {
      api.lines.push_back(line);
    }
  }
  std::string text = table({{kRange, {line_of(range)}}, gpu, api}, options);
  if (gpu.lines.empty()) text += "No kernels were profiled in this range.\n";
  if (api.lines.empty() && !options.gpu_only) {
    text += "No API activities were profiled in this range.\n";
  }
  return text;
}

std::string nvtx_section(const Report& report, const NvprofOptions& options) {
  std::vector<const ReportRow*> ranges;
  for (const ReportRow& range : report.ranges) {
    if (range.calls != 0) ranges.push_back(&range);
  }
  if (ranges.empty()) return {};
  std::ranges::sort(ranges, {}, [](const ReportRow* range) {
    return std::tie(range->name.domain, range->name.text);
  });
  // Summaries are merged over threads.
  std::string text =
      fmt::format("\n{0}NVTX result:\n{0}  Thread \"<all threads>\" (id = 0)\n", options.prefix);
  const std::string* domain = nullptr;
  for (const ReportRow* range : ranges) {
    if (domain == nullptr || *domain != range->name.domain) {
      domain = &range->name.domain;
      text += nvprof_message(
          options, fmt::format("    Domain \"{}\"", domain->empty() ? "<unnamed>" : *domain));
    }
    text += nvprof_message(options, fmt::format("      Range \"{}\"", range->title));
    text += range_table(report, *range, options) + "\n";
  }
  return text;
}

}  // namespace

std::string nvprof_warnings(const Report& report, const NvprofOptions& options) {
  std::string text;
  const auto warn = [&](std::string_view sentence) {
    text += nvprof_message(options, fmt::format("Warning: {}", sentence));
  };
  if (report.no_gpu_data) warn(report.no_gpu_data->message);
  for (const Missing& missing : report.missing) warn(missing.description);
  for (const std::string& sentence : report.warnings) warn(sentence);
  if (report.timed_gpu_calls)
    warn(
        "GPU times are estimates from a sample, and 0 where there is none. The default report has "
        "their errors.");
  if (report.loss.dropped != 0) warn(plural(report.loss.dropped, "record") + " could not be kept.");
  return text;
}

std::string nvprof_summary(const Report& report, const NvprofOptions& options) {
  std::string text = nvprof_warnings(report, options);
  const auto was_measured = [](const ReportRow& row) { return row.counters.has_value(); };
  if (!options.gpu_only && std::ranges::any_of(report.gpu, was_measured))
    text += nvprof_message(options, "Warning: The API calls that --metrics held up are left out.");
  text += options.prefix + "Profiling result:\n";
  const Section gpu = section_of(kGpu, report.gpu);
  const Section api = options.gpu_only ? Section{kApi} : section_of(kApi, report.api);
  if (gpu.lines.empty()) text += "No kernels were profiled.\n";
  text += table({gpu, api}, options);
  if (api.lines.empty() && !options.gpu_only) text += "No API activities were profiled.\n";
  return text + nvtx_section(report, options) + nvprof_metrics(report, options);
}

}  // namespace jetprof
