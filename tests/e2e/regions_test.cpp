// "Only my benchmark loop", and command lines that were written for nvprof.

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "e2e/report.h"
#include "e2e/rig_run.h"
#include "support/deps.h"

namespace jetprof::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Region : public testing::Test {
 protected:
  Region() {
    options = {.env = {"JETPROF_CUPTI=" + built_path("rig/libcupti.so")},
               .directory = folder.path()};
  }

  std::vector<std::string> command(std::vector<std::string> flags,
                                   const std::string& script) const {
    flags.insert(flags.end(), {"-o", capture});
    return rig_command(flags, {"rig-script", script});
  }

  Report profile(const std::vector<std::string>& flags, const std::string& script) const {
    const Outcome outcome = run(command(flags, script));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Report({capture});
  }

  void write_program(const std::string& name, const std::string& script) const {
    write_file(folder / name,
               "#!/bin/sh\nexec " + built_path("rig/rig-script") + " '" + script + "'\n");
    chmod((folder / name).c_str(), 0755);
  }

  // With the shell's own splitting, and jetprof on PATH.
  std::vector<std::string> typed(const std::string& line) const {
    return {"sh", "-c",
            "PATH=" + built_path("bin") + ":" + deps_path("venv/bin") + ":$PATH; exec " + line};
  }

  TempDir folder;
  std::string capture = folder / "run.jprof";
  ChildOptions options;
};

TEST_F(Region, WorkBelongsToItByItsLaunch) {
  for (const std::string api : {"cuda", "cu"}) {
    // The held kernels run only after the stop, the warm-up ones among them.
    const Report report = profile(
        {"--profile-from-start", "off"},
        "repeat 10 { range pass held net 100 } call " + api +
            "ProfilerStart repeat 10 { range pass held net 7 } "
            "call " +
            api + "ProfilerStop release repeat 10 { range pass kernel net 900 } sync sleep 20");
    EXPECT_EQ(report.gpu.at("net").figures, (Figures{10, 70, 7, 7})) << api;
    EXPECT_EQ(report.api.at("cudaLaunchKernel").figures.calls, 10) << api;
    EXPECT_EQ(report.ranges.at("pass").figures.calls, 10) << api;
  }
}

TEST_F(Region, OneThatLaunchesNoneOfAKernelReportsNone) {
  const Report report =
      profile({"--profile-from-start", "off"},
              "repeat 10 { held net 100 } call cudaProfilerStart release sleep 20 "
              "kernel other 5 sync call cudaProfilerStop");
  EXPECT_EQ(figures_of(report.gpu), (std::map<std::string, Figures>{{"other", {1, 5, 5, 5}}}));
}

TEST_F(Region, ShedEventsAreGatedToo) {
  write_program("app",
                "repeat 5000 { kernel net 3 } call cudaProfilerStart repeat 5000 { kernel net 2 } "
                "call cudaProfilerStop repeat 5000 { kernel net 3 } sync");
  // With the collector stopped, the rings are sure to overflow.
  const Outcome outcome =
      jetprof({"run", "-o", capture, "--profile-from-start", "off", "--ring-size", "8KiB", "sh",
               "-c", "kill -STOP $PPID; ./app; kill -CONT $PPID"},
              options);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Report report({capture});
  EXPECT_EQ(report.gpu.at("net").figures, (Figures{5000, 10'000, 2, 2}));
  EXPECT_GT(report.integer("/loss/shed"), 0);
}

TEST_F(Region, ARangeCanOpenItAgainAndAgain) {
  const Report report =
      profile({"--region", "measured"},
              "repeat 3 { kernel net 100 push measured threads 1 { kernel net 7 } pop } sync");
  EXPECT_EQ(report.gpu.at("net").figures, (Figures{3, 21, 7, 7}));
  EXPECT_EQ(report.ranges.at("measured").figures.calls, 3);
}

TEST_F(Region, ProfilerCallsAreIgnoredUnlessAskedFor) {
  EXPECT_EQ(profile({}, "call cudaProfilerStop kernel net 7 sync").gpu.at("net").figures.calls, 1);
}

TEST_F(Region, CtlOpensAndClosesIt) {
  Child child(command({"--profile-from-start", "off"},
                      "kernel net 100 say 1 await " + folder / "a" + " kernel net 7 say 2 await " +
                          folder / "b" + " kernel net 100 sync"));
  for (const auto& [printed, verb, file] :
       {std::tuple{"1\n", "start", "a"}, {"1\n2\n", "stop", "b"}}) {
    ASSERT_TRUE(eventually([&, text = printed] { return child.out() == text; }));
    EXPECT_EQ(jetprof({"ctl", verb, "--socket", socket_of_run(child.pid())}).status, 0);
    write_file(folder / file, "");
  }
  ASSERT_EQ(child.wait().status, 0);
  EXPECT_EQ(Report({capture}).gpu.at("net").figures, (Figures{1, 7, 7, 7}));
}

TEST_F(Region, DelayAndDurationReportAndLeaveTheProgramRunning) {
  Child child(command({"--delay", "3s", "--duration", "1500ms"},
                      "range early kernel early 5 until " + folder / "end" +
                          " { push loop kernel loop 5 pop sleep 5 } exit 6"));
  ASSERT_TRUE(eventually([&] { return child.err().find("runs on") != std::string::npos; }));
  const Report report({capture});
  EXPECT_THAT(child.err(), HasSubstr(" loop\n"));
  EXPECT_EQ(report.text("/complete"), "true");
  EXPECT_FALSE(report.gpu.contains("early") || report.ranges.contains("early"));
  EXPECT_NEAR(report.gpu.at("loop").figures.calls, report.api.at("cudaLaunchKernel").figures.calls,
              2);
  write_file(folder / "end", "");
  EXPECT_EQ(child.wait().status, 6);
}

using NvprofLine = Region;

TEST_F(NvprofLine, PrintsTheGpuTraceOfPython) {
  REQUIRE_FILE(deps_path("venv/bin/python"));
  write_file(folder / "train.py",
             "import ctypes\ncuda = ctypes.CDLL('" + built_path("rig/libcuda.so.1") +
                 "')\nfor ns in (1500, 2500):\n"
                 "    cuda.rig_launch_kernel(b'_Z4stepPf', ns, 7)\ncuda.rig_synchronize()\n");
  const Outcome outcome = run(typed("jetprof --print-gpu-trace python train.py"), options);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, ContainsRegex("==[0-9]+== Profiling result:\n +Start +Duration"));
  EXPECT_THAT(outcome.err,
              ContainsRegex("1.5000us[^\n]*step\\(float\\*\\) \\[[0-9]+\\]\n[^\n]*2.5000us"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("GPU activities")));
}

TEST_F(NvprofLine, TakesARegionAndLeavesTheProgramsFlagsAlone) {
  write_program("app",
                "repeat 10 { held net 100 } call cudaProfilerStart release "
                "repeat 10 { kernel net 2000 } sync call cudaProfilerStop");
  const Outcome outcome =
      run(typed("jetprof --profile-api-trace none --unified-memory-profiling off "
                "--profile-from-start off ./app -config c --warmup 10"),
          options);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr(" GPU activities:  100.00%  20.000us        10  2.0000us  "
                                     "2.0000us  2.0000us  net\n"));
  EXPECT_THAT(outcome.err, HasSubstr("No API activities were profiled."));
}

TEST_F(NvprofLine, ProfilesAllProcessesUntilCtrlC) {
  options.env.push_back("JETPROF_SOCKET=" + folder / "attach/jetprof.sock");
  Child child(typed("jetprof --profile-all-processes --print-summary"), options);
  ASSERT_TRUE(eventually([&] { return child.err().find("Collecting on") != std::string::npos; }));
  write_program("app", "kernel net 2000 call cudaGetLastError sync");
  ASSERT_EQ(run(typed("sh -c 'eval \"$(jetprof env)\"; ./app; ./app'"), options).status, 0);
  child.signal(SIGINT);
  const Outcome outcome = child.wait();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, ContainsRegex("4.0000us +2 [^\n]* net\n"));
  EXPECT_THAT(outcome.err, ContainsRegex(" 2 [^\n]* cudaGetLastError\n"));
}

