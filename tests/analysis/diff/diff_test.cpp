#include "analysis/diff/diff.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "analysis/diff/limits.h"
#include "tests/analysis/simulated_run.h"
#include "text/names.h"

namespace jetprof::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

struct Workload {
  double gpu_factor = 1;
  double cpu_ms = 4;
  double seconds = 10;
};

// Each call varies by 15%, each second by 2%, each run by 0.7%, and half of the runs have a stall.
Profile noisy_run(uint64_t seed, Workload workload = {}, const std::string& frame = "frame") {
  std::mt19937_64 random(seed * 7919);
  std::normal_distribution<double> normal;
  SimulatedRun run(SimulatedRun::default_info(), seed);
  run.jitter = 0.15;
  const double own = workload.gpu_factor * (1 + 0.007 * normal(random));
  for (int second = 0; second < workload.seconds; ++second) {
    run.gpu_ms = 10 * own * (1 + 0.02 * normal(random));
    run.cpu_ms = workload.cpu_ms;
    run.frames(1);
  }
  if (random() % 2 == 0) run.kernel("resize", 30);
  return run.profile({.frame = frame});
}

const Measure& measure(const Diff& diff, std::string_view key) {
  return diff.measures.at(static_cast<size_t>(std::ranges::find(diff.measures, key, &Measure::key) -
                                              diff.measures.begin()));
}

Gate::Result gate(const Profile& a, const Profile& b, const DiffOptions& options = {}) {
  return check_gate(diff_profiles(a, b, options), 5).result;
}

TEST(Gate, PassesLikeRunsAndFailsEveryTenPercentRegression) {
  for (const char* frame : {"frame", ""}) {
    int false_alarms = 0;
    int caught = 0;
    for (uint64_t pair = 0; pair < 100; ++pair) {
      const Profile before = noisy_run(3 * pair + 1, {}, frame);
      false_alarms += static_cast<int>(gate(before, noisy_run(3 * pair + 2, {}, frame)) !=
                                       Gate::Result::kPassed);
      caught += static_cast<int>(gate(before, noisy_run(3 * pair + 3, {1.1}, frame)) ==
                                 Gate::Result::kFailed);
    }
    EXPECT_LE(false_alarms, 1) << frame;
    EXPECT_EQ(caught, 100) << frame;
    RecordProperty(std::string("false_alarms_") + frame, false_alarms);
  }
}

TEST(Gate, FailsOnFrameTimeAloneAndPassesAnImprovement) {
  const Diff diff = diff_profiles(noisy_run(1), noisy_run(2, {.cpu_ms = 6}));
  EXPECT_EQ(measure(diff, "frame_time").verdict, Verdict::kIncrease);
  EXPECT_EQ(measure(diff, "frame_period").verdict, Verdict::kSame);
  EXPECT_EQ(check_gate(diff, 5).result, Gate::Result::kFailed);
  EXPECT_EQ(gate(noisy_run(1), noisy_run(2, {0.8})), Gate::Result::kPassed);
}

TEST(Gate, IsNotTrippedByOneStall) {
  SimulatedRun before;
  before.frames(3);
  SimulatedRun after(SimulatedRun::default_info(), 2);
  after.frames(3);
  after.gpu_ms = 90;
  after.frames(0.01);
  const Gate result = check_gate(diff_profiles(before.profile(), after.profile()), 5);
  EXPECT_EQ(result.result, Gate::Result::kPassed);
  EXPECT_THAT(result.explanation, HasSubstr("over the limit of 5% but within the noise"));
}

struct LimitCase {
  double size = 0;
  double noise = 1;
  int seconds = 13;  // Of 25 frames each. A small limit needs more frames to rise above the noise.
};

// With `noise` 1, each call varies by 5%, each second by 2% and each run by 0.7%. All times and the
// memory grow by `worse`, and the share `late` of the frames are held up.
Profile run_for_limits(uint64_t seed, const LimitCase& runs, double worse = 0, double late = 0) {
  const double noise = runs.noise;
  std::mt19937_64 random(seed * 7919);
  std::normal_distribution<double> normal(0, noise);
  SimulatedRun run(SimulatedRun::default_info(), seed);
  run.jitter = 0.05 * noise;
  const double own = (1 + worse) * (1 + 0.007 * normal(random));
  double due = 0;
  for (int second = 0; second < runs.seconds; ++second) {
    const double scale = own * (1 + 0.02 * normal(random));
    std::tie(run.period_ms, run.gpu_ms) = std::pair(40 * scale, 10 * scale);
    for (int frame = 0; frame < 25; ++frame) {
      run.cpu_ms = (due += late) >= 1 ? 12 : 4 * scale;
      due -= std::floor(due);
      run.frames(0.002);  // One frame.
    }
  }
  // An ordinary frame takes 14 ms, and about one in a hundred misses this deadline.
  Profile profile =
      run.profile({.frame = "frame", .deadline_ns = std::llround(14e6 * (1 + 0.11 * noise))});
  profile.processes.at(0).metrics = {
      {Metric::kResidentMemory, kNoName, kNoName, MetricSum::of(1e9 * own)}};
  return profile;
}

