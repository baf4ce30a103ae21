#include "report/graphs.h"

#include <algorithm>
#include <cmath>

#include "analysis/coverage.h"
#include "analysis/sampling.h"
#include "analysis/statistics.h"
#include "text/names.h"

namespace jetprof {
namespace {

std::vector<GraphPart> shares_of(const GraphProfile::Parts& parts, double nodes_ns) {
  std::vector<GraphPart> list;
  if (!(nodes_ns > 0)) return list;
  for (const auto& [name, times] : parts)
    list.push_back({name, title_of(name), times.sum / nodes_ns});
  std::erase_if(list, [](const GraphPart& part) { return !std::isfinite(part.share); });
  std::ranges::sort(list, [](const GraphPart& a, const GraphPart& b) {
    return std::tie(b.share, a.title) < std::tie(a.share, b.title);
  });
  return list;
}

}  // namespace

std::vector<GraphReport> graph_reports(const Profile& profile) {
  std::vector<GraphReport> list;
  for (const auto& [name, graph] : profile.graphs) {
    const MetricSum launches = sum_of(graph.metrics, Metric::kGraphTime);
    if (launches.count == 0) continue;
    const int64_t total_ns = launches.sum > 0 ? std::llround(std::min(launches.sum, 1e18)) : 0;
    // A launch that was shed is in no graph, as it is in no range.
    const Doubt doubt =
        range_gpu_doubt(profile) | sampling_doubt(graph.metrics, launches.count, total_ns);
    double nodes_ns = 0;
    for (const auto& [node, times] : graph.nodes) nodes_ns += times.sum;
    list.push_back({name,
                    {launches.count, range_gpu_doubt(profile)},
                    {total_ns, doubt},
                    {ratio(total_ns, launches.count), doubt},
                    shares_of(graph.nodes, nodes_ns),
                    shares_of(graph.ranges, nodes_ns)});
  }
  std::ranges::stable_sort(list, std::greater(),
                           [](const GraphReport& each) { return each.total.value; });
  return list;
}

}  // namespace jetprof
