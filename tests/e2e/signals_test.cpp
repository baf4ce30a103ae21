// Programs that end by a signal keep their last GPU work, and die as they would have.

#include <gmock/gmock.h>

#include <csignal>

#include "e2e/staged.h"
#include "support/deps.h"

namespace jetprof::test {
namespace {

using FatalSignal = NeedsEveryCupti;

TEST_F(FatalSignal, LosesNoKernelAndStillKills) {
  for (const std::string release : {"10.2", "11.4", "13.0.48", "13.0"}) {
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
      SCOPED_TRACE(release + ", signal " + std::to_string(number));
      Staged run(release, "repeat 1000 { kernel a 20000 } raise " + std::to_string(number) +
                              " say survived");
      const Report report = run.finish(128 + number);
      EXPECT_EQ(report.gpu.at("a").figures, calls_of(1000, 20'000));
      EXPECT_EQ(run.out(), "");
      expect_no_loss(report);
    }
  }
}

// The signal often finds the thread inside CUPTI, holding a lock that the flush needs.
TEST_F(FatalSignal, InMidLaunchLosesNoKernel) {
  for (int round = 0; round < 5; ++round) {
    Staged run("13.0", "kernel a 10 say ready until never { repeat 100 { kernel a 10 } }");
    ASSERT_TRUE(run.says("ready"));
    run.signal(SIGTERM);
    run.signal(SIGTERM);
    const Report report = run.finish(128 + SIGTERM);
    EXPECT_NEAR(report.gpu.at("a").figures.calls, report.api.at("cudaLaunchKernel").figures.calls,
                1);
    expect_no_loss(report);
  }
}

TEST_F(FatalSignal, DoesNotWaitForAResidentKernel) {
  const Report report =
      Staged("13.0", "held resident 5 repeat 1000 { kernel a 10 } raise 15").finish(128 + SIGTERM);
  EXPECT_EQ(report.gpu.at("a").figures.calls, 1000);
  EXPECT_EQ(report.integer("/loss/dropped"), 1);
}

TEST_F(FatalSignal, KillsEvenIfTheFlushHangs) {
  // On 10.2 a flush waits for the GPU.
  const Report report =
      Staged("10.2", "kernel long 900000000000 raise 15 await never").finish(128 + SIGTERM);
  EXPECT_EQ(report.text("/complete"), "false");
}

TEST_F(FatalSignal, LeavesAHandlerThatCallsOursToShutDownCleanly) {
  Staged run("13.0", "kernel a 10 chain raise 2 until-handled kernel a 10 sync say clean");
  EXPECT_EQ(run.finish().gpu.at("a").figures.calls, 2);
  EXPECT_EQ(run.out(), "clean\n");
}

TEST_F(FatalSignal, LeavesAloneWhatTheProgramHandlesOrIgnores) {
  Staged run("13.0", "chain ignore 15 kernel a 10 raise 2 until-handled raise 15 sync say clean");
  EXPECT_EQ(run.finish().gpu.at("a").figures.calls, 1);
  EXPECT_EQ(run.out(), "clean\n");
}

TEST_F(FatalSignal, CanBeLeftAlone) {
  const Report report = Staged("13.0", "kernel a 10 sync raise 15", {}, {"--no-signal-handlers"})
                            .finish(128 + SIGTERM);
  EXPECT_THAT(report.text("/missing"), testing::HasSubstr("final flush"));
}

TEST_F(FatalSignal, KillsAForkedChildAndSparesTheParent) {
  Staged run("13.0", "kernel a 10 sync fork { raise 15 say survived }");
  run.finish(2);
  EXPECT_THAT(run.err(), testing::HasSubstr("the forked child failed"));
  EXPECT_EQ(run.out(), "");
}

TEST_F(FatalSignal, StaysIgnoredInAContainersFirstProcess) {
  if (run({"unshare", "-Urpf", "true"}).status != 0) REQUIRE_FILE("The right to make namespaces");
  const TempDir folder;
  const Outcome outcome = jetprof(
      {"run", "-o", folder / "run.jprof", "--cupti", built_path("rig/libcupti.so"), "unshare",
       "-Urpf", built_path("rig/rig-script"), "kernel a 10 raise 15 kernel a 10 sync"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(Report({folder / "run.jprof"}).gpu.at("a").figures.calls, 2);
}

TEST_F(FatalSignal, CtrlCInPythonLosesNoKernel) {
  const std::string python = deps_path("venv/bin/python");
  REQUIRE_FILE(python);
  const TempDir folder;
  const Outcome outcome = jetprof({"run", "-o", folder / "run.jprof", "--cupti",
                                   built_path("rig/libcupti.so"), python, "-c",
                                   "import ctypes, os, signal, sys, time\n"
                                   "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
                                   "cuda = ctypes.CDLL(sys.argv[1])\n"
                                   "for _ in range(1000): cuda.rig_launch_kernel(b'a', 10, 7)\n"
                                   "os.kill(os.getpid(), signal.SIGINT); time.sleep(60)",
                                   built_path("rig/libcuda.so.1")});
  EXPECT_EQ(outcome.status, 128 + SIGINT);
  const Report report({folder / "run.jprof"});
  EXPECT_EQ(report.gpu.at("a").figures.calls, 1000);
  expect_no_loss(report);
}

}  // namespace
}  // namespace jetprof::test
