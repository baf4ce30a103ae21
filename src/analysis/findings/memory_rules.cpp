// Who leaks GPU memory.

#include <fmt/format.h>

#include <algorithm>

#include "analysis/findings/finding_rules.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

constexpr uint64_t kLeastRises = 20;
constexpr uint64_t kLeastGrowthBytes = 8'000'000;
// An inner range with this much of the growth is the one to look at.
constexpr double kMostOfGrowth = 0.8;
// A program may take this long to end.
constexpr int64_t kEndingNs = 2 * kSecondNs;

uint64_t growth_bytes(const MemoryProfile& holder) {
  return holder.live_bytes - std::min(holder.live_bytes, holder.first_live_bytes);
}

// Loading a model also sets one peak after another, but that ends.
bool keeps_growing(const MemoryProfile& holder) {
  return holder.kind.empty() && holder.rises >= kLeastRises &&
         growth_bytes(holder) >= kLeastGrowthBytes &&
         holder.seen.to_ns - holder.rising.to_ns <=
             std::max(kEndingNs, holder.seen.duration_ns() / 4);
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
  for (const ProcessProfile& process : profile.processes) {
    std::vector<const MemoryProfile*> growing;
    uint64_t most_bytes = 0;
    for (const MemoryProfile& holder : profile.gpu_memory) {
      if (holder.process != process.info.id || !keeps_growing(holder)) continue;
      growing.push_back(&holder);
      most_bytes = std::max(most_bytes, growth_bytes(holder));
    }
    if (growing.empty()) continue;
    const MemoryProfile& leak =
        **std::ranges::min_element(growing, {}, [&](const MemoryProfile* each) {
          const bool is_small = static_cast<double>(growth_bytes(*each)) <
                                kMostOfGrowth * static_cast<double>(most_bytes);
          return std::tuple(!each->range, is_small, total_ns_of(profile, *each));
        });
    const std::string amount = format_bytes(static_cast<double>(growth_bytes(leak)));
    in.add({leak.rising.from_ns, std::min(leak.rising.to_ns, profile.span.to_ns)},
           leak.range
               ? fmt::format("The range {} of {} has not freed {}. Its memory grew in {}.",
                             leak.range->text, label_of(process.info), amount,
                             plural(leak.rises, "call"))
               : fmt::format("The GPU memory of {} grew by {}, and no one range accounts for that.",
                             label_of(process.info), amount));
  }
}

}  // namespace jetprof
