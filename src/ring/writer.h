#pragma once

// The agent's side of layout.h. Nothing here throws, waits or uses the heap.

#include <cstring>
#include <new>
#include <span>

#include "ring/records.h"
#include "ring/ticks.h"

namespace jetprof::ring {

struct NewSegment {
  Segment* segment = nullptr;  // Null on failure, with errno set.
  int fd = -1;
};

// Makes, maps, seals and locks a segment for this process.
NewSegment create_segment(uint64_t ring_bytes, TickSource ticks, bool forked);

// Writes to one ring, on one thread at a time. Each function sheds what does not fit.
class alignas(kLineBytes) RingWriter {
 public:
  void attach(Segment& segment, uint32_t ring);
  // Gives the ring its pages now, but no more than the largest ring has by default.
  void allocate_ahead() const;

  void write_range(NameRef name, NameRef parent, uint32_t thread, uint64_t start_ticks,
                   uint64_t duration_ticks) {
    constexpr uint64_t kWords = sizeof(RangeRecord) / 8;
    if (uint64_t* words = reserve(kWords)) [[likely]] {
      new (words) RangeRecord{{kRangeRecord, name, parent, thread}, start_ticks, duration_ticks};
      commit(kWords);
    } else {
      shed(name, duration_ticks);
    }
  }

  void write_api(NameRef name, uint32_t thread, const ApiRecord& body,
                 std::span<const NameRef> ranges) {
    const Head head(kApiRecord, name, static_cast<uint32_t>(ranges.size()), thread);
    if (!write(head, ranges, [&] { return body; })) shed(name, body.duration_ticks);
  }

  // `make` returns the GpuRecord, which is so built in the ring itself. Copying one from the stack
  // stalls on its narrow fields, and doubles the cost.
  template <typename Make>
  void write_gpu(NameRef name, std::span<const NameRef> ranges, bool launch_known, Make make) {
    const uint32_t detail = launch_known ? static_cast<uint32_t>(ranges.size()) : kLaunchUnknown;
    if (!write({kGpuRecord, name, detail, 0}, ranges, make)) {
      shed(name, static_cast<uint64_t>(make().duration_ns));
    }
  }

  // For a Body with a kType and a count of `ranges`. False if the ring is full.
  template <typename Body>
  bool write_other(Body body, uint32_t thread = 0, std::span<const NameRef> ranges = {}) {
    body.ranges = static_cast<uint8_t>(ranges.size());
    const auto words = static_cast<uint32_t>(words_with<Body>(body.ranges));
    return write({kOtherRecord, Body::kType, words, thread}, ranges, [&] { return body; });
  }

  // False if the ring is full.
  bool write_repeat(NameRef call, uint64_t key) {
    constexpr uint32_t kWords = sizeof(RepeatRecord) / 8;
    uint64_t* words = reserve(kWords);
    if (words == nullptr) return false;
    new (words) RepeatRecord{{kOtherRecord, kRepeatType, kWords, call}, key};
    commit(kWords);
    return true;
  }

  // For a writer whose records are microseconds apart: the next line is far away by then, and the
  // program's next locked instruction would wait for it.
  void prefetch() const {
    const uint64_t* next = words_ + ((head_ + 15) & mask_);
#if defined(__x86_64__)
    asm("prefetchw %0" : : "m"(*next));
#else
    __builtin_prefetch(next, 1);
#endif
  }

  // Left out when the ring is full: the collector also reads the gate itself.
  void write_region(bool open, uint64_t ticks);

  // Any thread may call these at any time.
  bool is_half_full() const {
    return ends_->head.load(std::memory_order_relaxed) -
               ends_->tail.load(std::memory_order_relaxed) >
           mask_ / 2;
  }
  void shed(NameRef name, uint64_t duration) const;

 private:
  template <typename Make>
  bool write(Head head, std::span<const NameRef> ranges, Make make) {
    using Body = decltype(make());
    const uint64_t count = words_with<Body>(static_cast<uint32_t>(ranges.size()));
    uint64_t* words = reserve(count);
    if (words == nullptr) return false;
    new (words) Head(head);
    new (words + 1) Body(make());
    // Volatile, or the compiler calls memcpy for these few bytes.
    auto* next = reinterpret_cast<volatile NameRef*>(words + 1 + sizeof(Body) / 8);
    for (const NameRef range : ranges) *next++ = range;
    commit(count);
    return true;
  }

  uint64_t* reserve(uint64_t count) {
    if (head_ + count > look_again_at_ && !has_room(count)) [[unlikely]] {
      return nullptr;
    }
    return words_ + (head_ & mask_);
  }

  void commit(uint64_t count) {
    head_ += count;
    ends_->head.store(head_, std::memory_order_release);
  }

  bool has_room(uint64_t count);
  bool allocate_more();

  uint64_t head_ = 0;
  uint64_t look_again_at_ = 0;  // Up to here there is room, and no need to read the tail.
  uint64_t mask_ = 0;
  uint64_t* words_ = nullptr;
  RingEnds* ends_ = nullptr;
  uint64_t rung_for_tail_ = UINT64_MAX;
  uint64_t allocated_until_ = 0;
  Segment* segment_ = nullptr;
  ShedCell* shed_ = nullptr;
};

}  // namespace jetprof::ring
