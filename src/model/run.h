#pragma once

// Who and what was profiled. An empty string or optional means unknown. Enum values are stored in
// captures.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/events.h"

namespace jetprof {

enum class CollectLevel : uint8_t { kSensors = 1, kRanges = 2, kGpu = 3, kApi = 4, kLight = 5 };

inline constexpr std::array<std::string_view, 5> kCollectLevelNames = {"sensors", "ranges", "gpu",
                                                                       "api", "light"};

constexpr bool sees_gpu(CollectLevel level) { return level >= CollectLevel::kGpu; }

constexpr std::optional<CollectLevel> parse_collect_level(std::string_view name) {
  for (size_t i = 0; i < kCollectLevelNames.size(); ++i) {
    if (name == kCollectLevelNames[i]) return static_cast<CollectLevel>(i + 1);
  }
  return std::nullopt;
}

struct DeviceInfo {
  std::string name;
  std::string board;
  std::string l4t;
  std::string power_mode;  // At the start; changes are Notes.
  std::string boot_id;

  bool operator==(const DeviceInfo&) const = default;
};

inline constexpr size_t kMaxFrameNames = 8;

struct RunInfo {
  std::string id;      // Unique; letters, digits and '-'.
  std::string source;  // "run" or "daemon"; for an import "nvprof", "nsys", "tegrastats"...
  std::string jetprof_version;
  std::string command;
  DeviceInfo device;
  std::optional<int64_t> start_wall_ns;  // Unix time at time 0.
  CollectLevel collect = CollectLevel::kGpu;
  std::map<std::string, std::string> tags;
  std::string frame;                            // The last --frame
  std::map<std::string, int64_t> deadlines_ns;  // --deadline, by range name
  std::map<std::string, double> limits;  // Per sensor name: where the board starts to throttle.
  std::vector<std::string> more_frames;  // The others of --frame.

  bool operator==(const RunInfo&) const = default;
};

enum class GpuStatus : uint8_t {
  kNoCuda = 0,  // CUDA never started in this process.
  kTracing = 1,
  kNotAsked = 2,  // --collect ranges
  kNoLibrary = 3,
  kNeedsRoot = 4,
  kOtherProfiler = 5,
  kNoDriver = 6,  // CUPTI could not start: no driver, or one older than CUPTI.
  kFailed = 7,
  kSampling = 8,      // --collect light
  kNotPreloaded = 9,  // The same, but its library is not in the process.
};

constexpr bool sees_gpu(GpuStatus status) {
  return status == GpuStatus::kTracing || status == GpuStatus::kSampling;
}
// A later version may know more ways to fail.
constexpr GpuStatus known_status(uint32_t number) {
  const bool is_known = number <= static_cast<uint32_t>(GpuStatus::kNotPreloaded);
  return is_known ? static_cast<GpuStatus>(number) : GpuStatus::kFailed;
}

// The gpu_detail of kSampling. Release 0.1.0 takes that status for kFailed, and then prints this.
inline constexpr std::string_view kSamplingDetail =
    "--collect light was used, which only a newer jetprof can show";

// The limits that decide occupancy.
struct GpuInfo {
  std::string name;
  uint32_t compute_major = 0, compute_minor = 0;
  uint32_t sm_count = 0;
  uint32_t warps_per_sm = 0, blocks_per_sm = 0;
  uint32_t registers_per_sm = 0, registers_per_block = 0;
  uint32_t shared_bytes_per_sm = 0;
  GpuIndex index = 0;

  bool operator==(const GpuInfo&) const = default;
};

enum class ProcessState : uint8_t {
  kRunning = 0,
  kExited = 1,    // It ran its exit handlers, so CUPTI was flushed.
  kVanished = 2,  // A signal, _exit or exec.
};

// A time in which CUPTI gave no records for what the process launched.
struct GpuGap {
  int64_t from_ns = 0;
  std::optional<int64_t> to_ns;  // Absent while it lasts.

  bool operator==(const GpuGap&) const = default;
};

// A collector takes far fewer at once. A reader that has more has missed some ends, in a gap.
inline constexpr size_t kMostLiveProcesses = 1024;

// Sent again whenever it changes; the highest revision holds.
struct ProcessInfo {
  ProcessId id = 0;
  uint32_t revision = 0;
  uint32_t pid = 0;  // As the process itself sees it.
  std::string name;
  GpuStatus gpu_status = GpuStatus::kNoCuda;
  std::string gpu_detail;  // The loader's or CUPTI's own words, or the library in use.
  uint32_t cupti_version = 0;
  std::vector<GpuInfo> gpus;  // Those that it could use.
  ProcessState state = ProcessState::kRunning;
  int64_t start_ns = 0;
  // It ended, or the run did, before CUPTI's last flush: GPU work from here to end_ns is missing.
  std::optional<int64_t> gpu_missing_from_ns;
  std::optional<int64_t> end_ns;
  uint64_t agent_bytes = 0;  // Memory that the agent added to it.
  uint64_t cupti_bytes = 0;  // How much it grew while libcupti was loaded and started.
  std::vector<GpuGap> gpu_gaps;

  bool operator==(const ProcessInfo&) const = default;
};

// "camera (pid 4242)". Not yet safe to print.
std::string label_of(const ProcessInfo& process);

struct RunEnd {
  int64_t end_ns = 0;
  std::optional<int32_t> exit_status;  // As a shell gives it: 128 + n for signal n.

  bool operator==(const RunEnd&) const = default;
};

}  // namespace jetprof
