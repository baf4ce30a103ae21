#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/window.h"

namespace jetprof {

// One graph, over all processes that give it the same name.
struct GraphProfile {
  using Parts = std::unordered_map<Name, MetricSum, NameHash>;

  std::vector<MetricRow> metrics;  // Its launches' times, and their error.
  Parts nodes, ranges;             // Of the launches that were traced node by node.
};

// Bounded: what does not fit counts as "[other]".
class GraphTable {
 public:
  // `part` is the row's name, if it has one.
  void add(const Name& graph, const Name* part, const MetricRow& row);
  const std::map<std::string, GraphProfile>& graphs() const { return graphs_; }

 private:
  std::map<std::string, GraphProfile> graphs_;
  size_t part_count_ = 0;
};

}  // namespace jetprof
