// What is inside graphs, and who holds the GPU's memory.

#include <fmt/format.h>

#include "report/text/report_sections.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

constexpr size_t kMostDetailedGraphs = 3;  // Unless every row was asked for.

// Calls `add` for the first `limit` items, and says how many more there are.
void list_first(Table& table, const auto& items, size_t limit, const auto& add) {
  for (size_t i = 0; i < std::min(limit, items.size()); ++i) add(items[i]);
  if (items.size() > limit) table.row({}, fmt::format("… {} more", items.size() - limit));
}

void add_graph_parts(Page& page, const std::vector<GraphPart>& parts, const char* heading,
                     size_t limit) {
  Table table({"Share", heading});
  list_first(table, parts, limit,
             [&](const GraphPart& part) { table.row({in_cell(Share(part.share))}, part.name); });
  page.table(table);
}

}  // namespace

void add_graphs(Page& page, const Report& report, const TextOptions& options) {
  if (report.graphs.empty()) return;
  const bool has_nodes =
      std::ranges::any_of(report.graphs, [](const auto& graph) { return !graph.nodes.empty(); });
  page.heading("Graphs",
               std::string("each named after the range that launches it") +
                   (has_nodes ? "" : "; --graph-detail, with --collect gpu, shows their nodes"));
  Table table({"Total", "Error", "Calls", "Mean", "Graph"});
  list_first(table, report.graphs, options.rows, [&](const GraphReport& graph) {
    table.row(
        {in_cell(graph.total), error_cell(graph.total), in_cell(graph.calls), in_cell(graph.mean)},
        graph.name);
  });
  page.table(table);
  size_t left = options.rows > TextOptions().rows ? options.rows : kMostDetailedGraphs;
  for (const GraphReport& graph : report.graphs) {
    if (graph.nodes.empty() || left == 0) continue;
    --left;
    page.heading("Inside the graph " + graph.name,
                 "shares of its nodes' time, in a sample of its launches");
    add_graph_parts(page, graph.ranges, "Range at capture", options.rows);
    add_graph_parts(page, graph.nodes, "Node", options.rows);
  }
}

void add_gpu_memory(Page& page, const Report& report, const TextOptions& options) {
  std::vector<const ProcessReport*> holders;
  for (const ProcessReport& process : report.processes) {
    if (!process.gpu_memory.empty()) holders.push_back(&process);
  }
  if (holders.empty()) return;
  std::ranges::stable_sort(holders, std::greater(), [](const ProcessReport* process) {
    return process->gpu_memory.front().peak_bytes;
  });
  page.heading("GPU memory", "Live is what the program has not freed");
  Table table({"Live", "Peak", "Allocated", "Process, kind or range"});
  list_first(table, holders, options.rows, [&](const ProcessReport* process) {
    const size_t limit = std::max<size_t>(options.rows / holders.size(), 4);
    list_first(table, process->gpu_memory, limit, [&](const MemoryProfile& holder) {
      const auto cell = [](uint64_t bytes) { return format_bytes(static_cast<double>(bytes)); };
      std::vector cells = {cell(holder.live_bytes), cell(holder.peak_bytes),
                           cell(holder.allocated_bytes)};
      if (holder.range) return table.row(std::move(cells), *holder.range, "  ");
      table.row(std::move(cells),
                holder.kind.empty() ? label_of(process->info) : "  [" + holder.kind + "]");
    });
  });
  page.table(table);
}

}  // namespace jetprof
