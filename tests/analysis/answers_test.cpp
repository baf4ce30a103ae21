// Warm-up, frames, energy and occupancy. The runs are simulated.

#include <cuda_occupancy.h>
#include <gmock/gmock.h>

#include "analysis/counters.h"
#include "analysis/frames.h"
#include "analysis/notices.h"
#include "analysis/occupancy.h"
#include "analysis/warm_up.h"
#include "tests/analysis/simulated_run.h"

namespace jetprof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void start_up(SimulatedRun& run) {
  run.call("cudaFree", 1500);
  run.idle(4);  // Reading the model.
  for (int i = 0; i < 12; ++i) run.kernel("search_" + std::to_string(i), 200);
}

TEST(WarmUp, EndsWithTheAlgorithmSearchHoweverLongTheRun) {
  for (const double seconds : {4.0, 30.0, 1200.0}) {
    SimulatedRun run;
    run.period_ms = 200;
    start_up(run);
    run.frames(seconds / 2);
    if (seconds > 10) run.kernel("first_seen_late", 5);
    run.frames(seconds / 2);
    const std::optional<WarmUp> warm_up = find_warm_up(run.profile({.max_slots = 32}));
    ASSERT_TRUE(warm_up) << seconds;
    EXPECT_EQ(warm_up->span.to_ns, 8 * kSecondNs) << seconds;
    EXPECT_EQ(warm_up->setup_ns, 1500 * kMillisecondNs);
    EXPECT_EQ(warm_up->passing_kernels, 12U);
    EXPECT_EQ(warm_up->passing.total_ns, 2400 * kMillisecondNs);
  }
}

TEST(WarmUp, CanOutlastTheOpening) {
  SimulatedRun run;
  for (int i = 0; i < 400; ++i) run.kernel("tactic_" + std::to_string(i), 999);
  run.frames(100);
  EXPECT_EQ(find_warm_up(run.profile()).value().span.to_ns, 400 * kSecondNs);
}

TEST(WarmUp, IsNotFoundInARunThatIsSteadyFromItsStart) {
  SimulatedRun run;
  for (int i = 0; i < 20; ++i) {
    run.call("cudaMalloc", 100);  // A bad habit, but a steady one.
    run.frames(0.9);
  }
  EXPECT_FALSE(find_warm_up(run.profile()));
}

TEST(WarmUp, DoesNotReachToAKernelThatRunsOnceAfterSteadyWork) {
  SimulatedRun run;
  run.kernel("fill_weights", 20);
  run.frames(3.2);
  run.kernel("relocalize", 60);
  run.frames(10);
  const WarmUp warm_up = find_warm_up(run.profile()).value();
  EXPECT_EQ(warm_up.span.to_ns, kSecondNs);
  EXPECT_EQ(warm_up.passing_kernels, 1U);
}

TEST(Frames, HaveTheirRateGpuTimeAndMissesByRangeOrByKernel) {
  RunInfo info = SimulatedRun::default_info();
  info.deadlines_ns["frame"] = 20 * kMillisecondNs;
  SimulatedRun run(info);
  run.idle(2.5);
  run.frames(10);
  run.idle(20);  // A pause is no low rate.
  run.cpu_ms = 15;
  run.frames(2);
  run.idle(1.5);

  const FrameCost by_range = frame_cost(run.profile()).value();
  EXPECT_EQ(by_range.count, 360U);
  EXPECT_NEAR(by_range.rate_hz.value(), 30, 0.1);
  EXPECT_NEAR(by_range.gpu_ns.value(), 10e6, 5e4);
  EXPECT_EQ(by_range.deadline_misses, 60U);

  const FrameCost by_kernel = frame_cost(run.profile({.frame = "infer"})).value();
  EXPECT_EQ(by_kernel.count, 360U);
  EXPECT_NEAR(by_kernel.rate_hz.value(), 30, 0.1);
  EXPECT_NEAR(by_kernel.gpu_ns.value(), 10e6, 5e4);
  EXPECT_EQ(suggest_frame(run.profile({})), "frame");
}

TEST(Frames, HavePeriodsIfTheFrameWasNamedAtCollection) {
  RunInfo info = SimulatedRun::default_info();
  info.frame = "resize";
  SimulatedRun run(info);
  run.period_ms = 41;
  run.frames(1.5);
  const Profile profile = run.profile({});
  EXPECT_EQ(profile.frame->periods.totals.calls, run.frame_count() - 1);
  EXPECT_NEAR(frame_cost(profile)->rate_hz.value(), 1000.0 / 41, 0.02);
}

