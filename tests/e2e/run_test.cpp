// `jetprof run` as the program's parent: status, signals, terminal, files and --sudo.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "capture/capture_file.h"
#include "e2e/other_user.h"
#include "e2e/report.h"
#include "e2e/rig_run.h"
#include "os/fd.h"

namespace jetprof::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class RunCommand : public testing::Test {
 protected:
  std::vector<std::string> script(const std::string& text,
                                  std::vector<std::string> flags = {}) const {
    flags.insert(flags.end(), {"-o", capture});
    return rig_command(flags, {"rig-script", text});
  }

  TempDir folder;
  std::string capture = folder / "run.jprof";
};

TEST_F(RunCommand, PassesStreamsArgumentsAndStatusThroughAndNamesACapture) {
  const Outcome outcome = jetprof(
      {"run", "sh", "-c", "cat; echo \"$1\"; ls /proc/$$/fd >&2; exit 7", "sh", "--trace x"},
      {.directory = folder.path(), .input = "typed\n"});
  EXPECT_EQ(outcome.status, 7);
  EXPECT_EQ(outcome.out, "typed\n--trace x\n");
  // The program has the descriptors that it would have had anyway, and none of jetprof's.
  EXPECT_THAT(outcome.err,
              testing::StartsWith(run({"sh", "-c", "ls /proc/$$/fd >&2; true"}).err + "\n"));
  const std::vector<std::string> captures = captures_under(folder.path());
  ASSERT_EQ(captures.size(), 1U);
  EXPECT_THAT(outcome.err, HasSubstr(std::filesystem::path(captures[0]).filename().string()));
  EXPECT_THAT(outcome.err, HasSubstr("no CUDA in the program"));
  const Report report({captures[0]});
  EXPECT_EQ(report.text("/complete"), "true");
  EXPECT_GT(report.number("/sensors/ram.used/mean"), 0);
}

TEST_F(RunCommand, LeavesTheProgramsSignalsAsTheyWere) {
  const std::vector<std::string> show = {"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"};
  std::vector<std::string> under = {"run", "-o", capture};
  under.insert(under.end(), show.begin(), show.end());
  EXPECT_EQ(jetprof(under).out, run(show).out);
}

TEST_F(RunCommand, ProfilesChildrenAndTheirChildren) {
  const std::string child = built_path("rig/rig-script") + " 'range a kernel k 1000 sync'";
  const Outcome outcome = jetprof({"run", "-o", capture, "--cupti", built_path("rig/libcupti.so"),
                                   "sh", "-c", child + " & (cd /; " + child + "); wait"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Report report({capture});
  EXPECT_EQ(report.ranges.at("a").figures.calls, 2);
  EXPECT_EQ(report.gpu.at("k").figures, (Figures{2, 2000, 1000, 1000}));
}

TEST_F(RunCommand, SummariesLeaveWhileTheProgramRuns) {
  RunningReceiver receiver;
  Child child(rig_command({"--send", receiver.address()},
                          {"rig-script", "range early kernel k 1000 await " + folder / "never"}));
  EXPECT_TRUE(eventually([&] {
    const std::vector<std::string> captures = receiver.captures();
    return !captures.empty() && jetprof({"report", "--format", "json", captures[0]}).status == 0 &&
           Report({captures[0]}).gpu.contains("k");
  }));
  EXPECT_EQ(Report({receiver.captures().at(0)}).text("/complete"), "false");
}

TEST_F(RunCommand, PassesOnASignalAndReports) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    Child child(script("range before say ready await " + folder / "never"));
    ASSERT_TRUE(eventually([&] { return child.out() == "ready\n"; }));
    child.signal(number);
    const Outcome outcome = child.wait();
    EXPECT_EQ(outcome.status, 128 + number);
    EXPECT_THAT(outcome.err, HasSubstr(" before\n"));
    EXPECT_EQ(Report({capture}).ranges.at("before").figures.calls, 1);
  }
}

TEST_F(RunCommand, ReportsOnASignalThatTheProgramIgnoresAndGoesOn) {
  Child child(
      script("ignore 15 range before say ready await " + folder / "go" + " range after exit 3"));
  ASSERT_TRUE(eventually([&] { return child.out() == "ready\n"; }));
  child.signal(SIGTERM);
  ASSERT_TRUE(eventually([&] { return child.err().find(" before\n") != std::string::npos; }));
  write_file(folder / "go", "");
  EXPECT_EQ(child.wait().status, 3);
  EXPECT_TRUE(Report({capture}).ranges.contains("after"));
}

