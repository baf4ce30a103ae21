#include "analysis/frames.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/coverage.h"
#include "analysis/statistics.h"
#include "analysis/warm_up.h"
#include "model/units.h"
#include "text/names.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

constexpr uint64_t kFewestFrames = 10;  // To suggest a name.
constexpr size_t kCandidateKernels = 64;
constexpr double kMuchOtherWork = 0.1;

RunningSums running_sum(const Profile& profile) {
  RunningSums sum;
  for (const size_t i : running_slots(profile)) sum.merge(profile.timeline.slots[i].running);
  return sum;
}

// Periods are exact where counting frames in whole windows may be off by one.
bool periods_fit(const RunningSums& sum) {
  const double error =
      std::abs(ratio(sum.periods.calls, sum.periods.total_ns) / ratio(sum.frames, sum.ns) - 1);
  return error < ratio(2, sum.frames);
}

Ratio frames_per_ns(const Totals& periods) {
  return {static_cast<double>(periods.calls), static_cast<double>(periods.total_ns)};
}

std::optional<double> rate_hz(const Profile& profile) {
  if (const Ratio counted = sum_of(rate_by_slot(profile)); counted.part > 0)
    return counted.value() * 1e9;
  const Timing& periods = profile.frame->periods;
  const bool all_timed = periods.totals.calls + 1 >= profile.frame->totals.calls;
  const bool may_hold_pause = std::ranges::any_of(profile.pauses.spans, [&](const TimeSpan& pause) {
    return pause.duration_ns() <= periods.totals.max_ns;
  });
  if (all_timed && !may_hold_pause && periods.totals.total_ns > 0)
    return frames_per_ns(periods.totals).value() * 1e9;
  return std::nullopt;
}

// The GPU time, and the frames that it belongs to.
std::pair<int64_t, uint64_t> gpu_time_of_frames(const Profile& profile, bool is_range) {
  if (!profile.gpu_observed()) return {};
  if (const RunningSums running = running_sum(profile); !is_range && running.frames != 0)
    return {running.gpu_ns, running.frames};
  Slot sum;
  for (const Slot& slot : profile.timeline.slots) {
    if (profile.lacks_gpu_work_in(slot.span) || miscounted_in(profile, slot.span)) continue;
    if (is_range || slot.frames.calls > 0) sum.merge(slot);
  }
  return {is_range ? sum.frame_gpu_ns : sum.gpu.total_ns, sum.frames.calls};
}

// GPU time per frame of the rows that ran at least as often as frames did.
double mean_recurring_ns(const Profile& profile) {
  const uint64_t frames = profile.frame->totals.calls;
  int64_t sum_ns = 0;
  for (const ProfileRow& row : profile.gpu) {
    if (row.totals.calls >= frames) sum_ns += row.totals.total_ns;
  }
  return ratio(sum_ns, frames);
}

// The largest range that runs beside the frames: outermost and recurring, and holding none.
const ProfileRow* range_beside_frames(const Profile& profile) {
  const std::vector<ProfileRow>& ranges = profile.ranges;
  std::vector<bool> nested(ranges.size());
  for (const ProfileRow& range : ranges) {
    for (const InsideShare& share : range.inside) {
      if (share.kind == NameKind::kRange) nested[share.index] = true;
    }
  }
  const NameMatcher is_frame = name_matcher(profile.frame->typed);
  const ProfileRow* beside = nullptr;
  std::vector<bool> around(ranges.size());    // It is a frame, or holds one.
  for (size_t i = ranges.size(); i-- > 0;) {  // A parent is longer than its child, so comes later.
    around[i] = is_frame(ranges[i].name) ||
                std::ranges::any_of(ranges[i].inside, [&](const InsideShare& share) {
                  return share.kind == NameKind::kRange && around[share.index];
                });
    if (!nested[i] && !around[i] && ranges[i].totals.calls >= kFewestFrames) beside = &ranges[i];
  }
  return beside;
}

// The steady running of a profile: its work after warm-up.
class SteadyWork {
 public:
  explicit SteadyWork(const Profile& profile) : gpu_ns(profile.gpu_totals().total_ns) {
    for (const ProfileRow& row : profile.gpu.empty() ? profile.ranges : profile.gpu) {
      if (row.totals.calls < kFewestFrames) continue;
      span_ = {std::min(span_.from_ns, row.seen.from_ns), std::max(span_.to_ns, row.seen.to_ns)};
    }
    if (const std::optional<WarmUp> warm_up = find_warm_up(profile)) {
      span_.from_ns = std::max(span_.from_ns, warm_up->span.to_ns);
      gpu_ns -= warm_up->gpu.total_ns;
    }
  }

  bool recurs(const ProfileRow& row) const {
    return row.totals.calls >= kFewestFrames && row.title != kOtherName &&
           row.seen.within(span_).duration_ns() >= span_.duration_ns() / 2;
  }

