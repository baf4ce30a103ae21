// Each rule on simulated runs: what raises it, and what must not.

#include "analysis/findings/findings.h"

#include <gmock/gmock.h>

#include <functional>

#include "tests/analysis/simulated_run.h"

namespace jetprof::test {
namespace {

using testing::HasSubstr;

// After 20 s of normal running, `change` goes over the line if its flag is set, and stops just
// short of it otherwise.
struct Cause {
  FindingKind kind;
  std::function<void(SimulatedRun&, bool)> change;
  const char* evidence;
  double from_s = 20;
};

void PrintTo(const Cause& cause, std::ostream* out) { *out << to_string(cause.kind); }

std::vector<Cause> causes() {
  const auto reading = [](const char* name, double over, double near_miss) {
    return [=](SimulatedRun& run, bool raise) { run.readings[name] = raise ? over : near_miss; };
  };
  return {
      {FindingKind::kThermalThrottle,
       [](SimulatedRun& run, bool raise) {
         // Settles at 96 °C in the near miss.
         const double share = (run.board.gpu_celsius() - 35) / 45;
         run.board.set_cooling({raise ? 104 : 96 - share, 1, 0.2});
       },
       "the board throttles at 99 °C"},
      {FindingKind::kOverCurrent, reading("oc3.events", 391, 379), "oc3.events rose by 12"},
      {FindingKind::kLowVoltage, reading("voltage.input", 4620, 4800), "fell to 4.62 V"},
      {FindingKind::kPowerModeChange,
       [](SimulatedRun& run, bool raise) {
         run.note(NoteKind::kPowerMode, raise ? "7W" : "15W");
         if (raise) run.gpu_ms = 15;
       },
       "from 15W to 7W. Frames took 19.0 ms instead of 14.0 ms"},
      {FindingKind::kGovernorLowClock,
       [](SimulatedRun& run, bool raise) {
         run.readings["gpu.clock"] = 306;
         run.readings["gpu.clock_max"] =
             raise ? 624 : 408;  // A low cap is not the governor's doing.
       },
       "at 306 MHz, unthrottled, and is allowed 624 MHz"},
      {FindingKind::kMemoryBandwidth,
       [](SimulatedRun& run, bool raise) {
         run.readings["emc.load"] = 85;
         run.readings["emc.clock"] = raise ? 2133 : 665;
       },
       "load averaged 85%"},
      {FindingKind::kCpuBound,
       [](SimulatedRun& run, bool raise) {
         run.readings["cpu0.load"] = 99;
         run.untraced_gpu_load = raise ? 0 : 25;
       },
       "core was at 99% while the GPU worked 30% of the time. The GPU waited for camera (pid 101)"},
      {FindingKind::kGpuContention,
       [](SimulatedRun& run, bool raise) { run.untraced_gpu_load = raise ? 60 : 25; },
       "load was 90%, but the profiled work ran only 30%"},
      {FindingKind::kGpuContention,
       [](SimulatedRun& run, bool raise) {
         run.cpu_ms = raise ? 1 : 4;
         run.rival_gpu_ms = raise ? 22 : 10;
       },
       "other processes"},
      {FindingKind::kMemoryGrowth,
       [](SimulatedRun& run, bool raise) {
         for (int step = 0; step < 24; ++step) {
           // The near miss gains as much, all at once.
           run.readings["ram.used"] = raise       ? 2000 + 20 * step
                                      : step < 12 ? 2000 + step
                                                  : 2480 + step;
           run.frames(10);
         }
       },
       "MB an hour", 28},
      {FindingKind::kUnexplainedSlowdown,
       [](SimulatedRun& run, bool raise) { run.cpu_ms = raise ? 8 : 5.4; },
       "Frames took 18.0 ms instead of 14.0 ms"},
  };
}

class EachFinding : public testing::TestWithParam<Cause> {
 protected:
  static Findings findings(bool raise) {
    SimulatedRun run;
    run.frames(20);
    GetParam().change(run, raise);
    run.frames(20);
    return find_findings(run.profile());
  }
};

TEST_P(EachFinding, IsRaisedAloneWithItsSpanAndEvidence) {
  const std::vector<Finding> found = findings(true).found;
  ASSERT_EQ(found.size(), 1U) << (found.empty() ? "" : found.back().evidence);
  EXPECT_EQ(to_string(found[0].kind), to_string(GetParam().kind));
  EXPECT_NEAR(static_cast<double>(found[0].span.from_ns) / 1e9, GetParam().from_s, 1.01);
  EXPECT_THAT(found[0].evidence, HasSubstr(GetParam().evidence));
}

TEST_P(EachFinding, IsCheckedButNotRaisedByANearMiss) {
  const Findings near_miss = findings(false);
  for (const Finding& finding : near_miss.found) ADD_FAILURE() << finding.evidence;
  for (const NotChecked& each : near_miss.not_checked)
    EXPECT_NE(each.kind, GetParam().kind) << each.reason;
}

INSTANTIATE_TEST_SUITE_P(, EachFinding, testing::ValuesIn(causes()), [](const auto& test) {
  return std::string(to_string(test.param.kind)) + "_" + std::to_string(test.index);
});

TEST(Findings, AreAllListedAsNotCheckedWithoutInputs) {
  const Findings findings = find_findings(profile_of({RunEnd{3600 * kSecondNs}}));
  EXPECT_TRUE(findings.found.empty());
  EXPECT_EQ(findings.not_checked.size(), kFindingKinds);
}

TEST(Findings, NeverComeFromGpuTimeThatIsPending) {
  SimulatedRun run;
  run.frames(20);
  run.untraced_gpu_load = 60;
  run.frames(20);
  std::vector<Record> records = run.finish(false);
  EXPECT_EQ(find_findings(profile_of(records)).found.size(), 1U);
  records.emplace_back(Summary{.time_ns = 40 * kSecondNs, .gpu_watermark_ns = 20 * kSecondNs});
  EXPECT_TRUE(find_findings(profile_of(records)).found.empty());
}

TEST(Findings, TellASaggingBatteryFromOneThatRunsDown) {
  SimulatedRun run;
  for (int second = 0; second < 120; ++second) {
    run.readings["voltage.input"] = second == 100 ? 10'500 : 16'800 - 30 * second;
    run.idle(1);
  }
  const std::vector<Finding> found = find_findings(run.profile({})).found;
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].span, (TimeSpan{100 * kSecondNs, 101 * kSecondNs}));
}

