// The agent against each bad habit of CUPTI that the rig can stage.

#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>

#include "e2e/staged.h"
#include "model/units.h"

namespace jetprof::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;
using testing::StartsWith;

constexpr const char* kCopy = "[CUDA memcpy HtoD]";

using Habit = NeedsEveryCupti;

TEST_F(Habit, PoolsAreCappedFirstAndNothingDangerousIsAskedFor) {
  for (const std::string& release : kCuptiReleases) {
    SCOPED_TRACE(release);
    Staged run(release, "kernel a 1000 sync");
    EXPECT_THAT(figures_of(run.finish().gpu), ElementsAre(Pair("a", calls_of(1, 1000))));
    const Lines log = run.log();
    ASSERT_THAT(log, Contains("context"));
    EXPECT_EQ(log[0], "cuptiSubscribe");

    const Lines before_context(log.begin(), std::ranges::find(log, "context"));
    const auto attribute = [&](const std::string& id) {
      const std::string prefix = "cuptiActivitySetAttribute " + id + " ";
      for (const std::string& line : before_context) {
        if (line.starts_with(prefix)) return std::stoll(line.substr(prefix.size()));
      }
      return 1LL << 30;
    };
    EXPECT_LE(attribute("0") * attribute("2"), 32 << 20);  // A buffer's size, and their number.
    EXPECT_THAT(log, Not(Contains("cuptiActivityEnable 25")));  // Unified memory.
    EXPECT_THAT(log, Not(Contains("cuptiActivityEnable 3")));   // Kernels, serialised.
    EXPECT_THAT(log, Not(Contains("cuptiFinalize")));
    EXPECT_THAT(log, Not(Contains("buffer lent twice")));
  }
}

// Before 12.9, declining a request would crash the program.
TEST_F(Habit, RunningOutOfBuffersLosesOnlyWhatIsCounted) {
  for (const char* release : {"10.2", "13.0.48"}) {
    SCOPED_TRACE(release);
    // A kernel that has not started keeps every buffer, and these releases may not be flushed.
    Staged run(release, "repeat 70000 { held a 100 } release call cudaFree kernel b 1000000 sync");
    const Report report = run.finish();
    int64_t calls = 0;
    for (const auto& [name, row] : report.gpu) calls += row.figures.calls;
    EXPECT_GT(report.integer("/loss/dropped"), 0);
    EXPECT_GT(calls, 1000);
    // Before 12.9 that count comes from the bytes lost: exact only for records of one kind.
    EXPECT_EQ(calls + report.integer("/loss/dropped"), 70001);
  }
}

// Requests come with CUPTI's lock held, while other threads are in the completion callback.
TEST_F(Habit, ThreadsDoNotDeadlockWithSharedOrOwnBuffers) {
  for (const char* per_thread : {"0", "1"}) {
    SCOPED_TRACE(per_thread);
    Staged run("13.0", "threads 8 { repeat 500 { push step kernel a 700 copy 300 pop } sync }",
               {std::string("RIG_PER_THREAD=") + per_thread});
    const Report report = run.finish();
    EXPECT_THAT(figures_of(report.gpu),
                ElementsAre(Pair(kCopy, calls_of(4000, 300)), Pair("a", calls_of(4000, 700))));
    EXPECT_EQ(report.ranges.at("step").gpu_ns, 4000 * 1000);
    EXPECT_THAT(run.log(), Not(Contains("buffer lent twice")));
    expect_no_loss(report);
  }
}

TEST_F(Habit, AFewWithheldRecordsAreWaitedForAndNotForced) {
  Staged run("11.4", "kernel a 1000 held b 2000 await go release kernel a 1000000 sync");
  ASSERT_TRUE(eventually([&] { return run.plain_flushes() >= 3; }));
  EXPECT_EQ(run.delivered(), 0);
  run.go();
  const Report report = run.finish();
  EXPECT_EQ(report.gpu.at("a").figures.calls, 2);
  EXPECT_EQ(report.gpu.at("b").figures, calls_of(1, 2000));
  EXPECT_EQ(report.integer("/loss/late"), 0);
  expect_no_loss(report);
}

