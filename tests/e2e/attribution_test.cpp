// Which ranges get GPU work when threads work for each other, and what names they go by.

#include <gmock/gmock.h>

#include "e2e/staged.h"
#include "support/deps.h"

namespace jetprof::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using Attribution = NeedsEveryCupti;

// The sleep keeps a fast machine under the rate that earns a warning about launches.
TEST_F(Attribution, AHelperOnTheSameStreamInheritsTheOpenRanges) {
  Staged run("13.0",
             "kernel warm 1 helper { kernel warm 1 } "
             "repeat 20 { push frame push forward kernel f 100 pop "
             "start backward helper { kernel b 200 copy 50 } end sleep 2 pop } sync",
             {}, {"--frame", "frame"});
  const Report report = run.finish();
  EXPECT_EQ(report.ranges.at("forward").gpu_ns, 20 * 100);
  EXPECT_EQ(report.ranges.at("backward").gpu_ns, 20 * 250);
  EXPECT_EQ(report.ranges.at("frame").gpu_ns, 20 * 350);
  EXPECT_EQ(report.integer("/inherited/gpu_ns"), 20 * 250);
  EXPECT_EQ(report.integer("/inherited/gpu_calls"), 40);
  EXPECT_EQ(report.text("/warnings"), "[]");
  EXPECT_THAT(run.err(), HasSubstr("Inherited   5.00 us in 40 operations"));
}

TEST_F(Attribution, NothingIsInheritedOnAnotherStreamOrFromOneOfTwoThreads) {
  const Report report = Staged("13.0",
                               "push frame kernel own 1 helper { stream 9 kernel apart 10 } "
                               "helper { push second helper { kernel unclear 100 } pop } pop sync",
                               {}, {"--frame", "frame"})
                            .finish();
  EXPECT_EQ(report.ranges.at("frame").gpu_ns, 1);
  EXPECT_EQ(report.ranges.at("second").gpu_ns, 0);
  EXPECT_EQ(report.text("/inherited"), "");
  EXPECT_THAT(report.text("/warnings"),
              HasSubstr("99.1% of the GPU time while frames ran is in no frame"));
}

// Its first sight of the other thread, between ranges or inside a call, gives it away.
TEST_F(Attribution, AFreeRunningPipelineOnTheSameStreamIsNotSwallowed) {
  for (const std::string first :
       {"push frame kernel own 10 pop spawn { kernel rival 50 sleep 1 } sleep 300",
        "push frame kernel own 10 stream 8 kernel wait 400000000 stream 7 "
        "spawn { sleep 100 kernel rival 50 } sync pop"}) {
    const Report report =
        Staged("13.0", first + " repeat 20 { push frame kernel own 10 sleep 20 pop } join sync")
            .finish();
    EXPECT_GT(report.gpu.at("rival").figures.calls, 4) << first;
    EXPECT_EQ(report.text("/inherited"), "") << first;
  }
}

TEST_F(Attribution, APipelineThatNeverMeetsTheOtherThreadShowsByItsPace) {
  const Report report = Staged("13.0",
                               "push frame kernel own 10 spawn { kernel rival 50 sleep 23 } pop "
                               "repeat 40 { push frame kernel own 10 sleep 70 pop } join sync")
                            .finish();
  EXPECT_LT(report.ranges.at("frame").gpu_ns, 50 * report.gpu.at("rival").figures.calls / 2);
}

TEST_F(Attribution, TeardownAfterAShortRunIsNoWorkBetweenFrames) {
  const Report report = Staged("13.0",
                               "kernel w 10 sync sleep 700 repeat 50 { push frame kernel a 1000000 "
                               "sync sleep 9 pop } kernel save 200000000 sync",
                               {}, {"--frame", "frame"})
                            .finish();
  EXPECT_EQ(report.text("/warnings"), "[]");
}

TEST_F(Attribution, AWildcardDeadlineSavesASnapshot) {
  const Report report =
      Staged("13.0", "repeat 2 { push frame# sleep 30 pop }", {}, {"--deadline", "frame*=5ms"})
          .finish();
  EXPECT_THAT(report.text("/snapshots/0/trigger"), HasSubstr("frame0 took"));
}

