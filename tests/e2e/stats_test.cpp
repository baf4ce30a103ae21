// `jetprof stats`, and its log as input to the other commands.

#include <fcntl.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <sstream>

#include "e2e/report.h"
#include "model/units.h"
#include "os/fd.h"
#include "support/child.h"

namespace jetprof::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::SizeIs;

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text.substr(0, text.rfind('\n') + 1));
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

int64_t number_after(const std::string& line, const std::string& key) {
  return std::stoll(line.substr(line.find(key) + key.size() + 2));
}

class Stats : public ::testing::Test {
 protected:
  Stats() {
    EXPECT_EQ(run({built_path("rig/rig-board"), "make", "agx-orin", board_.path()}).status, 0);
  }

  std::vector<std::string> stats(std::vector<std::string> flags) const {
    flags.insert(flags.begin(), {built_path("bin/jetprof"), "stats", "--sysroot", board_.path()});
    return flags;
  }

  TempDir board_;
  TempDir folder_;
};

TEST_F(Stats, PrintsALineOfJsonForEachSample) {
  const Outcome outcome = run(stats({"--interval", "20", "--count", "3", "--format", "json"}));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(lines_of(outcome.out), SizeIs(3));
  const Outcome check =
      run({"python3", "-c",
           "import json, sys\n"
           "for row in map(json.loads, sys.stdin):\n"
           "  print(row['time_ns'] > 0, row['power_mode'], row['sensors']['power.total'])"},
          {.input = outcome.out});
  EXPECT_THAT(lines_of(check.out), AllOf(SizeIs(3), Each("True MAXN 7700"))) << check.err;
}

TEST_F(Stats, AppendsToALogThatReportReads) {
  const std::string log = folder_ / "tegrastats.log";
  for (int i = 0; i < 2; ++i) {
    const Outcome outcome = run(stats({"--interval", "20", "--count", "2", "--logfile", log}));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.out, "");
  }
  const Report report({log});
  EXPECT_EQ(report.integer("/sensors/power.total/samples"), 4);
  EXPECT_EQ(report.number("/sensors/power.total/mean"), 7700);

  const std::string capture = folder_ / "log.jprof";
  EXPECT_EQ(jetprof({"import", "-", "-o", capture}, {.input = contents(log)}).status, 0);
  EXPECT_EQ(Report({capture}).text("/sensors"), report.text("/sensors"));
}

TEST_F(Stats, NamesALogOrSysrootThatItCannotUse) {
  const Outcome no_log = run(stats({"--logfile", folder_ / "none/log"}));
  EXPECT_EQ(no_log.status, 2);
  EXPECT_THAT(no_log.err, HasSubstr("none/log: No such file or directory"));
  const Outcome no_sensors = jetprof({"stats", "--sysroot", folder_.path()});
  EXPECT_EQ(no_sensors.status, 2);
  EXPECT_THAT(no_sensors.err, HasSubstr("No sensor can be read under"));
}

// rbonghi/jetson_stats, issue 721
TEST_F(Stats, StartsNoProcessAndWritesNoSensor) {
  REQUIRE_FILE("/usr/bin/strace");
  std::vector<std::string> command = stats({"--interval", "20", "--count", "5"});
  command.insert(command.begin(),
                 {"strace", "-f", "-o", folder_ / "calls", "-e", "trace=%process,%file"});
  // LeakSanitizer cannot work under a tracer.
  const Outcome outcome = run(command, {.env = {"ASAN_OPTIONS=detect_leaks=0"}});
  ASSERT_THAT(lines_of(outcome.out), SizeIs(5)) << outcome.err;
  int programs = 0;
  int sensor_files = 0;
  for (const std::string& call : lines_of(contents(folder_ / "calls"))) {
    const auto has = [&](const std::string& text) { return call.find(text) != std::string::npos; };
    programs += has("execve(") ? 1 : 0;
    sensor_files += has(board_ / "sys") && has("O_RDONLY") ? 1 : 0;
    EXPECT_FALSE(has("fork(") || (has("flags=CLONE") && !has("CLONE_THREAD"))) << call;
    EXPECT_FALSE(has(board_.path()) && (has("O_WRONLY") || has("O_RDWR"))) << call;
  }
  EXPECT_EQ(programs, 1);
  EXPECT_GT(sensor_files, 50);
}

// rbonghi/jetson_stats, issue 668
TEST_F(Stats, KeepsItsPaceWhenTheDateIsSet) {
  const std::string clock = folder_ / "clock";
  write_file(clock, std::string(8, '\0'));
  const Child child(stats({"--interval", "20", "--format", "json"}),
                    {.env = {"LD_PRELOAD=" + built_path("rig/librig-clock.so"),
                             "RIG_CLOCK_FILE=" + clock, "ASAN_OPTIONS=verify_asan_link_order=0"}});
  constexpr int64_t kDayNs = 86400 * kSecondNs;
  for (const int64_t step_ns : {int64_t{0}, -kDayNs, kDayNs, int64_t{0}}) {
    ASSERT_EQ(pwrite(Fd(open(clock.c_str(), O_WRONLY | O_CLOEXEC)).get(), &step_ns, 8, 0), 8);
    const size_t before = lines_of(child.out()).size();
    ASSERT_TRUE(eventually([&] { return lines_of(child.out()).size() >= before + 4; }));
  }
  const std::vector<std::string> lines = lines_of(child.out());
  std::vector<int64_t> dates;
  for (size_t i = 0; i < lines.size(); ++i) {
    dates.push_back(number_after(lines[i], "wall_ns"));
    // Never a burst: sample n is not taken before n periods have passed.
    EXPECT_GE(number_after(lines[i], "time_ns"), static_cast<int64_t>(i + 1) * 20 * kMillisecondNs);
    EXPECT_LT(number_after(lines[i], "time_ns"), kDayNs);
  }
  EXPECT_GT(std::ranges::max(dates) - std::ranges::min(dates), kDayNs)
      << "the clock was not stepped";
}

// rbonghi/jetson_stats, issues 85 and 64
TEST_F(Stats, PowerIsSummarisedWithItsUnitAndSpan) {
  std::string log;
  for (int i = 0; i < 30; ++i)
    log += i % 2 == 0 ? "RAM 1/2MB VDD_IN 4000/9\n" : "RAM 1/2MB VDD_IN 6000/9\n";
  write_file(folder_ / "log", log);
  const Report report({"--interval", "500", folder_ / "log"});
  EXPECT_EQ(report.text("/sensors/power.total/unit"), "mW");
  EXPECT_EQ(report.number("/sensors/power.total/mean"), 5000);
  EXPECT_EQ(report.integer("/duration_ns"), 15 * kSecondNs);
  EXPECT_THAT(jetprof({"report", "--interval", "500", folder_ / "log"}).out,
              AllOf(ContainsRegex("5(\\.0+)? W"), ContainsRegex("15(\\.0+)? s"),
                    HasSubstr("500 ms apart")));
}

}  // namespace
}  // namespace jetprof::test
