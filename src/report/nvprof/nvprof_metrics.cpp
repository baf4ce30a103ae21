#include <fmt/format.h>

#include <algorithm>

#include "report/nvprof/nvprof_cells.h"
#include "report/nvprof/nvprof_report.h"
#include "text/text.h"

namespace jetprof {
namespace {

std::string metric_cell(const MetricKind& kind, double value, bool csv) {
  if (kind.unit == Unit::kBytesPerSecond) {
    const NvprofUnit unit = nvprof_rate_unit(value);
    return csv ? nvprof_in_csv(value, unit) + std::string(unit.suffix)
               : nvprof_with_suffix(value, unit);
  }
  if (kind.unit == Unit::kNumber || kind.id == Metric::kAchievedOccupancy) {
    return fmt::format("{:.6f}", value);
  }
  if (kind.unit == Unit::kShare) return fmt::format("{:.{}f}%", 100 * value, csv ? 6 : 2);
  return csv || value < 1e10 ? fmt::format("{:.0f}", value) : fmt::format("{:.4e}", value);
}

std::string metric_lines(const ReportRow& row, const std::string& device,
                         const NvprofOptions& options) {
  std::string text;
  for (const MetricKind& kind : metric_kinds()) {
    const MetricSum values = sum_of(row.counters->values, kind.id);
    if ((counter_bit(kind.id) & options.counters) == 0 || values.count == 0) continue;
    const std::string min = metric_cell(kind, values.min, options.csv);
    const std::string max = metric_cell(kind, values.max, options.csv);
    const std::string mean =
        metric_cell(kind, values.sum / static_cast<double>(values.count), options.csv);
    text += options.csv ? fmt::format("{},{},{},\"{}\",\"{}\",{},{},{}\n", csv_text(device),
                                      csv_text(row.title), values.count, kind.key, kind.description,
                                      min, max, mean)
                        : fmt::format("{:>11}{:>42}{:>42}{:>12}{:>12}{:>12}\n", values.count,
                                      kind.key, kind.description, min, max, mean);
  }
  return text;
}

}  // namespace

std::string nvprof_metrics(const Report& report, const NvprofOptions& options) {
  const auto& gpus = report.use.gpus;
  // Rows are merged over GPUs.
  const std::string device =
      gpus.size() == 1 ? fmt::format("{} ({})", gpus[0].name, gpus[0].index) : report.gpu_names;
  std::string table;
  std::string verdicts;
  for (const ReportRow& row : report.gpu) {
    if (!row.counters) continue;
    const std::string lines = metric_lines(row, device, options);
    if (lines.empty()) continue;
    if (!options.csv) table += "    Kernel: " + printable(row.title) + "\n";
    table += lines;
    if (options.csv || row.counters->bound == Bound::kUnknown) continue;
    const std::string theory =
        row.occupancy ? fmt::format(" (theoretical occupancy {:.2f})", row.occupancy->share) : "";
    verdicts += nvprof_message(
        options, fmt::format("{}{}: {}", in_words(row.counters->bound), theory, row.title));
  }
  if (table.empty()) return {};
  const std::string header =
      options.csv
          ? R"("Device","Kernel","Invocations","Metric Name","Metric Description","Min","Max","Avg")"
          : fmt::format("{:>11}{:>42}{:>42}{:>12}{:>12}{:>12}\nDevice \"{}\"", "Invocations",
                        "Metric Name", "Metric Description", "Min", "Max", "Avg",
                        printable(device));
  return options.prefix + "Metric result:\n" + header + "\n" + table + verdicts;
}

}  // namespace jetprof
