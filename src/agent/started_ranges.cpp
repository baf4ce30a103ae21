#include "agent/started_ranges.h"

#include <cstddef>
#include <cstring>

namespace jetprof::agent {
namespace {

using Words = std::array<uint64_t, sizeof(OpenRange) / 8>;

}  // namespace

uint64_t StartedRanges::start(const OpenRange& range, uint32_t& hint,
                              std::atomic<uint64_t>& dropped) {
  for (int tries = 1;; ++tries, hint = hint * 1664525 + 1013904223) {
    const uint32_t index = (hint >> 16) % kSlots;
    Slot& slot = slots_[index];
    uint64_t serial = slot.serial.load(std::memory_order_relaxed);
    const bool open = serial % 2 == 1;
    const uint64_t next = serial + (open ? 2 : 1);
    if ((open && tries < kMaxTries) || !slot.serial.compare_exchange_strong(serial, next)) continue;
    if (open) dropped.fetch_add(1, std::memory_order_relaxed);
    Words words;
    std::memcpy(words.data(), &range, sizeof(range));
    for (size_t i = 0; i < words.size(); ++i)
      slot.range[i].store(words[i], std::memory_order_release);
    return next * kSlots + index;
  }
}

std::optional<OpenRange> StartedRanges::find(uint64_t id) const {
  const Slot& slot = slots_[id % kSlots];
  Words words;
  for (size_t i = 0; i < words.size(); ++i)
    words[i] = slot.range[i].load(std::memory_order_acquire);
  const uint64_t serial = slot.serial.load(std::memory_order_acquire);
  if (serial != id / kSlots || serial % 2 == 0) return std::nullopt;
  OpenRange range;
  std::memcpy(static_cast<void*>(&range), words.data(), sizeof(range));
  return range;
}

std::optional<OpenRange> StartedRanges::end(uint64_t id) {
  const std::optional<OpenRange> range = find(id);
  uint64_t serial = id / kSlots;
  if (!range || !slots_[id % kSlots].serial.compare_exchange_strong(serial, serial + 1)) {
    return std::nullopt;
  }
  return range;
}

void StartedRanges::add_held(uint64_t id, uint32_t held_us) {
  constexpr size_t kAt = offsetof(OpenRange, held_us);
  if (find(id)) slots_[id % kSlots].range[kAt / 8] += uint64_t{held_us} << kAt % 8 * 8;
}

void StartedRanges::touch_names(ring::NameStore& names) const {
  for (uint32_t index = 0; index < kSlots; ++index) {
    const uint64_t serial = slots_[index].serial.load(std::memory_order_acquire);
    if (const auto range = find(serial * kSlots + index)) names.touch(range->name);
  }
}

}  // namespace jetprof::agent
