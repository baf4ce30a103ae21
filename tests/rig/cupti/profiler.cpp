#include "rig/cupti/profiler.h"

#include "rig/cupti/real_cupti.h"

#pragma GCC visibility push(default)
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#pragma GCC visibility pop

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "rig/nvperf/counted.h"

namespace jetprof::rig::profiler {
namespace {

struct State {
  std::mutex mutex;
  Counted* image = nullptr;  // While there is a session.
  bool context_is_gone = false;
  bool configured = false;
  bool enabled = false;
  Counted counted{};
  int64_t busy_until_ns = 0;
};
State& state = *new State;

// $RIG_PROFILER_ERROR is what starting gives, and $RIG_BUSY_ERROR what the first call for a context
// does while another process has the counters.
CUptiResult staged(const char* variable) { return static_cast<CUptiResult>(setting(variable)); }

template <typename Body>
CUptiResult in_session(Body body) {
  const std::lock_guard lock(state.mutex);
  if (state.image == nullptr) return CUPTI_ERROR_INVALID_OPERATION;
  if (state.context_is_gone) crash("a profiling session that has outlived its context");
  body();
  return CUPTI_SUCCESS;
}

}  // namespace

std::optional<Operation> launched(std::span<const Operation> operations) {
  const std::lock_guard lock(state.mutex);
  for (const Operation& each : operations) {
    state.busy_until_ns =
        std::max(state.busy_until_ns, each.ungated_start_ns + each.work.duration_ns);
  }
  if (!state.enabled || operations.empty() || operations[0].work.kind != kRigKernel) return {};
  Operation own = operations[0];
  while (!own.start_ns()) wait_until(monotonic_ns() + kMillisecondNs);
  wait_until(*own.start_ns() + own.work.duration_ns);
  if (state.counted.duration_ns == 0) {
    state.counted.duration_ns = own.work.duration_ns;
    std::snprintf(state.counted.kernel.data(), state.counted.kernel.size(), "%s", own.work.name);
  }
  own.work.name = "WaitNs";
  own.work.stream = 6;
  return own;
}

void call_ended(std::string_view call) {
  if (call != "cuDevicePrimaryCtxReset" && call != "cuCtxDestroy") return;
  const std::lock_guard lock(state.mutex);
  state.context_is_gone = state.image != nullptr;
}

}  // namespace jetprof::rig::profiler

using jetprof::rig::Counted;
using jetprof::rig::profiler::in_session;
using jetprof::rig::profiler::staged;
using jetprof::rig::profiler::state;

CUptiResult cuptiGetDeviceId(CUcontext /*context*/, uint32_t* device) {
  *device = 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params* params) {
  const char* chip = std::getenv("RIG_CHIP");
  params->pChipName = chip != nullptr ? chip : "GA10B";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params* /*params*/) {
  return staged("RIG_PROFILER_ERROR");
}

// An empty image, since the real planner would read any other.
CUptiResult cuptiProfilerGetCounterAvailability(
    CUpti_Profiler_GetCounterAvailability_Params* params) {
  params->counterAvailabilityImageSize = 0;
  return staged("RIG_BUSY_ERROR");
}

CUptiResult cuptiProfilerCounterDataImageCalculateSize(
    CUpti_Profiler_CounterDataImage_CalculateSize_Params* params) {
  params->counterDataImageSize = sizeof(Counted);
  return params->pOptions->counterDataPrefixSize != 0 ? CUPTI_SUCCESS
                                                      : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiProfilerCounterDataImageInitialize(
    CUpti_Profiler_CounterDataImage_Initialize_Params* params) {
  *reinterpret_cast<Counted*>(params->pCounterDataImage) = {};
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerCounterDataImageCalculateScratchBufferSize(
    CUpti_Profiler_CounterDataImage_CalculateScratchBufferSize_Params* params) {
  params->counterDataScratchBufferSize = 8;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerCounterDataImageInitializeScratchBuffer(
    CUpti_Profiler_CounterDataImage_InitializeScratchBuffer_Params* /*params*/) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerBeginSession(CUpti_Profiler_BeginSession_Params* params) {
  if (params->replayMode != CUPTI_UserReplay) jetprof::rig::give_up("the rig replays nothing");
  const std::lock_guard lock(state.mutex);
  if (state.image != nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  state.image = reinterpret_cast<Counted*>(params->pCounterDataImage);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerEndSession(CUpti_Profiler_EndSession_Params* /*params*/) {
  return in_session([] { state.image = nullptr; });
}

CUptiResult cuptiProfilerSetConfig(CUpti_Profiler_SetConfig_Params* params) {
  return in_session([&] { state.configured = params->configSize != 0; });
}

CUptiResult cuptiProfilerUnsetConfig(CUpti_Profiler_UnsetConfig_Params* /*params*/) {
  return in_session([] { state.configured = false; });
}

// It takes $RIG_PASS_MS.
CUptiResult cuptiProfilerBeginPass(CUpti_Profiler_BeginPass_Params* /*params*/) {
  using namespace jetprof;
  return in_session([] {
    rig::log("cuptiProfilerBeginPass");
    rig::wait_until(std::max(state.busy_until_ns, monotonic_ns()) +
                    rig::setting("RIG_PASS_MS") * kMillisecondNs);
    state.counted = {};
  });
}

CUptiResult cuptiProfilerEndPass(CUpti_Profiler_EndPass_Params* /*params*/) {
  return in_session([] {});
}

// Other threads get a moment in which to take the counters.
CUptiResult cuptiProfilerEnableProfiling(CUpti_Profiler_EnableProfiling_Params* /*params*/) {
  const CUptiResult result = in_session([] { state.enabled = state.configured; });
  jetprof::rig::wait_until(jetprof::monotonic_ns() + jetprof::kMillisecondNs);
  return result;
}

CUptiResult cuptiProfilerDisableProfiling(CUpti_Profiler_DisableProfiling_Params* /*params*/) {
  return in_session([] { state.enabled = false; });
}

CUptiResult cuptiProfilerFlushCounterData(CUpti_Profiler_FlushCounterData_Params* /*params*/) {
  return in_session([] { *state.image = state.counted; });
}
