// Captures of earlier and later versions, and jetprof.proto.

#include "support/child.h"
#include "tests/capture/capture_fixture.h"

namespace jetprof::test {
namespace {

using testing::HasSubstr;

TEST_F(Capture, SkipsWhatALaterVersionAdds) {
  const std::string start = store({MadeUpRun::run_info()});
  write_file(path, start + make_block(static_cast<BlockKind>(99), "new", {0, 1}) +
                       make_block(BlockKind::kEnd, "\x08\x02\xa8\x06\x01", {1, 1}));
  EXPECT_THAT(read().records,
              testing::ElementsAre(Record(MadeUpRun::run_info()), Record(RunEnd{1})));
}

// Made by version 0.1.0 from golden_records(). It is never made again: a new version of the format
// gets a new file.
std::string golden_path() { return source_path("tests/capture/golden/version1.jprof"); }

std::vector<Record> golden_records() {
  MadeUpRun made(2026);
  std::vector<Record> records = made.records(2);
  records.pop_back();
  for (int64_t second = 56; second < 61; ++second) records.emplace_back(made.summary(second));
  records.insert(records.end(), {Damage{2, "Two are lost."}, RunEnd{61 * kSecondNs, 130}});
  return records;
}

TEST_F(Capture, OpensTheGoldenFileOfVersion1) {
  RecordLog made;
  made.records = golden_records();
  path = golden_path();
  RecordLog log = read();
  EXPECT_TRUE(tally_of(log.records).rows == tally_of(made.records).rows);
  EXPECT_TRUE(read<Tally>(kCoarse).rows == tally_of(made.records).rows);
  EXPECT_EQ(read<Tally>(kCoarse).times_ns.size(), 2U);
  for (RecordLog* both : {&log, &made}) {
    std::erase_if(both->records,
                  [](const Record& record) { return std::holds_alternative<NameList>(record); });
  }
  EXPECT_EQ(log.records, made.records);
}

TEST_F(Capture, KeepsTheFieldsThatTheGoldenFileLacks) {
  std::vector<Record> records = MadeUpRun(7).records(0);
  ProcessInfo process = MadeUpRun::process();
  process.revision = 9;
  process.cupti_bytes = 5'000'000;
  process.gpu_gaps = {{0, 7}, {9}};
  process.gpus = {{.name = "first"}, {.name = "second", .index = 3}};
  records.back() = process;
  for (int64_t second = 0; second < 70; ++second) {
    const int64_t start_ns = second * kSecondNs;
    const MetricRow memory{Metric::kResidentMemory, kNoName, kNoName,
                           MetricSum::of(100.0 + static_cast<double>(second))};
    Window window{
        start_ns,
        kSecondNs,
        {{.process = 1, .metrics = {memory}}, {.process = 1, .metrics = {memory}, .gpu = 3}}};
    window.overlap.busy_ns = 7;
    if (second % 2 == 1) window.gpu_overlaps = {{0, {.busy_ns = 2}}, {3, {.busy_ns = 6}}};
    window.pauses = {5, {{start_ns, start_ns + 5}}};
    records.emplace_back(Summary{.time_ns = (second + 1) * kSecondNs, .windows = {window}});
  }
  store(records);
  for (const RecordLog& log : {read(), read(kCoarse)}) {
    EXPECT_EQ(log.all<ProcessInfo>().back(), process);
    MetricSum on_gpu_3;
    std::vector<GpuOverlap> overlaps;
    Pauses pauses;
    for (const Summary& summary : log.all<Summary>()) {
      for (const Window& window : summary.windows) {
        EXPECT_EQ(window.processes.at(1).gpu, 3);
        on_gpu_3.merge(window.processes.at(1).metrics.at(0).values);
        for (const GpuOverlap& each : window.overlap_by_gpu()) merge_into(overlaps, each);
        pauses.merge(window.pauses.value(), SIZE_MAX);
      }
    }
    EXPECT_EQ(on_gpu_3, (MetricSum{70, 70 * 134.5, 100, 169}));
    EXPECT_EQ(overlaps,
              (std::vector<GpuOverlap>{{0, {.busy_ns = 35 * 9}}, {3, {.busy_ns = 35 * 6}}}));
    EXPECT_TRUE(pauses.total_ns == 350 && pauses.spans.size() == 70);
  }
}

TEST(Proto, ProtocKnowsEveryFieldOfEveryBlock) {
  REQUIRE_FILE("/usr/bin/protoc");
  std::string bytes = contents(golden_path());
  bytes += make_block(RunInfo{.collect = CollectLevel::kLight});
  bytes += make_block(ProcessInfo{.gpu_status = GpuStatus::kSampling});
  bytes += make_block(ProcessInfo{.gpu_status = GpuStatus::kNotPreloaded});
  std::string text;
  for (const StoredBlock& block : blocks_of(bytes)) {
    const Outcome decoded =
        run({"/usr/bin/protoc", "--decode=jetprof.Frame", "-I", source_path("src/capture"),
             "jetprof.proto"},
            {.input = bytes.substr(block.begin + 12, block.end - block.begin - 12)});
    ASSERT_EQ(decoded.status, 0) << decoded.err;
    text += decoded.out;
  }
  // protoc prints a field that the .proto lacks under its number.
  EXPECT_THAT(text, testing::Not(testing::ContainsRegex("\n *[0-9]+[: ]")));
  for (const char* field :
       {"version: 1", "board: \"Jetson TX2\"", "start_wall_ns: 1700000000000000000", "value: 95.5",
        "collect: ALL_API", "gpu_status: TRACING", "registers_per_block: 32768", "kind: SENSOR",
        "domain: \"TensorRT\"", "time_ns: 61000000000", "peak_rss_bytes: 9437184", "rollup {",
        "trigger: \"deadline\"", "missing_windows: 2", "exit_status: 130", "collect: LIGHT",
        "gpu_status: SAMPLING", "gpu_status: NOT_PRELOADED"}) {
    EXPECT_THAT(text, HasSubstr(field));
  }
}

}  // namespace
}  // namespace jetprof::test
