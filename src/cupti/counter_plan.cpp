#include "cupti/counter_plan.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <bit>
#include <cmath>

namespace jetprof::cupti {
namespace {

struct Formula {
  Metric metric;
  double factor;
  std::array<const char*, 2> terms;
};

constexpr double kPercent = 0.01;
constexpr double kSectorBytes = 32;
constexpr double kWarpThreads = 32;

// The first that a chip has is taken. Orin and Thor have no DRAM counters, so their traffic is what
// L2 fills from system memory and writes to it.
// clang-format off
constexpr auto kFormulas = std::to_array<Formula>({
    {Metric::kAchievedOccupancy, kPercent, {"sm__warps_active.avg.pct_of_peak_sustained_active"}},
    {Metric::kSmEfficiency, kPercent, {"sm__cycles_active.avg.pct_of_peak_sustained_elapsed"}},
    {Metric::kTensorUtilization, kPercent,
     {"sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed"}},
    {Metric::kMemoryThroughput, 1, {"dram__bytes.sum.per_second"}},
    {Metric::kMemoryThroughput, kSectorBytes,
     {"lts__d_sectors_fill_sysmem.sum.per_second",
      "lts__t_sectors_aperture_sysmem_op_write.sum.per_second"}},
    {Metric::kMemoryBytes, 1, {"dram__bytes.sum"}},
    {Metric::kMemoryBytes, kSectorBytes,
     {"lts__d_sectors_fill_sysmem.sum", "lts__t_sectors_aperture_sysmem_op_write.sum"}},
    {Metric::kDramUtilization, kPercent, {"dram__bytes.sum.pct_of_peak_sustained_elapsed"}},
    {Metric::kL2Utilization, kPercent, {"lts__t_sectors.avg.pct_of_peak_sustained_elapsed"}},
    {Metric::kIssueSlotUtilization, kPercent,
     {"sm__issue_active.avg.pct_of_peak_sustained_elapsed"}},
    {Metric::kL1Utilization, kPercent,
     {"l1tex__data_pipe_lsu_wavefronts.avg.pct_of_peak_sustained_elapsed"}},
    {Metric::kDramReadThroughput, 1, {"dram__bytes_read.sum.per_second"}},
    {Metric::kDramReadThroughput, kSectorBytes, {"lts__d_sectors_fill_sysmem.sum.per_second"}},
    {Metric::kDramWriteThroughput, 1, {"dram__bytes_write.sum.per_second"}},
    {Metric::kDramWriteThroughput, kSectorBytes,
     {"lts__t_sectors_aperture_sysmem_op_write.sum.per_second"}},
    {Metric::kL2ReadThroughput, kSectorBytes, {"lts__t_sectors_op_read.sum.per_second"}},
    {Metric::kL2WriteThroughput, kSectorBytes, {"lts__t_sectors_op_write.sum.per_second"}},
    {Metric::kGlobalLoadThroughput, 1, {"l1tex__t_bytes_pipe_lsu_mem_global_op_ld.sum.per_second"}},
    {Metric::kGlobalStoreThroughput, 1,
     {"l1tex__t_bytes_pipe_lsu_mem_global_op_st.sum.per_second"}},
    {Metric::kInstructionsPerCycle, 1, {"sm__inst_executed.avg.per_cycle_active"}},
    {Metric::kInstructionsExecuted, 1, {"sm__inst_executed.sum"}},
    {Metric::kWarpExecutionEfficiency, 1 / kWarpThreads,
     {"smsp__thread_inst_executed_per_inst_executed.ratio"}},
    {Metric::kStallMemoryDependency, kPercent,
     {"smsp__warp_issue_stalled_long_scoreboard_per_warp_active.pct"}},
    {Metric::kEligibleWarps, 1, {"smsp__warps_eligible.sum.per_cycle_active"}},
});
// clang-format on

}  // namespace

uint8_t* Image::resize(size_t size) {
  *this = {};
  void* bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (bytes != MAP_FAILED) bytes_ = {static_cast<uint8_t*>(bytes), Unmap{size}};
  return data();
}

void Image::Unmap::operator()(uint8_t* bytes) const { munmap(bytes, size); }

template <typename Params>
bool CounterPlan::call(const char* function, Params& params) const {
  const auto found = reinterpret_cast<NVPA_Status (*)(Params*)>(dlsym(planner_, function));
  return found != nullptr && found(&params) == NVPA_STATUS_SUCCESS;
}

bool CounterPlan::find(const char* name, NVPW_MetricEvalRequest& request) const {
  NVPW_MetricsEvaluator_ConvertMetricNameToMetricEvalRequest_Params convert{
      .structSize = NVPW_MetricsEvaluator_ConvertMetricNameToMetricEvalRequest_Params_STRUCT_SIZE,
      .pMetricsEvaluator = evaluator_,
      .pMetricName = name,
      .pMetricEvalRequest = &request,
      .metricEvalRequestStructSize = NVPW_MetricEvalRequest_STRUCT_SIZE};
  return call("NVPW_MetricsEvaluator_ConvertMetricNameToMetricEvalRequest", convert);
}

bool CounterPlan::open(void* planner, const char* chip, const uint8_t* availability) {
  planner_ = planner;
  chip_ = chip;
  availability_ = availability;
  NVPW_InitializeHost_Params host{NVPW_InitializeHost_Params_STRUCT_SIZE};
  NVPW_CUDA_MetricsEvaluator_CalculateScratchBufferSize_Params size{
      .structSize = NVPW_CUDA_MetricsEvaluator_CalculateScratchBufferSize_Params_STRUCT_SIZE,
      .pChipName = chip,
      .pCounterAvailabilityImage = availability};
  if (!call("NVPW_InitializeHost", host) ||
      !call("NVPW_CUDA_MetricsEvaluator_CalculateScratchBufferSize", size)) {
    return false;
  }
  NVPW_CUDA_MetricsEvaluator_Initialize_Params start{
      .structSize = NVPW_CUDA_MetricsEvaluator_Initialize_Params_STRUCT_SIZE,
      .pScratchBuffer = evaluator_memory_.resize(size.scratchBufferSize),
      .scratchBufferSize = evaluator_memory_.size(),
      .pChipName = chip,
      .pCounterAvailabilityImage = availability};
  if (!call("NVPW_CUDA_MetricsEvaluator_Initialize", start)) return false;
  evaluator_ = start.pMetricsEvaluator;
  if (!find("gpu__time_duration.sum", duration_)) return false;
  for (const auto& [metric, factor, names] : kFormulas) {
    const CounterSet bit = counter_bit(metric);
    if ((offered_ & bit) != 0) continue;
    Terms& terms = terms_[std::countr_zero(bit)];
    terms = {.count = names[1] != nullptr ? 2U : 1U, .factor = factor};
    bool known = true;
    for (size_t i = 0; i < terms.count; ++i) known = known && find(names[i], terms.requests[i]);
    if (known && choose(bit)) offered_ |= bit;
  }
  return true;
}

CounterSet CounterPlan::extend(CounterSet set, CounterSet more) {
  for (CounterSet bit = 1; bit <= kEveryCounter; bit <<= 1) {
    if ((more & offered_ & ~set & bit) != 0 && choose(set | bit)) set |= bit;
  }
  return set;
}

size_t CounterPlan::list_requests(CounterSet set, Requests& requests) const {
  size_t count = 0;
  requests[count++] = duration_;
  for (; set != 0; set &= set - 1) {
    const Terms& terms = terms_[std::countr_zero(set)];
    for (size_t i = 0; i < terms.count; ++i) requests[count++] = terms.requests[i];
  }
  return count;
}

bool CounterPlan::choose(CounterSet set) {
  chosen_ = set;
  Requests requests;
  std::array<const char*, kMaxRawCounters> names{};
  NVPW_MetricsEvaluator_GetMetricRawDependencies_Params needs{
      .structSize = NVPW_MetricsEvaluator_GetMetricRawDependencies_Params_STRUCT_SIZE,
      .pMetricsEvaluator = evaluator_,
      .pMetricEvalRequests = requests.data(),
      .numMetricEvalRequests = list_requests(set, requests),
      .metricEvalRequestStructSize = NVPW_MetricEvalRequest_STRUCT_SIZE,
      .metricEvalRequestStrideSize = sizeof(NVPW_MetricEvalRequest)};
  constexpr const char* kListNeeds = "NVPW_MetricsEvaluator_GetMetricRawDependencies";
  if (!call(kListNeeds, needs) || needs.numRawDependencies > names.size()) return false;
  needs.ppRawDependencies = names.data();
  if (!call(kListNeeds, needs)) return false;
  std::array<NVPA_RawMetricRequest, kMaxRawCounters> raw;
  for (size_t i = 0; i < needs.numRawDependencies; ++i) {
    raw[i] = {.structSize = NVPA_RAW_METRIC_REQUEST_STRUCT_SIZE,
              .pMetricName = names[i],
              .isolated = 1,
              .keepInstances = 1};
  }
  const std::span used(raw.data(), needs.numRawDependencies);
  return make_config(used) && make_data_prefix(used);
}

bool CounterPlan::make_config(std::span<const NVPA_RawMetricRequest> raw) {
  NVPW_CUDA_RawMetricsConfig_Create_V2_Params create{
      .structSize = NVPW_CUDA_RawMetricsConfig_Create_V2_Params_STRUCT_SIZE,
      .activityKind = NVPA_ACTIVITY_KIND_PROFILER,
      .pChipName = chip_,
      .pCounterAvailabilityImage = availability_};
  if (!call("NVPW_CUDA_RawMetricsConfig_Create_V2", create)) return false;
  NVPA_RawMetricsConfig* config = create.pRawMetricsConfig;
  NVPW_RawMetricsConfig_BeginPassGroup_Params begin{
      NVPW_RawMetricsConfig_BeginPassGroup_Params_STRUCT_SIZE, nullptr, config};
  NVPW_RawMetricsConfig_AddMetrics_Params add{NVPW_RawMetricsConfig_AddMetrics_Params_STRUCT_SIZE,
                                              nullptr, config, raw.data(), raw.size()};
  NVPW_RawMetricsConfig_EndPassGroup_Params end{
      NVPW_RawMetricsConfig_EndPassGroup_Params_STRUCT_SIZE, nullptr, config};
  NVPW_RawMetricsConfig_GenerateConfigImage_Params generate{
      NVPW_RawMetricsConfig_GenerateConfigImage_Params_STRUCT_SIZE, nullptr, config};
  NVPW_RawMetricsConfig_GetNumPasses_Params passes{
      NVPW_RawMetricsConfig_GetNumPasses_Params_STRUCT_SIZE, nullptr, config};
  NVPW_RawMetricsConfig_GetConfigImage_Params image{
      NVPW_RawMetricsConfig_GetConfigImage_Params_STRUCT_SIZE, nullptr, config};
  bool made = call("NVPW_RawMetricsConfig_BeginPassGroup", begin) &&
              call("NVPW_RawMetricsConfig_AddMetrics", add) &&
              call("NVPW_RawMetricsConfig_EndPassGroup", end) &&
              call("NVPW_RawMetricsConfig_GenerateConfigImage", generate) &&
              call("NVPW_RawMetricsConfig_GetNumPasses", passes) &&
              passes.numPipelinedPasses + passes.numIsolatedPasses == 1 &&
              call("NVPW_RawMetricsConfig_GetConfigImage", image);
  image.pBuffer = config_.resize(image.bytesCopied);
  image.bytesAllocated = config_.size();
  made = made && image.pBuffer != nullptr && call("NVPW_RawMetricsConfig_GetConfigImage", image);
  NVPW_RawMetricsConfig_Destroy_Params destroy{NVPW_RawMetricsConfig_Destroy_Params_STRUCT_SIZE,
                                               nullptr, config};
  call("NVPW_RawMetricsConfig_Destroy", destroy);
  return made;
}

bool CounterPlan::make_data_prefix(std::span<const NVPA_RawMetricRequest> raw) {
  NVPW_CUDA_CounterDataBuilder_Create_Params create{
      NVPW_CUDA_CounterDataBuilder_Create_Params_STRUCT_SIZE, nullptr, chip_, availability_};
  if (!call("NVPW_CUDA_CounterDataBuilder_Create", create)) return false;
  NVPA_CounterDataBuilder* builder = create.pCounterDataBuilder;
  NVPW_CounterDataBuilder_AddMetrics_Params add{
      NVPW_CounterDataBuilder_AddMetrics_Params_STRUCT_SIZE, nullptr, builder, raw.data(),
      raw.size()};
  NVPW_CounterDataBuilder_GetCounterDataPrefix_Params prefix{
      NVPW_CounterDataBuilder_GetCounterDataPrefix_Params_STRUCT_SIZE, nullptr, builder};
  constexpr const char* kGetPrefix = "NVPW_CounterDataBuilder_GetCounterDataPrefix";
  bool made = call("NVPW_CounterDataBuilder_AddMetrics", add) && call(kGetPrefix, prefix);
  prefix.pBuffer = data_prefix_.resize(prefix.bytesCopied);
  prefix.bytesAllocated = data_prefix_.size();
  made = made && prefix.pBuffer != nullptr && call(kGetPrefix, prefix);
  NVPW_CounterDataBuilder_Destroy_Params destroy{NVPW_CounterDataBuilder_Destroy_Params_STRUCT_SIZE,
                                                 nullptr, builder};
  call("NVPW_CounterDataBuilder_Destroy", destroy);
  return made;
}

CounterValues CounterPlan::evaluate(const Image& data) const {
  Requests requests;
  std::array<double, std::tuple_size_v<Requests>> raw{};
  NVPW_MetricsEvaluator_SetDeviceAttributes_Params device{
      NVPW_MetricsEvaluator_SetDeviceAttributes_Params_STRUCT_SIZE, nullptr, evaluator_,
      data.data(), data.size()};
  NVPW_MetricsEvaluator_EvaluateToGpuValues_Params values{
      .structSize = NVPW_MetricsEvaluator_EvaluateToGpuValues_Params_STRUCT_SIZE,
      .pMetricsEvaluator = evaluator_,
      .pMetricEvalRequests = requests.data(),
      .numMetricEvalRequests = list_requests(chosen_, requests),
      .metricEvalRequestStructSize = NVPW_MetricEvalRequest_STRUCT_SIZE,
      .metricEvalRequestStrideSize = sizeof(NVPW_MetricEvalRequest),
      .pCounterDataImage = data.data(),
      .counterDataImageSize = data.size(),
      .isolated = 1,
      .pMetricValues = raw.data()};
  if (!call("NVPW_MetricsEvaluator_SetDeviceAttributes", device) ||
      !call("NVPW_MetricsEvaluator_EvaluateToGpuValues", values) || !std::isnormal(raw[0])) {
    return {};
  }
  CounterValues found{raw[0]};
  size_t next = 1;
  for (CounterSet set = chosen_; set != 0; set &= set - 1) {
    const int index = std::countr_zero(set);
    double sum = 0;
    for (size_t i = 0; i < terms_[index].count; ++i) sum += raw[next++];
    const auto metric = static_cast<Metric>(static_cast<int>(Metric::kAchievedOccupancy) + index);
    if (std::isfinite(sum)) found.values[found.count++] = {metric, sum * terms_[index].factor};
  }
  return found;
}

}  // namespace jetprof::cupti
