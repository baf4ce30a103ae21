#include "analysis/counters.h"

#include <algorithm>
#include <array>

#include "analysis/occupancy.h"
#include "text/words.h"

namespace jetprof {
namespace {

constexpr double kNearPeakShare = 0.6;  // Nsight Compute draws the same line.
constexpr double kHalfEmptyShare = 0.5;

using Extreme = double MetricSum::*;  // Its min or its max.

std::optional<double> counter_at(const Metrics& values, Metric metric, Extreme extreme) {
  const MetricSum sum = sum_of(values, metric);
  if (sum.count == 0) return std::nullopt;
  return sum.*extreme;
}

// A Jetson has no counter for it, so it comes from the memory's clock and the module's bus.
std::optional<double> dram_share(const Profile& profile, const Metrics& values, Extreme extreme) {
  if (const auto share = counter_at(values, Metric::kDramUtilization, extreme)) return share;
  const std::optional<double> bytes_per_s = counter_at(values, Metric::kMemoryThroughput, extreme);
  const SensorSummary* clock = profile.sensor(Sensor::kEmcClock);
  const std::string& board = profile.run.device.board;
  const int bus_bytes = contains(board, "AGX Orin") || contains(board, "Thor")       ? 32
                        : contains(board, "Orin NX") || contains(board, "Orin Nano") ? 16
                                                                                     : 0;
  if (!bytes_per_s || clock == nullptr || clock->max <= 0 || bus_bytes == 0) return std::nullopt;
  return *bytes_per_s / (clock->max * 1e6 * 2 * bus_bytes);
}

Bound bound_of(const Profile& profile, const ProfileRow& kernel, const Metrics& values,
               Extreme extreme) {
  const auto counter = [&](Metric metric) { return counter_at(values, metric, extreme); };
  const auto share = [&](Metric metric) { return counter(metric).value_or(0); };
  const std::optional<double> dram = dram_share(profile, values, extreme);
  const double memory =
      std::max({dram.value_or(0), share(Metric::kL2Utilization), share(Metric::kL1Utilization)});
  const auto issue = counter(Metric::kIssueSlotUtilization);
  const auto tensor = counter(Metric::kTensorUtilization);
  const double compute = std::max(issue.value_or(0), tensor.value_or(0));
  if (std::max(memory, compute) >= kNearPeakShare) {
    return memory > compute ? Bound::kMemory : Bound::kCompute;
  }
  const auto active = counter(Metric::kSmEfficiency);
  const auto achieved = counter(Metric::kAchievedOccupancy);
  const std::optional<Occupancy> possible = occupancy(profile, kernel);
  if ((active && *active < kHalfEmptyShare) ||
      (achieved && possible && *achieved < kHalfEmptyShare * possible->share)) {
    return Bound::kTooSmall;
  }
  return dram && issue && tensor && active ? Bound::kLatency : Bound::kUnknown;
}

}  // namespace

std::string_view to_string(Bound bound) {
  constexpr std::array kKeys = {"", "memory", "compute", "too_small", "latency"};
  return kKeys[static_cast<size_t>(bound)];
}

std::string_view in_words(Bound bound) {
  constexpr std::array kWords = {"", "bound by memory", "bound by compute",
                                 "too small to fill the GPU", "nothing near its peak"};
  return kWords[static_cast<size_t>(bound)];
}

std::optional<KernelCounters> kernel_counters(const Profile& profile, const ProfileRow& kernel) {
  KernelCounters counters;
  for (const MetricRow& row : kernel.metrics) {
    if (counter_bit(row.metric) == 0 || row.values.count == 0) continue;
    counters.values.push_back(row);
    counters.launches = std::max<uint64_t>(counters.launches, row.values.count);
  }
  if (counters.launches == 0) return std::nullopt;
  // The rows do not tell which launch took the time, so a verdict must hold for them all.
  const Bound by_min = bound_of(profile, kernel, counters.values, &MetricSum::min);
  const Bound by_max = bound_of(profile, kernel, counters.values, &MetricSum::max);
  if (by_min == by_max) counters.bound = by_max;
  return counters;
}

}  // namespace jetprof