TEST_F(NvprofLine, ProfilingAllProcessesEndsAfterItsDurationAndSpoolsWhatItCannotSend) {
  options.env.insert(options.env.end(), {"JETPROF_SOCKET=" + folder / "attach/jetprof.sock",
                                         "XDG_STATE_HOME=" + folder / "state"});
  const std::string gone = RunningReceiver().address();
  const Outcome outcome =
      run(typed("jetprof --profile-all-processes --duration 100ms --send " + gone), options);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("wait in the spool, " + folder / "state/jetprof/spool/"));
}

TEST_F(NvprofLine, WritesLogAndProfileUnderTheProgramsPidAndReadsThemBack) {
  write_program("app", "pid kernel net 2000 sync");
  const Outcome outcome = run(typed("jetprof --csv -u us -s --log-file %q{JOB}-%p.csv "
                                    "--profile-child-processes -o out-%p.nvvp ./app"),
                              {.env = {options.env[0], "JOB=j"}, .directory = folder.path()});
  ASSERT_EQ(outcome.err, "");
  const std::string pid = outcome.out.substr(0, outcome.out.size() - 1);
  const std::string row =
      R"("GPU activities",100.000000,2.000000,1,2.000000,2.000000,2.000000,"net")";
  EXPECT_THAT(contents(folder / ("j-" + pid + ".csv")),
              testing::AllOf(HasSubstr(row), HasSubstr("jetprof's format")));

  std::filesystem::rename(folder / ("out-" + pid + ".nvvp"), capture);
  EXPECT_THAT(jetprof({"--csv", "-u", "us", "--print-gpu-summary", "-i", capture}).err,
              testing::AllOf(HasSubstr(row), Not(HasSubstr("API calls"))));
  EXPECT_THAT(jetprof({"--print-gpu-trace", "-i", capture}).err, HasSubstr(" net ["));
  expect_one_sentence(jetprof({"-o", capture, "true"}), "add -f");
  const Outcome quiet = jetprof({"--quiet", "-f", "-o", capture, "true"});
  EXPECT_EQ(quiet.status, 0);
  EXPECT_EQ(quiet.err, "");
}

TEST_F(NvprofLine, RefusesEventsWithTheToolForTheBoard) {
  for (const auto& [board, tool] : {std::pair{"tx2-r32", "nvprof"}, {"agx-orin-r36", "ncu"}}) {
    ASSERT_EQ(run({built_path("rig/rig-board"), "make", board, folder / board}).status, 0);
    expect_one_sentence(jetprof({"--sysroot", folder / board, "--events", "all", "true"}),
                        std::string("sudo ") + tool);
  }
  expect_one_sentence(jetprof({"--unified-memory-profiling", "per-process-device", "true"}),
                      "nsys");
}

}  // namespace
}  // namespace jetprof::test
