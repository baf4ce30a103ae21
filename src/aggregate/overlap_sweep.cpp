#include "aggregate/overlap_sweep.h"

#include <algorithm>

namespace jetprof {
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

// The figure holds on the interval's GPU from the interval's start to `end_ns`.
[[gnu::always_inline]] inline void OverlapSweep::extend(int64_t Overlap::*figure,
                                                        const Interval& interval, int64_t end_ns) {
  int64_t& held_until_ns = ends_ns_[interval.gpu].*figure;
  TimeSpan span{std::max(interval.start_ns, held_until_ns), end_ns};
  if (span.to_ns <= span.from_ns) return;
  held_until_ns = end_ns;
  if (ends_ns_.size() > 1) [[unlikely]] {
    span = credit_one_of_several(figure, interval.gpu, span);
  }
  windows_.divide(span, [&](OpenWindow& window, TimeSpan part) {
    window.overlap.*figure += part.duration_ns();
  });
}

void OverlapSweep::sweep(const Interval& interval) {
  swept_until_ns_ = interval.start_ns;
  if (interval.gpu >= ends_ns_.size()) [[unlikely]] {
    if (ends_ns_.size() == 1) any_ends_ns_ = ends_ns_[0];
    ends_ns_.resize(interval.gpu + 1);
  }
  const Overlap& ends_ns = ends_ns_[interval.gpu];
  extend(&Overlap::busy_ns, interval, interval.end_ns);
  if (interval.kind == NameKind::kMemset) return;
  if (interval.kind == NameKind::kMemcpy) {
    extend(&Overlap::copy_ns, interval, interval.end_ns);
  } else {
    extend(&Overlap::concurrent_kernel_ns, interval, std::min(interval.end_ns, ends_ns.kernel_ns));
    extend(&Overlap::kernel_ns, interval, interval.end_ns);
  }
  extend(&Overlap::copy_and_kernel_ns, interval, std::min(ends_ns.copy_ns, ends_ns.kernel_ns));
}

// Returns what of `span` is new on any GPU.
[[gnu::noinline]] TimeSpan OverlapSweep::credit_one_of_several(int64_t Overlap::*figure,
                                                               GpuIndex gpu, TimeSpan span) {
  windows_.divide(span, [&](OpenWindow& window, TimeSpan part) {
    if (window.gpu_overlaps.empty() && window.overlap != Overlap()) {
      window.gpu_overlaps = {{0, window.overlap}};
    }
    GpuOverlap more{gpu};
    more.overlap.*figure = part.duration_ns();
    merge_into(window.gpu_overlaps, more);
  });
  span.from_ns = std::max(span.from_ns, any_ends_ns_.*figure);
  any_ends_ns_.*figure = std::max(any_ends_ns_.*figure, span.to_ns);
  return span;
}

}  // namespace jetprof
