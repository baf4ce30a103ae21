#include "profile/memory_table.h"

#include <algorithm>

namespace jetprof {
namespace {

constexpr size_t kMostHolders = 2048;

}  // namespace

void MemoryTable::add(ProcessId process, const Name* name, const MetricRow& row, TimeSpan window) {
  if (holders_.size() > kMostHolders) {
    holders_.erase(std::ranges::min_element(
        holders_, {}, [](const auto& each) { return each.second.seen.to_ns; }));
  }
  const bool is_range = name != nullptr && row.range != kNoName;
  const Name named = name != nullptr ? *name : Name();
  const auto [entry, is_new] = holders_.try_emplace({process, is_range, named.text, named.domain});
  MemoryProfile& holder = entry->second;
  if (is_new) {
    holder = {process, is_range ? std::optional(named) : std::nullopt, is_range ? "" : named.text};
  }
  const auto whole = [](double value) {
    return value > 0 ? static_cast<uint64_t>(std::min(value, 1e18)) : 0;
  };
  const auto widen = [&](TimeSpan& span) {
    span = {std::min(span.from_ns, window.from_ns), std::max(span.to_ns, window.to_ns)};
  };
  const uint64_t most = whole(row.values.max);
  if (row.metric == Metric::kAllocatedBytes) {
    holder.allocated_bytes += whole(row.values.sum);
  } else if (row.metric == Metric::kMemoryRises) {
    holder.rises += whole(row.values.sum);
    widen(holder.rising);
  } else if (row.metric == Metric::kMemoryGrowth) {
    holder.growth_bytes += row.values.sum;
  } else {
    holder.peak_bytes = std::max(holder.peak_bytes, most);
  }
  if (row.metric == Metric::kLiveBytes && window.to_ns >= holder.seen.to_ns)
    holder.live_bytes = most;
  widen(holder.seen);
}

std::vector<MemoryProfile> MemoryTable::list() const {
  std::vector<MemoryProfile> all;
  all.reserve(holders_.size());
  for (const auto& [key, holder] : holders_) all.push_back(holder);
  return all;
}

}  // namespace jetprof