TEST_F(Habit, LateAndShuffledBuffersChangeNothing) {
  Staged run("10.2", "repeat 1500 { push step kernel a 1000000 copy 500000 pop } sync",
             {"RIG_DELAY_MS=2500", "RIG_SHUFFLE=7"});
  const Report report = run.finish();
  EXPECT_THAT(figures_of(report.gpu), ElementsAre(Pair(kCopy, calls_of(1500, 500'000)),
                                                  Pair("a", calls_of(1500, 1'000'000))));
  EXPECT_EQ(report.ranges.at("step").gpu_ns, 1500 * int64_t{1'500'000});
  EXPECT_EQ(report.integer("/overlap/kernel_ns"), 1500 * kMillisecondNs);
  EXPECT_EQ(report.integer("/overlap/copy_and_kernel_ns"), 0);
  EXPECT_EQ(report.integer("/loss/late"), 0);
  expect_no_loss(report);
}

// There a flush waits for the GPU, and may make the program wait too.
TEST_F(Habit, OnlyTheLastFlushIsMadeOn10_2) {
  Staged old("10.2", "kernel a 1000 say started await go");
  ASSERT_TRUE(eventually([&] { return !old.out().empty(); }));
  Staged newer("11.4", "kernel a 1000 await go");
  ASSERT_TRUE(eventually([&] { return newer.plain_flushes() >= 2; }));
  EXPECT_THAT(old.log(), Not(Contains(StartsWith("cuptiActivityFlushAll"))));
  old.go();
  EXPECT_EQ(old.finish().gpu.at("a").figures, calls_of(1, 1000));
}

TEST_F(Habit, RecordsWithoutTimesAndLostOnesAreCountedAndLeftOut) {
  for (const char* staged : {"RIG_ZERO_TIMES_EVERY=10", "RIG_DROP_EVERY=10"}) {
    SCOPED_TRACE(staged);
    const Report report = Staged("11.8", "repeat 1000 { kernel a 900 } sync", {staged}).finish();
    EXPECT_THAT(figures_of(report.gpu), ElementsAre(Pair("a", calls_of(900, 900))));
    EXPECT_EQ(report.integer("/loss/dropped"), 100);
  }
}

TEST_F(Habit, AKernelStillRunningAtExitIsCountedAsDropped) {
  const Report report = Staged("12.6", "kernel a 900 sync kernel b 900000000000").finish();
  EXPECT_THAT(figures_of(report.gpu), ElementsAre(Pair("a", calls_of(1, 900))));
  EXPECT_EQ(report.integer("/loss/dropped"), 1);
}

TEST_F(Habit, ResettingTheDeviceFlushes) {
  const Report report = Staged("10.2", "repeat 5 { kernel a 900 } sync reset quit").finish();
  EXPECT_THAT(figures_of(report.gpu), ElementsAre(Pair("a", calls_of(5, 900))));
}

TEST_F(Habit, AResetWaitsForTheKernelsInFlight) {
  const Report report = Staged("12.6", "repeat 5 { kernel a 20000000 } reset quit").finish();
  EXPECT_THAT(figures_of(report.gpu), ElementsAre(Pair("a", calls_of(5, 20'000'000))));
}

TEST_F(Habit, AForkedChildNeverCallsCupti) {
  Staged run("12.6",
             "kernel a 900 sync fork { push child pop } fork { exec true } kernel a 900 sync");
  const Report report = run.finish();
  EXPECT_THAT(run.log(), Not(Contains(StartsWith("hanging"))));
  EXPECT_THAT(figures_of(report.gpu), ElementsAre(Pair("a", calls_of(2, 900))));
  EXPECT_EQ(report.ranges.at("child").figures.calls, 1);
}

TEST_F(Habit, CuptisWorkerTakesNoSignal) {
  EXPECT_EQ(Staged("12.6", "kernel a 900 sync sigwait").finish().gpu.size(), 1U);
}

TEST_F(Habit, ARefusalIsExplainedAndTheRangesAreKept) {
  struct Refusal {
    const char *release, *failure, *reason;
  };
  for (const auto& [release, failure, reason] :
       {Refusal{"10.2", "cuptiSubscribe:12", "other_profiler"},
        Refusal{"11.4", "cuptiSubscribe:39", "other_profiler"},
        Refusal{"12.6", "cuptiSubscribe:35", "needs_root"},
        Refusal{"11.4", "cuptiActivityEnable:35", "needs_root"},
        Refusal{"10.2", "cuptiActivityEnable:14", "failed"}}) {
    SCOPED_TRACE(failure);
    Staged run(release, "repeat 3 { push step kernel a 900 pop } sync say done",
               {std::string("RIG_FAIL=") + failure});
    const Report report = run.finish();
    EXPECT_EQ(run.out(), "done\n");
    EXPECT_EQ(report.text("/no_gpu_data/reason"), reason);
    EXPECT_EQ(report.ranges.at("step").figures.calls, 3);
    EXPECT_EQ(report.ranges.at("step").gpu_ns, std::nullopt);  // Not known, so not 0.
    if (std::string_view(reason) == "other_profiler") {
      EXPECT_THAT(run.log(), ElementsAre("cuptiSubscribe", "context"));  // And no further call.
    }
  }
}

TEST_F(Habit, OneRefusedKindLeavesTheRestAndIsNamed) {
  const Report report =
      Staged("10.2", "kernel a 900 memset 500 copy 300 sync", {"RIG_FAIL=cuptiActivityEnable:14:2"})
          .finish();
  EXPECT_THAT(figures_of(report.gpu),
              ElementsAre(Pair(kCopy, calls_of(1, 300)), Pair("a", calls_of(1, 900))));
  EXPECT_THAT(report.text("/warnings"), HasSubstr("memsets"));
}

TEST_F(Habit, AClockStepMovesNoWorkAndChangesNoDuration) {
  // A buffer holds records from both sides of each step.
  const std::string work = " repeat 300 { kernel a 100000 } sync ";
  for (const int64_t step_ns : {3600 * kSecondNs, -3600 * kSecondNs, 1'500'000'000 * -kSecondNs}) {
    SCOPED_TRACE(step_ns);
    Staged run("10.2", work + "step-clock " + std::to_string(step_ns) + work,
               {"LD_PRELOAD=" + built_path("rig/librig-clock.so"),
                "ASAN_OPTIONS=verify_asan_link_order=0"});
    const Report report = run.finish();
    EXPECT_THAT(figures_of(report.gpu), ElementsAre(Pair("a", calls_of(600, 100'000))));
    EXPECT_EQ(report.integer("/overlap/kernel_ns"), 600 * 100'000);
    EXPECT_LT(report.integer("/duration_ns"), 300 * kSecondNs);
    expect_no_loss(report);
  }
}

TEST_F(Habit, WorkDatedFarFromItsLaunchIsStillCounted) {
  for (const char* skew : {"RIG_SKEW_MS=-3600000", "RIG_SKEW_MS=3600000"}) {
    SCOPED_TRACE(skew);
    const Report report =
        Staged("11.8", "repeat 400 { kernel a 900 } sync", {skew, "RIG_SKEW_AFTER=100"}).finish();
    EXPECT_THAT(figures_of(report.gpu), ElementsAre(Pair("a", calls_of(400, 900))));
    EXPECT_LT(report.integer("/duration_ns"), 300 * kSecondNs);
  }
}

TEST_F(Habit, AttributionSurvivesTheWrapOfCorrelationIds) {
  const Report report =
      Staged("11.4", "repeat 200 { push one kernel a 1000 pop push two graph b 3 7 pop } sync",
             {"RIG_FIRST_CORRELATION=4294967100"})
          .finish();
  EXPECT_EQ(report.ranges.at("one").gpu_ns, 200 * 1000);
  EXPECT_EQ(report.ranges.at("two").gpu_ns, 200 * 3 * 7);
  expect_no_loss(report);
}

TEST_F(Habit, ANamesMemoryMayBeReusedAfterAnUnload) {
  const Report report =
      Staged("12.6", "kernel first 100 unload kernel second 200 unload kernel first 100 sync")
          .finish();
  EXPECT_THAT(figures_of(report.gpu),
              ElementsAre(Pair("first", calls_of(2, 100)), Pair("second", calls_of(1, 200))));
}

TEST_F(Habit, LaunchesThatYieldNoKernelAreWarnedOf) {
  const Report report = Staged("12.6", "repeat 100 { call cudaLaunchKernel } sync").finish();
  EXPECT_EQ(report.api.at("cudaLaunchKernel").figures.calls, 100);
  EXPECT_THAT(report.text("/missing"), HasSubstr("no records for its launches"));
}

TEST_F(Habit, AResidentKernelCostsOnlyItsOwnRecord) {
  for (const char* rest : {"repeat 100 { repeat 1000 { kernel a 10 } call cudaStreamSynchronize }",
                           "repeat 100000 { kernel a 10 }"}) {
    SCOPED_TRACE(rest);
    Staged run("12.6", std::string("held resident 5 push rest ") + rest + " pop release sync");
    const Report report = run.finish();
    EXPECT_THAT(figures_of(report.gpu), ElementsAre(Pair("a", calls_of(100'000, 10))));
    EXPECT_EQ(report.integer("/loss/dropped"), 1);
    EXPECT_EQ(report.integer("/loss/unattributed"), 0);
    EXPECT_EQ(std::ranges::count(run.log(), "cuptiActivityFlushAll 1"), 2);  // And at exit.
  }
}

TEST_F(Habit, WorkBehindAResidentKernelComesEvenIfTheProgramFallsSilent) {
  Staged run("13.0", "held resident 5 repeat 3000 { kernel a 10 } await go");
  ASSERT_TRUE(eventually([&] { return run.delivered() == 3001; }));
  run.go();
  EXPECT_EQ(run.finish().gpu.at("a").figures, calls_of(3000, 10));
}

TEST_F(Habit, AfterAFaultTheRecordsWithoutTimesAreCounted) {
  const Report report = Staged("13.0", "repeat 100 { kernel a 900 } fault sync exit 3").finish(3);
  EXPECT_EQ(report.gpu.at("a").figures.calls + report.integer("/loss/dropped"), 100);
  EXPECT_GT(report.integer("/loss/dropped"), 0);
}

TEST_F(Habit, ASecondProfilerIsRefusedAndCostsUsNothing) {
  Staged run("13.0", "kernel a 900 cupti-subscribe kernel a 900 sync");
  expect_no_loss(run.finish());
  EXPECT_EQ(run.out(), "39\n");
}

TEST_F(Habit, WhenCuptiStopsTheGpuIsNotIdle) {
  struct Stop {
    const char *step, *variable;
    int64_t dropped;  // Once CUPTI has forgotten us, no launch is seen.
  };
  for (const auto& [step, variable, dropped] :
       {Stop{"cupti-disable", "A=", 200}, Stop{"cupti-finalize", "A=", 0},
        Stop{"", "RIG_FATAL_AFTER=100", 0}}) {
    SCOPED_TRACE(step);
    const Report report = Staged("13.0",
                                 std::string("repeat 100 { kernel a 0 } sync ") + step +
                                     " repeat 200 { kernel a 900 sleep 12 } sync",
                                 {variable})
                              .finish();
    EXPECT_EQ(report.gpu.at("a").figures.calls, 100);
    EXPECT_EQ(report.integer("/loss/dropped"), dropped);
    EXPECT_EQ(report.text("/complete"), "false");
    EXPECT_THAT(report.text("/missing/0/description"), HasSubstr("no records"));
    EXPECT_GT(report.integer("/missing/0/to_ns") - report.integer("/missing/0/from_ns"),
              2 * kSecondNs);
    EXPECT_EQ(report.text("/warnings").find("fatal error") != std::string::npos, *step == '\0');
  }
}

TEST_F(Habit, RepeatedCorrelationIdsGiveNoFalseRangesAndNoFalseLoss) {
  const Report report =
      Staged("11.8", "push one repeat 10 { kernel a 5 } pop push two kernel a 5 pop sync",
             {"RIG_NEWER_RUNTIME=1"})
          .finish();
  EXPECT_EQ(report.gpu.at("a").figures.calls, 11);
  EXPECT_EQ(report.ranges.at("two").gpu_ns, 0);
  EXPECT_EQ(report.integer("/loss/unattributed"), 11);
  EXPECT_EQ(report.integer("/loss/dropped"), 0);
  EXPECT_THAT(report.text("/warnings"), HasSubstr("cannot tell the launches"));
}

TEST_F(Habit, SwitchingRecordingInMidCallLosesNothing) {
  Staged run("13.0", "say ready until go { kernel a 1000000 sync }");
  ASSERT_TRUE(run.says("ready"));
  for (int i = 0; i < 10; ++i) run.ctl(i % 2 == 0 ? "stop" : "start");
  run.go();
  expect_no_loss(run.finish());
}

TEST_F(Habit, CuptiOfJetPack7IsNeitherFlushedOftenNorSwitchedOff) {
  Staged run("13.0.48",
             "repeat 1500 { graph g 2 5 } sync sleep 1300 say ready await go kernel a 9 sync");
  ASSERT_TRUE(run.says("ready"));
  EXPECT_EQ(run.plain_flushes(), 0);
  run.ctl("stop");
  run.go();
  EXPECT_THAT(figures_of(run.finish().gpu), ElementsAre(Pair("[CUDA graph]", calls_of(1500, 10))));
  EXPECT_THAT(run.log(), Not(Contains(StartsWith("cuptiActivityDisable"))));
}

TEST_F(Habit, EveryDeliveredRecordOutlivesKill9) {
  // A buffer of 32 KiB holds 227 kernels of 10.2, and only full ones are delivered.
  Staged run("10.2", "repeat 1000 { push step kernel a 900 pop } sync pid await go");
  ASSERT_TRUE(eventually([&] { return !run.out().empty() && run.delivered() > 1000 - 227; }));
  ASSERT_EQ(kill(std::stoi(run.out()), SIGKILL), 0);
  const Report report = run.finish(128 + SIGKILL);
  EXPECT_LT(run.delivered(), 1000);
  EXPECT_EQ(report.gpu.at("a").figures, calls_of(run.delivered(), 900));
  EXPECT_EQ(report.ranges.at("step").figures.calls, 1000);
  EXPECT_EQ(report.text("/complete"), "false");
  EXPECT_THAT(report.text("/missing/0/description"), HasSubstr("GPU"));
}

}  // namespace
}  // namespace jetprof::test
