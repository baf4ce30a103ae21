#include "cupti/counter_reader.h"

#include <cupti_activity.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#include <cupti_version.h>
#include <dlfcn.h>

#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "cupti/releases.h"

namespace jetprof::cupti {
namespace {

// What a verdict is made from. They are the first in the catalogue.
constexpr CounterSet kVerdictCounters = 2 * counter_bit(Metric::kL1Utilization) - 1;
constexpr uint32_t kRangesPerPass = 2;

template <typename Function>
Function* function_in(void* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(library, name));
}

// The loader could find another release's, so the one beside libcupti goes first.
void* open_beside(const void* cuptis_function, const char* name) {
  Dl_info info{};
  const char* slash =
      dladdr(cuptis_function, &info) != 0 ? std::strrchr(info.dli_fname, '/') : nullptr;
  if (slash != nullptr) {
    std::array<char, PATH_MAX> path{};
    std::snprintf(path.data(), path.size(), "%.*s/%s", static_cast<int>(slash - info.dli_fname),
                  info.dli_fname, name);
    if (void* library = dlopen(path.data(), RTLD_NOW | RTLD_LOCAL)) return library;
  }
  return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

}  // namespace

bool CounterReader::fail(const char* format, ...) {
  if (problem_[0] != '\0') return false;  // The first says most.
  va_list values;
  va_start(values, format);
  // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized)
  std::vsnprintf(problem_.data(), problem_.size(), format, values);
  va_end(values);
  return false;
}

bool CounterReader::fail_with(const char* function, CUptiResult result) {
  if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES) {
    lacks_permission_ = true;
    return fail("This user may not read the GPU's counters; add --sudo.");
  }
  const char* words = nullptr;
  function_in<decltype(cuptiGetResultString)>(cupti_, "cuptiGetResultString")(result, &words);
  return fail(
      "%s gave %s (%d). %s", function, words != nullptr ? words : "an error",
      static_cast<int>(result),
      result == CUPTI_ERROR_HARDWARE_BUSY
          ? "A GPU's counters serve one process at a time; stop any other profiler, or DCGM."
          : "Give --cupti the libcupti of the driver's own CUDA release.");
}

template <typename Params>
bool CounterReader::call(const char* function, Params& params) {
  const auto found = function_in<CUptiResult(Params*)>(cupti_, function);
  if (found == nullptr) return fail("This libcupti has no %s; give --cupti another.", function);
  const CUptiResult result = found(&params);
  return result == CUPTI_SUCCESS || fail_with(function, result);
}

template <typename Params>
bool CounterReader::call_for_context(const char* function, size_t struct_size) {
  Params params{struct_size, nullptr, context_};
  return call(function, params);
}

bool CounterReader::load(void* cupti) {
  cupti_ = cupti;
  const auto get_version = function_in<decltype(cuptiGetVersion)>(cupti, "cuptiGetVersion");
  uint32_t version = 0;
  if (get_version != nullptr) get_version(&version);
  if (version < kVersion12_2) {
    return fail(
        "Counters need the libcupti of CUDA 12.2 or later, as in JetPack 6; give --cupti one, or "
        "use Nsight Compute: `sudo ncu --set full PROGRAM`.");
  }
  // Loading it takes some 100 MB. CUPTI then gets the same one from the loader.
  planner_ = open_beside(reinterpret_cast<void*>(get_version), "libnvperf_host.so");
  dlerror();  // The program must not find our error.
  if (planner_ == nullptr) {
    return fail(
        "Counters need libnvperf_host.so, which is not beside libcupti; install the whole "
        "cuda-cupti package.");
  }
  CUpti_Profiler_Initialize_Params start{CUpti_Profiler_Initialize_Params_STRUCT_SIZE};
  return call("cuptiProfilerInitialize", start);
}

bool CounterReader::find_device(CUcontext context, uint32_t& device) const {
  const auto find = function_in<decltype(cuptiGetDeviceId)>(cupti_, "cuptiGetDeviceId");
  return find != nullptr && find(context, &device) == CUPTI_SUCCESS;
}