TEST(Findings, SeeALeakThatEndedInAKillButNotASlowLoad) {
  for (const bool killed : {true, false}) {
    SimulatedRun run;
    for (int step = 0; step < 120; ++step) {
      run.readings["ram.used"] = step < 40 ? 2000 + 100 * step : killed ? 1000 : 5900;
      run.idle(10);
    }
    EXPECT_EQ(find_findings(run.profile({})).found.size(), killed ? 1U : 0U);
  }
}

TEST(Findings, SeeASlowdownWithNoFrameNamedButNotANewMixOfKernels) {
  for (const bool slower : {true, false}) {
    SimulatedRun run;
    for (int i = 0; i < 1200; ++i) {
      run.kernel("small", i >= 800 && slower ? 1.5 : 1);
      for (int n = 0; n < (i >= 800 && !slower ? 3 : 1); ++n)
        run.kernel("large", i >= 800 && slower ? 7.5 : 5);
      run.idle(0.02);
    }
    const std::vector<Finding> found = find_findings(run.profile({})).found;
    ASSERT_EQ(found.size(), slower ? 1U : 0U);
    if (slower) {
      EXPECT_THAT(found[0].evidence, HasSubstr("kernels took 50% longer"));
    }
  }
}

TEST(Findings, StayFewAndStayQuietOnALongNoisyRun) {
  SimulatedRun run;
  run.jitter = 0.3;
  run.period_ms = 200;
  for (int burst = 0; burst < 30; ++burst) {
    run.frames(29);
    run.readings["oc3.events"] = 380 + burst;
    run.frames(1);
  }
  const std::vector<Finding> found =
      find_findings(run.profile({.frame = "frame", .max_slots = 1024})).found;
  ASSERT_EQ(found.size(), 5U);
  for (const Finding& finding : found) EXPECT_EQ(finding.kind, FindingKind::kOverCurrent);
  EXPECT_THAT(found.back().evidence, HasSubstr("30 times in all"));
}

