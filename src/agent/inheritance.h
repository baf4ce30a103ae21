#pragma once

// PyTorch's autograd, like a thread pool, launches work for a thread that waits inside its ranges.
// Such work inherits those ranges if all of this holds:
//
//   at the launch    its thread has no range open, and exactly one other thread has some;
//                    its thread has not lately been seen to run independently of that one;
//   in the record    its stream is one on which that other thread was the last to launch.
//
// Two threads are independent if one launches while the other is in a CUDA call, or between the
// ranges in which it does its own launching, or keeps its pace right through the other's launches.
// That keeps apart two pipelines on the default stream.

#include <array>
#include <atomic>
#include <span>

#include "agent/launch_table.h"

namespace jetprof::agent {

class Thread;

using RangeList = std::array<ring::NameRef, ring::kMaxOpenRanges>;

// Makes `list` and `count` hold `ranges`. False if they already did.
inline bool replace_ranges(RangeList& list, uint32_t& count,
                           std::span<const ring::NameRef> ranges) {
  bool differs = ranges.size() != count;
  count = 0;
  for (const ring::NameRef name : ranges) {
    differs |= list[count] != name;
    list[count++] = name;
  }
  return differs;
}

// The launch's half of the rule. Each thread has one.
class Borrower {
 public:
  void note_launch_in_ranges() { set_launches_in_ranges(true); }
  struct Loan {
    const Thread* lender = nullptr;  // Null if there are no ranges.
    std::span<const ring::NameRef> ranges;
    LaunchTable::Origin origin;
  };
  // For a launch of `self`, which has no range open: the ranges that it may inherit.
  Loan borrow(const Thread& self);
  // The same, noted in the table.
  void note_launch(const Thread& self, uint32_t correlation, bool awaited, LaunchTable& launches);
  void reset();

 private:
  void set_launches_in_ranges(bool value) {
    if (launches_in_ranges_.load(std::memory_order_relaxed) != value) {
      launches_in_ranges_.store(value, std::memory_order_relaxed);
    }
  }
  struct Lender {
    const Thread* thread = nullptr;  // Null if there is none that `self` may be working for.
    bool any_has_ranges = false;
  };
  Lender find_lender(const Thread& self);
  bool keeps_own_pace(const Thread& lender);

  // Other threads read it, so it has a cache line that is rarely written.
  alignas(ring::kLineBytes) std::atomic<bool> launches_in_ranges_ = false;
  uint64_t independent_of_ = 0;  // A bit for each Thread::number(), modulo 64.
  const Thread* lender_ = nullptr;
  uint32_t range_count_ = 0;
  RangeList ranges_{};
  int64_t independent_until_ns_ = 0;
  uint64_t last_launch_ticks_ = 0;
  uint64_t lenders_launches_ = 0;
  uint64_t longest_pause_ticks_ = 0;  // Since the lender last launched.
  uint32_t turns_in_pace_ = 0;
  LaunchTable::Cursor cursor_;
};

// The record's half: which thread last launched on each stream. Lives in zeroed memory.
class StreamOwners {
 public:
  // Takes the records in the order of their launches.
  RangeSource decide(uint32_t stream, LaunchTable::Origin origin, bool has_ranges) {
    std::atomic<uint64_t>& owner = owners_[stream % kStreams];
    const uint64_t named = uint64_t{stream} << 32 | (origin.thread + 1);
    const bool owns = owner.load(std::memory_order_relaxed) == named;
    if (origin.borrowed)
      return has_ranges && owns ? RangeSource::kInherited : RangeSource::kDeclined;
    if (!owns) [[unlikely]] {
      owner.store(named, std::memory_order_relaxed);
    }
    return RangeSource::kOwnThread;
  }

 private:
  static constexpr uint32_t kStreams = 256;  // CUPTI numbers them in order, over all contexts.

  std::array<std::atomic<uint64_t>, kStreams> owners_;
};

}  // namespace jetprof::agent
