#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <sstream>

#include "analysis/history.h"
#include "analysis/notices.h"
#include "report/json/json_report.h"
#include "report/nvprof/nvprof_report.h"
#include "report/text/text_diff.h"
#include "tests/analysis/simulated_run.h"
#include "text/columns.h"
#include "text/text.h"

namespace jetprof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Row row_of(NameId name, int64_t duration_ns, uint64_t calls = 1) {
  Row row{name, {calls, duration_ns * static_cast<int64_t>(calls), duration_ns, duration_ns}};
  row.histogram.add_to_bucket(Histogram::bucket_of(duration_ns), calls);
  return row;
}

Summary second(int64_t n, ProcessWindow process) {
  return {.time_ns = (n + 1) * kSecondNs,
          .windows = {{n * kSecondNs, kSecondNs, {std::move(process)}}}};
}

const ProfileRow& row_named(const std::vector<ProfileRow>& rows, std::string_view title) {
  const auto found = std::ranges::find(rows, title, &ProfileRow::title);
  if (found == rows.end()) throw std::runtime_error("No row " + std::string(title));
  return *found;
}

// With line breaks and indents undone.
std::string flowing(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  text.erase(
      std::unique(text.begin(), text.end(), [](char a, char b) { return a == ' ' && b == ' '; }),
      text.end());
  return text;
}

const NameList kNames = {{{1, {NameKind::kKernel, "k"}},
                          {2, {NameKind::kRange, "step"}},
                          {3, {NameKind::kApi, "cudaLaunchKernel"}}}};

TEST(ProfileBuilder, GivesTheSameForSummariesInAnyOrder) {
  SimulatedRun run;
  run.frames(40);
  std::vector<Record> records = run.finish();
  const ProfileOptions options{.frame = "frame", .max_slots = 16};
  const Profile in_order = profile_of(records, options);
  const auto summaries = std::stable_partition(
      records.begin(), records.end(),
      [](const Record& record) { return !std::holds_alternative<Summary>(record); });
  std::shuffle(summaries, records.end(), std::mt19937(7));
  const Profile shuffled = profile_of(records, options);

  EXPECT_EQ(row_named(shuffled.gpu, "resize").totals.calls, 1200U);
  EXPECT_EQ(text_report(make_report(shuffled)), text_report(make_report(in_order)));
  EXPECT_EQ(shuffled.timeline.slot_ns, 4 * kSecondNs);
  ASSERT_EQ(shuffled.timeline.slots.size(), 10U);
  for (size_t i = 0; i < 10; ++i) {
    EXPECT_EQ(shuffled.timeline.slots[i].frames.calls, 120U);
    EXPECT_EQ(shuffled.timeline.gpu[0].slots[i].calls, 120U);
    EXPECT_EQ(shuffled.timeline.slots[i].covered_ns, shuffled.timeline.slots[i].span.duration_ns());
  }
}

