// `jetprof daemon`, `env` and `ctl`, and the flight recorder.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "e2e/daemon_case.h"
#include "e2e/other_user.h"
#include "e2e/report.h"
#include "e2e/rig_run.h"

namespace jetprof::test {
namespace {

using testing::HasSubstr;

TEST_F(Daemon, ProgramsComeAndGoAndRunWorksBesideIt) {
  start();
  for (int i = 0; i < 20; ++i) ASSERT_EQ(run(program("range r kernel k 10 sync")).status, 0);
  const std::string own = folder / "own.jprof";
  ASSERT_EQ(run(program("exec " + built_path("rig/four-threads"))).status, 0);
  ASSERT_EQ(run(rig_command({"-o", own}, {"rig-script", "range mine"}),
                {.env = {"JETPROF_SOCKET=" + socket,
                         "NVTX_INJECTION64_PATH=" + folder / "attach/libjetprof-agent.so"}})
                .status,
            0);
  EXPECT_TRUE(status_shows("programs   0"));
  expect_one_sentence(jetprof({"daemon", "--socket", socket, "--out", out}), "already collects");
  const Report report = stop();
  EXPECT_EQ(report.gpu.at("k").figures, (Figures{20, 200, 10, 10}));
  EXPECT_EQ(report.ranges.at("frame").figures.calls, 4000);
  EXPECT_EQ(report.text("/complete"), "true");
  EXPECT_FALSE(report.ranges.contains("mine"));
  EXPECT_TRUE(Report({own}).ranges.contains("mine"));
  expect_one_sentence(ctl({"status"}), "No collector");
}

// The limit on threads does not bind root, so the daemon is left no room for another stack.
TEST_F(Daemon, ThatCanStartNoThreadStillCountsAndSaysSo) {
  constexpr rlim_t kStackBytes = rlim_t{512} << 20;
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_STACK, &usual), 0);
  const rlimit large{kStackBytes, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_STACK, &large), 0);
  start();
  ASSERT_EQ(setrlimit(RLIMIT_STACK, &usual), 0);
  ASSERT_TRUE(status_shows("programs   0"));
  const rlim_t pages = std::stoull(contents("/proc/" + std::to_string(daemon->pid()) + "/statm"));
  const rlimit tight{pages * getpagesize() + kStackBytes / 2, RLIM_INFINITY};
  ASSERT_EQ(prlimit(daemon->pid(), RLIMIT_AS, &tight, nullptr), 0);

  ASSERT_EQ(run(program("repeat 100000 { range r }")).status, 0);
  EXPECT_TRUE(status_shows("programs   0"));
  const Report report = stop();
  EXPECT_EQ(report.ranges.at("r").figures.calls, 100'000);
  EXPECT_THAT(report.text("/warnings"), HasSubstr("may start no more threads"));
}

