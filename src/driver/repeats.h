#pragma once

#include <array>

#include "ring/records.h"

namespace jetprof::driver {

// The launches that one thread has described to the collector, and may now write as a RepeatRecord.
// Lives in zeroed memory.
class Repeats {
 public:
  // The record's key, or 0.
  uint64_t find(uint64_t site, ring::NameRef call) { return place_of(site, call); }

  // The same, for each launch in turn. A key is used about once a frame, and so is far from the
  // processor: this fetches the one that came next in the frame before.
  uint64_t find_next(uint64_t site, ring::NameRef call) {
    const uint64_t& key = place_of(site, call);
    trail_[step_++ % trail_.size()] = static_cast<uint16_t>(&key - keys_.data());
    __builtin_prefetch(&keys_[trail_[step_ % trail_.size()]]);
    return key;
  }
  void begin_frame() { step_ = 0; }

  bool has_room() const { return count_ < kPlaces / 2; }
  void add(const ring::LaunchRecord& record) {
    place_of(record.site, record.call) =
        ring::RepeatRecord::key_of(record.site, record.call, record.work);
    ++count_;
  }
  void clear() {
    if (count_ != 0) *this = {};
  }

 private:
  static constexpr size_t kPlaces = 2048;

  uint64_t& place_of(uint64_t site, ring::NameRef call) {
    const uint64_t wanted = ring::RepeatRecord::key_of(site, call, 0);
    const size_t at = wanted >> ring::kRefBits;
    if (is_for(keys_[at % kPlaces], wanted)) [[likely]] {
      return keys_[at % kPlaces];
    }
    return search(at, wanted);
  }
  [[gnu::noinline]] uint64_t& search(size_t at, uint64_t wanted) {
    while (keys_[at % kPlaces] != 0 && !is_for(keys_[at % kPlaces], wanted)) ++at;
    return keys_[at % kPlaces];
  }
  static bool is_for(uint64_t key, uint64_t wanted) {
    return (key ^ wanted) <= ring::RepeatRecord::kNameMask;
  }

  uint32_t count_, step_;
  std::array<uint16_t, 1024> trail_;
  std::array<uint64_t, kPlaces> keys_;
};

}  // namespace jetprof::driver
