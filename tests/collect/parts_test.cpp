#include <gmock/gmock.h>

#include "collect/flight_recorder.h"
#include "collect/gpu_indexes.h"
#include "collect/throttle_watch.h"
#include "collect/tick_clock.h"
#include "collect/window_budget.h"
#include "support/record_log.h"

namespace jetprof {
namespace {

using Cause = FlightRecorder::Cause;

TEST(TickClock, AgreesWithTheMonotonicClock) {
  const ring::TickSource source = ring::best_tick_source();
  const int64_t origin_ns = monotonic_ns();
  TickClock clock(source, origin_ns);
  usleep(20'000);
  const int64_t before_ns = monotonic_ns() - origin_ns;
  const uint64_t ticks = ring::read_ticks(source);
  const int64_t after_ns = monotonic_ns() - origin_ns;
  usleep(20'000);
  clock.update();
  EXPECT_GE(clock.time_ns(ticks), before_ns - 50'000);
  EXPECT_LE(clock.time_ns(ticks), after_ns + 50'000);
}

TEST(LateFrames, WaitForASnapshotUnlessTheyTookTwiceAsLong) {
  test::RecordLog log;
  Aggregator aggregator({}, log);
  FlightRecorder recorder(4096, aggregator);
  recorder.start();
  recorder.add(RangeEvent{});
  const auto saves = [&](int64_t took_ns, int64_t at_s) {
    recorder.follow(at_s * kSecondNs);
    return recorder.admit_late_frame(took_ns, at_s * kSecondNs) &&
           recorder.trigger(Cause::kDeadline, "late", at_s * kSecondNs);
  };
  EXPECT_TRUE(saves(40, 1));
  EXPECT_FALSE(saves(400, 2));  // The first snapshot is still open, and holds it.
  EXPECT_FALSE(saves(79, 5));
  EXPECT_TRUE(saves(80, 6));
  EXPECT_FALSE(saves(100, 35));
  EXPECT_TRUE(saves(40, 36));
}

TEST(WindowBudget, ABurstIsForgivenButASteadyExcessIsNot) {
  WindowBudget budget(kSecondNs, 32'000);
  EXPECT_EQ(budget.next_window_ns(200'000, kSecondNs), kSecondNs);
  int64_t window_ns = kSecondNs;
  int64_t elapsed_ns = 0;
  int64_t bytes = 0;
  for (; elapsed_ns < 600 * kSecondNs; bytes += 150'000) {
    elapsed_ns += window_ns;
    window_ns = budget.next_window_ns(150'000, window_ns);
  }
  EXPECT_LE(bytes, 32'000 * elapsed_ns / kSecondNs);
  EXPECT_LE(window_ns, 6 * kSecondNs);
  EXPECT_EQ(budget.next_window_ns(5'000, window_ns), kSecondNs);
}

TEST(GpuIndexes, GiveAGpuOneIndexWhateverAProcessCallsIt) {
  GpuIndexes indexes;
  EXPECT_EQ(indexes.of({'a'}, 0), 0);
  EXPECT_EQ(indexes.of({'b'}, 0), 1);
  EXPECT_EQ(indexes.of({'a'}, 1), 0);
}

TEST(ThrottleWatch, OnlyTheStartOfThrottlingCounts) {
  const std::vector<SensorInfo> sensors = {{"throttle.gpu"}, {"oc3.events"}, {"temp.gpu"}};
  ThrottleWatch watch;
  const auto step = [&](double state, double events, double celsius) {
    return watch.started({0, {{0, state}, {1, events}, {2, celsius}}}, sensors).value_or("");
  };
  EXPECT_EQ(step(0, 379, 50), "");
  EXPECT_EQ(step(0, 379, 99), "");
  EXPECT_EQ(step(1, 379, 99), "throttle.gpu");
  EXPECT_EQ(step(2, 379, 99), "");
  EXPECT_EQ(step(2, 380, 99), "oc3.events");
}

class RecorderTest : public testing::Test {
 protected:
  void add_until(int64_t end_ns, int64_t step_ns) {
    for (; now_ns < end_ns; now_ns += step_ns) {
      recorder.add(RangeEvent{now_ns, 0, 1, name});
      recorder.follow(now_ns);
    }
  }

  std::vector<int64_t> saved_starts() const {
    std::vector<int64_t> starts;
    for (const Trace& trace : log.all<Trace>()) {
      for (const RangeEvent& event : trace.ranges) starts.push_back(event.start_ns);
    }
    return starts;
  }

  test::RecordLog log;
  Aggregator aggregator{{}, log};
  NameId name = aggregator.name(NameKind::kRange, "frame");
  FlightRecorder recorder{100 * sizeof(RangeEvent) * 4, aggregator};
  int64_t now_ns = 0;
};

TEST_F(RecorderTest, SavesFiveSecondsBeforeATriggerAndTwoAfter) {
  recorder.start();
  add_until(20 * kSecondNs, kSecondNs);
  EXPECT_EQ(recorder.trigger(Cause::kDeadline, "slow", now_ns), 1U);
  add_until(40 * kSecondNs, kSecondNs);
  EXPECT_THAT(saved_starts(), testing::ElementsAre(15e9, 16e9, 17e9, 18e9, 19e9, 20e9, 21e9, 22e9));
  EXPECT_FALSE(recorder.trigger(Cause::kDeadline, "again", now_ns));
  EXPECT_EQ(recorder.trigger(Cause::kCrash, "another cause", now_ns), 2U);
}

TEST_F(RecorderTest, AFloodGivesABoundedSnapshotWithNoHole) {
  recorder.start();
  add_until(1000, 1);
  recorder.trigger(Cause::kAsked, "now", now_ns);
  add_until(100'000, 1);
  const std::vector<int64_t> starts = saved_starts();
  ASSERT_EQ(starts.size(), 300U);
  EXPECT_EQ(starts.front(), 900);
  EXPECT_EQ(starts.back(), 1199);
}

}  // namespace
}  // namespace jetprof