TEST_F(Daemon, MayStartLateAndRestartAndLosesNothing) {
  Child child(program("repeat 50000 { range r } say ready until " + folder / "end" +
                      " { range r sleep 1 }"));
  ASSERT_TRUE(eventually([&] { return child.out() == "ready\n"; }));
  start();
  ASSERT_TRUE(status_shows("rig-script"));
  stop();
  start();
  ASSERT_TRUE(status_shows("rig-script"));
  release("end");
  const Outcome outcome = child.wait();
  ASSERT_EQ(outcome.status, 0);
  EXPECT_EQ(stop().ranges.at("r").figures.calls, 50'000 + std::stol(outcome.out.substr(6)));
  EXPECT_THAT(jetprof({"report", out}).out, HasSubstr("ran while no collector did"));
}

TEST_F(Daemon, WhatAProgramDidBetweenTwoDaemonsIsInNoFrameRate) {
  const std::vector<std::string> flags = {"--frame", "step", "--window", "100ms"};
  start(flags);
  const std::string paced = " repeat 200 { range step sleep 10 } ";
  Child child(program(paced + "say 1" + await("a") + "repeat 50000 { range step } say 2" +
                      await("b") + paced));
  ASSERT_TRUE(eventually([&] { return child.out() == "1\n"; }));
  stop();
  release("a");
  ASSERT_TRUE(eventually([&] { return child.out() == "1\n2\n"; }));
  start(flags);
  ASSERT_TRUE(status_shows("rig-script"));
  release("b");
  ASSERT_EQ(child.wait().status, 0);
  const Report report = stop();
  EXPECT_EQ(report.integer("/frame/count"), 50'400);
  EXPECT_LT(report.number("/frame/rate_hz"), 105);  // Each frame sleeps 10 ms.
}

TEST_F(Daemon, KeepsTheCaptureOfTheOneBeforeIt) {
  const std::string capture = folder / "one.jprof";
  for (const std::string name : {"first", "second", "third"}) {
    start({"-o", capture});
    EXPECT_EQ(run(program("range " + name)).status, 0);
    expect_one_sentence(jetprof({"daemon", "--socket", folder / "other.sock", "-o", capture}),
                        "Another jetprof is writing");
    daemon->signal(SIGTERM);
    EXPECT_EQ(daemon->wait().status, 0);
  }
  EXPECT_TRUE(Report({folder / "one.1.jprof"}).ranges.contains("first"));
  EXPECT_TRUE(Report({folder / "one.2.jprof"}).ranges.contains("second"));
  EXPECT_TRUE(Report({capture}).ranges.contains("third"));
}

TEST_F(Daemon, AfterKill9ItsSuccessorPicksUpTheProgram) {
  start();
  Child child(
      program("range a say 1" + await("go") + "range b kernel k 3 sync say 2" + await("end")));
  ASSERT_TRUE(status_shows("rig-script"));
  daemon->signal(SIGKILL);
  daemon->wait();
  std::filesystem::remove_all(out);
  release("go");
  ASSERT_TRUE(eventually([&] { return child.out() == "1\n2\n"; }));
  start();
  ASSERT_TRUE(status_shows("ranges and GPU"));
  release("end");
  EXPECT_EQ(child.wait().status, 0);
  const Report report = stop();
  EXPECT_EQ(report.ranges.at("b").figures.calls, 1);
  EXPECT_EQ(report.gpu.at("k").figures, (Figures{1, 3, 3, 3}));
}

TEST_F(Daemon, AStoppedOneHoldsNobodyUpAndCountsNothingTwice) {
  start();
  daemon->signal(SIGSTOP);
  ASSERT_EQ(run(program("repeat 100000 { range r } sleep 2500 range r"),
                {.env = {"JETPROF_SOCKET=" + socket}})
                .status,
            0);
  daemon->signal(SIGCONT);
  EXPECT_TRUE(status_shows("programs   0"));
  EXPECT_EQ(stop().ranges.at("r").figures.calls, 100'001);
}

TEST_F(Daemon, ALongWindowEndsEarlyWhenManyProcessesComeAndGo) {
  start({"--window", "1h"});
  for (size_t windows = 1; windows <= 2; ++windows) {
    for (int half = 0; half < 2; ++half) {
      ASSERT_EQ(run(program("repeat 130 { fork { range r quit } }")).status, 0);
      ASSERT_TRUE(status_shows("programs   0"));
    }
    ASSERT_TRUE(eventually([&] {
      RecordLog log;
      const std::vector<std::string> captures = captures_under(out);
      if (!captures.empty() && !contents(captures[0]).empty()) read_capture(captures[0], log);
      return log.all<Summary>().size() >= windows;
    }));
    run(program("range between"));
  }
  const Report report = stop();
  EXPECT_EQ(report.ranges.at("r").figures.calls, 520);
  EXPECT_EQ(report.text("/complete"), "true");
}

TEST_F(Daemon, ItsThreadNeitherKeepsAProgramAliveNorUsesAReusedDescriptor) {
  EXPECT_EQ(run(program("range r reopen " + folder / "mine" + " sleep 1200 fork { } pthread-exit"))
                .status,
            0);
  EXPECT_EQ(contents(folder / "mine"), "");
}

TEST_F(Daemon, StopSwitchesCuptiOffAndStartOnAgain) {
  start({"--window", "100ms"});
  const std::string log = folder / "cupti.log";
  Child child(program("kernel k 1 say 1" + await("a") + "range off kernel k 100 sync say 2" +
                      await("b") + "kernel k 10 sync sleep 300"),
              {.env = {"RIG_LOG=" + log}});
  ASSERT_TRUE(eventually([&] { return child.out() == "1\n"; }));
  ASSERT_EQ(ctl({"stop"}).status, 0);
  EXPECT_THAT(ctl({"status"}).out, HasSubstr("stopped"));
  EXPECT_TRUE(
      eventually([&] { return contents(log).find("cuptiActivityDisable") != std::string::npos; }));
  release("a");
  ASSERT_TRUE(eventually([&] { return child.out() == "1\n2\n"; }));
  ASSERT_EQ(ctl({"start"}).status, 0);
  ASSERT_EQ(ctl({"mark", "second", "half"}).status, 0);
  release("b");
  ASSERT_EQ(child.wait().status, 0);
  const Report report = stop();
  EXPECT_EQ(report.gpu.at("k").figures, (Figures{2, 11, 1, 10}));
  EXPECT_TRUE(report.ranges.empty());
  const Outcome from_mark = jetprof({"report", "--from", "second half", captures_under(out).at(0)});
  EXPECT_EQ(from_mark.status, 0) << from_mark.err;
  expect_one_sentence(ctl({"stauts"}), "did you mean `ctl status`");
}

TEST_F(Daemon, AnEarlierStartLeavesALaterProgramsRegionClosed) {
  start();
  ASSERT_EQ(ctl({"start"}).status, 0);
  Child child(program("range hello" + await("go") + "range warm-up push timed pop"));
  ASSERT_TRUE(status_shows("rig-script"));
  Child gated(
      {built_path("rig/rig-script"), "range hello" + await("go") + "range warm-up range timed"},
      {.env = {"JETPROF_SOCKET=" + socket, "JETPROF_REGION=range=timed",
               "NVTX_INJECTION64_PATH=" + folder / "attach/libjetprof-agent.so"}});
  ASSERT_TRUE(status_shows("programs   2"));
  release("go");
  ASSERT_EQ(child.wait().status + gated.wait().status, 0);
  const Report report = stop();
  EXPECT_EQ(report.ranges.at("warm-up").figures.calls, 1);
  EXPECT_EQ(report.ranges.at("timed").figures.calls, 2);
}

TEST_F(Daemon, EnvUndoesWhatAnEarlierEnvAskedFor) {
  const Outcome outcome = run({"sh", "-c", R"sh(eval "$("$0" env --collect ranges --region a)"
      eval "$("$0" env)"; echo "$JETPROF_REGION$JETPROF_LEVEL ${CUDA_INJECTION64_PATH##*/}")sh",
                               built_path("bin/jetprof")},
                              {.env = {"JETPROF_SOCKET=" + socket}});
  EXPECT_EQ(outcome.out, " libjetprof-agent.so\n");
}

TEST_F(Daemon, EnvPrintsADropInThatSystemdWouldReadBack) {
  start();
  EXPECT_THAT(
      jetprof({"env", "--socket", socket, "--format", "systemd", "--region", "50% \"done\""}).out,
      testing::AllOf(HasSubstr("[Service]\n"),
                     HasSubstr(R"(Environment="JETPROF_REGION=range=50%% \"done\"")"),
                     HasSubstr("Environment=\"JETPROF_SOCKET=" + socket + "\"\n"),
                     HasSubstr("Environment=\"CUDA_INJECTION64_PATH=/")));
  EXPECT_THAT(jetprof({"env", "--socket", socket, "--collect", "ranges"}).out,
              testing::Not(HasSubstr("CUDA_INJECTION64_PATH")));
}

TEST_F(Daemon, EnvSaysWhenThisUserMayNotTrace) {
  REQUIRE_ROOT();
  const std::string shared = share_with_all_users(folder);
  const auto warning = [&](const std::string& l4t, const std::string& admin_only) {
    write_file(folder / "etc/nv_tegra_release", "# R" + l4t + " (release), REVISION: 4.0\n");
    write_file(folder / "proc/driver/nvidia/params", "RmProfilingAdminOnly: " + admin_only + "\n");
    return run(as_nobody({shared, "env", "--socket", socket, "--sysroot", folder.path()}),
               {.directory = "/"})
        .err;
  };
  EXPECT_THAT(warning("36", "0"), HasSubstr("run them as root."));
  EXPECT_THAT(warning("38", "1"), HasSubstr("NVreg_RestrictProfilingToAdminUsers=0"));
  EXPECT_THAT(warning("38", "0"), testing::Not(HasSubstr("root")));
}

// Does with `docker run`'s flags what Docker would, in new pid, mount and network namespaces.
constexpr const char* kContainer = R"sh(
  mount -t tmpfs none /opt
  while [ "$1" != -- ]; do
    case $1 in
      -v) inside=${2#*:}; inside=${inside%:ro}; mkdir "$inside"; mount --bind -o ro "${2%%:*}" "$inside";;
      -e) export "$2";;
      --group-add) group=$2;;
    esac
    shift 2
  done
  shift
  setpriv --reuid 65534 --regid 65534 --groups "$group" "$@")sh";

