#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>
#include <filesystem>
#include <numeric>

#include "capture/capture_file.h"
#include "capture/crc32c.h"
#include "capture/encoder.h"
#include "capture/ledger.h"
#include "support/child.h"
#include "support/files.h"
#include "support/record_log.h"
#include "tests/capture/made_up_run.h"

namespace jetprof::test {
namespace {

using testing::HasSubstr;

const ReadOptions kCoarse = {.coarse = [](int64_t, int64_t) { return true; }};

struct StoredBlock {
  size_t begin, end;
  BlockKind kind;
};

// By the lengths alone, as docs/format.md gives them.
std::vector<StoredBlock> blocks_of(std::string_view bytes) {
  std::vector<StoredBlock> blocks;
  for (size_t at = 0; at < bytes.size(); at = blocks.back().end) {
    uint32_t length = 0;
    std::memcpy(&length, &bytes[at + 8], sizeof length);
    blocks.push_back({at, at + 12 + length, parse_block(bytes.substr(at, 12 + length)).kind});
  }
  return blocks;
}

Tally tally_of(const std::vector<Record>& records) {
  Tally tally;
  for (const Record& record : records) tally.write(record);
  return tally;
}

Summary summary_of(ProcessWindow process, int64_t second = 0) {
  return {(second + 1) * kSecondNs, {}, {{second * kSecondNs, kSecondNs, {std::move(process)}}}};
}

TEST(Crc32c, GivesThePublishedValues) {
  // The catalogue's check value, and RFC 3720, B.4.
  std::string rising(32, 0);
  std::iota(rising.begin(), rising.end(), 0);
  for (const auto crc : {crc32c, crc32c_portable}) {
    EXPECT_EQ(crc("123456789"), 0xe3069283);
    EXPECT_EQ(crc(std::string(32, '\0')), 0x8a9136aa);
    EXPECT_EQ(crc(std::string(32, '\xff')), 0x62a8ab43U);
    EXPECT_EQ(crc(rising), 0x46dd794eU);
  }
}

TEST(Ledger, KnowsTheGapsWhateverTheOrder) {
  std::vector<uint64_t> numbers(200);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::erase_if(numbers, [](uint64_t n) { return n < 2 || (n >= 50 && n < 57); });
  std::shuffle(numbers.begin(), numbers.end(), std::mt19937(1));
  Ledger ledger;
  for (const uint64_t n : numbers) {
    const Span span{n, 1, 2 * n, 2, static_cast<int64_t>(n), static_cast<int64_t>(n) + 1};
    EXPECT_TRUE(ledger.add(span));
    EXPECT_FALSE(ledger.add(span));
  }
  EXPECT_THAT(ledger.gaps(),
              testing::ElementsAre(Span{0, 2, 0, 4, 0, 2}, Span{50, 7, 100, 14, 50, 57}));
}

TEST(Ledger, StaysBoundedAndStillCountsEveryMissingWindow) {
  Ledger ledger;
  for (uint64_t n = 0; n <= 40'000; n += 2) ledger.add({n, 1, n, 1});
  EXPECT_LE(ledger.spans().size(), Ledger::kMaxGaps);
  EXPECT_EQ(ledger.gaps().size() + ledger.given_up_windows(), 20'000U);
}

class Capture : public testing::Test {
 protected:
  std::string store(const std::vector<Record>& records) {
    CaptureWriter writer(path);
    for (const Record& record : records) writer.write(record);
    writer.close();
    return contents(path);
  }

  template <typename Sink = RecordLog>
  Sink read(const ReadOptions& options = {}) {
    Sink sink;
    read_capture(path, sink, options);
    return sink;
  }

  std::string refusal_of(std::string_view bytes) {
    write_file(path, bytes);
    try {
      read();
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  }

  TempDir dir;
  std::string path = dir / "a.jprof";
};

TEST_F(Capture, GivesBackWhatWasWritten) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    RecordLog written;
    written.records = MadeUpRun(seed).records(20);
    EXPECT_TRUE(looks_like_capture(store(written.records)));
    const RecordLog log = read();
    EXPECT_EQ(log.records.front(), written.records.front());
    EXPECT_EQ(log.all<ProcessInfo>(), written.all<ProcessInfo>());
    EXPECT_EQ(log.all<Summary>(), written.all<Summary>());
    EXPECT_EQ(log.all<Trace>(), written.all<Trace>());
    EXPECT_EQ(log.records.back(), written.records.back());
    EXPECT_TRUE(log.all<Damage>().empty());
    for (const NameList& list : log.all<NameList>()) {
      EXPECT_THAT(list.defined, testing::IsSubsetOf(MadeUpRun::names().defined));
    }
  }
}

TEST_F(Capture, KeepsExtremeValues) {
  Row wide{.name = 1, .bytes = UINT64_MAX};
  for (const int64_t duration_ns : {int64_t{0}, int64_t{63}, int64_t{64}, INT64_MAX - 127}) {
    wide.totals.add(duration_ns);
    wide.histogram.add(duration_ns);
  }
  Row heavy{.name = 2, .totals = {uint64_t{3} << 60, 9, 1, 7}};
  for (const uint32_t bucket : {1, 2, 7}) heavy.histogram.add_to_bucket(bucket, uint64_t{1} << 60);
  const Row all_shed{.name = 3, .totals = {5, 50, 10, 10}};
  Summary summary = summary_of({UINT32_MAX, {wide, heavy, all_shed, Row{.name = 4}}});
  summary.windows[0].processes[0].streams = {{kOtherStream, NameKind::kGraph, {}}};
  summary.windows[0].sensors = {{22, UINT32_MAX, -1e300, 1e300, 5e-324, 0.1, 1e18, INT64_MAX},
                                {23}};
  store({MadeUpRun::run_info(), MadeUpRun::names(), summary, Summary{}, Trace{}, RunEnd{}});
  const RecordLog log = read();
  EXPECT_THAT(log.all<Summary>(), testing::ElementsAre(summary, Summary{}));
  EXPECT_THAT(log.all<Trace>(), testing::ElementsAre(Trace{}));
  EXPECT_THAT(log.all<RunEnd>(), testing::ElementsAre(RunEnd{}));
}

TEST_F(Capture, AnImpossibleValueCostsNoOtherRow) {
  const Row sound = MadeUpRun(1).row(2);
  Summary summary = summary_of({1, {{.name = 1, .totals = {2, -5, 9, -1}}, sound}});
  summary.windows[0].sensors = {{22, 1, NAN, INFINITY, NAN, NAN, NAN, -1}};
  store({MadeUpRun::run_info(), MadeUpRun::names(), summary});
  const auto tally = read<Tally>();
  EXPECT_EQ(tally.damage, "");
  EXPECT_EQ(tally.rows.at("layer14/conv\xff").totals, sound.totals);
}

TEST_F(Capture, SplitsWhatNoBlockHolds) {
  MadeUpRun made(1);
  NameList names;
  ProcessWindow process{.process = 1, .loss = {1, 2, 3, 4}};
  for (NameId id = 1; id <= 20'000; ++id) {
    const std::string text = std::to_string(id * 2'654'435'761U);
    names.defined.emplace_back(id, Name{NameKind::kRange, text + std::string(90, text[1]) + text});
    process.rows.push_back({id, {id, id, 1, 1}});
    process.inside.push_back({id, 1, {1, 2, 2, 2}});
  }
  Summary summary = summary_of(process);
  summary.notes.resize(40, {1, NoteKind::kWarning, std::string(60'000, 'x')});
  const std::vector<Record> records = {made.run_info(), names, summary, made.trace(0, 15'000)};
  for (const StoredBlock& block : blocks_of(store(records))) {
    EXPECT_LE(block.end - block.begin, kEnvelopeBytes + kMaxPayloadBytes);
  }
  EXPECT_TRUE(read<Tally>().rows == tally_of(records).rows);

  const RecordLog log = read();
  size_t notes = 0, inside = 0;
  Loss loss;
  for (const Summary& piece : log.all<Summary>()) {
    notes += piece.notes.size();
    inside += piece.windows.at(0).processes.at(0).inside.size();
    loss.merge(piece.windows[0].processes[0].loss);
  }
  EXPECT_GT(log.all<Summary>().size(), 1U);
  EXPECT_EQ(notes, 40U);
  EXPECT_EQ(inside, 20'000U);
  EXPECT_EQ(loss, process.loss);
  std::vector<GpuEvent> gpu;
  for (const Trace& piece : log.all<Trace>())
    gpu.insert(gpu.end(), piece.gpu.begin(), piece.gpu.end());
  EXPECT_GT(log.all<Trace>().size(), 1U);
  EXPECT_TRUE(gpu == std::get<Trace>(records[3]).gpu);
}

TEST_F(Capture, CutAtAnyByteGivesAllItsWholeBlocks) {
  const std::string bytes = store(MadeUpRun(2).records(3));
  const std::vector<Summary> summaries = read().all<Summary>();
  const std::vector<StoredBlock> blocks = blocks_of(bytes);
  for (size_t size = bytes.size() - 1; size >= blocks[0].end; --size) {
    ASSERT_EQ(truncate(path.c_str(), static_cast<off_t>(size)), 0);
    const RecordLog log = read();
    const auto whole = std::ranges::count_if(blocks, [&](const StoredBlock& block) {
      return block.kind == BlockKind::kSummary && block.end <= size;
    });
    ASSERT_EQ(log.all<Summary>(), std::vector(summaries.begin(), summaries.begin() + whole));
    ASSERT_TRUE(std::holds_alternative<RunInfo>(log.records.at(0)));
    ASSERT_TRUE(log.all<RunEnd>().empty());
    const bool torn = std::ranges::find(blocks, size, &StoredBlock::end) == blocks.end();
    ASSERT_EQ(tally_of(log.records).damage.find("cut off") != std::string::npos, torn) << size;
  }
  for (size_t size = 1; size < blocks[0].end; ++size) {
    EXPECT_THAT(refusal_of(bytes.substr(0, size)), HasSubstr("cut off at its start"));
  }
}

TEST_F(Capture, ADamagedByteCostsOnlyItsBlock) {
  const std::string bytes = store(MadeUpRun(3).records(3));
  const std::vector<Summary> summaries = read().all<Summary>();
  size_t number = 0;
  for (const StoredBlock& block : blocks_of(bytes)) {
    std::vector<Summary> expected = summaries;
    const bool is_summary = block.kind == BlockKind::kSummary;
    if (is_summary) expected.erase(expected.begin() + static_cast<ptrdiff_t>(number++));
    for (size_t at = block.begin; at < block.end; at += at < block.begin + 24 ? 1 : 7) {
      std::string damaged = bytes;
      damaged[at] = static_cast<char>(damaged[at] ^ (1 << at % 8));
      unlink(path.c_str());
      write_file(path, damaged);
      ASSERT_TRUE(looks_like_capture(damaged));
      const RecordLog log = read();
      ASSERT_EQ(log.all<Summary>(), expected) << at;
      ASSERT_TRUE(std::holds_alternative<RunInfo>(log.records.at(0)));
      const Tally tally = tally_of(log.records);
      ASSERT_THAT(tally.damage, HasSubstr("damaged"));
      ASSERT_EQ(tally.missing_windows, is_summary ? 1U : 0U);
    }
  }
}

TEST_F(Capture, RowsWhoseNamesAreLostKeepTheirKinds) {
  std::string bytes =
      store({MadeUpRun::run_info(), MadeUpRun::names(), summary_of({1, {MadeUpRun(1).row(14)}})});
  ++bytes[blocks_of(bytes).at(2).end - 1];
  write_file(path, bytes);
  EXPECT_THAT(read().all<NameList>().at(0).defined,
              testing::ElementsAre(std::pair(14U, Name{NameKind::kApi, "[lost name 14]"})));
}

TEST_F(Capture, IgnoresRepeatsAndSaysWhereAGapIs) {
  const std::string bytes = store(MadeUpRun(4).records(10));
  std::string changed;
  int second = 0;
  for (const StoredBlock& block : blocks_of(bytes)) {
    if (block.kind == BlockKind::kSummary && ++second > 4 && second <= 7) continue;
    changed += bytes.substr(block.begin, block.end - block.begin);
  }
  write_file(path, changed + changed);
  auto tally = read<Tally>();
  EXPECT_EQ(tally.times_ns.size(), 7U);
  EXPECT_EQ(tally.missing_windows, 3U);
  EXPECT_EQ(tally.damage, "3 windows are missing, from 4 s to 7 s.\n");

  // What is missing is still known after the capture is written out again.
  store(read().records);
  EXPECT_EQ(read<Tally>().missing_windows, 3U);

  write_file(path, changed + bytes);
  tally = read<Tally>();
  EXPECT_EQ(tally.damage, "");
  EXPECT_TRUE(tally.rows == tally_of(MadeUpRun(4).records(10)).rows);
}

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

TEST_F(Capture, FollowsAFileAsItGrows) {
  const std::vector<Record> records = MadeUpRun(6).records(12);
  const std::string bytes = store(records);
  Tally tally;
  CaptureReader reader(tally);
  uint64_t offset = 0;
  for (size_t size = 0; size < bytes.size(); size += 333) {
    write_file(path, bytes.substr(0, size + 500));
    offset = reader.follow(path, offset, size);
    EXPECT_LE(offset, size);
  }
  EXPECT_EQ(reader.follow(path, offset), bytes.size());
  reader.finish();
  EXPECT_EQ(tally.damage, "");
  EXPECT_EQ(tally.times_ns, tally_of(records).times_ns);
  EXPECT_EQ(read_capture_head(path).run, MadeUpRun::run_info());
}

TEST_F(Capture, RefusesWhatItCannotRead) {
  const std::string first = store({MadeUpRun::run_info("a")});
  EXPECT_THAT(refusal_of(first + store({MadeUpRun::run_info("b")})), HasSubstr("another run"));
  EXPECT_THAT(refusal_of(""), HasSubstr("is empty"));
  EXPECT_THAT(refusal_of("RAM 1/2MB\n"), HasSubstr("not a jetprof capture"));
  EXPECT_THAT(refusal_of(make_block(Header{.version = 2})), HasSubstr("upgrade jetprof"));
  EXPECT_FALSE(looks_like_capture(std::string(512, 't') + first));
  EXPECT_THROW(CaptureWriter(dir / "no/such/folder"), Error);
  EXPECT_THROW(CaptureWriter("/dev/full").write(MadeUpRun::run_info()), Error);
}

TEST_F(Capture, IsFoundAtAnyDepthOfAFolder) {
  for (const char* name :
       {"b/c/d.jprof", "a.jprof", "b/notes.txt", "e.jprof/f.jprof", "lost+found/g.jprof"}) {
    write_file(dir / name, "");
  }
  std::filesystem::create_directory_symlink(dir.path(), dir / "b/loop");
  EXPECT_THAT(captures_under(dir.path()),
              testing::ElementsAre(path, dir / "b/c/d.jprof", dir / "e.jprof/f.jprof"));
  EXPECT_THAT(captures_under(dir / "absent"), testing::IsEmpty());
  EXPECT_THROW(captures_under(dir / "b/notes.txt"), Error);
}

TEST_F(Capture, SkipsWhatALaterVersionAdds) {
  const std::string start = store({MadeUpRun::run_info()});
  write_file(path, start + make_block(static_cast<BlockKind>(99), "new", {0, 1}) +
                       make_block(BlockKind::kEnd, "\x08\x02\xa8\x06\x01", {1, 1}));
  EXPECT_THAT(read().records,
              testing::ElementsAre(Record(MadeUpRun::run_info()), Record(RunEnd{1})));
}

TEST_F(Capture, AnInvalidBlockWithARightChecksumIsLeftOut) {
  // One window that claims 2^21 sensors.
  const std::string huge("\x1a\x05\x20\x80\x80\x80\x01");
  write_file(path, store({MadeUpRun::run_info()}) +
                       make_block(BlockKind::kSummary, huge, {0, 1, 0, 1}) +
                       make_block(RunEnd{}, {1, 1, 1, 0}));
  for (const ReadOptions& options : {ReadOptions(), kCoarse}) {
    const auto tally = read<Tally>(options);
    EXPECT_THAT(tally.damage, HasSubstr("too many rows"));
    EXPECT_EQ(tally.missing_windows, 1U);
    EXPECT_TRUE(tally.ended);
  }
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
  CaptureWriter writer(path);
  for (const Record& record : records) writer.write(record);
  writer.close();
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
  const std::string bytes = contents(golden_path());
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
        "trigger: \"deadline\"", "missing_windows: 2", "exit_status: 130"}) {
    EXPECT_THAT(text, HasSubstr(field));
  }
}

}  // namespace
}  // namespace jetprof::test
