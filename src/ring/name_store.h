#pragma once

// The agent's side of the shared names: finds a name by its content without a lock, stores new
// ones, and recycles cold ones.

#include <pthread.h>

#include <cstring>
#include <string_view>

#include "model/name.h"
#include "ring/layout.h"

namespace jetprof::ring {

// Names are told apart by 64-bit hash alone: among 15,000 the chance of a clash is 1 in 10^11.
inline uint64_t mix(uint64_t a, uint64_t b) {
  a ^= 0x9E3779B97F4A7C15U;
  b ^= 0xD6E8FEB86659FD93U;
  // Each half by itself: GCC passes a whole 128-bit product through the stack.
  return a * b ^ static_cast<uint64_t>(static_cast<__uint128_t>(a) * b >> 64);
}

template <typename Word>
uint64_t word_at(std::string_view text, size_t at) {
  Word word;
  std::memcpy(&word, text.data() + at, sizeof(word));
  return word;
}

// Mixes in all of a text but its last 16 bytes or fewer.
[[gnu::noinline]] inline uint64_t hash_start(std::string_view text, uint64_t state) {
  const auto step = [&](size_t at, uint64_t chain) {
    return mix(word_at<uint64_t>(text, at), word_at<uint64_t>(text, at + 8) ^ chain);
  };
  size_t at = 0;
  uint64_t second = ~state;  // So that the multiplications of a kernel's long name overlap.
  for (; at + 32 < text.size(); at += 32) {
    state = step(at, state);
    second = step(at + 16, second);
  }
  return (at + 16 < text.size() ? step(at, state) : state) ^ second;
}

[[gnu::always_inline]] inline uint64_t hash_text(std::string_view text) {
  const size_t size = text.size();
  uint64_t state = size * 0xA24BAED4963EE407U;
  if (size >= 8) {
    if (size > 16) state = hash_start(text, state);
    return mix(word_at<uint64_t>(text, size > 16 ? size - 16 : 0),
               word_at<uint64_t>(text, size - 8) ^ state);
  }
  if (size >= 4) {
    return mix(word_at<uint32_t>(text, 0) << 32 | word_at<uint32_t>(text, size - 4), state);
  }
  uint64_t bytes = 0;
  for (const char c : text) bytes = bytes << 8 | static_cast<unsigned char>(c);
  return mix(bytes, state);
}

// Only an addition waits for the text's hash. The factor tells "a" in domain "b" from "b" in "a".
inline uint64_t name_key(NameKind kind, uint64_t text_hash, uint64_t domain_hash = 0) {
  return text_hash + (domain_hash * 0x9E3779B97F4A7C15U + static_cast<uint64_t>(kind));
}

// Lives in zeroed memory: there is no constructor.
class NameStore {
 public:
  // Before names are recycled, `touch_open` must touch() those of all ranges that are still open.
  // False if there is no memory.
  bool attach(Segment& segment, void (*touch_open)(NameStore&));

  // 0 if the name is not stored. A hit counts as a use.
  NameRef find(uint64_t key) {
    uint32_t slot = buckets_[key % kBuckets].load(std::memory_order_acquire);
    // A slot that is recycled under our feet can lead into another chain, hence the bound.
    for (int step = 0; slot != 0 && step < kMaxChain; ++step) {
      Entry& entry = entries_[slot];
      if (entry.key.load(std::memory_order_acquire) == key) [[likely]] {
        const NameRef ref = entry.ref.load(std::memory_order_acquire);
        if (entry.key.load(std::memory_order_relaxed) != key) [[unlikely]] {
          return 0;
        }
        touch(entry);
        return ref;
      }
      slot = entry.next.load(std::memory_order_acquire);
    }
    return 0;
  }

  // Stores the name unless it is there. When its quota is full, gives the kind's "[other]".
  NameRef add(uint64_t key, NameKind kind, std::string_view text, std::string_view domain = {});
  NameRef intern(NameKind kind, std::string_view text) {
    const uint64_t key = name_key(kind, hash_text(text));
    const NameRef found = find(key);
    return found != 0 ? found : add(key, kind, text);
  }
  NameRef other(NameKind kind) const { return others_[static_cast<size_t>(kind)]; }

  bool has_recycled() const { return has_recycled_.load(std::memory_order_relaxed); }

  void touch(NameRef ref) { touch(entries_[slot_of(ref)]); }

 private:
  static constexpr uint32_t kBuckets = 16384;
  static constexpr int kMaxChain = 64;

  struct Entry {
    std::atomic<uint64_t> key;  // 0 while the slot is free.
    std::atomic<NameRef> ref;
    std::atomic<uint16_t> next;  // In its bucket; or, while free, in its pool.
    std::atomic<uint16_t> used_epoch;
  };

  // Slots and chunks are first handed out in order, then from the free lists.
  struct Pool {
    Quota quota;
    uint32_t fresh_slots, fresh_chunks;
    uint32_t chunks_with_pages;
    uint32_t free_slot, free_chunk;
    uint32_t available_slots, available_chunks;
    // The epoch plus 1 in which it was found to have no slot left, so that others skip the lock.
    std::atomic<uint32_t> full_in_epoch;
    uint32_t swept_in_epoch;
  };

  void touch(Entry& entry) const {
    const auto epoch = static_cast<uint16_t>(control_->epoch.load(std::memory_order_relaxed));
    std::atomic<uint16_t>& used = entry.used_epoch;
    if (used.load(std::memory_order_relaxed) != epoch) [[unlikely]] {
      used.store(epoch, std::memory_order_relaxed);
    }
  }
  bool allocate_chunks(Pool& pool, uint32_t chunks);
  NameRef store(Pool& pool, uint64_t key, NameKind kind, std::string_view text,
                std::string_view domain);
  uint32_t store_text(Pool& pool, std::string_view text, std::string_view domain);
  void recycle_cold(Pool& pool, uint32_t epoch);
  void recycle(Pool& pool, uint32_t slot);

  Control* control_;
  Names* shared_;
  void (*touch_open_)(NameStore&);
  std::array<NameRef, 8> others_;
  std::atomic<bool> has_recycled_;
  std::array<std::atomic<uint16_t>, kBuckets> buckets_;
  std::array<Entry, kSlots> entries_;
  pthread_mutex_t lock_;
  Pool ranges_, kernels_, lasting_;
};

}  // namespace jetprof::ring
