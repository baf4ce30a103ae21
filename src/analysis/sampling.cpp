#include "analysis/sampling.h"

#include <cmath>

#include "analysis/statistics.h"

namespace jetprof {
namespace {

constexpr double kStandardErrors = 3;
// With more calls than this never timed, a sum is only a lower bound.
constexpr double kFewUntimed = 0.01;

double metric_sum(const Metrics& metrics, Metric metric) {
  return std::clamp(sum_of(metrics, metric).sum, 0.0, 1e36);
}

}  // namespace

std::optional<uint64_t> timed_calls(const Metrics& metrics) {
  if (!has_estimates(metrics)) return std::nullopt;
  return static_cast<uint64_t>(std::min(metric_sum(metrics, Metric::kTimedCalls), 1e18));
}

Doubt sampling_doubt(const Metrics& metrics, uint64_t calls, int64_t total_ns) {
  if (!has_estimates(metrics)) return {};
  if (total_ns <= 0) return {Trust::kUnknown, Reason::kNotTimed};
  const double error_ns = metric_sum(metrics, Metric::kTimeBias) +
                          kStandardErrors * std::sqrt(metric_sum(metrics, Metric::kTimeVariance));
  const double untimed = ratio(metric_sum(metrics, Metric::kUntimedCalls), calls);
  const double error = ratio(error_ns, total_ns);
  if (untimed > kFewUntimed) return {Trust::kAtLeast, Reason::kNotTimed, error};
  return {Trust::kEstimated, Reason::kSampled, error + untimed};
}

Doubt sampling_doubt(const ProfileRow& row) {
  return row.name.kind != NameKind::kRange
             ? sampling_doubt(row.metrics, row.totals.calls, row.totals.total_ns)
             : sampling_doubt(row.metrics, row.gpu_calls, row.gpu_ns);
}

Doubt sampling_doubt(const Profile& profile) {
  const Totals all = profile.gpu_totals();
  return sampling_doubt(profile.metrics, all.calls, all.total_ns);
}

Doubt frame_sampling_doubt(const Profile& profile) {
  const std::optional<FrameProfile>& frame = profile.frame;
  if (!frame || !frame->name || frame->name->kind != NameKind::kRange)
    return sampling_doubt(profile);
  return sampling_doubt(frame->metrics, frame->gpu_calls, frame->gpu_ns);
}

}  // namespace jetprof
