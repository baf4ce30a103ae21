#include "collect/graph_names.h"

#include <algorithm>

namespace jetprof {
namespace {

constexpr size_t kMostRangesWithGraphs = 128;
constexpr size_t kMostGraphsInRange = 64;

}  // namespace

GraphNames::~GraphNames() {
  for (const auto& [range, graphs] : by_range_) {
    for (const Graph& graph : graphs) aggregator_.release(graph.name);
  }
}

NameId GraphNames::of(uint64_t graph, NameId range) {
  const Name* name = aggregator_.find(range);
  const std::string_view text = name != nullptr ? name->text : kNoRangeName;
  auto entry = by_range_.find(text);
  if (entry == by_range_.end()) {
    entry =
        by_range_
            .try_emplace(std::string(by_range_.size() < kMostRangesWithGraphs ? text : kOtherName))
            .first;
  }
  std::vector<Graph>& graphs = entry->second;
  const auto found = std::ranges::find(graphs, graph, &Graph::id);
  if (found != graphs.end()) return found->name;
  if (graphs.size() < kMostGraphsInRange) {
    std::string label = entry->first;
    if (!graphs.empty()) label += " #" + std::to_string(graphs.size() + 1);
    if (graphs.size() + 1 == kMostGraphsInRange) label += " and later";
    graphs.push_back({graph, aggregator_.name(NameKind::kGraph, label)});
  }
  return graphs.back().name;
}

}  // namespace jetprof
