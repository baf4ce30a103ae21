#pragma once

// The collector's side of layout.h. It trusts nothing in the segment.

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <optional>
#include <span>

#include "model/run.h"
#include "os/fd.h"
#include "ring/records.h"
#include "ring/ticks.h"

namespace jetprof::ring {

// A ShedCell's figures, in the cell's unit. No extremes if the reader took them with earlier calls.
struct ShedCounts {
  uint64_t calls = 0;
  uint64_t total = 0;
  std::optional<std::pair<uint64_t, uint64_t>> min_and_max;
};

class SegmentReader {
 public:
  // Throws Error unless `received` is a sealed segment of a layout that this build knows.
  explicit SegmentReader(const Fd& received);
  SegmentReader(const SegmentReader&) = delete;
  SegmentReader& operator=(const SegmentReader&) = delete;
  ~SegmentReader();

  const Identity& identity() const { return identity_; }
  uint64_t inode() const { return inode_; }
  uint64_t size_bytes() const {
    return segment_bytes(identity_.ring_bytes, identity_.layout_version);
  }
  // The part of that which has pages.
  uint64_t allocated_bytes() const;
  Control& control() { return segment_->control; }
  // Null in layout 1.
  Trailer* trailer() const {
    return identity_.layout_version >= 2 ? &trailer_of(*segment_, identity_.ring_bytes) : nullptr;
  }

  // False once the process has exited, been killed or called exec.
  bool is_alive() const;
  // Fills in what the agent has published of its tracing.
  void read_gpu_facts(ProcessInfo& info) const;
  // The GPU that the process knows by this number. Nothing until the agent has published it.
  std::optional<std::pair<GpuInfo, Uuid>> device(uint32_t number) const;
  uint32_t cupti_faults() const { return segment_->gpu.faults.load(); }
  // Nothing if the name has been recycled.
  std::optional<Name> name(NameRef ref) const;

  // Gives `visitor` each record that the ring holds now. Returns how many words were not valid
  // records and were skipped: 0 unless the program wrote over the segment.
  template <typename Visitor>
  uint64_t drain(uint32_t ring, Visitor& visitor);

  // `last` also finds what a writer added just before it died.
  void take_shed(bool last, const std::function<void(NameRef, const ShedCounts&)>& take);

 private:
  struct Ring {
    const uint64_t* words = nullptr;
    uint64_t capacity = 0;
    uint64_t tail = 0;
  };

  template <typename Body, typename Visitor>
  static uint64_t visit_with_ranges(Head head, uint32_t count, const uint64_t* words,
                                    uint64_t available, Visitor& visitor);
  template <typename Body, typename Visitor>
  static uint64_t visit_as(Head head, const uint64_t* words, Visitor& visitor);
  template <typename Visitor>
  static uint64_t visit_other(Head head, const uint64_t* words, uint64_t available,
                              Visitor& visitor);
  // The record's length in words, or 0 if it is not valid.
  template <typename Visitor>
  static uint64_t visit(const uint64_t* words, uint64_t available, Visitor& visitor);

  Fd fd_;
  uint64_t inode_ = 0;
  Identity identity_{};
  Segment* segment_ = nullptr;
  std::array<Ring, kRings> rings_;
};

template <typename Body, typename Visitor>
uint64_t SegmentReader::visit_with_ranges(Head head, uint32_t count, const uint64_t* words,
                                          uint64_t available, Visitor& visitor) {
  const uint64_t length = words_with<Body>(count);
  if (count > kMaxOpenRanges || length > available) return 0;
  Body body;
  std::memcpy(static_cast<void*>(&body), words + 1, sizeof(body));
  std::array<NameRef, kMaxOpenRanges> ranges;
  const char* refs = reinterpret_cast<const char*>(words + 1) + sizeof(body);
  for (uint32_t i = 0; i < count; ++i) {
    std::memcpy(&ranges[i], refs + i * sizeof(NameRef), sizeof(NameRef));
  }
  visitor(head, body, std::span<NameRef>(ranges.data(), count));
  return length;
}

template <typename Body, typename Visitor>
uint64_t SegmentReader::visit_as(Head head, const uint64_t* words, Visitor& visitor) {
  const uint8_t ranges =
      reinterpret_cast<const volatile uint8_t*>(words + 1)[offsetof(Body, ranges)];
  return visit_with_ranges<Body>(head, ranges, words, head.detail(), visitor) != 0 ? head.detail()
                                                                                   : 0;
}

template <typename Visitor>
uint64_t SegmentReader::visit_other(Head head, const uint64_t* words, uint64_t available,
                                    Visitor& visitor) {
  const uint64_t length = head.name() == kRegionType ? sizeof(RegionRecord) / 8 : head.detail();
  if (length > std::min(available, kMaxRecordWords)) return 0;
  switch (head.name()) {
    case kRegionType:
      visitor(RegionRecord{head, words[1]});
      return length;
    case kMetricType:
      return visit_as<MetricRecord>(head, words, visitor);
    case kLaunchType:
      return visit_as<LaunchRecord>(head, words, visitor);
    case kRepeatType:
      if (length < sizeof(RepeatRecord) / 8) return 0;
      visitor(RepeatRecord{head, words[1]});
      return length;
    case kNodeType:
      return visit_as<NodeRecord>(head, words, visitor);
    case kTimingType:
      return visit_as<TimingRecord>(head, words, visitor);
    case kFrameType:
      return visit_as<FrameRecord>(head, words, visitor);
    case kFrameEndType:
      return visit_as<FrameEndRecord>(head, words, visitor);
    case kHeldRangeType:
      return visit_as<HeldRangeRecord>(head, words, visitor);
    default:
      return length;
  }
}

template <typename Visitor>
uint64_t SegmentReader::visit(const uint64_t* words, uint64_t available, Visitor& visitor) {
  const auto head = std::bit_cast<Head>(*static_cast<const volatile uint64_t*>(words) + 0);
  switch (head.type()) {
    case kRangeRecord:
      if (available < sizeof(RangeRecord) / 8) return 0;
      visitor(RangeRecord{head, words[1], words[2]});
      return sizeof(RangeRecord) / 8;
    case kApiRecord:
      return visit_with_ranges<ApiRecord>(head, head.detail(), words, available, visitor);
    case kGpuRecord:
      return visit_with_ranges<GpuRecord>(head, head.detail() == kLaunchUnknown ? 0 : head.detail(),
                                          words, available, visitor);
    case kOtherRecord:
      return visit_other(head, words, available, visitor);
  }
  return 0;
}

template <typename Visitor>
uint64_t SegmentReader::drain(uint32_t ring, Visitor& visitor) {
  Ring& state = rings_[ring];
  RingEnds& ends = segment_->ends[ring];
  const uint64_t head = ends.head.load(std::memory_order_acquire);
  uint64_t tail = state.tail;
  if (head == tail) return 0;
  uint64_t length = head - tail <= state.capacity ? 1 : 0;
  while (tail != head && length != 0) {
    // Space goes back in steps, so that a writer near the end of a large ring need not shed.
    const uint64_t step_start = tail;
    while (tail != head && length != 0 && tail - step_start < 4096) {
      length = visit(state.words + (tail & (state.capacity - 1)), head - tail, visitor);
      tail += length;
    }
    ends.tail.store(tail, std::memory_order_release);
  }
  state.tail = head;
  ends.tail.store(head, std::memory_order_release);
  return head - tail;
}

}  // namespace jetprof::ring