TEST(Frames, AreCountedOnceWhenTheNameFitsSeveralRows) {
  SimulatedRun run;
  run.frames(1);
  run.kernel("_Z5inferILi4EEvPf", 1);
  const Profile profile = run.profile({.frame = "infer"});
  EXPECT_EQ(profile.frame->totals.calls, 30U);
  EXPECT_THAT(warnings(profile), ElementsAre(HasSubstr("'void infer<4>(float*)'")));
}

TEST(Frames, AreSuggestedByTheKernelThatRunsOncePerPass) {
  SimulatedRun run;
  for (int pass = 0; pass < 120; ++pass) {
    for (int layer = 0; layer < 7; ++layer) run.kernel("conv", 2);
    run.kernel("softmax", 0.1);
    if (pass % 10 == 0) run.kernel("log", 0.1);
    run.kernel("_Z4poolPf", 3);
  }
  EXPECT_EQ(suggest_frame(run.profile({})), "pool");
}

TEST(Energy, PerFrameIsWithinTwoPercentOfTheTruthOverThirtySeconds) {
  for (const char* board : {"orin-nano", "agx-orin", "tx2", "xavier-nx"}) {
    for (const auto& [period_ms, gpu_ms] :
         {std::pair{1000.0 / 30, 20.0}, {50, 10}, {200, 150}, {0, 9}}) {
      SimulatedRun run(SimulatedRun::default_info(), 1, board);
      run.period_ms = period_ms;
      run.gpu_ms = gpu_ms;
      const double idle_mw = run.board.true_power_mw();
      run.idle(4.9);
      const double before_mj = run.board.true_energy_mj();
      run.frames(30);
      const double true_mj =
          (run.board.true_energy_mj() - before_mj) / static_cast<double>(run.frame_count());
      run.idle(3);

      for (const char* frame : {"frame", "resize"}) {
        const FrameEnergy energy = frame_cost(run.profile({.frame = frame}))->energy.value();
        EXPECT_NEAR(energy.mj_per_frame / true_mj, 1, 0.02)
            << board << " at " << period_ms << " ms";
        EXPECT_NEAR(energy.idle.value().mw / idle_mw, 1, 0.08)
            << board;  // AGX Orin steps by 400 mW.
        EXPECT_LE(energy.idle->span->to_ns, 4 * kSecondNs);
        EXPECT_LT(energy.above_idle_mj.value(), energy.mj_per_frame);
      }
    }
  }
}

TEST(Energy, IsRefusedForAShortSpanOrWithoutPower) {
  SimulatedRun run;
  run.frames(30);
  const auto cost = [&](int64_t seconds) {
    return frame_cost(run.profile(
                          {.span = {10 * kSecondNs, (10 + seconds) * kSecondNs}, .frame = "frame"}))
        .value();
  };
  EXPECT_FALSE(cost(9).energy);
  EXPECT_THAT(cost(9).energy_refusal, HasSubstr("needs 10 s"));
  EXPECT_EQ(cost(10).energy.value().frames, 300U);
  EXPECT_FALSE(cost(10).energy->idle);

  SimulatedRun blind;
  blind.broken_sensors = {"power.total"};
  blind.frames(15);
  EXPECT_THAT(frame_cost(blind.profile())->energy_refusal, HasSubstr("not recorded"));
}

TEST(Energy, BridgesNoGapAndIsSplitAtAModeChange) {
  SimulatedRun run;
  run.readings["power.total"] = 9000;
  run.frames(15);
  run.broken_sensors = {"power.total"};
  run.frames(10);
  run.broken_sensors = {};
  run.note(NoteKind::kPowerMode, "7W");
  run.readings["power.total"] = 6000;
  run.frames(15);
  const FrameEnergy energy = frame_cost(run.profile())->energy.value();
  EXPECT_LT(energy.measured_ns, 30 * kSecondNs);
  ASSERT_EQ(energy.parts.size(), 2U);
  EXPECT_EQ(energy.parts[0].condition, "15W");
  EXPECT_NEAR(energy.parts[0].mj_per_frame, 300, 1);
  EXPECT_NEAR(energy.parts[1].mj_per_frame, 200, 1);
}