TEST(ProfileBuilder, MergesANameThatCameBackUnderAnotherId) {
  const Profile profile =
      profile_of({kNames, second(0, {1, {row_of(1, 100)}}),
                  NameList{{{70'000, {NameKind::kKernel, "k"}}}, {1}},
                  second(1, {2, {row_of(70'000, 300)}}), RunEnd{2 * kSecondNs}});
  ASSERT_EQ(profile.gpu.size(), 1U);
  EXPECT_EQ(profile.gpu[0].totals, (Totals{2, 400, 100, 300}));
  EXPECT_TRUE(profile.complete);
}

TEST(ProfileBuilder, CountsCallsWithoutANameAsDropped) {
  const Profile profile = profile_of({second(0, {1, {row_of(9, 100, 5)}}), RunEnd{kSecondNs}});
  EXPECT_EQ(profile.loss.dropped, 5U);
  EXPECT_FALSE(profile.complete);
}

TEST(ProfileBuilder, NumberedFramesCrowdOutNeitherALateKernelNorARareRange) {
  constexpr int64_t kSeconds = 6000;
  ProfileBuilder builder({.max_rows = 512, .max_inside = 1024});
  builder.write(kNames);
  builder.write(
      NameList{{{4, {NameKind::kKernel, "late"}}, {5, {NameKind::kRange, "relocalize"}}}});
  NameId next_id = 100;
  for (int64_t n = 0; n < kSeconds; ++n) {
    ProcessWindow window{1, {row_of(1, 1000, 10)}};
    NameList names;
    for (int i = 0; i < 10; ++i, ++next_id) {
      names.defined.push_back({next_id, {NameKind::kRange, "frame " + std::to_string(next_id)}});
      window.rows.push_back(row_of(next_id, 5000));
      window.inside.push_back({next_id, 1, {1, 1000, 1000, 1000}});
    }
    if (n >= kSeconds / 2) window.rows.push_back(row_of(4, 50'000));
    // Several quotas of numbered names pass between two of its calls.
    if (n >= kSeconds / 2 && n % 300 == 0) {
      window.rows.push_back(row_of(5, 7));
      window.inside.push_back({5, 4, {1, 50'000, 50'000, 50'000}});
    }
    builder.write(names);
    builder.write(second(n, window));
    NameList retired;
    for (const auto& [id, name] : names.defined) retired.retired.push_back(id);
    builder.write(retired);
  }
  const Profile profile = builder.finish();

  EXPECT_LE(profile.ranges.size(), 512U);
  EXPECT_LE(profile.timeline.slots.size(), 256U);
  EXPECT_EQ(row_named(profile.gpu, "late").totals.calls, 3000U);
  EXPECT_EQ(row_named(profile.ranges, "relocalize").totals.calls, 10U);
  EXPECT_EQ(row_named(profile.ranges, "relocalize").gpu_ns, 500'000);
  EXPECT_GT(row_named(profile.ranges, kOtherName).totals.calls, 59'000U);
  Totals all;
  int64_t gpu_ns = 0;
  for (const ProfileRow& range : profile.ranges) {
    all.merge(range.totals);
    gpu_ns += range.gpu_ns;
  }
  EXPECT_EQ(all.calls, 60'010U);
  EXPECT_EQ(all.total_ns, int64_t{60'000} * 5000 + 70);
  EXPECT_EQ(gpu_ns, 60'000 * 1000 + 500'000);
  EXPECT_EQ(profile.timeline.gpu[0].title, "late");
}

TEST(ProfileBuilder, FoldsNumberedFramesWithinAMinuteButKeepsNumberedLayers) {
  constexpr NameId kLayers = 2000;
  ProfileBuilder builder;
  NameList layers;
  for (NameId id = 1; id <= kLayers; ++id)
    layers.defined.push_back({id, {NameKind::kRange, "layer " + std::to_string(id)}});
  builder.write(layers);
  NameId next_id = kLayers + 1;
  for (int64_t n = 0; n < 100; ++n) {
    ProcessWindow window{1};
    for (NameId id = 1; id <= kLayers; ++id) window.rows.push_back(row_of(id, 10));
    for (int i = 0; i < 30; ++i, ++next_id) {
      builder.write(NameList{{{next_id, {NameKind::kRange, "frame " + std::to_string(next_id)}}}});
      window.rows.push_back(row_of(next_id, 5));
    }
    builder.write(second(n, window));
    if (n % 7 == 0) {
      ASSERT_LE(builder.snapshot().ranges.size(), kLayers + 1024) << n;
    }
  }
  const Profile profile = builder.finish();
  EXPECT_EQ(std::ranges::count_if(profile.ranges,
                                  [](const ProfileRow& row) {
                                    return row.title.starts_with("layer") &&
                                           row.totals.calls == 100;
                                  }),
            kLayers);
}

TEST(ProfileBuilder, FoldedKernelsAndRangesKeepTheGpuTimeOfTheirRanges) {
  ProfileBuilder builder({.max_rows = 64, .max_inside = 16});
  builder.write(kNames);
  for (NameId id = 10; id < 1010; ++id) {
    builder.write(NameList{{{id, {NameKind::kKernel, "jit_" + std::to_string(id)}}}});
    builder.write(second(id, {1, {row_of(id, 3), row_of(2, 9)}, {{2, id, {1, 3, 3, 3}}}}));
  }
  const Profile snapshot = builder.snapshot();
  EXPECT_EQ(text_report(make_report(builder.finish())), text_report(make_report(snapshot)));
  EXPECT_LE(snapshot.gpu.size(), 64U);
  EXPECT_EQ(snapshot.gpu_totals(), (Totals{1000, 3000, 3, 3}));
  EXPECT_EQ(snapshot.ranges[0].gpu_ns, 3000);
  EXPECT_LE(snapshot.ranges[0].inside.size(), 16U);
}

TEST(ProfileBuilder, FollowsAKernelThatGrowsLargeAndKnowsSinceWhen) {
  ProfileBuilder builder;
  NameList names;
  for (NameId id = 1; id <= 40; ++id)
    names.defined.push_back({id, {NameKind::kKernel, std::to_string(id)}});
  builder.write(names);
  for (int64_t n = 0; n < 20; ++n) {
    ProcessWindow window{1};
    for (NameId id = 1; id < 40; ++id) window.rows.push_back(row_of(id, 1000));
    window.rows.push_back(row_of(40, n < 10 ? 1 : 1'000'000));
    builder.write(second(n, window));
  }
  const RowSeries top = builder.finish().timeline.gpu.at(0);
  EXPECT_EQ(top.title, "40");
  EXPECT_EQ(top.first_slot, 11U);
  EXPECT_EQ(top.slots[19].total_ns, 1'000'000);
}

TEST(ProfileBuilder, ASpanTakesWholeWindowsAndSaysWhich) {
  SimulatedRun run;
  run.frames(10);
  const Profile profile = run.profile({.span = {2300 * kMillisecondNs, 6700 * kMillisecondNs}});
  EXPECT_EQ(profile.span, (TimeSpan{2 * kSecondNs, 7 * kSecondNs}));
  EXPECT_EQ(profile.ranges[0].totals.calls, 150U);
  EXPECT_EQ(profile.sensors.at("power.total").samples, 50U);
}

TEST(ProfileBuilder, ASpanListsOnlyItsOwnSnapshots) {
  std::vector<Record> records = {RunEnd{9 * kSecondNs}};
  for (const uint32_t n : {1U, 2U, 3U})
    records.emplace_back(Trace{.snapshot = n, .trigger_ns = 3 * kSecondNs * n});
  EXPECT_EQ(profile_of(records).snapshots.size(), 3U);
  const Profile span = profile_of(records, {.span = {4 * kSecondNs, 8 * kSecondNs}});
  ASSERT_EQ(span.snapshots.size(), 1U);
  EXPECT_EQ(span.snapshots[0].number, 2U);
}

TEST(ProfileBuilder, LaysRunsEndToEndAndTellsHowEachEnded) {
  ProfileBuilder builder;
  int64_t minute = 0;
  for (const auto& [boot, clean] :
       {std::pair{"a", false}, {"b", false}, {"b", true}, {"b", false}}) {
    RunInfo info = SimulatedRun::default_info();
    info.id = std::to_string(minute);
    info.device.boot_id = boot;
    *info.start_wall_ns += minute++ * 60 * kSecondNs;
    SimulatedRun run(info);
    run.frames(4);
    run.readings["voltage.input"] = 4400 + static_cast<double>(minute);
    run.idle(1.5);
    for (const Record& record : run.finish(clean)) builder.write(record);
  }
  const Profile profile = builder.finish();
  EXPECT_EQ(profile.ranges[0].totals.calls, 480U);
  EXPECT_FALSE(profile.complete);
  EXPECT_EQ(ending_of(profile, 0), Ending::kReboot);
  EXPECT_EQ(ending_of(profile, 1), Ending::kKilled);
  EXPECT_EQ(ending_of(profile, 2), Ending::kClean);
  EXPECT_EQ(ending_of(profile, 3), Ending::kUnknown);
  EXPECT_EQ(profile.runs[1].last_readings.at("voltage.input"), 4402);
  EXPECT_TRUE(profile.runs[2].last_readings.empty());
}

TEST(Completeness, TimePastTheWatermarkIsPendingAndNotIdle) {
  std::vector<Record> records = {kNames, ProcessInfo{.id = 1, .gpu_status = GpuStatus::kTracing}};
  for (int64_t n = 0; n < 10; ++n) {
    // As a collector sends it: rows up to the watermark, and busy time up to 2 s before.
    Summary summary = second(n, {1, {row_of(n < 6 ? 1 : 3, kSecondNs / 2)}});
    summary.windows[0].overlap.busy_ns = n < 4 ? kSecondNs / 2 : 0;
    summary.gpu_watermark_ns = 6 * kSecondNs;
    records.emplace_back(summary);
  }
  const Profile profile = profile_of(records);
  EXPECT_FALSE(profile.complete);
  EXPECT_FALSE(profile.timeline.slots[3].gpu_pending);
  EXPECT_TRUE(profile.timeline.slots[4].gpu_pending);
  EXPECT_THAT(text_report(make_report(profile)), HasSubstr("GPU data from 4s to 10s is pending"));
  EXPECT_THAT(text_report(make_report(profile)),
              Not(HasSubstr("% of the time")));  // Under half is known.
  EXPECT_THAT(text_report(make_report(profile_of(records, {.span = {0, 7 * kSecondNs}}))),
              HasSubstr("50.0% of the time"));
}

TEST(Completeness, NamesTheSpanThatAKilledProcessLacksAndAnyDamage) {
  const ProcessInfo killed{.id = 1,
                           .revision = 2,
                           .pid = 42,
                           .name = "app",
                           .state = ProcessState::kVanished,
                           .gpu_missing_from_ns = 2 * kSecondNs,
                           .end_ns = 3 * kSecondNs};
  const Profile profile =
      profile_of({killed, ProcessInfo{.id = 1, .revision = 1}, RunEnd{5 * kSecondNs}});
  EXPECT_FALSE(profile.complete);
  EXPECT_THAT(text_report(make_report(profile)),
              HasSubstr("app (pid 42) from 2s to 3s is missing"));

  const Profile damaged = profile_of({Damage{3, "Three seconds are gone."}, RunEnd{kSecondNs}});
  EXPECT_FALSE(damaged.complete);
  EXPECT_THAT(flowing(json_report(make_report(damaged))), HasSubstr(R"("missing_windows": 3)"));
  EXPECT_THAT(text_report(make_report(damaged)), HasSubstr("Three seconds are gone."));
  EXPECT_EQ(to_string(why_no_gpu_data(damaged).value().cause), "missing");
}

TEST(Notices, SayWhyThereIsNoGpuData) {
  for (const auto& [status, reason, words] :
       {std::tuple{GpuStatus::kNoCuda, "no_cuda", "no CUDA in the program"},
        {GpuStatus::kNoLibrary, "no_libcupti", "No libcupti"},
        {GpuStatus::kNeedsRoot, "needs_root", "run --sudo"},
        {GpuStatus::kOtherProfiler, "other_profiler", "Another profiler is attached"},
        {GpuStatus::kNoDriver, "no_driver", "no CUDA driver"},
        {GpuStatus::kNotAsked, "not_asked", "--collect gpu"},
        {GpuStatus::kTracing, "no_work", "no kernel, copy or memset"}}) {
    // The first process is a shell that starts the real one.
    const Profile profile =
        profile_of({kNames, ProcessInfo{.id = 1}, ProcessInfo{.id = 2, .gpu_status = status},
                    second(0, {2, {row_of(2, 100)}}), RunEnd{kSecondNs}});
    EXPECT_THAT(flowing(text_report(make_report(profile))), HasSubstr(words));
    EXPECT_THAT(nvprof_summary(make_report(profile)), HasSubstr(words));
    const std::string json = json_report(make_report(profile));
    EXPECT_THAT(json, HasSubstr(std::string(R"("reason": ")") + reason));
    const bool known = status == GpuStatus::kNoCuda || status == GpuStatus::kTracing;
    EXPECT_EQ(json.find(R"("gpu_ns": 0)") != std::string::npos, known) << reason;
  }
}

TEST(Notices, WarnOfLaunchesWithoutKernelsAndPassOnTheCollectorsWarningsOnce) {
  Summary summary = second(0, {1, {row_of(3, 100, 12)}});
  summary.notes = {{0, NoteKind::kWarning, "The disk is full."},
                   {5, NoteKind::kWarning, "The disk is full."}};
  const ProcessInfo traced{.id = 1, .gpu_status = GpuStatus::kTracing};
  EXPECT_THAT(warnings(profile_of({kNames, traced, summary, RunEnd{kSecondNs}})),
              ElementsAre(HasSubstr("12 launches but no kernel"), "The disk is full."));
  EXPECT_THAT(warnings(profile_of({kNames, traced, second(0, {1, {row_of(1, 5), row_of(3, 5)}})})),
              ElementsAre());
}

TEST(Percentiles, AreMarkedPartialWhenEventsWereShed) {
  Row row = row_of(2, 1000, 10);
  const Profile whole = profile_of({kNames, second(0, {1, {row}})});
  EXPECT_EQ(whole.ranges[0].percentile_ns(0.99), 1000);  // Not the middle of its bucket.
  EXPECT_THAT(json_report(make_report(whole)), Not(HasSubstr("partial")));
  row.totals.merge({5, 5000, 1000, 1000});
  const Profile shed =
      profile_of({kNames, second(0, {.process = 1, .rows = {row}, .loss = {.shed = 5}})});
  EXPECT_THAT(json_report(make_report(shed)), HasSubstr(R"("partial": true)"));
  EXPECT_THAT(text_report(make_report(shed)), HasSubstr("~1.00 us"));
}

TEST(Reports, KeepNamesPlainAndFitTheirWidth) {
  const std::vector<std::string> texts = {
      "</script><b>",
      "=1+1",
      "a\"b\\",
      "\x1b[2J\xff\n",
      std::string(3000, 'x'),
      "推論推論推論推論推論推論推論推論推論推論推論推論推論推論推論推論",
      ""};
  RunInfo info = SimulatedRun::default_info();
  info.command = info.device.name = info.tags[texts[3]] = texts[3] + texts[4];
  NameList names;
  ProcessWindow window{1};
  for (const std::string& text : texts) {
    for (const NameKind kind :
         {NameKind::kKernel, NameKind::kApi, NameKind::kMark, NameKind::kRange}) {
      const auto id = static_cast<NameId>(names.defined.size() + 1);
      names.defined.push_back({id, {kind, text, kind == NameKind::kRange ? text : ""}});
      window.rows.push_back(row_of(id, 123'456'789, 1'000'000'000));
      window.inside.push_back({4, id, window.rows.back().totals});
    }
  }
  const Profile profile =
      profile_of({info, names, ProcessInfo{.id = 1, .name = texts[3]}, second(0, window)},
                 {.frame = texts[3], .by_process = true});
  const Diff diff = diff_profiles(profile_of({}), profile);
  for (const size_t columns : {80, 100, 160}) {
    const TextOptions options{
        .columns = columns, .by_process = true, .by_range = true, .by_device = true};
    std::istringstream lines(text_report(make_report(profile), options) +
                             text_diff(diff, {}, options));
    for (std::string line; std::getline(lines, line);) {
      EXPECT_EQ(printable(line), line);
      EXPECT_LE(width_of(line), columns) << line;
    }
  }
  for (std::string text : {json_report(make_report(profile), {true, true, true}), json_diff(diff),
                           nvprof_summary(make_report(profile))}) {
    std::erase(text, '\n');
    EXPECT_EQ(printable(text), text);
  }
  const std::string csv = nvprof_summary(make_report(profile), {.csv = true});
  EXPECT_THAT(csv, HasSubstr(R"(,"'=1+1")"));
  EXPECT_THAT(csv, HasSubstr(R"(,"a""b\")"));
}

TEST(Reports, KeepNamesTextOnTheMessageLinesOfCsv) {
  Report report;
  report.warnings = {"a; @b"};
  ReportRow& range = report.ranges.emplace_back();
  range.name.domain = "d,";
  range.title = "a,=1+1,b";
  range.calls = 1;
  const std::string csv = nvprof_summary(report, {.csv = true});
  for (const char* line : {"Warning: a; '@b\n", "Domain \"d,'\"\n", "Range \"a,'=1+1,b\"\n"}) {
    EXPECT_THAT(csv, HasSubstr(line));
  }
  EXPECT_THAT(nvprof_summary(report), HasSubstr("Range \"a,=1+1,b\"\n"));
}

TEST(Reports, SayInNvprofsLayoutThatCountersCostApiCalls) {
  Report report;
  report.gpu.emplace_back();
  EXPECT_THAT(nvprof_summary(report), Not(HasSubstr("left out")));
  report.gpu[0].counters = KernelCounters{1};
  EXPECT_THAT(nvprof_summary(report), HasSubstr("API calls that --metrics held up are left out"));
}

TEST(Reports, NestRangesAndSurviveRangesThatHoldEachOther) {
  const NameList names = {{{1, {NameKind::kRange, "outer"}},
                           {2, {NameKind::kRange, "inner"}},
                           {3, {NameKind::kRange, "ping"}},
                           {4, {NameKind::kRange, "pong"}}}};
  const Totals once{1, 5, 5, 5};
  const std::string text = text_report(make_report(
      profile_of({names, second(0, {1,
                                    {row_of(1, 9), row_of(2, 5), row_of(3, 5), row_of(4, 5)},
                                    {{1, 2, once}, {3, 3, once}, {3, 4, once}, {4, 3, once}}})})));
  EXPECT_THAT(text, HasSubstr("9 ns  outer\n"));
  EXPECT_THAT(text, HasSubstr("5 ns    inner\n"));
  EXPECT_THAT(text, HasSubstr("5 ns  ping\n"));
  EXPECT_THAT(text, HasSubstr("5 ns    pong\n"));
}

TEST(Reports, DoNotDateAFrameByTheClockOfAnotherRun) {
  Profile profile = profile_of({SimulatedRun::default_info(), RunEnd{kSecondNs},
                                RunInfo{.id = "no clock"}, RunEnd{kSecondNs}});
  std::vector<NamedWorstFrame>& worst = profile.frame.emplace().worst;
  worst.resize(2);
  worst[0].start_ns = kSecondNs / 2;
  worst[1].start_ns = 3 * kSecondNs / 2;
  const std::vector<WorstFrameReport> frames = explain_worst_frames(profile);
  EXPECT_EQ(frames.at(0).wall_ns, profile.run.start_wall_ns.value() + kSecondNs / 2);
  EXPECT_FALSE(frames.at(1).wall_ns);
}

TEST(Reports, SayOfCopiesOnlyWhatWasMeasured) {
  const auto copies = [](std::string name, Row row) {
    row.bytes = row.pageable_bytes = 2000;
    row.pageable_calls = 1;
    return flowing(text_report(make_report(profile_of(
        {NameList{{{1, {NameKind::kMemcpy, std::move(name)}}}}, second(0, {1, {row}})}))));
  };
  Row row = row_of(1, 1000);
  EXPECT_THAT(copies("[CUDA memcpy HtoD]", row), HasSubstr("HtoD 2.00 kB at 2.00 GB/s; 1 of 1"));
  EXPECT_THAT(copies("[CUDA memcpy]", row), HasSubstr("Copies [CUDA memcpy] 2.00 kB at"));
  EXPECT_THAT(copies("[other]", row_of(1, 0)), HasSubstr("Copies [other] 2.00 kB; 1 of 1"));
  row.totals.add(1000);  // Shed.
  EXPECT_THAT(copies("[CUDA memcpy HtoD]", row),
              HasSubstr("HtoD at least 2.00 kB; at least 1 of 2 use"));
}

TEST(Reports, DoNotGiveOneAgentsMemoryAsThatOfAll) {
  const auto report = [](uint64_t other_bytes) {
    return flowing(
        text_report(make_report(profile_of({ProcessInfo{.id = 1, .agent_bytes = 9'000'000},
                                            ProcessInfo{.id = 2, .agent_bytes = other_bytes}}))));
  };
  EXPECT_THAT(report(9'000'000), HasSubstr("added up to 9.00 MB to each"));
  EXPECT_THAT(report(2'000'000), HasSubstr("added up to 9.00 MB to each"));
}

}  // namespace
}  // namespace jetprof::test