class Limits : public testing::TestWithParam<LimitCase> {};
INSTANTIATE_TEST_SUITE_P(Sizes, Limits,
                         testing::Values(LimitCase{0.02, 0.3, 40}, LimitCase{0.05, 1, 40},
                                         LimitCase{0.1}, LimitCase{0.25}));

TEST_P(Limits, EachPassesLikeRunsAndFailsEveryRegressionOfTwiceItsSize) {
  const double size = GetParam().size;
  constexpr size_t kKinds = 8;
  std::array<int, kKinds> false_alarms{};
  std::array<int, kKinds> caught{};
  for (uint64_t pair = 0; pair < 100; ++pair) {
    const Profile before = run_for_limits(4 * pair + 1, GetParam());
    const std::array after = {run_for_limits(4 * pair + 2, GetParam()),
                              run_for_limits(4 * pair + 3, GetParam(), 2 * size),
                              run_for_limits(4 * pair + 4, GetParam(), 0, 2 * size)};
    const std::array diffs = {diff_profiles(before, after[0]), diff_profiles(before, after[1]),
                              diff_profiles(before, after[2])};
    for (size_t kind = 0; kind < kKinds; ++kind) {
      const Limit limit{static_cast<Limit::What>(kind), size, "frame"};
      const auto result = [&](size_t i) {
        return check_limit(before, after[i], diffs[i], limit).result;
      };
      const Gate::Result like = result(0), worse = result(limit.what == Limit::What::kLate ? 2 : 1);
      // Histograms are too coarse for such a limit, so it only must not give the wrong answer.
      const bool too_fine = size < 0.04 && limit.what <= Limit::What::kP99;
      if (too_fine ? like == Gate::Result::kFailed : like != Gate::Result::kPassed)
        ++false_alarms[kind];
      if (too_fine ? worse != Gate::Result::kPassed : worse == Gate::Result::kFailed)
        ++caught[kind];
    }
  }
  EXPECT_THAT(false_alarms, testing::Each(testing::Le(1)));
  EXPECT_THAT(caught, testing::Each(100));
  RecordProperty("false_alarms", testing::PrintToString(false_alarms));
}

TEST(Gate, MentionsTheRateThatItDoesNotJudge) {
  SimulatedRun fast;
  fast.period_ms = 20;
  fast.frames(5);
  SimulatedRun slow;
  slow.period_ms = 50;
  slow.frames(5);
  const Diff diff = diff_profiles(fast.profile(), slow.profile());
  EXPECT_EQ(check_gate(diff, 5).result, Gate::Result::kPassed);
  EXPECT_THAT(check_gate(diff, 5).explanation, HasSubstr("fell from 50.0 to 20.0 fps"));
  const Limit rate{Limit::What::kRate, 0.59};
  EXPECT_EQ(check_limit(fast.profile(), slow.profile(), diff, rate).result, Gate::Result::kFailed);
}

TEST(Diff, CountsOnlyTheWorkOfFramesAndWarnsIfTheRestGrew) {
  const auto with_start_up = [](double start_up_ms, double seconds, const char* frame) {
    SimulatedRun run;
    run.jitter = 0;
    run.kernel("_Z5inferILi8EEvPf", start_up_ms);
    run.frames(seconds);
    return run.profile({.frame = frame});
  };
  for (const char* frame : {"frame", "resize"}) {
    const Diff diff = diff_profiles(with_start_up(500, 20, frame), with_start_up(500, 5, frame));
    EXPECT_NEAR(measure(diff, "gpu_time").b.value(), 10e6, 1e5) << frame;
    EXPECT_EQ(check_gate(diff, 5).result, Gate::Result::kPassed) << frame;
    EXPECT_THAT(diff.warnings, testing::Not(Contains(HasSubstr("outside frames"))));
  }
  const Diff diff = diff_profiles(with_start_up(500, 5, "frame"), with_start_up(900, 5, "frame"));
  for (const RowChange& row : diff.gpu) EXPECT_EQ(row.a, row.b) << row.title;
  EXPECT_THAT(diff.warnings, Contains(HasSubstr("outside frames grew from 500 ms to 900 ms")));
}

TEST(Gate, DoesNotTakeLayersOfDifferentSizesForNoise) {
  const auto network = [](double factor) {
    SimulatedRun run;
    for (const double ms : {0.02, 0.1, 0.3, 1.0, 2.0, 2.5, 9.0, 40.0})
      run.kernel("conv", ms * factor);
    return run.profile({});
  };
  EXPECT_EQ(gate(network(1), network(1.1)), Gate::Result::kFailed);
}

