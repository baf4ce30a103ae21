#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace jetprof {

// Values in order of arrival, found by a key that is not 0. Open addressing, because every event
// comes through here and std::unordered_map takes several times as long.
template <typename Value>
class KeyedRows {
 public:
  Value* find(uint64_t key) {
    const Slot& slot = slot_for(key);
    return slot.key == 0 ? nullptr : &values_[slot.index];
  }

  // The key is not there yet.
  Value& insert(uint64_t key, Value value) {
    if (values_.size() * 2 >= slots_.size()) grow();
    slot_for(key) = {key, static_cast<uint32_t>(values_.size())};
    return values_.emplace_back(std::move(value));
  }

  size_t size() const { return values_.size(); }
  std::vector<Value> take() && { return std::move(values_); }

 private:
  struct Slot {
    uint64_t key = 0;
    uint32_t index = 0;
  };

  Slot& slot_for(uint64_t key) {
    size_t at = (key * 0x9E3779B97F4A7C15U) >> shift_;
    while (slots_[at].key != key && slots_[at].key != 0) at = (at + 1) & (slots_.size() - 1);
    return slots_[at];
  }

  void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots_.size() * 2));
    --shift_;
    for (const Slot& slot : old) {
      if (slot.key != 0) slot_for(slot.key) = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(8);
  int shift_ = 61;
  std::vector<Value> values_;
};

}  // namespace jetprof
