#pragma once

// Single things that happened. Every time in the model is monotonic nanoseconds since the run
// started; wall time is only a label (RunInfo::start_wall_ns).

#include <cstdint>
#include <span>

#include "model/name.h"

namespace jetprof {

using ProcessId = uint32_t;  // Counts from 1 within a run. Pids repeat; this does not.

using GpuIndex = uint8_t;  // The same GPU has the same index in all processes of a run.

struct LaunchShape {
  uint32_t grid_x = 0, grid_y = 0, grid_z = 0;
  uint16_t block_x = 0, block_y = 0, block_z = 0;
  uint16_t registers_per_thread = 0;
  uint32_t static_shared_bytes = 0;
  uint32_t dynamic_shared_bytes = 0;

  bool operator==(const LaunchShape&) const = default;
};

// CUPTI's values.
enum class MemoryKind : uint8_t {
  kUnknown = 0,
  kPageable = 1,
  kPinned = 2,
  kDevice = 3,
  kArray = 4,
  kManaged = 5,
  kDeviceStatic = 6,
  kManagedStatic = 7,
};

struct GpuEvent {
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  ProcessId process = 0;
  NameId name = kNoName;
  uint32_t correlation = 0;  // Equals that of the API call that launched it.
  uint32_t stream = 0;
  uint32_t context = 0;
  NameKind kind = NameKind::kKernel;
  GpuIndex device = 0;
  MemoryKind source = MemoryKind::kUnknown;  // Copies; for a memset, the memory that it set.
  MemoryKind destination = MemoryKind::kUnknown;
  uint64_t bytes = 0;  // Copies and memsets.
  LaunchShape shape;   // Kernels.

  bool operator==(const GpuEvent&) const = default;
};

struct ApiEvent {
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  ProcessId process = 0;
  NameId name = kNoName;
  uint32_t thread = 0;
  uint32_t correlation = 0;

  bool operator==(const ApiEvent&) const = default;
};

// An NVTX range, or a mark if its name is of that kind (then the duration is 0).
struct RangeEvent {
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  ProcessId process = 0;
  NameId name = kNoName;
  uint32_t thread = 0;      // The one that opened it.
  NameId parent = kNoName;  // The range opened last among those open on that thread at its start.

  bool operator==(const RangeEvent&) const = default;
};

// Where GPU work got its ranges.
enum class RangeSource : uint8_t {
  kOwnThread = 0,
  kInherited = 1,  // From the thread that it was launched for.
  kDeclined = 2,   // It has none, though another thread had some open.
};

// GPU work of which the light level knows only the call.
struct Launch {
  int64_t time_ns = 0;
  NameId name = kNoName;
  NameKind kind = NameKind::kKernel;
  GpuIndex device = 0;
  RangeSource range_source = RangeSource::kOwnThread;
  bool pageable = false;
  uint32_t stream = 0;
  uint32_t threads_per_block = 0, registers_per_thread = 0, shared_bytes = 0;
  uint64_t bytes = 0;
  NameId graph = kNoName;  // A graph's own name.
};

// What a stream did while two events were recorded around a launch.
enum class Queueing : uint8_t {
  kIdle,
  kBehindWork,  // The first event had not run by the end.
  kBecameIdle,
  kBlocking,  // The call is a copy that waits for its work.
};

// The distinct ranges open on a thread when it made a call.
using OpenRanges = std::span<const NameId>;

}  // namespace jetprof
