#pragma once

// Ranges opened by nvtxRangeStart. Any thread may end one, so they live in one table.

#include <array>
#include <atomic>
#include <optional>

#include "ring/name_store.h"

namespace jetprof::agent {

struct OpenRange {
  ring::NameRef name = 0;
  ring::NameRef parent = 0;
  ring::NameRef frame_token = 0;
  uint32_t thread = 0;
  uint8_t domain = 0;
  bool recorded = false;  // The gate was open at its start.
  bool opens_region = false;
  uint32_t held_us = 0;  // By --metrics.
  uint64_t start_ticks = 0;
};

// Lives in zeroed memory. An id is a slot and that slot's serial number, which is odd while open.
class StartedRanges {
 public:
  // `hint` is the calling thread's own state, so that threads try different slots. When all that it
  // tries are open, the last is given up and counted in `dropped`: a program that never ends its
  // ranges must not use up the table.
  uint64_t start(const OpenRange& range, uint32_t& hint, std::atomic<uint64_t>& dropped);
  // Nothing if `id` is not open.
  std::optional<OpenRange> end(uint64_t id);
  std::optional<OpenRange> find(uint64_t id) const;
  void add_held(uint64_t id, uint32_t held_us);
  void touch_names(ring::NameStore& names) const;

 private:
  static constexpr uint32_t kSlots = 4096;
  static constexpr int kMaxTries = 256;

  struct Slot {
    std::atomic<uint64_t> serial;
    std::array<std::atomic<uint64_t>, sizeof(OpenRange) / 8> range;
  };

  std::array<Slot, kSlots> slots_;
};

}  // namespace jetprof::agent