TEST(Gate, NeverPassesWhatItCannotCompare) {
  const Profile short_run = noisy_run(1, {.seconds = 5}, "");
  const Profile long_run = noisy_run(2, {.seconds = 15}, "");
  EXPECT_EQ(gate(short_run, long_run), Gate::Result::kUndecided);
  EXPECT_EQ(gate(short_run, long_run, {.iterations = {{150, 450}}}), Gate::Result::kPassed);
  EXPECT_EQ(gate(short_run, profile_of({RunEnd{kSecondNs}})), Gate::Result::kUndecided);
}

TEST(Diff, ComparesPerFrameWithEnergyAndFindsTheRangeThatGrew) {
  const Diff diff =
      diff_profiles(noisy_run(1, {.seconds = 20}), noisy_run(2, {.gpu_factor = 2, .seconds = 40}));
  EXPECT_EQ(diff.basis, DiffBasis::kFrame);
  EXPECT_NEAR(measure(diff, "gpu_time").share.value(), 1, 0.06);
  EXPECT_EQ(measure(diff, "energy").verdict, Verdict::kIncrease);
  EXPECT_EQ(diff.gpu.at(0).title, "void infer<8>(float*)");
  EXPECT_NEAR(diff.range_gpu.at(0).b.value() / diff.range_gpu[0].a.value(), 2, 0.06);
}

TEST(Diff, DoesNotTakeAGapInThePowerReadingsForLessEnergy) {
  const auto drawing = [](double mw, bool gap) {
    SimulatedRun run;
    run.readings["power.total"] = mw;
    run.idle(20);
    if (gap) run.broken_sensors = {"power.total"};
    run.idle(3);
    run.broken_sensors = {};
    run.idle(20);
    return run.profile({});
  };
  const auto verdict = [&](double mw, bool gap) {
    return measure(diff_profiles(drawing(9000, false), drawing(mw, gap)), "energy").verdict;
  };
  EXPECT_EQ(verdict(9000, true), Verdict::kSame);
  EXPECT_EQ(verdict(8500, false), Verdict::kDecrease);
}

TEST(Diff, CountsAnAddedKernelAsAChangeAndWarnsOfOtherConditions) {
  SimulatedRun before;
  before.frames(2);
  RunInfo info = SimulatedRun::default_info();
  info.device.board = "Simulated TX2";
  info.device.power_mode = "MAXN";
  SimulatedRun after(info);
  after.readings["gpu.clock"] = 306;
  after.rival_gpu_ms = 5;
  after.frames(2);
  const Diff diff = diff_profiles(before.profile({}), after.profile({}));
  EXPECT_EQ(diff.basis, DiffBasis::kTotal);
  EXPECT_EQ(diff.gpu.at(0).title, "slam");
  EXPECT_EQ(diff.gpu[0].verdict, Verdict::kAdded);
  EXPECT_EQ(diff.gpu.at(1).verdict, Verdict::kSame);
  for (const char* words : {"board differs", "15W in A, MAXN in B", "GPU clock differs"}) {
    EXPECT_THAT(diff.warnings, Contains(HasSubstr(words)));
  }
  EXPECT_TRUE(diff_profiles(before.profile({}), before.profile({})).warnings.empty());
}

TEST(SpellingKey, IsTheSameForEachToolAndDiffersWithTheArguments) {
  const auto key = [](const char* title) { return spelling_key(title, true); };
  const std::string ours =
      key("void a::f<float const*, -2, 8ul, true, (a::Mode)1, g<(Kind)0, false> >(float const*)");
  EXPECT_EQ(key("void a::f<float const *, int=-2, unsigned long=8, bool=1, a::Mode, g<Kind=0, "
                "bool=0>>(float const *)"),
            ours);
  EXPECT_EQ(key("void a::f<const float *, (int)-2, (unsigned long)8, (bool)1, (a::Mode)1, "
                "g<(Kind)0, (bool)0>>(T1)"),
            ours);
  EXPECT_NE(
      key("void a::f<float const*, 2, 8ul, true, (a::Mode)1, g<(Kind)0, false> >(float const*)"),
      ours);
  EXPECT_NE(spelling_key("void f<(a::Mode)1>()", false),
            spelling_key("void f<(a::Mode)2>()", false));
  EXPECT_EQ(key("a::(anonymous namespace)::f(int)"), key("a::<unnamed>::f(int)"));
  EXPECT_EQ(key("a::(anonymous namespace)::f(int)"),
            key("a::_GLOBAL__N__42_tmpxft_0000_cu::f(int)"));
}

}  // namespace
}  // namespace jetprof::test