TEST_F(Daemon, ServesAContainerOfAnotherUserAcrossARestart) {
  REQUIRE_ROOT();
  share_with_all_users(folder);
  start({"--group", "4242"});
  const std::string flags = jetprof({"env", "--socket", socket, "--format", "docker"}).out;
  write_file(folder / "container", kContainer);
  const std::string four = folder / "rig/four-threads";
  Child container({"sh", "-c",
                   "exec unshare --pid --fork --kill-child --mount-proc --net sh -e " +
                       folder / "container " + flags.substr(0, flags.size() - 1) + " -- sh -c '" +
                       four + " 10; echo ran; until [ -e " + folder / "go" +
                       " ]; do sleep 0.02; done; " + four + " 1'"});
  ASSERT_TRUE(eventually([&] { return container.out() == "ran\n"; })) << container.err();
  stop();
  start({"--group", "4242"});
  release("go");
  ASSERT_EQ(container.wait().status, 0);
  EXPECT_EQ(stop().ranges.at("frame").figures.calls, 44);
}

TEST_F(Daemon, OnlyPermittedUsersAttachOrControl) {
  REQUIRE_ROOT();
  const std::string shared = share_with_all_users(folder);
  start({"--group", "4242"});
  const ChildOptions hooked = {
      .env = {"JETPROF_SOCKET=" + socket,
              "NVTX_INJECTION64_PATH=" + folder / "attach/libjetprof-agent.so"},
      .directory = "/"};
  const Outcome outsider = run(as_nobody({folder / "rig/four-threads", "1"}), hooked);
  EXPECT_EQ(outsider.status, 0);
  EXPECT_THAT(outsider.err, HasSubstr("join that file's group"));
  expect_one_sentence(run(as_nobody({shared, "ctl", "stop"}), hooked), "may not open");
  EXPECT_THAT(run(as_nobody({shared, "ctl", "status"}, 4242), hooked).out, HasSubstr("recording"));
  EXPECT_TRUE(stop().ranges.empty());

  Child own_run(
      {shared, "run", "-o", folder / "own.jprof", "sh", "-c", "echo ready; exec sleep 100"});
  ASSERT_TRUE(eventually([&] { return own_run.out() == "ready\n"; }));
  expect_one_sentence(
      run(as_nobody({shared, "ctl", "stop", "--socket", socket_of_run(own_run.pid())}), hooked),
      "another user");
}

