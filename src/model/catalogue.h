#pragma once

// Every sensor and metric that jetprof knows: its name, its unit and what it is for. The views take
// what they show from here, so a new measurement is a producer and a line in catalogue.cpp.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "model/units.h"

namespace jetprof {

// Sensors. Their names are stored in captures.

// The roles that some code asks for. A sensor that is only shown needs none.
enum class Sensor : uint8_t {
  kOther,
  kModulePower,
  kCardPower,  // Of the graphics cards, on a machine that is no Jetson.
  kRailPower,
  kInputVoltage,
  kOverCurrent,
  kGpuLoad,
  kGpuClock,
  kGpuClockLimit,
  kEmcLoad,
  kEmcClock,
  kEmcClockLimit,
  kCoreLoad,
  kCoreClock,
  kClocksPinned,
  kTemperature,
  kFixedTemperature,  // It reads a constant.
  kThrottle,
  kRamUsed,
  kRamTotal,
  kSwapUsed,
};

// How the text report lists the sensors of one kind.
enum class Listing : uint8_t { kNone, kEach, kJoined, kHottest };

struct SensorKind {
  std::string_view pattern;  // With at most one of '*', any text, and '#', a number.
  std::string_view unit;
  Sensor role = Sensor::kOther;
  std::string_view key;  // The role's name in the page's JSON.
  Listing listing = Listing::kNone;
  // Its gauge in /metrics, if it has one. A label "unit" holds what stands before the name's dot,
  // and any other what the pattern leaves open.
  struct Gauge {
    std::string_view name, label, help;
  } gauge;
};

std::span<const SensorKind> sensor_kinds();  // In the order in which they are shown.
// The first kind that fits. One with an empty pattern if none does.
const SensorKind& sensor_kind(std::string_view name);
const SensorKind& sensor_kind(Sensor role);
inline Sensor role_of(std::string_view name) { return sensor_kind(name).role; }
// "temp.gpu" for (kTemperature, "gpu"), and the reverse.
std::string sensor_name(Sensor role, std::string_view part = {});
std::string_view sensor_part(std::string_view name);

// Metrics: what is measured of a process, a kernel or a range, other than its duration.

// The values are stored in captures.
enum class Metric : uint16_t {
  // GPU work from a thread with no range open, while another thread had some. The first counts
  // inside that thread's ranges. The second did not seem to be done for it, and is in no range.
  kInheritedGpuTime = 1,
  kDeclinedGpuTime = 2,
  kCpuTime = 3,
  kResidentMemory = 4,
  // Of estimated GPU time: the sample's size, and the two parts of the error. Both add up.
  kTimedCalls = 5,
  kTimeBias = 6,
  kTimeVariance = 7,  // In ns².
  kUntimedCalls = 8,  // Stored only for graphs: a reader counts the others itself.
  // What the light level itself took inside the program, and the time that its budget is a share
  // of.
  kOwnTime = 9,
  kWorkingTime = 10,
  // With a graph's own name as their range: its launches, and of those that were traced node by
  // node, the nodes of one name and those that were captured in one range.
  kGraphTime = 11,
  kNodeTime = 12,
  kCapturedRangeTime = 13,
  // GPU memory of a process, of a range, or with a name, of one kind.
  kAllocatedBytes = 14,
  kLiveBytes = 15,  // At the window's end.
  kPeakBytes = 16,
  // How many calls of the range, or windows of the process, left more behind; and the net bytes.
  kMemoryRises = 17,
  kMemoryGrowth = 18,
  // Hardware counters: one value for each launch that was measured.
  kAchievedOccupancy = 20,
  kSmEfficiency = 21,
  kTensorUtilization = 22,
  kMemoryThroughput = 23,
  kMemoryBytes = 24,
  kDramUtilization = 25,
  kL2Utilization = 26,
  kIssueSlotUtilization = 27,
  kL1Utilization = 28,
  kDramReadThroughput = 29,
  kDramWriteThroughput = 30,
  kL2ReadThroughput = 31,
  kL2WriteThroughput = 32,
  kGlobalLoadThroughput = 33,
  kGlobalStoreThroughput = 34,
  kInstructionsPerCycle = 35,
  kInstructionsExecuted = 36,
  kWarpExecutionEfficiency = 37,
  kStallMemoryDependency = 38,
  kEligibleWarps = 39,
};

// A set of hardware counters has a bit for each.
using CounterSet = uint32_t;
inline constexpr uint32_t kCounterKinds = 20;
inline constexpr CounterSet kEveryCounter = (1U << kCounterKinds) - 1;
// 0 for any other metric.
constexpr CounterSet counter_bit(Metric metric) {
  const uint32_t index =
      static_cast<uint32_t>(metric) - static_cast<uint32_t>(Metric::kAchievedOccupancy);
  return index < kCounterKinds ? 1U << index : 0;
}

// Which figure of a MetricSum stands for it.
enum class Statistic : uint8_t { kSum, kMean, kMax };

struct MetricKind {
  Metric id{};
  std::string_view key;  // In JSON, SQL and /metrics.
  Unit unit = Unit::kCount;
  Statistic statistic = Statistic::kSum;
  std::string_view title;        // Of its column. Empty for one that only the analysis reads.
  std::string_view description;  // Of a hardware counter, in nvprof's tables.
};

std::span<const MetricKind> metric_kinds();
// Null for a metric of a later version.
const MetricKind* metric_kind(Metric id);

}  // namespace jetprof
