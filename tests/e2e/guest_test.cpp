// The agent inside programs that use NVTX in every way, and that fork, crash and misbehave.

#include <gmock/gmock.h>

#include <csignal>

#include "e2e/report.h"
#include "e2e/rig_run.h"
#include "support/deps.h"

namespace jetprof::test {
namespace {

using testing::HasSubstr;
using Counts = std::map<std::string, int64_t>;

// A range that never closed has a row only for what happened inside it.
Counts counts_of(const std::map<std::string, ReportRow>& rows) {
  Counts counts;
  for (const auto& [name, row] : rows) {
    if (row.figures.calls != 0) counts[name] = row.figures.calls;
  }
  return counts;
}

class Guest : public testing::Test {
 protected:
  Report profile(const std::string& script, int status = 0, std::vector<std::string> flags = {}) {
    flags.insert(flags.end(), {"-o", capture});
    outcome = run(rig_command(flags, {"rig-script", script}));
    EXPECT_EQ(outcome.status, status) << outcome.err;
    return Report({capture});
  }

  static Report at_receiver(const std::vector<std::string>& flags_and_program) {
    RunningReceiver receiver;
    std::vector<std::string> arguments = {"run", "--send", receiver.address()};
    arguments.insert(arguments.end(), flags_and_program.begin(), flags_and_program.end());
    const Outcome ended = jetprof(arguments);
    EXPECT_EQ(ended.status, 0) << ended.err;
    return Report({receiver.captures().at(0)});
  }

