#pragma once

// Remembers, by correlation id, what was open when each piece of GPU work was launched, until its
// record comes. Entries are overwritten and never erased: many calls yield no record, a graph's
// nodes share one id, and ids wrap within a day.
//
// An entry is one word, so it cannot tear. The ranges are in a circular log, which a thread adds to
// only when its ranges have changed, and in which it reserves a block at a time.

#include <array>
#include <atomic>
#include <span>

#include "ring/records.h"

namespace jetprof::agent {

// Lives in zeroed memory.
class LaunchTable {
 public:
  // A thread's place in the log.
  struct Cursor {
    uint32_t next = 0;
    uint32_t block_end = 0;
    uint32_t ranges_at = 0;
    bool ranges_logged = false;
  };

  enum class Found : uint8_t {
    kOutsideRegion,
    kWithRanges,
    kWithoutRanges,  // It was in the region, but its ranges have been overwritten.
    kNothing,
  };

  struct Ranges {
    std::span<const ring::NameRef> list() const { return {names.data(), count}; }

    uint32_t count = 0;
    uint32_t read_from = 0;  // The low half of the entry that led to them.
    std::array<ring::NameRef, ring::kMaxOpenRanges> names;
  };

  void note_outside_region(uint32_t correlation) {
    store(correlation, kOutside, 0);
    last_outside_.store(uint64_t{1} << 32 | correlation, std::memory_order_relaxed);
  }

  void note(uint32_t correlation, std::span<const ring::NameRef> ranges, Cursor& cursor) {
    if (ranges.empty()) {
      store(correlation, kNoRanges, 0);
      return;
    }
    if (!cursor.ranges_logged || age(cursor.ranges_at) > kLogWords / 4) log(ranges, cursor);
    store(correlation, kLogged, cursor.ranges_at);
  }

  // Neighbouring launches mostly share their ranges, so pass the same `ranges` again.
  Found find(uint32_t correlation, Ranges& ranges) const {
    const uint64_t entry = entries_[correlation % kEntries].load(std::memory_order_acquire);
    if (ranges.count != 0 && entry == (uint64_t{correlation} << 32 | ranges.read_from)) {
      return Found::kWithRanges;
    }
    const auto state = static_cast<uint32_t>(entry) >> kPositionBits;
    ranges.count = 0;
    if (entry >> 32 != correlation || state == kEmpty) return Found::kNothing;
    if (state == kOutside) return Found::kOutsideRegion;
    if (state == kNoRanges) return Found::kWithRanges;
    const auto at = static_cast<uint32_t>(entry);
    const uint32_t count = read(at);
    if (count > ring::kMaxOpenRanges || age(at) > kLogWords) return Found::kWithoutRanges;
    uint32_t all = 0;
    for (uint32_t i = 0; i < count; ++i) all |= ranges.names[i] = read(at + 1 + i);
    if (all >> ring::kRefBits != 0) return Found::kWithoutRanges;
    ranges.count = count;
    ranges.read_from = at;
    return Found::kWithRanges;
  }

  // For work whose entry is gone: false if it may have been launched outside the region.
  bool is_after_all_outside(uint32_t correlation) const {
    const uint64_t last = last_outside_.load(std::memory_order_relaxed);
    return last == 0 || static_cast<uint32_t>(last) - correlation > kRecentIds;
  }

 private:
  static constexpr uint32_t kEntries = 65536;
  static constexpr uint32_t kLogWords = 65536;
  static constexpr uint32_t kBlockWords = 256;
  static constexpr uint32_t kPositionBits = 30;
  static constexpr uint32_t kPositionMask = (1U << kPositionBits) - 1;
  static constexpr uint32_t kRecentIds = 1U << 28;
  enum State : uint32_t { kEmpty, kOutside, kNoRanges, kLogged };

  void store(uint32_t correlation, State state, uint32_t at) {
    entries_[correlation % kEntries].store(
        uint64_t{correlation} << 32 | uint64_t{state} << kPositionBits | (at & kPositionMask),
        std::memory_order_release);
  }

  uint32_t age(uint32_t at) const {
    return (reserved_.load(std::memory_order_relaxed) - at) & kPositionMask;
  }

  // Each word carries the lap in which it was written, since a thread that stalls in log() can
  // write over newer words. What is read from another lap has bits set above a NameRef's.
  static uint32_t lap_tag(uint32_t at) { return at / kLogWords << ring::kRefBits; }
  uint32_t read(uint32_t at) const {
    return log_[at % kLogWords].load(std::memory_order_relaxed) ^ lap_tag(at);
  }
  void write(uint32_t at, uint32_t value) {
    log_[at % kLogWords].store(value | lap_tag(at), std::memory_order_relaxed);
  }

  void log(std::span<const ring::NameRef> ranges, Cursor& cursor) {
    const auto count = static_cast<uint32_t>(ranges.size());
    if (cursor.block_end - cursor.next <= count || age(cursor.next) > kLogWords / 4) {
      cursor.next = reserved_.fetch_add(kBlockWords);
      cursor.block_end = cursor.next + kBlockWords;
    }
    cursor.ranges_at = cursor.next;
    cursor.ranges_logged = true;
    write(cursor.next++, count);
    for (const ring::NameRef name : ranges) write(cursor.next++, name);
  }

  std::array<std::atomic<uint64_t>, kEntries> entries_;
  std::array<std::atomic<uint32_t>, kLogWords> log_;
  alignas(ring::kLineBytes) std::atomic<uint32_t> reserved_;
  alignas(ring::kLineBytes) std::atomic<uint64_t> last_outside_;
};

}  // namespace jetprof::agent
