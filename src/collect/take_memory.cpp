// Takes a process's MemoryAccounts into a window.

#include <fmt/format.h>

#include <utility>

#include "collect/attached_process.h"
#include "model/gpu_memory.h"

namespace jetprof {

void AttachedProcess::take_memory(int64_t time_ns) {
  ring::Trailer* trailer = segment_->trailer();
  if (trailer == nullptr) return;
  const uint32_t count = std::min(trailer->account_count.load(), ring::kAccounts);
  for (uint32_t index = 0; index < count; ++index) {
    ring::MemoryAccount& account = trailer->accounts[index];
    const uint64_t allocated_bytes = account.allocated_bytes.exchange(0);
    const uint64_t peak_bytes = account.peak_bytes.exchange(0);
    const uint64_t live_bytes = account.live_bytes;
    const bool was_live = accounts_with_bytes_[index];
    accounts_with_bytes_[index] = live_bytes != 0;
    if (live_bytes == 0 && allocated_bytes == 0 && !was_live) continue;

    MetricRow row;
    if (index >= ring::kFirstRangeAccount) {
      row.range = names_.resolve(account.range, NameKind::kRange).id;
    } else if (index != ring::kProcessAccount) {
      const size_t kind = index - ring::kFirstKindAccount;
      NameId& name = memory_kind_names_[kind];
      if (name == kNoName) name = run_.aggregator.name(NameKind::kMark, kAllocationKindNames[kind]);
      row.name = name;
    }
    const auto add = [&](Metric metric, auto value) {
      row.metric = metric;
      row.values = MetricSum::of(static_cast<double>(value));
      if (value != 0 || metric == Metric::kLiveBytes) run_.aggregator.add(time_ns, info_.id, row);
    };
    add(Metric::kAllocatedBytes, allocated_bytes);
    add(Metric::kLiveBytes, live_bytes);
    add(Metric::kPeakBytes, peak_bytes);
    add(Metric::kMemoryRises, account.rises.exchange(0));
    add(Metric::kMemoryGrowth, account.growth_bytes.exchange(0));
  }
  if (trailer->lacks_allocations != 0 && !std::exchange(warned_of_allocations_, true)) {
    warn(time_ns, fmt::format("{} has more allocations than jetprof can follow, so its live and "
                              "peak GPU memory are lower bounds.",
                              label_of(info_)));
  }
}

}  // namespace jetprof
