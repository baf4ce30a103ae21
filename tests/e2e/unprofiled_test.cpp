// A program that is hard to reach is profiled all the same, or else named with the reason.

#include <gmock/gmock.h>

#include <filesystem>

#include "e2e/daemon_case.h"
#include "e2e/other_user.h"

namespace jetprof::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

void expect_named(const Report& report, const std::string& reason) {
  EXPECT_EQ(report.text("/complete"), "false");
  EXPECT_THAT(report.text("/missing"),
              ContainsRegex("rig-script .pid [0-9]+. is not profiled: " + reason));
}

class Unprofiled : public testing::Test {
 protected:
  Report profile(std::vector<std::string> command) {
    command.insert(command.begin(), {"run", "-q", "-o", folder / "run.jprof", "--"});
    outcome = jetprof(command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Report({folder / "run.jprof"});
  }

  const std::string script = built_path("rig/rig-script");
  TempDir folder;
  Outcome outcome;
};

TEST_F(Unprofiled, NotOneInANetworkNamespaceOfItsOwn) {
  REQUIRE_ROOT();
  const Report report = profile({"unshare", "--net", script, "repeat 10 { range r }"});
  EXPECT_EQ(report.ranges.at("r").figures.calls, 10);
  EXPECT_EQ(report.text("/complete"), "true");
}

TEST_F(Unprofiled, OneThatCannotSeeTheSocketsFileEitherSaysSoItself) {
  REQUIRE_ROOT();
  profile({"unshare", "--net", "--mount", "sh", "-ec",
           R"(folder=${JETPROF_RUN_SOCKET%/*}; echo -n $folder; mount -t tmpfs none $folder
              "$0" 'range r')",
           script});
  EXPECT_THAT(outcome.err, ContainsRegex("rig-script .* not profiled: .*own network namespace"));
  EXPECT_THAT(outcome.out, testing::StartsWith("/tmp/"));
  EXPECT_FALSE(std::filesystem::exists(outcome.out));
}

TEST_F(Unprofiled, OneWithNoDescriptorForItsMemoryOrItsSocket) {
  for (const std::string free : {"0", "1"}) {
    const Report report =
        profile({script, "range a fork { free-descriptors " + free + " range b quit }"});
    EXPECT_FALSE(report.ranges.contains("b"));
    expect_named(report, "it had no descriptor free");
    EXPECT_THAT(report.text("/no_gpu_data"), testing::Not(HasSubstr("no CUDA")));
  }
}

TEST_F(Unprofiled, NotOneThatChangesItsUserAndEndsBeforeTheCollectorLooks) {
  REQUIRE_ROOT();
  const Report report = profile({"sh", "-c", R"(kill -STOP $PPID; "$0" "$1"; kill -CONT $PPID)",
                                 script, "range a fork { user 65534 range b }"});
  EXPECT_EQ(report.ranges.at("b").figures.calls, 1);
}

TEST_F(Unprofiled, OneOfAnotherUserThatLostTheVariables) {
  REQUIRE_ROOT();
  EXPECT_THAT(profile(as_nobody({"env", "-i", "sleep", "2"})).text("/warnings"),
              ContainsRegex("sleep .pid [0-9]+. ran as user 65534 and never attached"));
  EXPECT_EQ(profile({script, "range r user 65534 sleep 700"}).text("/warnings"), "[]");
}

TEST_F(Unprofiled, ThosePastTheLimitOfProcesses) {
  std::string opening;
  std::string closing;
  for (int i = 0; i < 257; ++i) opening += "range r sleep 2 fork { ", closing += " }";
  const std::string ask = built_path("bin/jetprof") + " ctl status";
  const Report report = profile(
      {"sh", "-c",
       R"("$0" "$1" | { read _; until $2 | grep -q 'programs   256'; do :; done; $2; touch go; })",
       script, opening + "range r say ready await go" + closing, ask});
  EXPECT_EQ(report.ranges.at("r").figures.calls, 256);
  expect_named(report, "256 processes were attached already");
}

// The kernel refuses it to a process with a second thread.
TEST_F(Unprofiled, RunLeavesAProgramWithoutCudaFreeToMakeAUserNamespace) {
  profile({script, "range r unshare-user"});
  EXPECT_EQ(outcome.out, run({script, "unshare-user"}).out);
}

TEST_F(Daemon, AChildCanMakeAUserNamespaceBeforeItsFirstRange) {
  start();
  EXPECT_EQ(run(program("range r fork { unshare-user }")).out,
            run({built_path("rig/rig-script"), "unshare-user"}).out);
}

TEST_F(Daemon, NamesAProgramThatChangedToAUserWhoMayNotAttach) {
  REQUIRE_ROOT();
  share_with_all_users(folder);
  start();
  EXPECT_THAT(run(program("range a fork { user 65534 range b }")).err, HasSubstr("not profiled"));
  expect_named(stop(), "its user may not open.*user 65534");
}

TEST_F(Daemon, ItsSuccessorTakesRootsProgramThatClosedItsDescriptorsAndNamesAnothers) {
  REQUIRE_ROOT();
  share_with_all_users(folder);
  start({"--group", "65534"});
  const std::string closing = "reopen /dev/null say closed" + await("go");
  Child roots(program("range a " + closing + "range root"));
  Child anothers(program("range a user 65534 " + closing + "range other"));
  ASSERT_TRUE(eventually([&] { return roots.out() + anothers.out() == "closed\nclosed\n"; }));
  ASSERT_TRUE(status_shows("programs   2"));
  EXPECT_EQ(stop().text("/complete"), "true");
  start({"--group", "65534"});
  release("go");
  EXPECT_EQ(roots.wait().err + anothers.wait().err, "");
  const Report report = stop();
  EXPECT_EQ(report.ranges.at("root").figures.calls, 1);
  EXPECT_FALSE(report.ranges.contains("other"));
  expect_named(report, "it closed the agent's descriptor");
}

TEST_F(Daemon, AStalledOneHoldsTheMemoryOfFewProgramsAndNamesTheRest) {
  start();
  Child many(program("say ready" + await("go") + "repeat 300 { fork { range r quit } }"));
  Child late(program("say ready" + await("full") + "range late say waiting" + await("end")));
  ASSERT_TRUE(eventually([&] { return many.out() + late.out() == "ready\nready\n"; }));
  daemon->signal(SIGSTOP);
  release("go");
  many.wait();
  release("full");
  ASSERT_TRUE(eventually([&] { return late.out() == "ready\nwaiting\n"; }));
  daemon->signal(SIGCONT);
  ASSERT_TRUE(status_shows("(pid " + std::to_string(late.pid())));
  const Report report = stop();
  const int64_t taken = report.ranges.at("r").figures.calls;
  EXPECT_LE(taken, 257);
  expect_named(report, "the collector was stalled");
  EXPECT_THAT(report.text("/missing"), HasSubstr(std::to_string(300 - taken) + " programs"));
  EXPECT_EQ(report.ranges.at("late").figures.calls, 1);
}

}  // namespace
}  // namespace jetprof::test
