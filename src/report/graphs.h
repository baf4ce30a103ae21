#pragma once

#include "analysis/figure.h"
#include "profile/profile.h"

namespace jetprof {

// The nodes of one name, or those that were captured in one range.
struct GraphPart {
  Name name;
  std::string title;
  double share = 0;  // Of the nodes' summed time.
};

struct GraphReport {
  std::string name;
  Count calls;
  Duration total;
  MeanDuration mean;
  std::vector<GraphPart> nodes, ranges;  // Largest first.
};

// Largest first. Their time is that of the row "[CUDA graph]".
std::vector<GraphReport> graph_reports(const Profile& profile);

}  // namespace jetprof