  TempDir folder;
  std::string capture = folder / "run.jprof";
  Outcome outcome;
};

TEST_F(Guest, FourThreadsGiveExactCountsAtTheReceiver) {
  for (const int64_t frames : {500, 1'000'000}) {
    const Report report = at_receiver({built_path("rig/four-threads"), std::to_string(frames)});
    EXPECT_EQ(counts_of(report.ranges), (Counts{{"frame", 4 * frames},
                                                {"decode", frames},
                                                {"resize", frames},
                                                {"infer", frames},
                                                {"publish", frames}}));
    EXPECT_EQ(report.integer("/loss/dropped"), 0);
    EXPECT_EQ(report.text("/complete"), "true");
  }
}

// With the collector stopped, the rings are sure to overflow.
TEST_F(Guest, CountsStayExactWhenTheRingsOverflow) {
  const std::string python = deps_path("venv/bin/python");
  REQUIRE_FILE(python);
  for (const std::string& program :
       {built_path("rig/four-threads"),
        python + " " + source_path("tests/programs/four_threads.py")}) {
    const Report report = at_receiver(
        {"sh", "-c", "kill -STOP $PPID; " + program + " 50000; s=$?; kill -CONT $PPID; exit $s"});
    EXPECT_EQ(report.ranges.at("frame").figures.calls, 200'000) << program;
    EXPECT_GT(report.integer("/loss/shed"), 300'000) << program;
    EXPECT_EQ(report.integer("/loss/dropped"), 0) << program;
  }
}

TEST_F(Guest, PythonsNvtxPackageGivesExactCountsAtTheReceiver) {
  const std::string python = deps_path("venv/bin/python");
  REQUIRE_FILE(python);
  const Report report =
      at_receiver({python, source_path("tests/programs/four_threads.py"), "20000"});
  EXPECT_EQ(counts_of(report.ranges),
            (Counts{{"frame", 80'000}, {"model:infer", 80'000}, {"shutdown", 4}}));
}

TEST_F(Guest, ShedGpuWorkKeepsItsFourFigures) {
  const std::string program =
      built_path("rig/rig-script") + " 'repeat 5000 { kernel k 10 } kernel k 7 kernel k 900 sync'";
  const Report report =
      at_receiver({"--ring-size", "8KiB", "--cupti", built_path("rig/libcupti.so"), "sh", "-c",
                   "kill -STOP $PPID; " + program + "; kill -CONT $PPID"});
  EXPECT_EQ(report.gpu.at("k").figures, (Figures{5002, 50'907, 7, 900}));
  EXPECT_EQ(report.api.at("cudaLaunchKernel").figures.calls, 5002);
  EXPECT_GT(report.integer("/loss/shed"), 9000);
}

TEST_F(Guest, EveryFormOfCallCountsAndCarelessOnesDoNoHarm) {
  outcome = run(rig_command({"-o", capture}, {"nvtx-calls"}));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "0 0 1 0 1 0 -1 0");
  const Report report({capture});
  EXPECT_EQ(counts_of(report.ranges), (Counts{{"ascii", 5},
                                              {"größe 📷", 2},
                                              {"camera:registered", 4},
                                              {"camera:ascii", 1},
                                              {"crossed", 2},
                                              {"handed over", 1},
                                              {"", 5},
                                              {"first", 1},
                                              {"second", 1},
                                              {std::string(8191, 'x'), 1},
                                              {"deep", 96}}));
  EXPECT_EQ(report.integer("/loss/dropped"), 200 - 96);
  EXPECT_THAT(outcome.err, HasSubstr("3  ascii"));
}

TEST_F(Guest, TheOldNvtxLibraryWorksBesideTheHeaders) {
  const std::string library = deps_path("nvtx-v2/libnvToolsExt.so.1");
  REQUIRE_FILE(library);
  EXPECT_EQ(counts_of(profile("range new old-nvtx " + library).ranges),
            (Counts{{"new", 1}, {"old library", 1}}));
}

TEST_F(Guest, ARangeLastsAsLongAsTheClockSays) {
  const Report report = profile("push nap sleep 300 pop");
  EXPECT_GE(report.ranges.at("nap").figures.total_ns, 299'900'000);
  EXPECT_LE(report.ranges.at("nap").figures.total_ns, report.integer("/duration_ns"));
}

TEST_F(Guest, WorkCountsOnceTowardEachRangeOpenOnItsThread) {
  const Report report = profile(
      "push outer kernel k 1 push outer start span kernel k 10 pop pop kernel k 100 "
      "threads 1 { kernel k 1000 } end kernel k 10000 sync");
  EXPECT_EQ(report.ranges.at("outer").gpu_ns, 11);
  EXPECT_EQ(report.ranges.at("span").gpu_ns, 110);
}

TEST_F(Guest, TheDefaultLevelLeavesOutOtherCalls) {
  const std::string script =
      "call cudaMalloc call cudaGetLastError call cuCtxGetCurrent kernel k 1 sync";
  Counts expected = {{"cudaMalloc", 1}, {"cudaLaunchKernel", 1}, {"cudaDeviceSynchronize", 1}};
  EXPECT_EQ(counts_of(profile(script).api), expected);
  expected.insert({{"cudaGetLastError", 1}, {"cuCtxGetCurrent", 1}});
  EXPECT_EQ(counts_of(profile(script, 0, {"--collect", "api"}).api), expected);
}

TEST_F(Guest, AForkedChildIsAProcessOfItsOwn) {
  const Report report = profile(
      "push open range both repeat 20 { fork { range both pop fork { range both quit } } } "
      "fork { range both exec true } pop");
  EXPECT_EQ(counts_of(report.ranges), (Counts{{"both", 42}, {"open", 1}}));
  EXPECT_EQ(report.text("/complete"), "true");
}

// Touching all 5.4 MB of its segment would cost each new process milliseconds.
TEST_F(Guest, ANewProcessTouchesLittleOfItsSegment) {
  const Report report = profile("repeat 20 { range r } fork { repeat 20 { range r } quit }");
  EXPECT_LT(report.integer("/processes/0/agent_bytes"), 1'500'000);
  EXPECT_LT(report.integer("/processes/1/agent_bytes"), 1'500'000);
}

TEST_F(Guest, ForkingWhileOtherThreadsNameRangesNeverHangs) {
  const Report report =
      profile("threads 3 { repeat 30 { repeat 200 { range n# } fork { range child quit } } }");
  EXPECT_EQ(report.ranges.at("child").figures.calls, 90);
  EXPECT_EQ(report.ranges.at("n199").figures.calls, 90);
}

TEST_F(Guest, FinishedRangesOutliveEveryKindOfEnd) {
  const std::map<std::string, int> ends = {{"quit", 0},
                                           {"exec true", 0},
                                           {"raise 9", 128 + SIGKILL},
                                           {"raise 6", 128 + SIGABRT},
                                           {"threads 1 { exit 4 }", 4}};
  for (const auto& [end, status] : ends) {
    EXPECT_EQ(counts_of(profile("push open repeat 100000 { range done } " + end, status).ranges),
              (Counts{{"done", 100'000}}))
        << end;
  }
}

TEST_F(Guest, ThousandsOfShortThreadsAndMoreThreadsThanRings) {
  const Report report = profile(
      "repeat 300 { threads 10 { push unclosed range short } } "
      "threads 32 { range crowd sleep 50 repeat 999 { range crowd } }");
  EXPECT_EQ(counts_of(report.ranges), (Counts{{"short", 3000}, {"crowd", 32'000}}));
}

TEST_F(Guest, ClosedDescriptorsAndDlcloseChangeNothing) {
  const Report report = profile("range r kernel k 5 reopen " + folder / "mine" +
                                " dlclose sleep 1300 range r kernel k 5 sync");
  EXPECT_EQ(report.ranges.at("r").figures.calls, 2);
  EXPECT_EQ(report.gpu.at("k").figures.calls, 2);
  EXPECT_EQ(contents(folder / "mine"), "");
}

TEST_F(Guest, TheProgramFinishesAfterTheCollectorIsKilled) {
  const std::string log = folder / "cupti.log";
  Child child(
      rig_command({"-o", capture},
                  {"rig-script", "kernel k 1 say ready await " + folder / "go" +
                                     " repeat 50000 { push r kernel k 1 pop } sync say done"}),
      {.env = {"RIG_LOG=" + log}});
  ASSERT_TRUE(eventually([&] { return child.out() == "ready\n"; }));
  child.signal(SIGKILL);
  // With nobody left to read them, it stops paying for GPU records.
  ASSERT_TRUE(
      eventually([&] { return contents(log).find("cuptiActivityDisable") != std::string::npos; }));
  write_file(folder / "go", "");
  EXPECT_TRUE(eventually([&] { return child.out() == "ready\ndone\n"; }));
}

// Short windows stand for a long run. `scripts/bench day` measures the memory of a whole day.
TEST_F(Guest, NumberedFramesDoNotCrowdOutNamesThatComeLater) {
  const Report report = profile(
      "push main repeat 30000 { range first-# } sleep 3000 "
      "repeat 300 { range second-# push late kernel late 10 pop sleep 1 } sync pop",
      0, {"--window", "10ms", "--budget", "1GB"});
  EXPECT_EQ(report.ranges.at("late").figures.calls, 300);
  EXPECT_EQ(report.gpu.at("late").figures.calls, 300);
  EXPECT_EQ(report.ranges.at("main").gpu_ns, 3000);
  int64_t calls = 0;
  for (const auto& [name, row] : report.ranges) calls += row.figures.calls;
  EXPECT_EQ(calls, 30'601);
}

}  // namespace
}  // namespace jetprof::test
