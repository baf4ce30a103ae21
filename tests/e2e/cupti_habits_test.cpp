// The agent against each bad habit of CUPTI that the rig can stage.

#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>
#include <sstream>

#include "e2e/report.h"
#include "e2e/rig_run.h"
#include "model/units.h"

namespace jetprof::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;
using testing::StartsWith;
using Lines = std::vector<std::string>;

constexpr const char* kCopy = "[CUDA memcpy HtoD]";

Figures calls_of(int64_t calls, int64_t duration_ns) {
  return {calls, calls * duration_ns, duration_ns, duration_ns};
}

// rig-script under `jetprof run`.
class Staged {
 public:
  Staged(const std::string& release, const std::string& script, Lines env = {})
      : child_(rig_command({"-o", folder_ / "run.jprof", "--ring-size", kRoomyRing},
                           {"rig-script", script}),
               {.env = with_rig(release, std::move(env)), .directory = folder_.path()}) {}

  // The program must have ended with this status.
  Report finish(int status = 0) {
    const Outcome outcome = child_.wait();
    EXPECT_EQ(outcome.status, status) << outcome.err;
    return Report({folder_ / "run.jprof"});
  }

  std::string out() const { return child_.out(); }
  // Ends an `await go`.
  void go() const { write_file(folder_ / "go", ""); }

  // What the stand-in libcupti was asked.
  Lines log() const {
    Lines lines;
    std::istringstream in(contents(folder_ / "log"));
    for (std::string line; std::getline(in, line);) lines.push_back(line);
    return lines;
  }
  int64_t plain_flushes() const { return std::ranges::count(log(), "cuptiActivityFlushAll 0"); }
  int64_t delivered() const {
    int64_t records = 0;
    for (const std::string& line : log()) {
      if (line.starts_with("delivered ")) records += std::stoll(line.substr(line.find(' ')));
    }
    return records;
  }

 private:
  Lines with_rig(const std::string& release, Lines env) const {
    write_file(folder_ / "clock", std::string(8, '\0'));
    env.insert(env.end(), {"RIG_REAL_CUPTI=" + real_cupti(release), "RIG_LOG=" + folder_ / "log",
                           "RIG_CLOCK_FILE=" + folder_ / "clock"});
    return env;
  }

  TempDir folder_;
  Child child_;
};

void expect_no_loss(const Report& report) {
  EXPECT_EQ(report.integer("/loss/dropped"), 0);
  EXPECT_EQ(report.integer("/loss/unattributed"), 0);
  EXPECT_EQ(report.text("/complete"), "true");
}

class Habit : public testing::Test {
  void SetUp() override {
    for (const std::string& release : kCuptiReleases) REQUIRE_FILE(real_cupti(release));
  }
};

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
  for (const char* release : {"10.2", "12.6", "13.0"}) {
    SCOPED_TRACE(release);
    // A kernel that has not started keeps every buffer from coming back.
    Staged run(release, "repeat 70000 { held a 100 } release call cudaFree kernel b 1000000 sync");
    const Report report = run.finish();
    int64_t calls = 0;
    for (const auto& [name, row] : report.gpu) calls += row.figures.calls;
    EXPECT_GT(report.integer("/loss/dropped"), 0);
    EXPECT_GT(calls, 1000);
    // Before 12.9 that count comes from the bytes lost, so it is exact only for records of one
    // kind.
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

TEST_F(Habit, AWithheldBufferIsWaitedForAndNeverForced) {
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
  EXPECT_THAT(report.text("/warnings"), HasSubstr("launch"));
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
