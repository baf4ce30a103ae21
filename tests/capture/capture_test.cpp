#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "capture/segment.h"
#include "tests/capture/capture_fixture.h"

namespace jetprof::test {
namespace {

using testing::HasSubstr;

TEST(RunContext, StaysBoundedWhenTheEndsOfProcessesNeverCome) {
  RunContext context;
  for (ProcessId id = 1; id <= 3 * kMostLiveProcesses; ++id) context.update(ProcessInfo{.id = id});
  EXPECT_EQ(context.processes().size(), kMostLiveProcesses);
  EXPECT_TRUE(context.processes().contains(3 * kMostLiveProcesses));
}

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

}  // namespace
}  // namespace jetprof::test
