#include "model/catalogue.h"

#include <algorithm>
#include <array>

#include "model/imported_metrics.h"

namespace jetprof {
namespace {

constexpr SensorKind::Gauge kVolts{"voltage_volts", "rail", "Voltage of one rail."};
constexpr SensorKind::Gauge kHertz{"clock_hertz", "unit", "Clock of the GPU, a core or an engine."};
constexpr SensorKind::Gauge kLoad{"load_ratio", "unit", "Load of the GPU, a core or an engine."};

// clang-format off
constexpr auto kSensors = std::to_array<SensorKind>({
    {"power.total", "mW", Sensor::kModulePower, "module_power", Listing::kEach,
     {"module_power_watts", "", "Power of the whole module."}},
    {"power.card", "mW", Sensor::kCardPower, "card_power", Listing::kEach,
     {"card_power_watts", "", "Power of the graphics cards, without the rest of the machine."}},
    {"power.*", "mW", Sensor::kRailPower, "rail_power", Listing::kEach,
     {"rail_power_watts", "rail", "Power of one rail. Rails overlap."}},
    {"voltage.input", "mV", Sensor::kInputVoltage, "input_voltage", Listing::kEach, kVolts},
    {"voltage.*", "mV", Sensor::kOther, "", Listing::kNone, kVolts},
    {"oc*.events", "", Sensor::kOverCurrent, "", Listing::kNone,
     {"over_current_events_total", "alarm", "Over-current alarms since the board booted."}},
    {"gpu.load", "%", Sensor::kGpuLoad, "gpu_load", Listing::kEach, kLoad},
    {"gpu.clock", "MHz", Sensor::kGpuClock, "gpu_clock", Listing::kEach, kHertz},
    {"gpu.clock_max", "MHz", Sensor::kGpuClockLimit},
    {"gpu#.load", "%", Sensor::kOther, "", Listing::kEach, kLoad},
    {"gpu*.power_capped", "", Sensor::kOther, "", Listing::kEach},
    {"emc.load", "%", Sensor::kEmcLoad, "emc_load", Listing::kEach, kLoad},
    {"emc.clock", "MHz", Sensor::kEmcClock, "emc_clock", Listing::kEach, kHertz},
    {"emc.clock_max", "MHz", Sensor::kEmcClockLimit},
    {"cpu#.load", "%", Sensor::kCoreLoad, "core_load", Listing::kJoined, kLoad},
    {"cpu#.clock", "MHz", Sensor::kCoreClock, "core_clock", Listing::kJoined, kHertz},
    {"clocks.pinned", "", Sensor::kClocksPinned},
    // The power chip's zone on TX1, TX2, Nano and Xavier.
    {"temp.pmic*", "°C", Sensor::kFixedTemperature},
    {"temp.*", "°C", Sensor::kTemperature, "temperature", Listing::kHottest,
     {"temperature_celsius", "zone", "Temperature of one thermal zone."}},
    {"throttle.*", "", Sensor::kThrottle, "", Listing::kNone,
     {"throttle_state", "cooler", "Above 0 while it throttles."}},
    {"fan.rpm", "rpm", Sensor::kOther, "", Listing::kEach},
    {"ram.used", "MB", Sensor::kRamUsed, "ram_used", Listing::kEach,
     {"memory_used_bytes", "", "RAM in use."}},
    {"ram.total", "MB", Sensor::kRamTotal, "", Listing::kNone,
     {"memory_size_bytes", "", "RAM in all."}},
    {"ram.share", "%", Sensor::kOther, "", Listing::kEach},  // All that jtop logs of it.
    {"swap.used", "MB", Sensor::kSwapUsed, "", Listing::kNone,
     {"swap_used_bytes", "", "Swap in use."}},
    {"gpu.memory", "MB", Sensor::kOther, "", Listing::kEach},
    {"*.load", "%", Sensor::kOther, "", Listing::kNone, kLoad},
    {"*.clock", "MHz", Sensor::kOther, "", Listing::kNone, kHertz},
});

constexpr auto kMetrics = std::to_array<MetricKind>({
    {kStatedP50, "stated_p50_ns", Unit::kNanoseconds, Statistic::kMean},
    {kStatedP99, "stated_p99_ns", Unit::kNanoseconds, Statistic::kMean},
    {Metric::kInheritedGpuTime, "inherited_gpu_ns", Unit::kNanoseconds},
    {Metric::kDeclinedGpuTime, "declined_gpu_ns", Unit::kNanoseconds},
    {Metric::kCpuTime, "cpu_ns", Unit::kNanoseconds, Statistic::kSum, "CPU"},
    {Metric::kResidentMemory, "resident_bytes", Unit::kBytes, Statistic::kMax, "Memory"},
    {Metric::kTimedCalls, "timed_calls"},
    {Metric::kTimeBias, "time_bias_ns", Unit::kNanoseconds},
    {Metric::kTimeVariance, "time_variance_ns2"},
    {Metric::kUntimedCalls, "untimed_calls"},
    {Metric::kOwnTime, "light_own_ns", Unit::kNanoseconds},
    {Metric::kWorkingTime, "light_working_ns", Unit::kNanoseconds},
    {Metric::kGraphTime, "graph_ns", Unit::kNanoseconds},
    {Metric::kNodeTime, "graph_node_ns", Unit::kNanoseconds},
    {Metric::kCapturedRangeTime, "graph_range_ns", Unit::kNanoseconds},
    {Metric::kAllocatedBytes, "allocated_bytes", Unit::kBytes},
    {Metric::kLiveBytes, "live_bytes", Unit::kBytes, Statistic::kMax, "CUDA memory"},
    {Metric::kPeakBytes, "peak_bytes", Unit::kBytes, Statistic::kMax},
    {Metric::kMemoryRises, "memory_rises"},
    {Metric::kMemoryGrowth, "memory_growth_bytes", Unit::kBytes},
    {Metric::kAchievedOccupancy, "achieved_occupancy", Unit::kShare, Statistic::kMean,
     "Occupancy", "Achieved Occupancy"},
    {Metric::kSmEfficiency, "sm_efficiency", Unit::kShare, Statistic::kMean,
     "SMs", "Multiprocessor Activity"},
    {Metric::kTensorUtilization, "tensor_utilization", Unit::kShare, Statistic::kMean,
     "Tensor", "Tensor Core Activity"},
    {Metric::kMemoryThroughput, "memory_throughput", Unit::kBytesPerSecond, Statistic::kMean,
     "Throughput", "Device Memory Throughput"},
    {Metric::kMemoryBytes, "memory_bytes", Unit::kBytes, Statistic::kMean,
     "Moved", "Device Memory Bytes Read and Written"},
    {Metric::kDramUtilization, "dram_utilization", Unit::kShare, Statistic::kMean,
     "DRAM", "Device Memory Utilization"},
    {Metric::kL2Utilization, "l2_utilization", Unit::kShare, Statistic::kMean,
     "L2", "L2 Cache Utilization"},
    {Metric::kIssueSlotUtilization, "issue_slot_utilization", Unit::kShare, Statistic::kMean,
     "Issue", "Issue Slot Utilization"},
    {Metric::kL1Utilization, "l1_utilization", Unit::kShare, Statistic::kMean,
     "L1", "L1 Cache and Shared Memory Utilization"},
    {Metric::kDramReadThroughput, "dram_read_throughput", Unit::kBytesPerSecond, Statistic::kMean,
     "DRAM read", "Device Memory Read Throughput"},
    {Metric::kDramWriteThroughput, "dram_write_throughput", Unit::kBytesPerSecond, Statistic::kMean,
     "DRAM write", "Device Memory Write Throughput"},
    {Metric::kL2ReadThroughput, "l2_read_throughput", Unit::kBytesPerSecond, Statistic::kMean,
     "L2 read", "L2 Throughput (Reads)"},
    {Metric::kL2WriteThroughput, "l2_write_throughput", Unit::kBytesPerSecond, Statistic::kMean,
     "L2 write", "L2 Throughput (Writes)"},
    {Metric::kGlobalLoadThroughput, "gld_throughput", Unit::kBytesPerSecond, Statistic::kMean,
     "Loads", "Global Load Throughput"},
    {Metric::kGlobalStoreThroughput, "gst_throughput", Unit::kBytesPerSecond, Statistic::kMean,
     "Stores", "Global Store Throughput"},
    {Metric::kInstructionsPerCycle, "ipc", Unit::kNumber, Statistic::kMean,
     "IPC", "Executed IPC"},
    {Metric::kInstructionsExecuted, "inst_executed", Unit::kCount, Statistic::kMean,
     "Instructions", "Instructions Executed"},
    {Metric::kWarpExecutionEfficiency, "warp_execution_efficiency", Unit::kShare, Statistic::kMean,
     "Lanes", "Warp Execution Efficiency"},
    {Metric::kStallMemoryDependency, "stall_memory_dependency", Unit::kShare, Statistic::kMean,
     "Data stalls", "Issue Stall Reasons (Data Request)"},
    {Metric::kEligibleWarps, "eligible_warps_per_cycle", Unit::kNumber, Statistic::kMean,
     "Eligible", "Eligible Warps Per Active Cycle"},
});
// clang-format on

constexpr SensorKind kUnknownSensor;

// What a pattern with a mark leaves open in a name that fits it.
std::string_view open_part(std::string_view pattern, std::string_view name) {
  const size_t mark = pattern.find_first_of("*#");
  return mark == pattern.npos ? "" : name.substr(mark, name.size() + 1 - pattern.size());
}

bool fits(std::string_view pattern, std::string_view name) {
  const size_t mark = pattern.find_first_of("*#");
  if (mark == pattern.npos) return pattern == name;
  if (name.size() + 1 < pattern.size() || !name.starts_with(pattern.substr(0, mark)) ||
      !name.ends_with(pattern.substr(mark + 1))) {
    return false;
  }
  if (pattern[mark] == '*') return true;
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  return name.size() >= pattern.size() && std::ranges::all_of(open_part(pattern, name), is_digit);
}

}  // namespace

std::span<const SensorKind> sensor_kinds() { return kSensors; }

const SensorKind& sensor_kind(std::string_view name) {
  for (const SensorKind& kind : kSensors) {
    if (fits(kind.pattern, name)) return kind;
  }
  return kUnknownSensor;
}

const SensorKind& sensor_kind(Sensor role) {
  return *std::ranges::find(kSensors, role, &SensorKind::role);
}

std::string sensor_name(Sensor role, std::string_view part) {
  std::string name(sensor_kind(role).pattern);
  const size_t mark = name.find_first_of("*#");
  return mark == name.npos ? name : name.replace(mark, 1, part);
}

std::string_view sensor_part(std::string_view name) {
  for (const SensorKind& kind : kSensors) {
    const std::string_view part = fits(kind.pattern, name) ? open_part(kind.pattern, name) : "";
    if (!part.empty()) return part;
  }
  return {};
}

std::span<const MetricKind> metric_kinds() { return kMetrics; }

const MetricKind* metric_kind(Metric id) {
  const auto* found = std::ranges::find(kMetrics, id, &MetricKind::id);
  return found == kMetrics.end() ? nullptr : found;
}

}  // namespace jetprof