void expect_nvidias_occupancy(const GpuInfo& gpu, const ShapeRow& shape) {
  cudaOccDeviceProp device;
  device.computeMajor = static_cast<int>(gpu.compute_major);
  device.computeMinor = static_cast<int>(gpu.compute_minor);
  device.maxThreadsPerBlock = 1024;
  device.maxThreadsPerMultiprocessor = static_cast<int>(gpu.warps_per_sm * 32);
  device.regsPerBlock = static_cast<int>(gpu.registers_per_block);
  device.regsPerMultiprocessor = static_cast<int>(gpu.registers_per_sm);
  device.warpSize = 32;
  device.numSms = 2;
  device.sharedMemPerBlock = 48 << 10;
  device.sharedMemPerMultiprocessor = gpu.shared_bytes_per_sm;
  device.reservedSharedMemPerBlock = gpu.compute_major >= 8 ? 1024 : 0;
  device.sharedMemPerBlockOptin = gpu.shared_bytes_per_sm - device.reservedSharedMemPerBlock;
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = 1024;
  kernel.numRegs = static_cast<int>(shape.registers_per_thread);
  kernel.shmemLimitConfig =
      gpu.compute_major >= 7 ? FUNC_SHMEM_LIMIT_OPTIN : FUNC_SHMEM_LIMIT_DEFAULT;
  kernel.maxDynamicSharedSizeBytes = shape.shared_bytes;
  const cudaOccDeviceState state;
  cudaOccResult expected{};
  ASSERT_EQ(cudaOccMaxActiveBlocksPerMultiprocessor(&expected, &device, &kernel, &state,
                                                    static_cast<int>(shape.threads_per_block),
                                                    shape.shared_bytes),
            CUDA_OCC_SUCCESS);
  std::vector<std::string_view> limits;
  for (const auto& [bit, name] : {std::pair{OCC_LIMIT_REGISTERS, "registers"},
                                  {OCC_LIMIT_SHARED_MEMORY, "shared_memory"},
                                  {OCC_LIMIT_BLOCKS, "blocks"},
                                  {OCC_LIMIT_WARPS, "warps"}}) {
    if ((expected.limitingFactors & bit) != 0) limits.emplace_back(name);
  }
  const Occupancy found = occupancy(gpu, shape).value();
  ASSERT_EQ(std::pair(static_cast<int>(found.blocks_per_sm), found.limits),
            std::pair(expected.activeBlocksPerMultiprocessor, limits))
      << gpu.name << ": " << shape.threads_per_block << " threads, " << shape.registers_per_thread
      << " registers, " << shape.shared_bytes << " bytes";
}

TEST(Occupancy, AgreesWithNvidiasCalculatorOnEveryJetson) {
  std::vector<GpuInfo> gpus = {{"Nano", 5, 3, 1, 64, 32, 65536, 32768, 64 << 10},
                               {"TX2", 6, 2, 2, 64, 32, 65536, 32768, 64 << 10},
                               {"Xavier", 7, 2, 8, 64, 32, 65536, 65536, 96 << 10},
                               {"Orin", 8, 7, 8, 48, 16, 65536, 65536, 164 << 10}};
  // The calculator of a toolkit before 13 does not know Thor.
  cudaOccDeviceProp thor;
  thor.computeMajor = 11;
  if (int limit = 0; cudaOccMaxBlocksPerMultiprocessor(&limit, &thor) == CUDA_OCC_SUCCESS) {
    gpus.push_back({"Thor", 11, 0, 20, 48, 24, 65536, 65536, 228 << 10});
  }
  std::mt19937 random(5);
  const auto up_to = [&](uint32_t most) { return static_cast<uint32_t>(random() % (most + 1)); };
  for (const GpuInfo& gpu : gpus) {
    const uint32_t most_shared = gpu.compute_major >= 7 ? gpu.shared_bytes_per_sm - 1024 : 48 << 10;
    for (int i = 0; i < 20'000 && !HasFatalFailure(); ++i) {
      expect_nvidias_occupancy(gpu, {.threads_per_block = 1 + (up_to(1023) >> up_to(3)),
                                     .registers_per_thread = up_to(255) >> up_to(2),
                                     .shared_bytes = up_to(most_shared) >> up_to(18)});
    }
  }
  EXPECT_FALSE(occupancy(GpuInfo{}, {.threads_per_block = 32}));
}

