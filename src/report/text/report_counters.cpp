#include <fmt/format.h>

#include <algorithm>

#include "report/text/report_sections.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

constexpr size_t kCountersInTable = 7;

std::string counter_cell(const ReportRow& row, const MetricKind& kind) {
  const auto found = std::ranges::find(row.measurements, &kind, &Measurement::kind);
  return found == row.measurements.end() ? "" : format_value(found->value, kind.unit);
}

void add_other_counters(Page& page, const std::vector<const ReportRow*>& rows) {
  std::vector<const MetricKind*> kinds;
  for (const MetricKind& kind : metric_kinds()) {
    const auto has_it = [&](const ReportRow* row) { return !counter_cell(*row, kind).empty(); };
    if (counter_bit(kind.id) != 0 && kind.id != Metric::kAchievedOccupancy &&
        kind.id != Metric::kMemoryThroughput && std::ranges::any_of(rows, has_it)) {
      kinds.push_back(&kind);
    }
  }
  for (size_t first = 0; first < kinds.size(); first += kCountersInTable) {
    const auto shown =
        std::span(kinds).subspan(first, std::min(kCountersInTable, kinds.size() - first));
    std::vector<std::string> headings;
    for (const MetricKind* kind : shown) headings.emplace_back(kind->title);
    headings.emplace_back("Kernel");
    Table table(std::move(headings));
    for (const ReportRow* row : rows) {
      std::vector<std::string> cells;
      for (const MetricKind* kind : shown) cells.push_back(counter_cell(*row, *kind));
      table.row(std::move(cells), row->name);
    }
    page.table(table);
  }
}

}  // namespace

void add_counters(Page& page, const Report& report, const TextOptions& options) {
  std::vector<const ReportRow*> rows;
  uint64_t launches = 0;
  for (const ReportRow& row : report.gpu) {
    if (!row.counters) continue;
    rows.push_back(&row);
    launches += row.counters->launches;
  }
  if (rows.empty()) return;
  page.heading("Counters",
               fmt::format("means of {} of {}, each run alone. The API calls that this held up are "
                           "left out; the frame rate and busy time include the wait.",
                           plural(launches, "launch"), plural(rows.size(), "kernel")));
  const size_t hidden = rows.size() - std::min(rows.size(), options.rows);
  rows.resize(rows.size() - hidden);
  Table table({"Occupancy", "In theory", "Memory", "Verdict", "Kernel"});
  for (const ReportRow* row : rows) {
    table.row({counter_cell(*row, *metric_kind(Metric::kAchievedOccupancy)),
               row->occupancy ? format_percent(row->occupancy->share) : "",
               counter_cell(*row, *metric_kind(Metric::kMemoryThroughput)),
               std::string(in_words(row->counters->bound))},
              row->name);
  }
  if (hidden != 0) table.row({}, fmt::format("… {} more", hidden));
  page.table(table);
  add_other_counters(page, rows);
}

}  // namespace jetprof