// jetprof as the leader of a session on a terminal of its own, running a shell script.
class OnTerminal {
 public:
  OnTerminal(const std::string& capture, const std::string& script)
      : terminal_(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK)) {
    unlockpt(terminal_.get());
    child_.emplace(std::vector<std::string>{
        "setsid", "--wait", "sh", "-c", R"(exec "$@" <>"$0" >&0 2>&0)", ptsname(terminal_.get()),
        built_path("bin/jetprof"), "run", "-o", capture, "sh", "-c", script});
  }

  bool shows(const std::string& text) {
    return eventually([&] {
      for (char c = 0; read(terminal_.get(), &c, 1) == 1;) screen += c;
      return screen.find(text) != std::string::npos;
    });
  }
  bool type(std::string_view keys) { return write(terminal_.get(), keys.data(), keys.size()) > 0; }
  void hang_up() { terminal_.reset(); }
  int status() { return child_->wait().status; }

  std::string screen;

 private:
  Fd terminal_;
  std::optional<Child> child_;
};

TEST_F(RunCommand, GivesTheProgramTheTerminalAndCtrlCOnce) {
  OnTerminal terminal(
      capture,
      "test -t 0 && read name && trap 'echo caught; got=1' INT && echo hello $name && "
      "until test $got; do sleep 0.05; done; sleep 0.3; exit 5");
  ASSERT_TRUE(terminal.type("robot\n") && terminal.shows("hello robot"));
  ASSERT_TRUE(terminal.type("\x03") && terminal.shows("The capture is"));
  EXPECT_EQ(terminal.status(), 5);
  EXPECT_THAT(terminal.screen, HasSubstr("caught\r\n"));
  EXPECT_EQ(terminal.screen.find("caught\r\n"), terminal.screen.rfind("caught\r\n"));
}

TEST_F(RunCommand, FitsTheReportToTheTerminalWithinItsLimits) {
  const std::string program =
      built_path("rig/rig-script") + " 'range " + std::string(200, 'w') + "'";
  for (const auto& [window, expected] : {std::pair(40, 80U), {120, 120U}, {300, 160U}}) {
    OnTerminal terminal(capture, "stty cols " + std::to_string(window) + "; " + program);
    ASSERT_TRUE(terminal.shows("The capture is"));
    // The range's row, whose name is cut to fit. Each character of it is one column wide.
    const std::string& screen = terminal.screen;
    const size_t name = screen.rfind("wwww");
    ASSERT_NE(name, std::string::npos) << screen;
    const size_t start = screen.rfind('\n', name) + 1;
    const std::string row = screen.substr(start, screen.find('\r', name) - start);
    EXPECT_EQ(std::ranges::count_if(row, [](char c) { return (c & 0xC0) != 0x80; }), expected)
        << row;
  }
}

TEST_F(RunCommand, FinishesTheCaptureWhenTheTerminalCloses) {
  OnTerminal terminal(capture, "echo ready; exec sleep 100");
  ASSERT_TRUE(terminal.shows("ready"));
  terminal.hang_up();
  EXPECT_EQ(terminal.status(), 128 + SIGHUP);
  EXPECT_EQ(Report({capture}).text("/complete"), "true");
}

TEST_F(RunCommand, RefusesBeforeTheProgramStarts) {
  const std::string flag = folder / "started";
  expect_one_sentence(jetprof({"run", "-o", folder / "no/such.jprof", "touch", flag}),
                      "no/such.jprof");
  expect_one_sentence(jetprof({"run", "--colect", "api", "touch", flag}), "did you mean --collect");
  expect_one_sentence(jetprof({"reprot", capture}), "did you mean `jetprof report`");
  write_file(folder / "broken", "#!/no/such/interpreter\n");
  expect_one_sentence(jetprof({"run", "-o", capture, folder / "broken"}), "chmod +x");
  chmod((folder / "broken").c_str(), 0755);
  expect_one_sentence(jetprof({"run", "-o", capture, folder / "broken"}), "interpreter");
  EXPECT_FALSE(std::filesystem::exists(flag));
  EXPECT_FALSE(std::filesystem::exists(capture));

  expect_one_sentence(jetprof({"run", "-o", folder / "broken", "true"}), "is not a capture");
  ASSERT_EQ(run(script("range first")).status, 0);
  expect_one_sentence(jetprof({"run", "-o", capture, folder / "broken"}), "interpreter");
  EXPECT_TRUE(Report({capture}).ranges.contains("first"));
}

TEST_F(RunCommand, SaysThatProcessesWereLeftRunning) {
  EXPECT_THAT(jetprof({"run", "-o", capture, "sh", "-c", "sleep 100 &"}).err,
              HasSubstr("left processes"));
  EXPECT_THAT(jetprof({"run", "-o", capture, "sh", "-c", "true & wait"}).err,
              Not(HasSubstr("left processes")));
}