const char* CounterReader::chip_of(uint32_t device) const {
  CUpti_Device_GetChipName_Params chip{CUpti_Device_GetChipName_Params_STRUCT_SIZE, nullptr,
                                       device};
  const auto get = function_in<decltype(cuptiDeviceGetChipName)>(cupti_, "cuptiDeviceGetChipName");
  return get != nullptr && get(&chip) == CUPTI_SUCCESS ? chip.pChipName : nullptr;
}

bool CounterReader::is_planned_for(uint32_t device) const {
  const char* chip = chip_of(device);
  return chip != nullptr && std::strcmp(chip, chip_) == 0;
}

bool CounterReader::refuse_metrics(CounterSet metrics, const char* reason) {
  std::array<char, 384> names{};
  for (const MetricKind& kind : metric_kinds()) {
    if ((counter_bit(kind.id) & metrics) == 0) continue;
    const size_t at = std::strlen(names.data());
    std::snprintf(&names[at], names.size() - at, "%s%.*s", at == 0 ? "" : ", ",
                  static_cast<int>(kind.key.size()), kind.key.data());
  }
  return fail("This GPU (%s) cannot read %s%s.", chip_, names.data(), reason);
}

bool CounterReader::plan(uint32_t device, CUcontext context, CounterSet asked) {
  if (context != nullptr) {
    CUpti_Profiler_GetCounterAvailability_Params image{
        CUpti_Profiler_GetCounterAvailability_Params_STRUCT_SIZE, nullptr, context};
    if (!call("cuptiProfilerGetCounterAvailability", image)) return false;
    image.pCounterAvailabilityImage = availability_.resize(image.counterAvailabilityImageSize);
    if (!call("cuptiProfilerGetCounterAvailability", image)) return false;
  }
  chip_ = chip_of(device);
  if (chip_ == nullptr || !plan_.open(planner_, chip_, availability_.data())) {
    return fail(
        "This libcupti has no counters for this GPU (%s); give --cupti a newer one, or use nvprof "
        "on a GPU older than Volta.",
        chip_ != nullptr ? chip_ : "unknown");
  }
  CounterSet set = plan_.extend(0, asked);
  if (asked != kEveryCounter && (asked & ~plan_.offered()) != 0) {
    return refuse_metrics(asked & ~plan_.offered(),
                          "; `jetprof --query-metrics` lists what it can");
  }
  if (asked != kEveryCounter && set != asked) {
    return refuse_metrics(asked & ~set,
                          " in one pass with the rest, and jetprof replays no kernel; make that a "
                          "second run");
  }
  set = plan_.extend(set, kVerdictCounters);
  return (set != 0 && plan_.choose(set)) || refuse_metrics(0, "any counter; use Nsight Compute");
}

// The session keeps the addresses of both images, so they are allocated only once.
bool CounterReader::clear_data() {
  const CUpti_Profiler_CounterDataImageOptions options{
      .structSize = CUpti_Profiler_CounterDataImageOptions_STRUCT_SIZE,
      .pCounterDataPrefix = plan_.data_prefix().data(),
      .counterDataPrefixSize = plan_.data_prefix().size(),
      .maxNumRanges = kRangesPerPass,
      .maxNumRangeTreeNodes = kRangesPerPass,
      .maxRangeNameLength = 64};
  if (data_.size() == 0) {
    CUpti_Profiler_CounterDataImage_CalculateSize_Params size{
        CUpti_Profiler_CounterDataImage_CalculateSize_Params_STRUCT_SIZE, nullptr,
        options.structSize, &options};
    if (!call("cuptiProfilerCounterDataImageCalculateSize", size)) return false;
    data_.resize(size.counterDataImageSize);
  }
  CUpti_Profiler_CounterDataImage_Initialize_Params image{
      .structSize = CUpti_Profiler_CounterDataImage_Initialize_Params_STRUCT_SIZE,
      .sizeofCounterDataImageOptions = options.structSize,
      .pOptions = &options,
      .counterDataImageSize = data_.size(),
      .pCounterDataImage = data_.data()};
  if (!call("cuptiProfilerCounterDataImageInitialize", image)) return false;
  if (scratch_.size() == 0) {
    CUpti_Profiler_CounterDataImage_CalculateScratchBufferSize_Params size{
        CUpti_Profiler_CounterDataImage_CalculateScratchBufferSize_Params_STRUCT_SIZE, nullptr,
        data_.size(), data_.data()};
    if (!call("cuptiProfilerCounterDataImageCalculateScratchBufferSize", size)) return false;
    scratch_.resize(size.counterDataScratchBufferSize);
  }
  CUpti_Profiler_CounterDataImage_InitializeScratchBuffer_Params scratch{
      .structSize = CUpti_Profiler_CounterDataImage_InitializeScratchBuffer_Params_STRUCT_SIZE,
      .counterDataImageSize = data_.size(),
      .pCounterDataImage = data_.data(),
      .counterDataScratchBufferSize = scratch_.size(),
      .pCounterDataScratchBuffer = scratch_.data()};
  return call("cuptiProfilerCounterDataImageInitializeScratchBuffer", scratch);
}