TEST(Counters, GiveAVerdictOnlyIfTheLaunchesAgree) {
  const auto verdict = [](std::initializer_list<double> shares) {
    MetricSum launches;
    for (const double share : shares) launches.merge(MetricSum::of(share));
    ProfileRow kernel;
    for (const Metric metric : {Metric::kSmEfficiency, Metric::kDramUtilization})
      kernel.metrics.push_back({metric, kNoName, kNoName, launches});
    return kernel_counters(Profile(), kernel).value().bound;
  };
  EXPECT_EQ(verdict({0.01, 0.02}), Bound::kTooSmall);
  EXPECT_EQ(verdict({0.7, 0.9}), Bound::kMemory);
  EXPECT_EQ(verdict({0.01, 0.01, 0.01, 0.9}), Bound::kUnknown);
}

TEST(Frames, HaveTheSameRateAndEnergyHoweverLongTheSlotsAre) {
  SimulatedRun run;
  run.period_ms = 100;
  for (int cycle = 0; cycle < 20; ++cycle) {
    run.readings["power.total"] = cycle % 2 == 0 ? 9000 : 12000;
    run.frames(20);
    run.readings["power.total"] = 4000;
    run.idle(cycle == 7 ? 700 : 40);
  }
  const FrameCost fine = frame_cost(run.profile({.frame = "frame", .max_slots = 2048})).value();
  EXPECT_NEAR(fine.rate_hz.value(), 10, 1e-9);
  EXPECT_NEAR(fine.energy.value().mj_per_frame, 1050, 1);
  for (const size_t slots : {4, 32, 128}) {
    const Profile profile = run.profile({.frame = "frame", .max_slots = slots});
    const FrameCost coarse = frame_cost(profile).value();
    EXPECT_NEAR(coarse.rate_hz.value(), 10, 1e-9) << slots;
    EXPECT_NEAR(coarse.energy.value().mj_per_frame, fine.energy->mj_per_frame, 1e-6) << slots;
    EXPECT_NEAR(busy_during_frames(profile).value().share, 0.1, 0.001) << slots;
  }
}

TEST(Frames, HaveARateEvenIfEachTakesMinutes) {
  SimulatedRun run;
  run.period_ms = 400'000;
  run.frames(2000);
  EXPECT_NEAR(frame_cost(run.profile())->rate_hz.value(), 1 / 400.0, 1e-9);
}

TEST(Frames, StayOneThroughARestartOfTheirProcess) {
  const auto lanes = [](std::optional<int64_t> first_end_ns) {
    std::vector<Record> records = {NameList{{{1, {NameKind::kRange, "frame"}}}},
                                   ProcessInfo{.id = 1, .end_ns = first_end_ns}};
    for (const ProcessId id : {1U, 2U}) {
      const ProcessWindow rows{.process = id, .rows = {{1, {5, 500, 100, 100}}}};
      records.emplace_back(Summary{.windows = {{id * kSecondNs, kSecondNs, {rows}}}});
    }
    const FrameProfile frame = profile_of(records, {.frame = "frame"}).frame.value();
    return std::pair(frame.lanes.size(), frame.totals.calls);
  };
  EXPECT_THAT(lanes(2 * kSecondNs), testing::Pair(1, 10));
  EXPECT_THAT(lanes({}), testing::Pair(2, 5));
}

TEST(Energy, SaysWhenOtherWorkSharedItsTime) {
  for (const double rival_ms : {0, 10}) {
    SimulatedRun run;
    run.jitter = 0;
    run.rival_gpu_ms = rival_ms;
    run.frames(5);
    Profile profile = run.profile();
    if (rival_ms != 0) {
      EXPECT_THAT(energy_sharing(profile),
                  HasSubstr("50.0% of the GPU time was not these frames'"));
      continue;
    }
    EXPECT_EQ(energy_sharing(profile), "");
    ProfileRow other = profile.ranges.at(0);
    other.title = other.name.text = "plan";
    profile.ranges.push_back(other);
    EXPECT_THAT(energy_sharing(profile), HasSubstr("range 'plan' ran beside the frames"));
  }
}

}  // namespace
}  // namespace jetprof::test
