#include <algorithm>
#include <cmath>

#include "tests/capture/capture_fixture.h"

namespace jetprof::test {
namespace {

// Every sum that a window holds, with doubles to three decimals.
std::map<std::string, int64_t> sums_of(const RecordLog& log) {
  std::map<std::string, int64_t> sums;
  const auto add = [&](const std::string& key, std::initializer_list<uint64_t> values) {
    int column = 0;
    for (const uint64_t value : values)
      sums[key + "/" + std::to_string(++column)] += static_cast<int64_t>(value);
  };
  const auto wide = [](auto value) { return static_cast<uint64_t>(value); };
  std::map<NameId, double> integrals;
  for (const Summary& summary : log.all<Summary>()) {
    add("notes", {summary.notes.size()});
    for (const Window& window : summary.windows) {
      add("window",
          {wide(window.duration_ns), wide(window.overlap.busy_ns), wide(window.overlap.copy_ns)});
      for (const SensorRow& row : window.sensors) {
        add("sensor" + std::to_string(row.name), {row.samples, wide(row.covered_ns)});
        integrals[row.name] += row.integral_value_s + row.sum;
        int64_t& highest = sums["max" + std::to_string(row.name)];
        highest = std::max<int64_t>(highest, std::llround(row.max * 1000));
      }
      for (const ProcessWindow& process : window.processes) {
        add("loss", {process.loss.shed, process.loss.late, wide(process.cupti_overhead_ns)});
        for (const InsideRow& row : process.inside) {
          add("inside" + std::to_string(row.range * 100 + row.name),
              {row.totals.calls, wide(row.totals.total_ns)});
        }
        for (const StreamRow& row : process.streams) add("stream", {row.totals.calls});
        for (const ShapeRow& row : process.shapes) add("shape", {row.calls});
        for (const Row& row : process.frame_periods) add("period", {row.histogram.count()});
      }
    }
  }
  for (const auto& [name, sum] : integrals)
    sums["integral" + std::to_string(name)] = std::llround(sum * 1000);
  return sums;
}

TEST_F(Capture, RollupsGiveTheSameSumsFromFewerSummaries) {
  // A new range every second, retired at once.
  std::vector<Record> records = {MadeUpRun::run_info(), MadeUpRun::names()};
  MadeUpRun made(5);
  for (NameId second = 0; second < 190; ++second) {
    records.emplace_back(
        NameList{{{100 + second, {NameKind::kRange, "frame " + std::to_string(second)}}}});
    Summary summary = made.summary(second);
    summary.windows[0].processes[0].rows.push_back(made.row(100 + second));
    records.emplace_back(summary);
    records.emplace_back(NameList{.retired = {100 + second}});
  }
  std::string bytes = store(records);
  const auto coarse = read<Tally>(kCoarse);
  EXPECT_EQ(coarse.damage, "");
  EXPECT_EQ(coarse.times_ns.size(), 3U + 10U);
  EXPECT_TRUE(std::ranges::is_sorted(coarse.times_ns));
  EXPECT_TRUE(coarse.rows == tally_of(records).rows);
  EXPECT_LT(coarse.names.size(), MadeUpRun::kNames + 11);
  EXPECT_EQ(sums_of(read(kCoarse)), sums_of(read()));

  const auto all_but_one = [](int64_t from_ns, int64_t) { return from_ns != 60 * kSecondNs; };
  EXPECT_EQ(read<Tally>({all_but_one}).times_ns.size(), 2U + 60U + 10U);

  // A roll-up does not stand for a minute that has lost a summary: both ways agree on what is
  // there.
  const std::vector<StoredBlock> blocks = blocks_of(bytes);
  ++bytes[std::ranges::find(blocks, BlockKind::kSummary, &StoredBlock::kind)->end - 1];
  write_file(path, bytes);
  EXPECT_EQ(read<Tally>(kCoarse).missing_windows, 1U);
  EXPECT_TRUE(read<Tally>(kCoarse).rows == read<Tally>().rows);
}

TEST_F(Capture, NoRollupKeepsAMinuteOfShortProcesses) {
  std::vector<Record> records = {MadeUpRun::run_info(), MadeUpRun::names()};
  MadeUpRun made(5);
  ProcessId id = 0;
  for (int second = 0; second < 70; ++second) {
    Summary summary = summary_of({.process = ++id}, second);
    for (int i = 0; i < 100; ++i)
      summary.windows[0].processes.push_back({.process = ++id, .rows = {made.row(1)}});
    records.emplace_back(summary);
  }
  store(records);
  const auto coarse = read(kCoarse);
  EXPECT_LT(coarse.all<Summary>().size(), 20U);
  for (const Summary& summary : coarse.all<Summary>())
    EXPECT_LT(summary.windows.at(0).processes.size(), 1200U);
  EXPECT_TRUE(read<Tally>(kCoarse).rows == tally_of(records).rows);
}

}  // namespace
}  // namespace jetprof::test
