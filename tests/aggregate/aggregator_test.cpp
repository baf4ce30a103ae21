#include "aggregate/aggregator.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "support/record_log.h"

namespace jetprof {
namespace {

class AggregatorTest : public testing::Test {
 protected:
  std::vector<Window> windows() const {
    std::vector<Window> all;
    for (const Summary& summary : log.all<Summary>()) {
      all.insert(all.end(), summary.windows.begin(), summary.windows.end());
    }
    return all;
  }

  static GpuEvent operation(NameId name, int64_t start_ns, int64_t duration_ns,
                            NameKind kind = NameKind::kKernel) {
    return {
        .start_ns = start_ns, .duration_ns = duration_ns, .process = 1, .name = name, .kind = kind};
  }

  test::RecordLog log;
};

TEST_F(AggregatorTest, OverlapEqualsACountOfEveryNanosecond) {
  constexpr int kSpanNs = 5000;
  for (unsigned seed = 0; seed < 50; ++seed) {
    log.records.clear();
    std::mt19937 random(seed);
    Aggregator aggregator({.window_ns = 700}, log);
    std::map<NameKind, std::vector<int>> running;
    for (int kind = 1; kind <= 4; ++kind) running[static_cast<NameKind>(kind)].resize(kSpanNs);
    for (int i = 0; i < 60; ++i) {
      const auto kind = static_cast<NameKind>(1 + random() % 4);
      const auto start_ns = static_cast<int64_t>(random() % 4000);
      const auto duration_ns = static_cast<int64_t>(random() % (i % 10 == 0 ? 1000 : 100));
      aggregator.add(operation(aggregator.name(kind, "x"), start_ns, duration_ns, kind), {});
      for (int64_t t = start_ns; t < start_ns + duration_ns; ++t) ++running[kind][t];
    }
    aggregator.sweep_gpu_until(2000);
    aggregator.finish({.time_ns = kSpanNs});

    std::map<int64_t, Overlap> expected;
    for (int t = 0; t < kSpanNs; ++t) {
      const int kernels = running[NameKind::kKernel][t] + running[NameKind::kGraph][t];
      const bool copy = running[NameKind::kMemcpy][t] > 0;
      const bool busy = kernels > 0 || copy || running[NameKind::kMemset][t] > 0;
      expected[t / 700 * 700].merge({kernels > 0, copy, copy && kernels > 0, kernels > 1, busy});
    }
    for (const Window& window : windows()) {
      ASSERT_EQ(window.overlap, expected[window.start_ns]) << "seed " << seed;
      expected[window.start_ns] = {};
    }
    for (const auto& [start_ns, left] : expected) ASSERT_EQ(left, Overlap{}) << "seed " << seed;
  }
}

TEST_F(AggregatorTest, WorkOnTwoGpusIsNotConcurrent) {
  Aggregator aggregator({.window_ns = 100}, log);
  const NameId name = aggregator.name(NameKind::kKernel, "k");
  for (const auto& [gpu, start_ns, end_ns] :
       {std::tuple(0, 0, 50), {2, 30, 80}, {2, 70, 90}, {2, 110, 120}}) {
    GpuEvent event = operation(name, start_ns, end_ns - start_ns);
    event.device = static_cast<GpuIndex>(gpu);
    aggregator.add(event, OpenRanges{});
  }
  aggregator.finish({.time_ns = 200});
  const std::vector<Window> all = windows();
  EXPECT_EQ(all.at(0).overlap, (Overlap{90, 0, 0, 10, 90}));
  EXPECT_EQ(all[0].overlap_by_gpu(),
            (std::vector<GpuOverlap>{{0, {50, 0, 0, 0, 50}}, {2, {60, 0, 0, 10, 60}}}));
  EXPECT_EQ(all[0].processes.at(1).gpu, 2);
  EXPECT_EQ(all.at(1).overlap_by_gpu(), (std::vector<GpuOverlap>{{2, {10, 0, 0, 0, 10}}}));
}

TEST_F(AggregatorTest, ALateRecordIsADeltaToItsOwnWindow) {
  Aggregator aggregator({.window_ns = 100}, log);
  const NameId name = aggregator.name(NameKind::kKernel, "k");
  aggregator.add(operation(name, 150, 10), OpenRanges{});
  aggregator.sweep_gpu_until(300);
  aggregator.close_windows({.time_ns = 300});
  aggregator.add(operation(name, 110, 7), std::nullopt);
  aggregator.finish({.time_ns = 400});

  const std::vector<Window> all = windows();
  ASSERT_EQ(all.size(), 2U);
  EXPECT_EQ(all[1].start_ns, 100);
  EXPECT_EQ(all[1].processes[0].rows[0].totals, (Totals{1, 7, 7, 7}));
  EXPECT_EQ(all[1].processes[0].loss, (Loss{.late = 1, .unattributed = 1}));
  EXPECT_EQ(all[1].overlap, Overlap{});
  EXPECT_EQ(all[0].processes[0].inside, (std::vector<InsideRow>{{kNoName, name, {1, 10, 10, 10}}}));
}

TEST_F(AggregatorTest, LongerWindowsStartAfterThoseAlreadyOpen) {
  Aggregator aggregator({.window_ns = 100}, log);
  const NameId name = aggregator.name(NameKind::kRange, "r");
  aggregator.add(RangeEvent{110, 0, 1, name});
  aggregator.set_window_ns(400);
  for (const int64_t time_ns : {50, 199, 200, 599, 600}) {
    aggregator.add(RangeEvent{time_ns, 0, 1, name});
  }
  aggregator.finish({.time_ns = 601});
  std::vector<std::tuple<int64_t, int64_t, uint64_t>> spans;
  for (const Window& window : windows()) {
    spans.emplace_back(window.start_ns, window.duration_ns,
                       window.processes[0].rows[0].totals.calls);
  }
  EXPECT_EQ(spans, (decltype(spans){{0, 100, 1}, {100, 100, 2}, {200, 400, 2}, {600, 400, 1}}));
}

TEST_F(AggregatorTest, AWindowThatIsCutShortKeepsItsSpanForLateEvents) {
  Aggregator aggregator({.window_ns = 60 * kSecondNs}, log);
  const NameId name = aggregator.name(NameKind::kRange, "r");
  aggregator.add(RangeEvent{kSecondNs, 0, 1, name});
  aggregator.set_window_ns(10 * kSecondNs);
  aggregator.cut_window_short(2 * kSecondNs + 1);
  aggregator.close_windows({.time_ns = 3 * kSecondNs});
  for (const int64_t second : {2, 3, 13})
    aggregator.add(RangeEvent{second * kSecondNs, 0, 1, name});
  aggregator.finish({.time_ns = 14 * kSecondNs});
  std::vector<std::pair<int64_t, int64_t>> spans_s;
  for (const Window& window : windows())
    spans_s.emplace_back(window.start_ns / kSecondNs, window.duration_ns / kSecondNs);
  EXPECT_EQ(spans_s, (decltype(spans_s){{0, 3}, {0, 3}, {3, 10}, {13, 10}}));
}

TEST_F(AggregatorTest, ANameIsRetiredOnlyAfterItsLastWindow) {
  Aggregator aggregator({.window_ns = 100}, log);
  const NameId name = aggregator.name(NameKind::kRange, "frame 1");
  aggregator.add(RangeEvent{150, 1, 1, name});
  aggregator.release(name);
  aggregator.close_windows({.time_ns = 100});
  EXPECT_EQ(log.all<NameList>().size(), 1U);
  aggregator.close_windows({.time_ns = 200});
  EXPECT_EQ(std::get<NameList>(log.records.back()).retired, std::vector<NameId>{name});
  EXPECT_NE(aggregator.name(NameKind::kRange, "frame 1"), name);
}

TEST_F(AggregatorTest, EnergyIsNotBridgedOverAGap) {
  Aggregator aggregator({.window_ns = 60 * kSecondNs}, log);
  const std::vector<SensorInfo> sensors = {{"power.total", "mW"}};
  for (const auto& [time_s, power_mw] : {std::pair{0, 1000}, {1, 3000}, {9, 5000}, {11, 5000}}) {
    aggregator.add(Sample{time_s * kSecondNs, {{0, static_cast<double>(power_mw)}}}, sensors);
  }
  aggregator.finish({.time_ns = 11 * kSecondNs});
  EXPECT_EQ(windows().at(0).sensors,
            (std::vector<SensorRow>{{1, 4, 1000, 5000, 14000, 5000, 12000, 3 * kSecondNs}}));
}

TEST_F(AggregatorTest, FramePeriodsSurviveShuffledRecords) {
  Aggregator aggregator({.is_frame = [](const Name& name) { return name.text == "gray"; }}, log);
  const NameId gray = aggregator.name(NameKind::kKernel, "gray");
  aggregator.add(operation(aggregator.name(NameKind::kKernel, "blur"), 5, 1), {});
  for (const int64_t start_ns : {66, 0, 100, 33}) aggregator.add(operation(gray, start_ns, 1), {});
  aggregator.finish({.time_ns = 200});
  const std::vector<Row> periods = windows().at(0).processes.at(0).frame_periods;
  ASSERT_EQ(periods.size(), 1U);
  EXPECT_EQ(periods[0].totals, (Totals{3, 100, 33, 34}));
}

TEST_F(AggregatorTest, AWarningIsKeptAfterMoreMarksThanFit) {
  Aggregator aggregator({}, log);
  for (int i = 0; i < 5000; ++i) aggregator.add(Note{1, NoteKind::kMark, "mark"});
  aggregator.add(Note{2, NoteKind::kWarning, "warning"});
  aggregator.finish({.time_ns = 1000});
  const std::vector<Note> notes = log.all<Summary>().at(0).notes;
  EXPECT_LT(notes.size(), 5000U);
  EXPECT_EQ(notes.back().text, "warning");
}

TEST_F(AggregatorTest, APauseIsNoFramePeriod) {
  Aggregator aggregator({.is_frame = [](const Name&) { return true; }}, log);
  const NameId frame = aggregator.name(NameKind::kRange, "frame");
  aggregator.add(Note{50, NoteKind::kRegionStop});
  for (const int64_t start_ns : {0, 33, 900, 934})
    aggregator.add(RangeEvent{start_ns, 1, 1, frame});
  aggregator.finish({.time_ns = 1000});
  EXPECT_EQ(windows().at(0).processes.at(0).frame_periods.at(0).totals, (Totals{2, 67, 33, 34}));
}

TEST_F(AggregatorTest, OnlyTheLastFrameOfAProcessThatEndedIsForgotten) {
  Aggregator aggregator({.window_ns = 100, .is_frame = [](const Name&) { return true; }}, log);
  const NameId frame = aggregator.name(NameKind::kRange, "frame");
  aggregator.add(RangeEvent{0, 1, 1, frame});
  aggregator.add(RangeEvent{33, 1, 1, frame});
  aggregator.add(RangeEvent{10, 1, 2, frame});
  aggregator.end_process(1);
  for (const ProcessId process : {1U, 2U}) aggregator.add(RangeEvent{150, 1, process, frame});
  aggregator.finish({.time_ns = 200});
  const std::vector<Window> all = windows();
  EXPECT_EQ(all.at(0).processes.at(0).frame_periods.at(0).totals, (Totals{1, 33, 33, 33}));
  EXPECT_TRUE(all.at(1).processes.at(0).frame_periods.empty());
  EXPECT_EQ(all.at(1).processes.at(1).frame_periods.at(0).totals, (Totals{1, 140, 140, 140}));
}

TEST_F(AggregatorTest, TheTraceSaysWhereItStops) {
  Aggregator aggregator({.trace_events = 2}, log);
  const NameId name = aggregator.name(NameKind::kApi, "cudaFree");
  for (int i = 0; i < 5; ++i) aggregator.add(ApiEvent{i, 1, 1, name}, {});
  aggregator.finish({.time_ns = 10});
  EXPECT_EQ(log.all<Trace>().at(0).api.size(), 2U);
  EXPECT_EQ(log.all<Summary>().at(0).notes.size(), 1U);
  EXPECT_EQ(windows().at(0).processes.at(0).rows.at(0).totals.calls, 5U);
}

}  // namespace
}  // namespace jetprof
