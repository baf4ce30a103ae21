// Who leaks GPU memory.

#include <fmt/format.h>

#include <algorithm>

#include "analysis/findings/finding_rules.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

constexpr uint64_t kLeastRises = 20;
constexpr double kLeastGrowthBytes = 8e6;
// An inner range with this much of the growth is the one to look at.
constexpr double kMostOfGrowth = 0.8;

// When the last range or GPU work ended. A program may take long to exit after that.
int64_t end_of_work_ns(const Profile& profile) {
  int64_t end_ns = 0;
  for (const auto* rows : {&profile.ranges, &profile.gpu}) {
    for (const ProfileRow& row : *rows) end_ns = std::max(end_ns, row.seen.to_ns);
  }
  return end_ns;
}

// Loading a model also leaves more behind with each call, but that ends.
bool keeps_growing(const MemoryProfile& holder, int64_t work_ends_ns) {
  const int64_t end_ns = std::min(holder.seen.to_ns, work_ends_ns);
  return holder.kind.empty() && holder.rises >= kLeastRises &&
         std::min(holder.growth_bytes, static_cast<double>(holder.live_bytes)) >=
             kLeastGrowthBytes &&
         end_ns - holder.rising.to_ns <= holder.seen.duration_ns() / 4;
}

// The range that takes the least time lies inside the others.
int64_t total_ns_of(const Profile& profile, const MemoryProfile& holder) {
  const auto row = std::ranges::find(profile.ranges, holder.range, &ProfileRow::name);
  return row != profile.ranges.end() && row->totals.calls != 0 ? row->totals.total_ns : INT64_MAX;
}

}  // namespace

void check_gpu_memory_growth(RuleContext& in) {
  const Profile& profile = in.profile;
  if (profile.gpu_memory.empty()) return in.skip("no allocation was seen");
  const int64_t work_ends_ns = end_of_work_ns(profile);
  for (const ProcessProfile& process : profile.processes) {
    std::vector<const MemoryProfile*> growing;
    double most_bytes = 0;
    for (const MemoryProfile& holder : profile.gpu_memory) {
      if (holder.process != process.info.id || !keeps_growing(holder, work_ends_ns)) continue;
      growing.push_back(&holder);
      most_bytes = std::max(most_bytes, holder.growth_bytes);
    }
    if (growing.empty()) continue;
    const auto rank = [&](const MemoryProfile* each) {
      return std::tuple(!each->range, each->growth_bytes < kMostOfGrowth * most_bytes,
                        total_ns_of(profile, *each));
    };
    const MemoryProfile& leak = **std::ranges::min_element(growing, {}, rank);
    const std::string growth = format_bytes(leak.growth_bytes);
    in.add({leak.rising.from_ns, std::min(leak.rising.to_ns, profile.span.to_ns)},
           leak.range
               ? fmt::format("The range {} of {} has not freed {}. It grew by {} in {}.",
                             leak.range->text, label_of(process.info),
                             format_bytes(static_cast<double>(leak.live_bytes)), growth,
                             plural(leak.rises, "call"))
               : fmt::format("The GPU memory of {} grew by {}, and no one range accounts for that.",
                             label_of(process.info), growth));
  }
}

}  // namespace jetprof
