#pragma once

// Finds out when the GPU work of one open frame ends.
//
// If the thread waited for all of it, the range's end is the frame's. Otherwise each stream gets an
// event at the pop. On the legacy stream that would be a barrier of our own making, so there the
// event follows the program's launch instead: the one that was the last in the frames before.

#include <algorithm>

#include "driver/event_pool.h"

namespace jetprof::driver {

// The program's streams, as far as they concern a pop. Lives in zeroed memory.
struct StreamChanges {
  Gate gate;  // Shut while one is destroyed or begins a capture.
  std::atomic<uint32_t> destroyed;
};

// Lives in zeroed memory, and serves one frame after another.
class FrameEnd {
 public:
  struct Queue {
    CUcontext context;
    CUstream stream;

    bool operator==(const Queue&) const = default;
  };

  // Unless it `may_record`, only a frame that waits for its work has a known end.
  void open(ring::NameRef name, bool may_record, const StreamChanges& streams);
  // Whether the next launch should be timed, for the sake of the events' clock.
  bool wants_clock() const { return may_record_ && !has_work_ && !was_waited_for_; }

  // True if mark() is to follow.
  bool launched(Queue queue) {
    if (queue_count_ == 0 || queues_[0] != queue) add(queue);
    if (queue.stream != CU_STREAM_LEGACY) return false;
    mark_is_last_ = false;
    ++legacy_launches_;
    const auto [last, before_last] = earlier_legacy_launches_;
    return may_mark(queue) &&
           std::min(legacy_launches_ - last, legacy_launches_ - before_last) < kMostMarks;
  }
  bool may_mark(Queue queue) const {
    return queue.stream == CU_STREAM_LEGACY && may_record_ && !was_waited_for_;
  }
  // More launches on the queue of the last one, where it may not mark.
  void launched_again(Queue queue, uint32_t count) {
    if (queue.stream == CU_STREAM_LEGACY) legacy_launches_ += count;
  }
  void mark(Queue queue, EventPool& events);
  // Work that no mark can follow: part of a list, or launched for this thread by another.
  void launched_for_it(Queue queue);
  // With no stream, for the whole context.
  void waited(Queue queue);

  // Returns FrameRecord::ends.
  uint8_t close(ring::NameRef token, EventPool& events, StreamChanges& streams);
  void give_up() { EventPool::give_back(mark_); }

 private:
  static constexpr size_t kMostQueues = 8;
  static constexpr uint32_t kMostMarks = 32;

  void add(Queue queue);
  uint8_t record_ends(ring::NameRef token, EventPool& events, StreamChanges& streams);

  ring::NameRef name_;
  bool may_record_, has_work_, overflowed_, mark_is_last_;
  bool was_waited_for_;  // The frame before.
  uint32_t destroyed_streams_;
  uint32_t queue_count_;
  uint32_t legacy_launches_;
  std::array<uint32_t, 2> earlier_legacy_launches_;
  std::array<Queue, kMostQueues> queues_;  // Those with work that was not waited for.
  EventPool::Ticket mark_;
};

}  // namespace jetprof::driver
