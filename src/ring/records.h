#pragma once

// Every record that a ring can hold. Each starts with a Head and is padded to whole words.
//
// The three that come by the million have their type in two bits, and their length follows from it.
// Any other has a type of 20 bits and a length, so that a collector can skip one it does not know.

#include <cstdint>

#include "model/catalogue.h"
#include "model/events.h"
#include "ring/layout.h"

namespace jetprof::ring {

enum RecordType : uint32_t { kRangeRecord = 0, kApiRecord = 1, kGpuRecord = 2, kOtherRecord = 3 };

// A kOtherRecord has one of these in place of a name, and its length in words as its detail.
enum OtherType : uint32_t {
  kRegionType = 0,
  kMetricType = 1,
  kLaunchType = 2,
  kTimingType = 3,
  kFrameType = 4,
  kFrameEndType = 5,
  kRepeatType = 6,
  kNodeType = 7,
  kHeldRangeType = 8,
};

inline constexpr uint32_t kMaxOpenRanges = 128;
inline constexpr uint32_t kLaunchUnknown = kMaxOpenRanges + 1;  // In place of a count of ranges.

// type:2, name:20, detail:20, thread:22. Linux's thread ids have at most 22 bits.
class Head {
 public:
  Head() = default;
  Head(RecordType type, NameRef name, uint32_t detail, uint32_t thread)
      : bits_(type | uint64_t{name} << 2 | uint64_t{detail} << 22 | uint64_t{thread} << 42) {}

  RecordType type() const { return static_cast<RecordType>(bits_ & 3); }
  NameRef name() const { return (bits_ >> 2) & 0xFFFFF; }
  uint32_t detail() const { return (bits_ >> 22) & 0xFFFFF; }
  uint32_t thread() const { return static_cast<uint32_t>(bits_ >> 42); }

 private:
  uint64_t bits_;
};

// A finished range, or a mark. detail: the parent's NameRef.
struct RangeRecord {
  Head head;
  uint64_t start_ticks;
  uint64_t duration_ticks;
};

// detail: how many NameRefs of open ranges follow.
struct ApiRecord {
  uint64_t start_ticks;
  uint64_t duration_ticks;
  uint32_t correlation;
};

// detail: how many NameRefs follow, or kLaunchUnknown.
struct GpuRecord {
  int64_t start_ns;  // CLOCK_MONOTONIC
  int64_t duration_ns;
  uint64_t bytes;
  uint32_t correlation;
  uint32_t stream;
  uint32_t context;
  uint8_t device;
  MemoryKind source;
  MemoryKind destination;
  RangeSource range_source;
  LaunchShape shape;  // A graph has its id in grid_x.
};

// The program opened (detail 1) or closed (detail 0) the region. Its length is fixed.
struct RegionRecord {
  Head head;
  uint64_t ticks;
};

// One value of a metric, for `name` (or with none, for the process) and for each range whose
// NameRef follows.
struct MetricRecord {
  static constexpr OtherType kType = kMetricType;
  uint64_t ticks;
  double value;
  NameRef name;
  Metric metric;
  uint8_t device;
  uint8_t ranges;
};

// The light level: a driver call, and the GPU work that it queued.
struct LaunchRecord {
  static constexpr OtherType kType = kLaunchType;
  static constexpr uint8_t kPageable = 1;
  static constexpr uint8_t kRepeatable = 2;        // RepeatRecords may follow.
  static constexpr uint8_t kClockedForOthers = 4;  // Drawn at random from among repeats.
  struct Block {
    uint32_t shared_bytes;
    uint16_t threads;
    uint16_t registers_per_thread;
  };
  uint64_t start_ticks;
  uint64_t duration_ticks;
  uint64_t site;  // Launches of one site have the same name and ranges, and take about as long.
  uint64_t size;  // The bytes of a copy or memset; a kernel's Block; a graph's handle.
  NameRef call;   // 0 for the later operations of a call that queued several.
  NameRef work;
  uint32_t stream;
  uint8_t device;
  uint8_t flags;
  RangeSource range_source;
  uint8_t ranges;
};

// One more launch like an earlier, kRepeatable one. Its call has no duration, and its time is that
// of the ring's last LaunchRecord, which is of the same epoch.
struct RepeatRecord {
  static constexpr uint64_t kNameMask = (1U << kRefBits) - 1;
  // With the kernel's name in it, so that a successor to the collector can at least count it.
  static constexpr uint64_t key_of(uint64_t site, NameRef call, NameRef kernel) {
    return ((site + (uint64_t{call} << kRefBits)) & ~kNameMask) | kernel;
  }
  NameRef kernel() const { return key & kNameMask; }

  Head head;  // In place of a thread, the call's NameRef.
  uint64_t key;
};

// What two events around a launch measured.
struct TimingRecord {
  static constexpr OtherType kType = kTimingType;
  uint64_t start_ticks;  // The LaunchRecord's, like the next one.
  uint64_t site;
  uint64_t cpu_ticks;     // From the return of the first record to that of the second.
  uint64_t launch_ticks;  // The launch call's part of that.
  double elapsed_ns;
  float empty_pair_ns;  // Between the second event and a third right after it; negative if none.
  NameRef work;
  NameRef frame_token;
  Queueing queueing;
  uint8_t device;
  uint8_t ranges;
};

// One node of a graph's launch, with the ranges that were open when it was captured. Its time is
// also in the launch's GpuRecord.
struct NodeRecord {
  static constexpr OtherType kType = kNodeType;
  int64_t duration_ns;
  uint32_t graph;
  NameRef launch_range;  // The innermost one.
  NameRef work;
  uint8_t ranges;
};

// Follows the RangeRecord of a frame.
struct FrameRecord {
  static constexpr OtherType kType = kFrameType;
  static constexpr uint8_t kEndUnknown = UINT8_MAX;
  uint64_t start_ticks;
  uint64_t duration_ticks;
  // These are negative if they were not measured.
  int64_t in_cuda_ns;    // In calls that wait for the GPU.
  int64_t running_ns;    // On a CPU, outside those calls.
  int64_t preempted_ns;  // Waiting for a CPU.
  NameRef name;
  NameRef token;
  uint8_t ends;  // The light level: how many FrameEndRecords are to come.
  uint8_t ranges;
};

// The light level: when a frame's work on one stream ended.
struct FrameEndRecord {
  static constexpr OtherType kType = kFrameEndType;
  int64_t end_ns;  // CLOCK_MONOTONIC; 0 if it will never be known.
  NameRef token;
  uint8_t ranges;
};

// In place of the RangeRecord of a range whose thread --metrics held up.
struct HeldRangeRecord {
  static constexpr OtherType kType = kHeldRangeType;
  uint64_t start_ticks;
  uint64_t duration_ticks;
  uint32_t held_us;  // The part that was not the program's own.
  NameRef name;
  NameRef parent;
  uint8_t ranges;
};

// The length of a Head, a Body and `ranges` NameRefs.
template <typename Body>
constexpr uint64_t words_with(uint32_t ranges) {
  return (sizeof(Head) + sizeof(Body) + ranges * sizeof(NameRef) + 7) / 8;
}

static_assert(words_with<GpuRecord>(kMaxOpenRanges) <= kMaxRecordWords);
static_assert(sizeof(RangeRecord) == 24 && sizeof(ApiRecord) == 24 && sizeof(GpuRecord) == 72);

}  // namespace jetprof::ring
