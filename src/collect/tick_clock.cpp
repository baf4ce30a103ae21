#include "collect/tick_clock.h"

#include <algorithm>
#include <cmath>

namespace jetprof {
namespace {

// With readings good to 50 ns, this gives the rate to 25 parts in a million at worst.
constexpr int64_t kShortestBaselineNs = 2 * kMillisecondNs;

}  // namespace

TickClock::TickClock(ring::TickSource source, int64_t origin_ns)
    : source_(source), origin_ns_(origin_ns), base_(read_pair()), anchor_(base_) {}

// The closest of several, since this thread may be held up between the two readings.
TickClock::Pair TickClock::read_pair() const {
  Pair best;
  int64_t best_gap_ns = INT64_MAX;
  for (int i = 0; i < 5; ++i) {
    const int64_t before_ns = monotonic_ns();
    const uint64_t ticks = ring::read_ticks(source_);
    const int64_t gap_ns = monotonic_ns() - before_ns;
    if (gap_ns < best_gap_ns) best = {ticks, before_ns + gap_ns / 2};
    best_gap_ns = std::min(best_gap_ns, gap_ns);
  }
  return best;
}

void TickClock::update() {
  if (source_ == ring::TickSource::kMonotonic) {
    anchor_ = {static_cast<uint64_t>(origin_ns_), origin_ns_};
    ns_per_tick_ = 1;
    return;
  }
  while (measured_over_ns_ == 0 && monotonic_ns() - base_.monotonic_ns < kShortestBaselineNs) {
    const timespec pause = to_timespec(kShortestBaselineNs / 4);
    nanosleep(&pause, nullptr);
  }
  if (monotonic_ns() - anchor_.monotonic_ns < measured_over_ns_) return;

  const Pair now = read_pair();
  const auto now_ns = static_cast<double>(now.monotonic_ns - origin_ns_);
  // The counter and the clock part ways when the board sleeps; NTP slews by at most 0.05%.
  const double allowed_ns =
      1e6 + static_cast<double>(now.monotonic_ns - anchor_.monotonic_ns) / 500;
  if (measured_over_ns_ != 0 && std::abs(time_ns(now.ticks) - now_ns) > allowed_ns) {
    base_ = now;
  } else {
    const int64_t baseline_ns = now.monotonic_ns - base_.monotonic_ns;
    ns_per_tick_ = static_cast<double>(baseline_ns) / static_cast<double>(now.ticks - base_.ticks);
    measured_over_ns_ = std::min(baseline_ns, kSecondNs);
  }
  anchor_ = now;
  anchor_time_ns_ = now_ns;
}

}  // namespace jetprof
