#include "aggregate/overlap_sweep.h"

#include <algorithm>

namespace jetprof {
namespace {

// A damaged record may claim to last for years; it must not open a window for each second.
constexpr int kMaxWindowsPerInterval = 3600;

}  // namespace

void OverlapSweep::sort_waiting() {
  const auto earlier = [](const Interval& a, const Interval& b) { return a.start_ns < b.start_ns; };
  const auto unsorted = waiting_.begin() + static_cast<ptrdiff_t>(sorted_count_);
  if (!std::is_sorted(unsorted, waiting_.end(), earlier)) {
    std::sort(unsorted, waiting_.end(), earlier);
  }
  if (sorted_count_ > 0 && unsorted != waiting_.end() && earlier(*unsorted, unsorted[-1])) {
    std::inplace_merge(waiting_.begin(), unsorted, waiting_.end(), earlier);
  }
  sorted_count_ = waiting_.size();
}

void OverlapSweep::sweep_until(int64_t time_ns) {
  sort_waiting();
  const auto end = std::partition_point(waiting_.begin(), waiting_.end(),
                                        [&](const Interval& i) { return i.start_ns < time_ns; });
  sweep_first(static_cast<size_t>(end - waiting_.begin()));
}

void OverlapSweep::sweep_older_half() {
  sort_waiting();
  sweep_first(waiting_.size() / 2);
}

void OverlapSweep::sweep_first(size_t count) {
  for (size_t i = 0; i < count; ++i) sweep(waiting_[i]);
  waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<ptrdiff_t>(count));
  sorted_count_ = waiting_.size();
}

void OverlapSweep::sweep(const Interval& interval) {
  const auto [start_ns, end_ns, kind] = interval;
  swept_until_ns_ = start_ns;
  credit(&Overlap::busy_ns, std::max(start_ns, busy_end_ns_), end_ns);
  busy_end_ns_ = std::max(busy_end_ns_, end_ns);
  if (kind == NameKind::kMemcpy) {
    const int64_t alone_from_ns = std::max(start_ns, copy_end_ns_);
    credit(&Overlap::copy_ns, alone_from_ns, end_ns);
    credit(&Overlap::copy_and_kernel_ns, alone_from_ns, std::min(end_ns, kernel_end_ns_));
    copy_end_ns_ = std::max(copy_end_ns_, end_ns);
  } else if (kind != NameKind::kMemset) {
    const int64_t alone_from_ns = std::max(start_ns, kernel_end_ns_);
    const int64_t shared_until_ns = std::min(end_ns, kernel_end_ns_);
    credit(&Overlap::kernel_ns, alone_from_ns, end_ns);
    credit(&Overlap::copy_and_kernel_ns, alone_from_ns, std::min(end_ns, copy_end_ns_));
    credit(&Overlap::concurrent_kernel_ns, std::max(start_ns, second_kernel_end_ns_),
           shared_until_ns);
    second_kernel_end_ns_ = std::max(second_kernel_end_ns_, shared_until_ns);
    kernel_end_ns_ = std::max(kernel_end_ns_, end_ns);
  }
}

void OverlapSweep::credit(int64_t Overlap::*figure, int64_t from_ns, int64_t to_ns) {
  for (int count = 1; from_ns < to_ns; ++count) {
    OpenWindow& window = windows_.at(from_ns);
    const int64_t until_ns =
        count < kMaxWindowsPerInterval ? std::min(to_ns, window.end_ns) : to_ns;
    window.overlap.*figure += until_ns - from_ns;
    from_ns = until_ns;
  }
}

}  // namespace jetprof