  int64_t gpu_ns;

 private:
  TimeSpan span_{kForeverNs, 0};
};

std::optional<std::string> suggest_range(const Profile& profile, const SteadyWork& steady) {
  for (const ProfileRow& range : profile.ranges) {
    // PyTorch's operators recur too, but many times in a frame.
    if (range.name.text.starts_with("aten::")) continue;
    if (steady.recurs(range) && (profile.gpu.empty() || range.gpu_ns > steady.gpu_ns / 2))
      return range.name.text;
  }
  return std::nullopt;
}

// The largest count that nearly all the recurring kernels' counts are multiples of.
std::optional<std::string> suggest_kernel(const Profile& profile, const SteadyWork& steady) {
  std::vector<const ProfileRow*> kernels;
  Totals all;
  for (const ProfileRow& row : profile.gpu) {
    if (!is_compute(row.name.kind) || !steady.recurs(row)) continue;
    if (kernels.size() == kCandidateKernels) break;
    kernels.push_back(&row);
    all.merge(row.totals);
  }
  std::ranges::stable_sort(kernels, std::greater(),
                           [](const ProfileRow* row) { return row->totals.calls; });
  for (const ProfileRow* candidate : kernels) {
    Totals fitting;
    for (const ProfileRow* row : kernels) {
      const double per_frame = ratio(row->totals.calls, candidate->totals.calls);
      if (std::abs(per_frame - std::round(per_frame)) < 0.03 * per_frame)
        fitting.merge(row->totals);
    }
    if (ratio(fitting.total_ns, all.total_ns) < 0.85) continue;
    const std::string bare = bare_name(candidate->name);
    const auto same = [&](const ProfileRow& row) {
      return row.title.find(bare) != std::string::npos;
    };
    return std::ranges::count_if(profile.gpu, same) == 1 ? bare : candidate->title;
  }
  return std::nullopt;
}

}  // namespace

uint64_t count_over(const Timing& timing, int64_t limit_ns) {
  if (timing.totals.max_ns <= limit_ns) return 0;
  if (timing.totals.min_ns > limit_ns) return timing.totals.calls;
  uint64_t count = 0;
  uint32_t bucket = timing.histogram.first_bucket();
  for (const uint64_t in_bucket : timing.histogram.counts()) {
    if (Histogram::middle_of(bucket++) > limit_ns) count += in_bucket;
  }
  return std::max<uint64_t>(count, 1);
}

const Timing& judged_timing(const FrameProfile& frame) {
  if (2 * frame.latencies.totals.calls > frame.totals.calls) return frame.latencies;
  return frame.name && frame.name->kind == NameKind::kRange ? frame : frame.periods;
}

const Totals& judged_timing(const FrameProfile& frame, const Slot& slot) {
  if (&judged_timing(frame) == &frame.latencies) return slot.frame_latencies;
  return &judged_timing(frame) == &frame.periods ? slot.frame_periods : slot.frames;
}

// The rank of a quantile is binomial.
double percentile_error_ns(const Timing& timing, double fraction) {
  const double step = std::sqrt(ratio(fraction * (1 - fraction), timing.totals.calls));
  const auto at = [&](double share) { return timing.percentile_ns(share).value_or(0); };
  return ratio(at(std::min(1.0, fraction + step)) - at(std::max(0.0, fraction - step)), 2);
}

std::vector<size_t> running_slots(const Profile& profile) {
  if (!profile.frame || !profile.frame->name) return {};
  const std::vector<Slot>& slots = profile.timeline.slots;
  const bool on_gpu = is_gpu(profile.frame->name->kind);
  std::vector<size_t> running;
  for (size_t i = 0; i < slots.size(); ++i) {
    const TimeSpan span = slots[i].span;
    if (slots[i].running.ns == 0 || miscounted_in(profile, span)) continue;
    if (on_gpu && profile.lacks_gpu_work_in(span)) continue;
    // Pauses that only notes tell of were not known when the windows were judged.
    if (!profile.run_at(span.from_ns).tells_pauses && profile.pauses.touch(span)) continue;
    running.push_back(i);
  }
  return running;
}

std::vector<Ratio> rate_by_slot(const Profile& profile) {
  const RunningSums sum = running_sum(profile);
  const bool by_periods = sum.frames > 0 && periods_fit(sum);
  std::vector<Ratio> rates(profile.timeline.slots.size());
  for (const size_t i : running_slots(profile)) {
    const RunningSums& own = profile.timeline.slots[i].running;
    rates[i] = frames_per_ns(by_periods ? own.periods : Totals{own.frames, own.ns});
  }
  return rates;
}

