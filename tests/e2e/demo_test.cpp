#include <gmock/gmock.h>

#include <csignal>

#include "capture/capture_file.h"
#include "e2e/recordings.h"
#include "e2e/rig_run.h"

namespace jetprof::test {
namespace {

using testing::HasSubstr;

std::vector<std::string> demo_command(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {source_path("scripts/demo"), "--built", built_path(""),
                                       "--out", "my captures"});
  return arguments;
}

Outcome demo(const TempDir& folder, const std::vector<std::string>& arguments) {
  return run(demo_command(arguments), {.directory = folder.path()});
}

TEST(Demo, ReplaysADatabaseToTheReceiver) {
  const std::string database = data_path("nvprof/nano_yolo.nvvp");
  REQUIRE_FILE(database);
  REQUIRE_FILE(real_cupti("13.0"));
  const TempDir folder;
  const Outcome outcome = demo(folder, {"--replay", database});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("generatedNativePointwise"));
  EXPECT_THAT(outcome.err, HasSubstr("simulated"));

  const std::vector<std::string> captures = captures_under(folder / "my captures");
  ASSERT_EQ(captures.size(), 1U);
  const Answers answers(database);
  answers.expect_gpu_work_in(Report(captures));
  answers.expect_nvprofs_text_from(captures[0]);
}

TEST(Demo, PlaysACameraOnABoardThatOverheats) {
  REQUIRE_FILE(real_cupti("13.0"));
  const TempDir folder;
  const Outcome outcome = demo(folder, {"--seconds", "6"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("The board and the workload are simulated"));
  EXPECT_THAT(outcome.err, HasSubstr("dashboard: http://127.0.0.1:"));
  EXPECT_THAT(contents(folder / "my captures/report.html"),
              HasSubstr(R"("kind":"thermal_throttle","title":"Thermal throttling","from_ns")"));

  const Report report(captures_under(folder / "my captures"));
  EXPECT_THAT(outcome.out, HasSubstr("It was blocked for"));
  EXPECT_EQ(report.text("/worst_frames/0/cause"), "blocked");
  EXPECT_EQ(report.text("/worst_frames/0/where"), "save picture");
  EXPECT_THAT(report.text("/snapshots"), HasSubstr("past its deadline"));
  const int64_t frames = report.ranges.at("frame").figures.calls;
  EXPECT_EQ(report.gpu.at("conv7x7_fp16_nhwc_relu").figures.calls, frames);  // One in each.
  EXPECT_EQ(report.text("/device/name"), "simulated-orin-nano");
  EXPECT_GT(report.number("/sensors/temp.gpu/max"), report.number("/sensors/temp.gpu/min"));
  EXPECT_GT(report.number("/sensors/power.total/max"), report.number("/sensors/power.total/min"));
}

TEST(Demo, StillReportsAfterCtrlC) {
  REQUIRE_FILE(real_cupti("13.0"));
  const TempDir folder;
  const std::string out = folder / "my captures";
  Child child(demo_command({"--seconds", "1000"}), {.directory = folder.path()});
  ASSERT_TRUE(eventually([&] {
    return jetprof({"report", out}).out.find("conv7x7_fp16_nhwc_relu") != std::string::npos;
  })) << child.err();
  ASSERT_EQ(killpg(child.pid(), SIGINT), 0);
  const Outcome outcome = child.wait();
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("conv7x7_fp16_nhwc_relu"));
  // The receiver outlived the signal, and stored the run's end.
  const Report report(captures_under(out));
  EXPECT_EQ(report.text("/runs/0/ending"), "clean");
  EXPECT_EQ(report.number("/runs/0/exit_status"), 128 + SIGINT);
}

TEST(Demo, RefusesWhatItCannotPlayInOneSentence) {
  const TempDir folder;
  write_file(folder / "notes", "Buy milk.\n");
  expect_one_sentence(demo(folder, {"--replay", "absent"}), "no file absent");
  expect_one_sentence(demo(folder, {"--replay=notes"}), "not a database");
  expect_one_sentence(demo(folder, {"--reply"}), "no flag");
}

}  // namespace
}  // namespace jetprof::test