TEST_F(Attribution, ARegionThatSwitchesOftenIsTimedAndItsProcessMeasured) {
  const Report report =
      Staged("13.0", "repeat 100 { push r kernel a 10 sleep 1 pop sleep 9 }", {}, {"--region", "r"})
          .finish();
  const int64_t off_ns = report.integer("/recording_off/total_ns");
  EXPECT_GE(off_ns, 900'000'000);
  EXPECT_LE(off_ns + report.ranges.at("r").figures.total_ns, report.integer("/duration_ns"));
  EXPECT_GT(report.integer("/processes/0/metrics/resident_bytes"), 1'000'000);
  EXPECT_GT(report.integer("/processes/0/metrics/cpu_ns"), 0);
}

TEST_F(Attribution, AForgottenPopCostsOnlyItsOwnRange) {
  const Report report = Staged("13.0",
                               "push main repeat 500 { push frame repeat 9 { push frame push infer "
                               "kernel a 10 pop pop } } sync")
                            .finish();
  EXPECT_EQ(report.ranges.at("frame").figures.calls, 4500);
  EXPECT_EQ(report.ranges.at("infer").figures.calls, 4500);
  for (const char* name : {"main", "frame", "infer"})
    EXPECT_EQ(report.ranges.at(name).gpu_ns, 45'000);
  EXPECT_THAT(report.text("/warnings"), HasSubstr("'frame' without a pop"));
  expect_no_loss(report);
}

TEST_F(Attribution, AFewForgottenPopsAreNamedAtTheEnd) {
  EXPECT_THAT(Staged("13.0", "repeat 9 { push lost range fine }").finish().text("/warnings"),
              HasSubstr("'lost' without a pop"));
  EXPECT_EQ(Staged("13.0", "push main push loop range fine").finish().text("/warnings"), "[]");
}

TEST_F(Attribution, FrameworksCountersTakeNoSlots) {
  const std::string python = deps_path("venv/bin/python");
  REQUIRE_FILE(python);
  const TempDir folder;
  const Outcome outcome = jetprof({"run", "-o", folder / "run.jprof", python, "-c",
                                   "import nvtx\n"
                                   "for i in range(20000):\n"
                                   "    nvtx.push_range(f'aten::conv2d, seq = {i}, op_id = {i}')\n"
                                   "    nvtx.mark(f'Thunk:#hlo_op=dot,id={i}#')\n"
                                   "    nvtx.pop_range()"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Report report({folder / "run.jprof"});
  EXPECT_EQ(report.ranges.size(), 1U);
  EXPECT_EQ(report.ranges.at("aten::conv2d").figures.calls, 20'000);
  EXPECT_EQ(report.text("/marks"), R"([{"calls":20000,"name":"Thunk:#hlo_op=dot#"}])");
}

TEST_F(Attribution, PythonsNvtx_0_2_12GivesItsRanges) {
  const std::string python = deps_path("venv/bin/python");
  REQUIRE_FILE(deps_path("nvtx-0.2.12/nvtx"));
  const TempDir folder;
  const Outcome outcome = jetprof({"run", "-o", folder / "run.jprof", python,
                                   source_path("tests/programs/four_threads.py"), "10"},
                                  {.env = {"PYTHONPATH=" + deps_path("nvtx-0.2.12")}});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(Report({folder / "run.jprof"}).ranges.at("model:infer").figures.calls, 40);
}

TEST_F(Attribution, PayloadsNameTheirRanges) {
  const TempDir folder;
  ASSERT_EQ(run(rig_command({"-o", folder / "run.jprof"}, {"nvtx-payloads"})).status, 0);
  const Report report({folder / "run.jprof"});
  std::map<std::string, int64_t> calls;
  for (const auto& [name, row] : report.ranges) calls[name] = row.figures.calls;
  EXPECT_EQ(calls, (std::map<std::string, int64_t>{{"net:by pointer", 3},
                                                   {"net:embe", 1},
                                                   {"net:größe", 1},
                                                   {"net:registered", 1},
                                                   {"net:plain", 1},
                                                   {"net:AllReduce", 1},
                                                   {"net:[unnamed]", 3},
                                                   {"net:core push", 1}}));
  EXPECT_THAT(report.text("/marks"), HasSubstr("by pointer"));
  EXPECT_THAT(report.text("/warnings"), Not(HasSubstr("pop")));
}

}  // namespace
}  // namespace jetprof::test
