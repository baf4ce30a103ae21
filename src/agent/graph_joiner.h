#pragma once

// Makes one operation of a graph launch from the records of its nodes, which share its correlation
// id. CUPTI reserves them all at the launch. So once it has given back one of them, the rest are in
// buffers that it held at that moment.

#include <algorithm>
#include <array>

#include "cupti/decode.h"

namespace jetprof::agent {

// Lives in zeroed memory.
class GraphJoiner {
 public:
  struct Graph {
    cupti::Operation operation;
    int64_t lent_ns;      // Of the oldest buffer that held a node.
    int64_t returned_ns;  // When the first node came; 0 if this place is free.
    bool is_detailed;     // Its nodes go to the collector too.
  };

  // Calls `take(const Graph&)` for an old launch if its place is needed.
  // A new launch is detailed if `draw()` says so.
  template <typename Take, typename Draw>
  const Graph& add(const cupti::Operation& node, int64_t lent_ns, int64_t returned_ns, Take take,
                   Draw draw) {
    Graph& graph = graphs_[node.correlation % graphs_.size()];
    if (graph.returned_ns != 0 && graph.operation.correlation != node.correlation) end(graph, take);
    if (graph.returned_ns == 0) {
      graph = {{.kind = NameKind::kGraph,
                .start_ns = node.start_ns,
                .correlation = node.correlation,
                .stream = node.stream,
                .context = node.context,
                .device = node.device,
                .graph = node.graph},
               lent_ns,
               returned_ns,
               draw()};
      ++open_;
    }
    cupti::Operation& whole = graph.operation;
    whole.start_ns = node.is_timed() ? std::min(whole.start_ns, node.start_ns) : 0;
    whole.end_ns = std::max(whole.end_ns, node.end_ns);
    graph.lent_ns = std::min(graph.lent_ns, lent_ns);
    return graph;
  }

  // Takes the launches that are whole. Returns the watermark, which waits for the others.
  template <typename Take>
  int64_t take_whole(int64_t oldest_loan_ns, Take take) {
    int64_t watermark_ns = oldest_loan_ns;
    for (size_t i = 0, left = open_; left != 0; ++i) {
      Graph& graph = graphs_[i];
      if (graph.returned_ns == 0) continue;
      --left;
      if (graph.returned_ns <= oldest_loan_ns) {
        end(graph, take);
      } else {
        watermark_ns = std::min(watermark_ns, graph.lent_ns);
      }
    }
    return watermark_ns;
  }

 private:
  template <typename Take>
  void end(Graph& graph, Take take) {
    take(graph);
    graph.returned_ns = 0;
    --open_;
  }

  size_t open_;
  std::array<Graph, 1024> graphs_;
};

}  // namespace jetprof::agent