// Two runs of 10 s. `prepare` is called before the second, and again halfway through it.
std::vector<Finding> findings_of_two_runs(const std::string& second_mode,
                                          const std::function<void(SimulatedRun&, bool)>& prepare) {
  SimulatedRun first;
  first.idle(10);
  std::vector<Record> records = first.finish();
  RunInfo info = SimulatedRun::default_info();
  info.id = "simulated-2";
  info.device.power_mode = second_mode;
  SimulatedRun later(info);
  for (const bool halfway : {false, true}) {
    prepare(later, halfway);
    later.idle(5);
  }
  for (const Record& record : later.finish()) records.push_back(record);
  return find_findings(profile_of(records)).found;
}

TEST(Findings, HoldAChangeOfModeAgainstTheModeOfItsOwnRun) {
  const std::vector<Finding> found =
      findings_of_two_runs("7W", [](SimulatedRun& run, bool halfway) {
        if (halfway) run.note(NoteKind::kPowerMode, "15W");
      });
  ASSERT_EQ(found.size(), 1U);
  EXPECT_THAT(found[0].evidence, HasSubstr("from 7W to 15W"));
  EXPECT_EQ(found[0].span, (TimeSpan{15 * kSecondNs, 20 * kSecondNs}));
}

TEST(Findings, LeaveOutOverCurrentEventsFromBetweenRuns) {
  const std::vector<Finding> found = findings_of_two_runs(
      "15W",
      [](SimulatedRun& run, bool halfway) { run.readings["oc3.events"] = halfway ? 502 : 500; });
  ASSERT_EQ(found.size(), 1U);
  EXPECT_THAT(found[0].evidence, HasSubstr("rose by 2;"));
  EXPECT_EQ(found[0].span, (TimeSpan{15 * kSecondNs, 16 * kSecondNs}));
}

std::vector<Finding> of_kind(const Profile& profile, FindingKind kind) {
  std::vector<Finding> found = find_findings(profile).found;
  std::erase_if(found, [&](const Finding& finding) { return finding.kind != kind; });
  return found;
}

