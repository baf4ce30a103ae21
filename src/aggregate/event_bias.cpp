#include "aggregate/event_bias.h"

#include <algorithm>

namespace jetprof {
namespace {

// A launch that takes this many times the usual was loading code, or lost its CPU.
constexpr double kHeldUp = 3;
// Events tick at about this step on some GPUs.
constexpr double kLeastDoubtNs = 1000;
// On an H100, the work of a launch call this short starts as the call returns.
constexpr double kQuickLaunchNs = 4000;

}  // namespace

std::optional<double> EventBias::RecentMedian::get() const {
  const size_t count = std::min(count_, values_.size());
  if (count == 0) return std::nullopt;
  auto sorted = values_;
  auto* const middle = sorted.data() + (count - 1) / 2;
  std::nth_element(sorted.data(), middle, sorted.data() + count);
  return *middle;
}

std::optional<double> EventBias::RecentMedian::least() const {
  if (count_ == 0) return std::nullopt;
  return *std::min_element(values_.data(), values_.data() + std::min(count_, values_.size()));
}

TimedWork EventBias::remove_from(const EventPair& pair, NameKind kind) {
  const bool is_behind_work = pair.queueing == Queueing::kBehindWork;
  if (pair.empty_pair_ns) {
    (is_behind_work ? empty_pair_ns_ : idle_empty_pair_ns_).add(*pair.empty_pair_ns);
  }
  // On an idle stream, the CPU may be what keeps the two apart.
  const std::optional<double> event_ns =
      empty_pair_ns_.get() ? empty_pair_ns_.get() : idle_empty_pair_ns_.least();
  if (kind == NameKind::kKernel) cpu_ns_.add(pair.cpu_ns);
  const double usual_cpu_ns = cpu_ns_.get().value_or(pair.cpu_ns);
  // Behind other work, the GPU itself stops once for each of the two events.
  const double gpu_ns = 2 * event_ns.value_or(0);

  const bool is_blocking = pair.queueing == Queueing::kBlocking;
  // Work that was still running at the first event had mostly ended before the launch arrived.
  const bool was_idle = pair.queueing == Queueing::kIdle ||
                        (pair.queueing == Queueing::kBecameIdle && pair.elapsed_ns > pair.cpu_ns);

  double surplus_ns = gpu_ns;
  double spread_ns = 0;  // How far off that may be, beyond the usual.
  if (was_idle && event_ns && kind != NameKind::kGraph) {
    // The first event ran at once, the work had to be launched yet, and the second followed it.
    surplus_ns = pair.launch_ns + *event_ns;
    // Unless the work had ended, at any time, before the second event arrived.
    if (pair.elapsed_ns < pair.cpu_ns + kLeastDoubtNs / 4) {
      spread_ns = std::max(pair.elapsed_ns - surplus_ns, 0.0) / 2;
      surplus_ns += spread_ns;
    }
    // A slower call may have sent its work well before it returned.
    spread_ns += std::max(pair.launch_ns - kQuickLaunchNs, 0.0) / 2;
  } else if (was_idle) {
    surplus_ns = pair.cpu_ns;
    // A graph's first nodes start while the call still sends the others.
    if (kind == NameKind::kGraph) spread_ns = std::max(pair.cpu_ns - usual_cpu_ns, 0.0) / 2;
    surplus_ns -= spread_ns;
  } else if (pair.queueing == Queueing::kBecameIdle) {
    spread_ns = std::max(pair.elapsed_ns - gpu_ns, 0.0) / 2;
    surplus_ns += spread_ns;
  } else if (is_blocking) {
    // The call itself lasts as long as the copy, and the second event follows its return.
    spread_ns = std::min({pair.cpu_ns, usual_cpu_ns, pair.elapsed_ns});
    surplus_ns = std::min(2 * spread_ns, (spread_ns + pair.elapsed_ns) / 2);
  }

  TimedWork work;
  work.doubt_ns = spread_ns + std::max(kLeastDoubtNs, gpu_ns / 3);
  work.duration_ns = std::max(pair.elapsed_ns - surplus_ns, kLeastDoubtNs / 2);
  work.is_poor = !is_behind_work && !is_blocking && pair.cpu_ns > kHeldUp * usual_cpu_ns &&
                 pair.cpu_ns > work.duration_ns / 10;
  if (work.is_poor)
    work.doubt_ns = std::max(work.doubt_ns, std::min(pair.cpu_ns, work.duration_ns));
  return work;
}

}  // namespace jetprof