std::vector<Ratio> busy_during_frames_by_slot(const Profile& profile) {
  std::vector<Ratio> shares(profile.timeline.slots.size());
  if (profile.gpu.empty() || profile.gpu_sampled() || !profile.pauses.exact()) return shares;
  for (const size_t i : running_slots(profile)) {
    const Slot& slot = profile.timeline.slots[i];
    if (profile.lacks_gpu_work_in(slot.span)) continue;
    shares[i] = {static_cast<double>(slot.running.busy_ns), static_cast<double>(slot.running.ns)};
  }
  return shares;
}

std::optional<FrameCost> frame_cost(const Profile& profile) {
  if (!profile.frame || !profile.frame->name || profile.frame->totals.calls == 0)
    return std::nullopt;
  const FrameProfile& frame = *profile.frame;
  FrameCost cost;
  cost.title = frame.typed.ends_with('*') ? frame.typed : title_of(*frame.name);
  cost.is_range = frame.name->kind == NameKind::kRange;
  cost.count = frame.totals.calls;
  cost.rate_hz = rate_hz(profile);
  if (const auto [ns, frames] = gpu_time_of_frames(profile, cost.is_range); frames != 0) {
    cost.gpu_ns = ratio(ns, frames);
    if (!cost.is_range) cost.gpu_edge_error = ratio(0.5, frames);
  }
  const Timing& timing = cost.is_range ? frame : frame.periods;
  if (frame.deadline_ns && timing.totals.calls > 0) {
    cost.deadline_misses = count_over(timing, *frame.deadline_ns);
  }
  cost.energy = frame_energy(profile, running_slots(profile), cost.energy_refusal);
  return cost;
}

std::optional<BusyDuringFrames> busy_during_frames(const Profile& profile) {
  if (!profile.frame || !profile.frame->name || profile.gpu.empty() || !profile.pauses.exact())
    return std::nullopt;
  if (const Ratio all = sum_of(busy_during_frames_by_slot(profile));
      all.whole > 0 && !profile.gpu_sampled()) {
    return BusyDuringFrames{all.value()};
  }
  const std::optional<FrameCost> cost = frame_cost(profile);
  if (!cost || !cost->is_range || !cost->gpu_ns) return std::nullopt;
  using Basis = BusyDuringFrames::Basis;
  const BusyDuringFrames busy =
      cost->rate_hz ? BusyDuringFrames{*cost->gpu_ns * *cost->rate_hz / 1e9, Basis::kOverPeriods}
                    : BusyDuringFrames{ratio(*cost->gpu_ns, mean_ns(profile.frame->totals)),
                                       Basis::kOverDurations};
  // A range that only queues its work, or work that overlaps, says nothing of idle time.
  return busy.share <= 1 ? std::optional(busy) : std::nullopt;
}

std::optional<double> gpu_share_outside_frames(const Profile& profile) {
  const std::optional<FrameProfile>& frame = profile.frame;
  if (!frame || !frame->name || frame->name->kind != NameKind::kRange || profile.gpu.empty() ||
      profile.loss.shed != 0 || profile.loss.unattributed != 0) {
    return std::nullopt;
  }
  if (const RunningSums running = running_sum(profile); running.gpu_ns > 0)
    return 1 - ratio(running.frame_gpu_ns, running.gpu_ns);
  // Frames filled no whole slot. The first also holds the warm-up, and the last the teardown.
  Slot sum;
  bool first = true;
  for (const Slot& slot : profile.timeline.slots) {
    if (slot.frames.calls != 0 && !std::exchange(first, false)) sum.merge(slot);
  }
  const bool recurs = ratio(sum.frame_gpu_ns, sum.frames.calls) * 1.1 < mean_recurring_ns(profile);
  const auto declined_ns =
      static_cast<int64_t>(sum_of(profile.metrics, Metric::kDeclinedGpuTime).sum);
  return std::max(recurs ? ratio(sum.gpu.total_ns - sum.frame_gpu_ns, sum.gpu.total_ns) : 0,
                  ratio(declined_ns, declined_ns + frame->gpu_ns));
}

std::string energy_sharing(const Profile& profile) {
  const FrameProfile& frame = *profile.frame;
  std::string other;
  if (const double share = gpu_share_outside_frames(profile).value_or(0); share >= kMuchOtherWork) {
    other = format_percent(share) + " of the GPU time was not these frames'";
  } else if (frame.lanes.size() > 1) {
    other = "another process ran frames too";
  } else if (frame.name->kind == NameKind::kRange) {
    const ProfileRow* range = range_beside_frames(profile);
    if (range != nullptr && ratio(range->totals.total_ns, frame.totals.total_ns) >= kMuchOtherWork)
      other = fmt::format("range '{}' ran beside the frames", range->title);
  }
  if (other.empty()) return {};
  return "Other work shared this time, and its energy is counted too: " + other + ".";
}

std::optional<std::string> suggest_frame(const Profile& profile) {
  const SteadyWork steady(profile);
  return profile.ranges.empty() ? suggest_kernel(profile, steady) : suggest_range(profile, steady);
}

}  // namespace jetprof
