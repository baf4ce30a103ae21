// A stand-in libnvperf_host. NVIDIA's own, $RIG_REAL_NVPERF, does all the planning. Only the values
// are made up, by a word in the kernel's name: "copy", "gemm", "stall" or anything else.

#include <dlfcn.h>

#pragma GCC visibility push(default)
#include <nvperf_cuda_host.h>
#include <nvperf_host.h>
#pragma GCC visibility pop

#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <tuple>

#include "rig/nvperf/counted.h"

namespace {

template <typename Params>
NVPA_Status forward(const char* function, Params* params) {
  static void* const real = dlopen(std::getenv("RIG_REAL_NVPERF"), RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<NVPA_Status (*)(Params*)>(dlsym(real, function))(params);
}

std::string& name_of(const NVPW_MetricEvalRequest& request) {
  static auto& names = *new std::map<std::tuple<size_t, int, int, int>, std::string>;
  return names[{request.metricIndex, request.metricType, request.rollupOp, request.submetric}];
}

// In the planner's units. Counts are for each microsecond that the kernel ran.
double value_of(const std::string& metric, const jetprof::rig::Counted& launch) {
  struct Counter {
    const char* prefix;
    std::array<double, 4> by_kernel;
  };
  static constexpr auto kCounters = std::to_array<Counter>({
      {"sm__warps_active", {80, 95, 90, 2}},
      {"sm__cycles_active", {98, 99, 99, 6}},
      {"sm__pipe_tensor", {0, 85, 0, 0}},
      {"sm__issue_active", {7, 20, 10, 1}},
      {"dram__bytes.sum.pct", {89, 10, 5, 0}},
      {"dram__bytes.sum", {160'000, 16'000, 3200, 0}},
      {"lts__d_sectors_fill_sysmem", {3000, 400, 100, 0}},
      {"lts__t_sectors_aperture_sysmem_op_write", {2000, 100, 0, 0}},
  });
  const auto has = [&](const char* word) { return std::strstr(launch.kernel.data(), word); };
  const size_t kernel = has("copy") ? 0 : has("gemm") ? 1 : has("stall") ? 2 : 3;
  const auto duration_ns = static_cast<double>(launch.duration_ns);
  if (metric == "gpu__time_duration.sum") return duration_ns;
  const double factor = metric.ends_with(".sum")          ? duration_ns / 1e3
                        : metric.ends_with(".per_second") ? 1e6
                                                          : 1;
  for (const Counter& counter : kCounters) {
    if (metric.starts_with(counter.prefix)) return counter.by_kernel[kernel] * factor;
  }
  return 1.5 * factor;
}

}  // namespace

NVPA_Status NVPW_MetricsEvaluator_ConvertMetricNameToMetricEvalRequest(
    NVPW_MetricsEvaluator_ConvertMetricNameToMetricEvalRequest_Params* params) {
  const NVPA_Status status = forward(__func__, params);
  if (status == NVPA_STATUS_SUCCESS) name_of(*params->pMetricEvalRequest) = params->pMetricName;
  return status;
}

NVPA_Status NVPW_MetricsEvaluator_SetDeviceAttributes(
    NVPW_MetricsEvaluator_SetDeviceAttributes_Params* /*params*/) {
  return NVPA_STATUS_SUCCESS;
}

NVPA_Status NVPW_MetricsEvaluator_EvaluateToGpuValues(
    NVPW_MetricsEvaluator_EvaluateToGpuValues_Params* params) {
  const auto& launch = *reinterpret_cast<const jetprof::rig::Counted*>(params->pCounterDataImage);
  if (launch.duration_ns == 0) return NVPA_STATUS_INVALID_ARGUMENT;
  for (size_t i = 0; i < params->numMetricEvalRequests; ++i) {
    params->pMetricValues[i] = value_of(name_of(params->pMetricEvalRequests[i]), launch);
  }
  return NVPA_STATUS_SUCCESS;
}

#define FORWARD(function) \
  NVPA_Status function(function##_Params* params) { return forward(#function, params); }

FORWARD(NVPW_InitializeHost)
FORWARD(NVPW_CUDA_MetricsEvaluator_CalculateScratchBufferSize)
FORWARD(NVPW_CUDA_MetricsEvaluator_Initialize)
FORWARD(NVPW_MetricsEvaluator_GetMetricRawDependencies)
FORWARD(NVPW_CUDA_RawMetricsConfig_Create_V2)
FORWARD(NVPW_RawMetricsConfig_BeginPassGroup)
FORWARD(NVPW_RawMetricsConfig_AddMetrics)
FORWARD(NVPW_RawMetricsConfig_EndPassGroup)
FORWARD(NVPW_RawMetricsConfig_GenerateConfigImage)
FORWARD(NVPW_RawMetricsConfig_GetNumPasses)
FORWARD(NVPW_RawMetricsConfig_GetConfigImage)
FORWARD(NVPW_RawMetricsConfig_Destroy)
FORWARD(NVPW_CUDA_CounterDataBuilder_Create)
FORWARD(NVPW_CounterDataBuilder_AddMetrics)
FORWARD(NVPW_CounterDataBuilder_GetCounterDataPrefix)
FORWARD(NVPW_CounterDataBuilder_Destroy)