TEST_F(Daemon, SnapshotsHoldTheEventsAroundEachKindOfTrigger) {
  start({"--deadline", "infer=20ms"});
  expect_one_sentence(ctl({"snapshot"}), "nothing to save");
  Child child(program("repeat 5 { push quick kernel k 5 pop } sync say 1" + await("a") +
                      "repeat 3 { push infer sleep 30 pop } raise 6"));
  ASSERT_TRUE(eventually([&] { return child.out() == "1\n"; }));
  EXPECT_THAT(ctl({"snapshot", "by hand"}).out, HasSubstr("Snapshot 1"));
  release("a");
  child.wait();
  ASSERT_TRUE(status_shows("programs   0"));
  const Report report = stop();
  EXPECT_EQ(report.text("/snapshots/0/trigger"), "by hand");
  EXPECT_EQ(report.integer("/snapshots/2/snapshot"), 3);
  EXPECT_THAT(jetprof({"report", out}).out, testing::ContainsRegex("Snapshots +1 at .*: by hand"));
  // Three misses, but triggers are rate-limited.
  EXPECT_THAT(snapshots(),
              testing::UnorderedElementsAre(
                  testing::Pair("by hand", testing::Ge(10)),
                  testing::Pair(HasSubstr("past its deadline of 20 ms"), testing::Ge(3)),
                  testing::Pair(HasSubstr("crashed or was killed"), testing::Ge(3))));
}

TEST_F(Daemon, TheStartOfThrottlingTakesASnapshot) {
  const std::string board = folder / "board";
  ASSERT_EQ(run({built_path("rig/rig-board"), "make", "tx2-r32", board}).status, 0);
  start({"--sysroot", board});
  Child child(program("until " + folder / "end" + " { range frame sleep 10 }"));
  ASSERT_TRUE(status_shows("rig-script"));
  for (const auto& entry : std::filesystem::directory_iterator(board + "/sys/class/thermal")) {
    if (contents(entry.path() / "type") == "gpu-balanced\n")
      write_file(entry.path() / "cur_state", "3\n");
  }
  EXPECT_TRUE(status_shows("snapshots  1"));
  stop();
  EXPECT_THAT(snapshots(),
              testing::ElementsAre(testing::Pair(HasSubstr("throttle.gpu"), testing::Gt(0))));
}

}  // namespace
}  // namespace jetprof::test