// A session takes 100 ms or more to open, and costs other launches nothing, so it stays open. With
// user replay the one pass is ours to run; kernel replay would leave the kernel without its times.
bool CounterReader::begin(CUcontext context) {
  if (context != context_) release();
  if (!clear_data()) return false;
  if (context_ == nullptr) {
    CUpti_Profiler_BeginSession_Params session{
        .structSize = CUpti_Profiler_BeginSession_Params_STRUCT_SIZE,
        .ctx = context,
        .counterDataImageSize = data_.size(),
        .pCounterDataImage = data_.data(),
        .counterDataScratchBufferSize = scratch_.size(),
        .pCounterDataScratchBuffer = scratch_.data(),
        .range = CUPTI_AutoRange,
        .replayMode = CUPTI_UserReplay,
        .maxRangesPerPass = kRangesPerPass,
        .maxLaunchesPerPass = kRangesPerPass};
    if (!call("cuptiProfilerBeginSession", session)) return false;
    context_ = context;
  }
  CUpti_Profiler_SetConfig_Params config{.structSize = CUpti_Profiler_SetConfig_Params_STRUCT_SIZE,
                                         .ctx = context,
                                         .pConfig = plan_.config().data(),
                                         .configSize = plan_.config().size(),
                                         .minNestingLevel = 1,
                                         .numNestingLevels = 1,
                                         .targetNestingLevel = 1};
  return call("cuptiProfilerSetConfig", config) &&
         call_for_context<CUpti_Profiler_BeginPass_Params>(
             "cuptiProfilerBeginPass", CUpti_Profiler_BeginPass_Params_STRUCT_SIZE) &&
         call_for_context<CUpti_Profiler_EnableProfiling_Params>(
             "cuptiProfilerEnableProfiling", CUpti_Profiler_EnableProfiling_Params_STRUCT_SIZE);
}

bool CounterReader::end(CounterValues& values) {
  const bool ended =
      call_for_context<CUpti_Profiler_DisableProfiling_Params>(
          "cuptiProfilerDisableProfiling", CUpti_Profiler_DisableProfiling_Params_STRUCT_SIZE) &&
      call_for_context<CUpti_Profiler_EndPass_Params>("cuptiProfilerEndPass",
                                                      CUpti_Profiler_EndPass_Params_STRUCT_SIZE) &&
      call_for_context<CUpti_Profiler_FlushCounterData_Params>(
          "cuptiProfilerFlushCounterData", CUpti_Profiler_FlushCounterData_Params_STRUCT_SIZE) &&
      call_for_context<CUpti_Profiler_UnsetConfig_Params>(
          "cuptiProfilerUnsetConfig", CUpti_Profiler_UnsetConfig_Params_STRUCT_SIZE);
  if (ended) values = plan_.evaluate(data_);
  return ended;
}

bool CounterReader::release() {
  if (context_ == nullptr) return false;
  call_for_context<CUpti_Profiler_EndSession_Params>("cuptiProfilerEndSession",
                                                     CUpti_Profiler_EndSession_Params_STRUCT_SIZE);
  context_ = nullptr;
  return true;
}

}  // namespace jetprof::cupti
