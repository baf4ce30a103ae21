#include "aggregate/gpu_estimator.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "support/record_log.h"

namespace jetprof {
namespace {

struct EstimatedSums {
  Totals timed;
  uint64_t untimed_calls = 0;
  double error_ns = 0;
};

EstimatedSums sums_in(const test::RecordLog& log) {
  EstimatedSums sums;
  double variance_ns2 = 0;
  for (const Summary& summary : log.all<Summary>()) {
    for (const Window& window : summary.windows) {
      EXPECT_TRUE(window.processes.empty());
      for (const ProcessWindow& part : window.derived) {
        for (const Row& row : part.rows) {
          if (part.content == Content::kEstimated) sums.timed.merge(row.totals);
          if (part.content == Content::kUntimed) sums.untimed_calls += row.totals.calls;
        }
        for (const MetricRow& row : part.metrics) {
          if (row.name != kNoName || row.range != kNoName) continue;
          if (row.metric == Metric::kTimeBias) sums.error_ns += row.values.sum;
          if (row.metric == Metric::kTimeVariance) variance_ns2 += row.values.sum;
        }
      }
    }
  }
  sums.error_ns += 3 * std::sqrt(variance_ns2);
  return sums;
}

// One name at sites of very different lengths, the short ones sampled ten times as rarely.
TEST(GpuEstimator, TheTrueSumLiesInsideTheStatedError) {
  constexpr unsigned kRuns = 100;
  unsigned inside = 0;
  double mean_off = 0;
  for (unsigned seed = 0; seed < kRuns; ++seed) {
    std::mt19937 random(seed);
    std::lognormal_distribution<double> scatter(0, 0.3);
    test::RecordLog log;
    Aggregator aggregator({.window_ns = 500}, log);
    GpuEstimator estimator(aggregator, 1);
    const NameId name = aggregator.name(NameKind::kKernel, "layer");
    double true_ns = 0;
    for (int64_t time_ns = 0; time_ns < 4000; ++time_ns) {
      const uint64_t site = 1000 + static_cast<uint64_t>(time_ns) % 8;
      const double duration_ns = (site == 1000 ? 90'000 : 3000) * scatter(random);
      true_ns += duration_ns;
      estimator.add_launch(site, {.time_ns = time_ns, .name = name}, {});
      if (time_ns < 16 || random() % (site == 1000 ? 20 : 200) == 0) {
        estimator.add_sample(site, time_ns, name, {duration_ns});
      }
      estimator.flush(time_ns);
    }
    estimator.flush(INT64_MAX);
    aggregator.finish({.time_ns = 4000});
    const EstimatedSums sums = sums_in(log);
    ASSERT_EQ(sums.timed.calls, 4000U);
    const double off_ns = static_cast<double>(sums.timed.total_ns) - true_ns;
    ASSERT_LT(sums.error_ns, 0.4 * true_ns) << "seed " << seed;
    inside += std::abs(off_ns) <= sums.error_ns ? 1 : 0;
    mean_off += off_ns / true_ns / kRuns;
  }
  EXPECT_GE(inside, 97U);
  EXPECT_NEAR(mean_off, 0, 0.02);
}

TEST(GpuEstimator, ALaunchWaitsForALateSampleButNotForEver) {
  test::RecordLog log;
  Aggregator aggregator({}, log);
  GpuEstimator estimator(aggregator, 1);
  const NameId slow = aggregator.name(NameKind::kKernel, "slow");
  estimator.add_launch(1000, {.time_ns = 5, .name = slow}, {});
  estimator.add_launch(2000, {.time_ns = 6, .name = aggregator.name(NameKind::kKernel, "endless")},
                       {});
  EXPECT_EQ(estimator.flush(kSecondNs / 2), 5);
  EXPECT_EQ(estimator.flush(3 * kSecondNs), 3 * kSecondNs);
  estimator.add_sample(1000, 5, slow, {4e9});
  estimator.flush(5 * kSecondNs);
  estimator.flush(12 * kSecondNs);
  aggregator.finish({.time_ns = 12 * kSecondNs});
  EXPECT_EQ(sums_in(log).timed, (Totals{1, 4 * kSecondNs, 4 * kSecondNs, 4 * kSecondNs}));
  EXPECT_EQ(sums_in(log).untimed_calls, 1U);
}

TEST(GpuEstimator, ASampleEarlyInALongWindowStillStandsForItsSite) {
  test::RecordLog log;
  Aggregator aggregator({.window_ns = kMinuteNs}, log);
  GpuEstimator estimator(aggregator, 1);
  const NameId name = aggregator.name(NameKind::kKernel, "layer");
  for (int i = 0; i < 3; ++i) estimator.add_launch(1000, {.time_ns = 5, .name = name}, {});
  estimator.add_sample(1000, 5, name, {1e3});
  estimator.add_launch(2000, {.time_ns = 6, .name = name}, {});
  estimator.add_sample(2000, 6, name, {9e3});
  estimator.flush(40 * kSecondNs);
  estimator.flush(kMinuteNs);
  aggregator.finish({.time_ns = kMinuteNs});
  EXPECT_EQ(sums_in(log).timed, (Totals{4, 12'000, 1000, 9000}));
}

// The medians of an H100's samples, and CUPTI's time for the same kernel.
TEST(EventBias, RealSamplesComeWithinTheirDoubtOfCupti) {
  EventBias bias;
  for (const auto& [pair, cupti_ns] :
       {std::pair(EventPair{23'040, 5064, 1280, Queueing::kBehindWork}, 20'800),
        std::pair(EventPair{403'008, 5074, {}, Queueing::kBehindWork}, 400'810),
        std::pair(EventPair{24'610, 4380, {}, Queueing::kIdle, 3310}, 20'100),
        std::pair(EventPair{6340, 4250, {}, Queueing::kIdle, 3200}, 1840),
        std::pair(EventPair{7100, 3970, {}, Queueing::kBecameIdle, 3070}, 2780)}) {
    const TimedWork work = bias.remove_from(pair, NameKind::kKernel);
    EXPECT_NEAR(work.duration_ns, cupti_ns, work.doubt_ns);
    EXPECT_LE(work.doubt_ns, 1000);
    EXPECT_FALSE(work.is_poor);
  }
  EXPECT_TRUE(bias.remove_from({179'904, 177'121}, NameKind::kKernel).is_poor);
}

TEST(EventBias, ASlowLaunchCallLeavesMoreDoubt) {
  // 900 us of work start 25 us into a call of 40 us, and the second event follows in 1 us.
  const TimedWork work =
      EventBias().remove_from({926'000, 42'000, 1000, Queueing::kIdle, 40'000}, NameKind::kKernel);
  EXPECT_NEAR(work.duration_ns, 900'000, work.doubt_ns);
}

TEST(EventBias, AStreamThatIsAlwaysIdleShowsTheEventsDelayToo) {
  EventBias bias;
  bias.remove_from({9000, 6000, 2900, Queueing::kIdle, 3000}, NameKind::kKernel);
  const TimedWork work =
      bias.remove_from({5310, 4230, 1280, Queueing::kIdle, 3170}, NameKind::kKernel);
  EXPECT_NEAR(work.duration_ns, 872, 100);
}

}  // namespace
}  // namespace jetprof