TEST_F(RunCommand, SaysWhyThereIsNoGpuDataAndKeepsTheRanges) {
  const std::vector<std::string> program = {built_path("rig/rig-script"), "push r kernel k 1 pop"};
  const auto complaint = [&](std::vector<std::string> arguments, const std::string& variable) {
    arguments.insert(arguments.begin(), {"run", "-o", capture});
    arguments.insert(arguments.end(), program.begin(), program.end());
    const Outcome outcome = jetprof(arguments, {.env = {variable}});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(Report({capture}).ranges.at("r").figures.calls, 1);
    return outcome.err;
  };
  EXPECT_THAT(complaint({"--cupti", folder / "libcupti.so"}, "A"), HasSubstr("libcupti"));
  EXPECT_THAT(complaint({}, "CUDA_INJECTION64_PATH=libm.so.6"),
              testing::AllOf(HasSubstr("nother profiler"), Not(HasSubstr("no CUDA"))));
  const std::string log = folder / "cupti.log";
  EXPECT_THAT(complaint({"--collect", "ranges", "--cupti", built_path("rig/libcupti.so")},
                        "RIG_LOG=" + log),
              HasSubstr("--collect"));
  EXPECT_EQ(contents(log), "");
}

TEST_F(RunCommand, SaysSoWhenTheAgentGetsNoMemory) {
  const Outcome outcome = jetprof({"run", "-o", capture, "sh", "-c",
                                   "ulimit -f 100; " + built_path("rig/four-threads") + " 10"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err,
              testing::AllOf(HasSubstr("four-threads (pid"), Not(HasSubstr("no CUDA"))));
}

TEST_F(RunCommand, WarnsThatAContainerIsNotItsChild) {
  write_file(folder / "docker", "#!/bin/sh\n");
  chmod((folder / "docker").c_str(), 0755);
  EXPECT_THAT(jetprof({"run", "-o", capture, folder / "docker", "run", "image"}).err,
              HasSubstr("jetprof env --format docker"));
}

// jetprof, called by `nobody` where the real sudo has rules of its own, in a mount namespace.
std::vector<std::string> as_sudoer(const TempDir& folder, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), share_with_all_users(folder));
  write_file(folder / "sudoers",
             "Defaults !fqdn, env_reset, secure_path=/usr/bin, !syslog\n"
             "nobody ALL=(ALL) NOPASSWD: ALL\n");
  chmod((folder / "sudoers").c_str(), 0440);
  std::vector<std::string> command = as_nobody(arguments);
  command.insert(command.begin(),
                 {"unshare", "--mount", "--net", "sh", "-c",
                  R"(mount --bind "$0" /etc/sudoers && exec "$@")", folder / "sudoers"});
  return command;
}

TEST_F(RunCommand, SudoKeepsTheEnvironmentAndTheFilesTheCallers) {
  REQUIRE_ROOT();
  REQUIRE_FILE("/usr/bin/sudo");
  const std::vector<std::string> command = as_sudoer(
      folder, {"run", "--sudo", "-o", capture, "sh", "-c",
               "four-threads 5; cat /proc/[0-9]*/cmdline 2>&- | grep -ac 'hunter[2]'; "
               "echo $(id -u) $ROBOT_SECRET$JETPROF_TOKEN $LD_LIBRARY_PATH; exec sleep 100"});
  Child child(command, {.env = {"ROBOT_SECRET=hunter2", "JETPROF_TOKEN=hidden",
                                "LD_LIBRARY_PATH=/opt/ros/lib", "PATH=/usr/bin:" + folder / "rig"},
                        .directory = folder.path()});
  ASSERT_TRUE(eventually([&] { return child.out().ends_with("lib\n"); })) << child.err();
  EXPECT_EQ(child.out(), "0\n0 hunter2 /opt/ros/lib\n");
  child.signal(SIGTERM);
  EXPECT_EQ(child.wait().status, 128 + SIGTERM);
  struct stat status {};
  ASSERT_EQ(stat(capture.c_str(), &status), 0);
  EXPECT_EQ(status.st_uid, kNobody);
  EXPECT_EQ(status.st_gid, kNobody);
  EXPECT_EQ(Report({capture}).ranges.at("frame").figures.calls, 20);
}

// The caller could not signal root's collector, so that must end with the caller, however it ends.
TEST_F(RunCommand, SudoForAllProcessesEndsWithItsCaller) {
  REQUIRE_ROOT();
  REQUIRE_FILE("/usr/bin/sudo");
  const std::string socket = folder / "attach/socket";
  const std::vector<std::string> command =
      as_sudoer(folder, {"--sudo", "--profile-all-processes", "-f", "-o", capture});
  for (const int number : {SIGTERM, SIGKILL}) {
    Child child(command, {.env = {"JETPROF_SOCKET=" + socket}, .directory = folder.path()});
    ASSERT_TRUE(eventually([&] { return child.err().find("Collecting on") != std::string::npos; }))
        << child.err();
    ASSERT_TRUE(std::filesystem::exists(socket));
    child.signal(number);
    EXPECT_EQ(child.wait().status, number == SIGKILL ? 128 + SIGKILL : 0);
    ASSERT_TRUE(eventually([&] { return !std::filesystem::exists(socket); }));
    EXPECT_EQ(Report({capture}).text("/complete"), "true");
  }
}

}  // namespace
}  // namespace jetprof::test
