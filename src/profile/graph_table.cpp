#include "profile/graph_table.h"

namespace jetprof {
namespace {

constexpr size_t kMostGraphs = 512;
constexpr size_t kMostGraphParts = 8192;

}  // namespace

void GraphTable::add(const Name& graph, const Name* part, const MetricRow& row) {
  const bool fits = graphs_.size() < kMostGraphs || graphs_.contains(graph.text);
  GraphProfile& sums = graphs_[fits ? graph.text : std::string(kOtherName)];
  if (row.metric != Metric::kNodeTime && row.metric != Metric::kCapturedRangeTime) {
    merge_into(sums.metrics, {row.metric, kNoName, kNoName, row.values});
  } else if (part != nullptr) {
    GraphProfile::Parts& parts = row.metric == Metric::kNodeTime ? sums.nodes : sums.ranges;
    auto found = parts.find(*part);
    if (found == parts.end()) {
      const bool has_room = part_count_ < kMostGraphParts;
      part_count_ += has_room ? 1 : 0;
      found = parts.try_emplace(has_room ? *part : Name{part->kind, std::string(kOtherName)}).first;
    }
    found->second.merge(row.values);
  }
}

}  // namespace jetprof