TEST(Findings, CiteTheCardThatThrottledAndAdviseForAPc) {
  RunInfo info = SimulatedRun::default_info();
  info.limits = {{"temp.gpu0", 90}, {"temp.gpu1", 95}};
  SimulatedRun run(info);
  run.readings = {{"temp.gpu0", 85},
                  {"temp.gpu1", 87},
                  {"throttle.gpu0", 0},
                  {"throttle.gpu1", 1},
                  {"power.card", 500'000}};
  run.idle(3);
  const Finding finding = of_kind(run.profile({}), FindingKind::kThermalThrottle).at(0);
  EXPECT_THAT(finding.evidence, HasSubstr("temp.gpu1 reached 87.0"));
  EXPECT_THAT(finding.advice, HasSubstr("nvidia-smi"));
}

TEST(Findings, NameAMissedDeadlineOfTheFrameOrOfAnyRange) {
  for (const char* frame : {"frame", ""}) {
    RunInfo info = SimulatedRun::default_info();
    info.deadlines_ns["frame"] = 33 * kMillisecondNs;
    SimulatedRun run(info);
    run.jitter = 0;
    run.frames(10);
    run.cpu_ms = 92;
    run.frames(0.2);
    run.cpu_ms = 4;
    run.frames(10);
    const std::vector<Finding> found = find_findings(run.profile({.frame = frame})).found;
    ASSERT_EQ(found.size(), 1U) << frame;
    EXPECT_EQ(found[0].kind, FindingKind::kDeadlineMissed);
    EXPECT_EQ(found[0].span, (TimeSpan{10 * kSecondNs, 11 * kSecondNs}));
    EXPECT_THAT(found[0].evidence,
                HasSubstr("up to 102 ms; the deadline is 33.0 ms. In all, 2 of 602"));
    EXPECT_TRUE(
        find_findings(run.profile({.frame = "frame", .deadline_ns = kSecondNs})).found.empty());
  }
}

TEST(Findings, NameARangeThatIsLateOnlyWithItsGpuWork) {
  RunInfo info = SimulatedRun::default_info();
  info.deadlines_ns["queue"] = 40 * kMillisecondNs;
  for (const int64_t latency_ms : {50, 30}) {
    Window window{0, kSecondNs};
    window.processes.push_back({.process = 1, .rows = {{1, {1, 100, 100, 100}}}});
    ProcessWindow& latencies = window.derived.emplace_back();
    latencies.process = 1;
    latencies.content = Content::kLatencies;
    latencies.worst_frames.push_back({1, kMillisecondNs, {latency_ms * kMillisecondNs}});
    const NameList names = {{{1, {NameKind::kRange, "queue"}}}};
    const std::vector<Finding> found =
        of_kind(profile_of({info, names, Summary{.time_ns = kSecondNs, .windows = {window}}}),
                FindingKind::kDeadlineMissed);
    ASSERT_EQ(found.size(), latency_ms == 50 ? 1U : 0U);
    if (found.empty()) continue;
    EXPECT_EQ(found[0].span, (TimeSpan{kMillisecondNs, 51 * kMillisecondNs}));
    EXPECT_THAT(found[0].evidence, HasSubstr("up to 50.0 ms with its GPU work"));
  }
}

TEST(Findings, NameAStallWithOrWithoutPeriodsButNotAPauseInRecording) {
  for (const auto& [collected, reported] : {std::pair("frame", ""), {"", "frame"}, {"", ""}}) {
    for (const auto& [stall_s, paused] : {std::pair(1.0, false), {0.2, false}, {1.0, true}}) {
      RunInfo info = SimulatedRun::default_info();
      info.frame = collected;
      SimulatedRun run(info);
      run.frames(10.5);
      if (paused) run.record(false);
      run.idle(stall_s);
      if (paused) run.record(true);
      run.frames(10);
      run.idle(5);
      const std::vector<Finding> found = find_findings(run.profile({.frame = reported})).found;
      ASSERT_EQ(found.size(), stall_s == 1 && !paused ? 1U : 0U) << collected << "," << reported;
      if (found.empty()) continue;
      EXPECT_EQ(found[0].kind, FindingKind::kFramesStalled);
      EXPECT_TRUE(found[0].span.overlaps({11 * kSecondNs, 11 * kSecondNs + 1}));
      EXPECT_THAT(found[0].evidence, testing::ContainsRegex("for 1.0[03] s"));
    }
  }
}

TEST(Findings, NameAStallThatLastsInALiveRun) {
  SimulatedRun run;
  run.frames(10);
  run.idle(8);
  const std::vector<Finding> found =
      find_findings(profile_of(run.finish(false), {.frame = "frame"})).found;
  ASSERT_EQ(found.size(), 1U);
  EXPECT_THAT(found[0].evidence, HasSubstr("though the program still runs"));
}

TEST(Findings, NameAHangThatLastsToTheEndButNotAShutdown) {
  SimulatedRun run;
  run.frames(10);
  run.idle(8);
  const auto evidence = [&](ProcessState state, int64_t end_s, std::optional<int32_t> status) {
    std::vector<Record> records = run.finish();
    records.emplace_back(
        ProcessInfo{.id = 1, .revision = 9, .state = state, .end_ns = end_s * kSecondNs});
    records.emplace_back(RunEnd{18 * kSecondNs, status});
    const std::vector<Finding> found =
        of_kind(profile_of(records, {.frame = "frame"}), FindingKind::kFramesStalled);
    return found.empty() ? "" : found[0].evidence;
  };
  const auto hang = testing::ContainsRegex("^No frame came in the last [78].00 s");
  EXPECT_THAT(evidence(ProcessState::kRunning, 18, {}), hang);
  EXPECT_THAT(evidence(ProcessState::kVanished, 18, 143), hang);
  EXPECT_THAT(evidence(ProcessState::kExited, 18, 130), hang);  // Python, after Ctrl-C.
  EXPECT_EQ(evidence(ProcessState::kExited, 18, 1), "");
  EXPECT_EQ(evidence(ProcessState::kExited, 10, 130), "");  // Only its launcher went on.
}

TEST(Findings, NameAProgramThatDiedButNotOneThatWasToldToStop) {
  SimulatedRun run;
  run.frames(10);
  run.idle(10);
  const auto evidence = [&](ProcessId id, int64_t end_s, std::optional<int32_t> status) {
    std::vector<Record> records = run.finish();
    records.emplace_back(ProcessInfo{.id = id,
                                     .revision = 1,
                                     .pid = 7,
                                     .name = "detector",
                                     .state = ProcessState::kVanished,
                                     .end_ns = end_s * kSecondNs});
    records.emplace_back(RunEnd{20 * kSecondNs, status});
    const std::vector<Finding> found = of_kind(profile_of(records), FindingKind::kProgramDied);
    return found.empty() ? "" : found[0].evidence;
  };
  EXPECT_THAT(evidence(1, 10, {}), HasSubstr("detector (pid 7) ended at 10s"));
  EXPECT_EQ(evidence(1, 20, 137), "detector (pid 7) was ended by SIGKILL at 20s.");
  EXPECT_EQ(evidence(1, 20, 130), "");
  EXPECT_EQ(evidence(1, 20, 0), "");
  EXPECT_EQ(evidence(2, 10, 0), "");  // It did none of the work.
}

TEST(Findings, NameAProgramThatIsBoundByItsLaunches) {
  for (const double kernel_ms : {0.003, 0.2}) {
    SimulatedRun run;
    for (int i = 0; i < 12'000; ++i) {
      run.call("cudaLaunchKernel", 0.02);
      run.kernel("add", kernel_ms);
    }
    const std::vector<Finding> found = of_kind(run.profile({}), FindingKind::kLaunchBound);
    ASSERT_EQ(found.size(), kernel_ms < 0.1 ? 1U : 0U);
    if (found.empty()) continue;
    EXPECT_THAT(found[0].evidence, HasSubstr("took 20.0 us on the CPU, and an operation 3.00 us"));
  }
}

TEST(Findings, NameTheClockThatFellWithASlowdownAtTenFramesASecond) {
  SimulatedRun run;
  run.period_ms = 100;
  run.readings["gpu.clock"] = 624;
  run.frames(20);
  run.readings["gpu.clock"] = 408;
  run.gpu_ms = 15;
  run.frames(20);
  const std::vector<Finding> found = find_findings(run.profile()).found;
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].title, "Slowdown while a clock fell");
  EXPECT_THAT(found[0].evidence, HasSubstr("gpu.clock fell from 624 MHz to 408 MHz"));
}

