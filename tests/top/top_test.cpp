#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "aggregate/aggregator.h"
#include "text/columns.h"
#include "text/text.h"
#include "top/top_screen.h"

namespace jetprof {
namespace {

using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

// Ten frames a second, each with a kernel of 20 ms.
class TopScreen : public ::testing::Test {
 protected:
  TopScreen() {
    recent.write(RunInfo{.source = "daemon", .device = {"ロボット\x1b[2J"}, .frame = "frame"});
    recent.write(ProcessInfo{.id = 1, .pid = 77, .name = "app", .gpu_status = GpuStatus::kTracing});
  }

  // GPU work is delivered `lag_s` late.
  void play(int seconds, int64_t lag_s = 0, double throttle = 0) {
    for (; seconds > 0; --seconds) {
      const NameId frame = aggregator.name(NameKind::kRange, "frame");
      const NameId kernel = aggregator.name(NameKind::kKernel, "_Z6detectPf");
      const NameId wide = aggregator.name(NameKind::kRange, "検出検出検出検出検出検出検出検出\xff");
      for (int i = 0; i < 10; ++i, now_ns += 100 * kMillisecondNs) {
        aggregator.add(RangeEvent{now_ns, 25 * kMillisecondNs, 1, frame});
        aggregator.add(RangeEvent{now_ns, kMillisecondNs, 1, wide});
        aggregator.add({now_ns, {{0, 7500}, {1, throttle}}},
                       {{"power.total", "mW"}, {"throttle.gpu", ""}});
      }
      for (; gpu_ns < now_ns - lag_s * kSecondNs; gpu_ns += 100 * kMillisecondNs) {
        aggregator.add(GpuEvent{gpu_ns, 20 * kMillisecondNs, 1, kernel}, OpenRanges(&frame, 1));
      }
      for (const NameId name : {frame, kernel, wide}) aggregator.release(name);
      aggregator.close_windows({.time_ns = now_ns, .gpu_watermark_ns = gpu_ns});
    }
  }

  std::string screen() const {
    std::string text;
    for (const std::string& line : top_screen(RecentView(recent), state, {})) text += line + "\n";
    return text;
  }

  RecentRecords recent{kTopSpanNs};
  Aggregator aggregator{{}, recent};
  TopState state{.attached = true};
  int64_t now_ns = 0, gpu_ns = 0;
};

TEST_F(TopScreen, FitsEverySize) {
  play(3);
  const RecentView view = RecentView(recent);
  for (size_t columns = 1; columns <= 130; ++columns) {
    for (const size_t rows : {1, 2, 5, 8, 11, 24, 60}) {
      const std::vector<std::string> lines = top_screen(view, state, {columns, rows});
      ASSERT_EQ(lines.size(), rows);
      for (const std::string& line : lines) {
        ASSERT_LE(width_of(line), columns) << line;
        ASSERT_EQ(printable(line), line);
      }
    }
  }
}

TEST_F(TopScreen, RatesHoldWhileGpuWorkIsLate) {
  for (const int64_t lag_s : {0, 2}) {
    play(40, lag_s);
    EXPECT_THAT(screen(), ContainsRegex("20.0% +10.0 +20.0 ms +20.0 ms +20.0 ms  detect\n"));
    EXPECT_THAT(screen(), HasSubstr("10.0 fps  p50 25.0 ms  p99 25.0 ms"));
    EXPECT_THAT(screen(), ContainsRegex("20.0% +10.0 +0 +20.0 +- +- +77  app\n"));
    EXPECT_THAT(screen(), Not(HasSubstr("pending")));
  }
  play(20, 60);
  EXPECT_THAT(screen(), HasSubstr("GPU work since 76s is pending"));
  EXPECT_THAT(screen(), HasSubstr("10.0 fps"));
}

TEST_F(TopScreen, ShowsThrottlingWithItsHistory) {
  play(3);
  EXPECT_THAT(screen(), ContainsRegex("Power +7.50 W ███ +Throttle +none ▁▁▁\n"));
  play(2, 0, 4);
  EXPECT_THAT(screen(), HasSubstr("THERMAL ▁▁▁██\n"));
}

TEST_F(TopScreen, ListsCoresRailsAndEnginesWhereThereIsRoom) {
  const std::vector<SensorInfo> sensors = {
      {"power.total", "mW"}, {"throttle.gpu", ""},    {"cpu10.load", "%"},
      {"cpu2.load", "%"},    {"power.VDD_SOC", "mW"}, {"nvdla0.clock", "MHz"},
      {"nvdla0.load", "%"},  {"vic.clock", "MHz"},    {"swap.used", "MB"}};
  aggregator.add({0, {{2, 100}, {3, 7}, {4, 1900}, {5, 1600}, {6, 45}, {7, 0}, {8, 12}}}, sensors);
  play(1);
  for (const char* line : {"Cores +2:  7%  10:100%\n", "Rails +VDD_SOC 1.90 W\n",
                           "Engines +nvdla0 45(.0)?% 1,?600 MHz  idle: vic\n", "Swap used +12"}) {
    EXPECT_THAT(screen(), ContainsRegex(line));
  }
  EXPECT_THAT(top_screen(RecentView(recent), state, {80, 14}), Not(Contains(HasSubstr("Cores"))));
}

TEST_F(TopScreen, KeysEditTheFilterAndIgnoreArrows) {
  state.press("/q検\x7f\x1b[Adet\x1b[1;5Dx\x7f\r");
  EXPECT_EQ(state.filter, "qdet");
  EXPECT_FALSE(state.quit || state.typing || state.paused);
  play(1);
  EXPECT_THAT(screen(), HasSubstr("No name holds 'qdet'"));
  state.press("\x1b");
  EXPECT_THAT(screen(), HasSubstr("detect"));
}

TEST(TopFrame, OfAKernelIsItsPeriodWhereThatIsKnown) {
  const auto ten_of = [](int64_t ns) {
    Row row{1, {10, 10 * ns, ns, ns}};
    row.histogram.add_to_bucket(Histogram::bucket_of(ns), 10);
    return row;
  };
  for (const bool has_periods : {true, false}) {
    RecentRecords recent(kTopSpanNs, "detect");
    recent.write(NameList{{{1, {NameKind::kKernel, "detect"}}}});
    ProcessWindow work{1, {ten_of(20 * kMillisecondNs)}};
    if (has_periods) work.frame_periods = {ten_of(100 * kMillisecondNs)};
    recent.write(Summary{.time_ns = kSecondNs, .windows = {{0, kSecondNs, {work}}}});
    EXPECT_THAT(top_screen(RecentView(recent), {.attached = true}, {.columns = 100}),
                Contains(HasSubstr(has_periods ? "p99 100 ms  max 100 ms  detect (period)"
                                               : "max 20.0 ms  detect (that kernel)")));
  }
}

TEST(TopSensors, LeaveOutAReadingThatIsNoNumber) {
  RecentRecords recent{kTopSpanNs};
  recent.write(NameList{{{1, {NameKind::kSensor, "power.total", "mW"}}}});
  Window window{0, kSecondNs};
  window.sensors.push_back({.name = 1, .samples = 1, .sum = std::nan("")});
  recent.write(Summary{.time_ns = kSecondNs, .windows = {window}});
  EXPECT_TRUE(RecentView(recent).sensors.empty());
}

}  // namespace
}  // namespace jetprof