TEST(Findings, AdviseNoGraphsToAProgramThatUsesThem) {
  SimulatedRun run;
  run.readings["cpu0.load"] = 99;
  run.frames(10);
  Profile profile = run.profile();
  EXPECT_THAT(of_kind(profile, FindingKind::kCpuBound).at(0).advice, HasSubstr("graphs"));
  profile.gpu.at(0).name.kind = NameKind::kGraph;
  profile.processes.at(1).metrics = {{Metric::kCpuTime, kNoName, kNoName, MetricSum::of(9e9)}};
  const Finding finding = of_kind(profile, FindingKind::kCpuBound).at(0);
  EXPECT_THAT(finding.advice, testing::Not(HasSubstr("graphs")));
  EXPECT_THAT(finding.evidence, HasSubstr("mapper (pid 102) used the most CPU time"));
}

TEST(MemoryGrowth, NamesTheProgramThatGrewAndNotTheLargest) {
  for (const bool profiled : {true, false}) {
    SimulatedRun run;
    for (int second = 0; second < 900; second += 10) {
      run.readings["ram.used"] = 4000 + second;
      run.set_resident_mb(1, second == 0 ? 100 : 3000);  // It loads a model.
      run.set_resident_mb(2, 200 + (profiled ? second : 0));
      run.idle(10);
    }
    const Profile profile = run.profile({});
    const std::vector<Finding> found = find_findings(profile).found;
    ASSERT_EQ(found.size(), 1U);
    EXPECT_THAT(found[0].evidence,
                testing::HasSubstr(profiled ? label_of(profile.processes.at(1).info) + " grew most"
                                            : "No profiled program's"));
  }
}

}  // namespace
}  // namespace jetprof::test
