#include "ring/name_store.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "ring/pages.h"

namespace jetprof::ring {
namespace {

constexpr size_t kChunkBytes = size_t{kChunkWords} * 8;
constexpr uint32_t kAllocationStepChunks = 512;
static_assert(kAllocationStepChunks * kChunkBytes > kMaxNameBytes + kMaxDomainBytes);
constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr auto kRelease = std::memory_order_release;

uint32_t chunks_for(size_t bytes) {
  return static_cast<uint32_t>((bytes + kChunkBytes - 1) / kChunkBytes);
}

}  // namespace

bool NameStore::attach(Segment& segment, void (*touch_open)(NameStore&)) {
  control_ = &segment.control;
  shared_ = &segment.names;
  touch_open_ = touch_open;
  // A signal handler that names a range while this thread holds the lock must not deadlock.
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
  pthread_mutex_init(&lock_, &attributes);
  for (const auto& [pool, quota] :
       {std::pair{&ranges_, kRangeQuota}, {&kernels_, kKernelQuota}, {&lasting_, kLastingQuota}}) {
    pool->quota = quota;
    pool->available_slots = quota.slots;
    pool->available_chunks = quota.chunks;
  }
  if (!allocate_chunks(lasting_, 1)) return false;
  for (uint8_t value = 1; value <= static_cast<uint8_t>(NameKind::kMark); ++value) {
    const auto kind = static_cast<NameKind>(value);
    others_[value] = store(lasting_, name_key(kind, hash_text(kOtherName)), kind, kOtherName, {});
  }
  return true;
}

NameRef NameStore::add(uint64_t key, NameKind kind, std::string_view text,
                       std::string_view domain) {
  Pool& pool = kind == NameKind::kKernel                             ? kernels_
               : kind == NameKind::kRange || kind == NameKind::kMark ? ranges_
                                                                     : lasting_;
  const uint32_t epoch = control_->epoch.load(kRelaxed);
  if (pool.full_in_epoch.load(kRelaxed) == epoch + 1 || pthread_mutex_lock(&lock_) != 0) {
    return other(kind);
  }
  text = {text.data(), std::min<size_t>(text.size(), kMaxNameBytes)};
  domain = {domain.data(), std::min<size_t>(domain.size(), kMaxDomainBytes)};
  const uint32_t chunks = chunks_for(text.size() + domain.size());
  const auto fits = [&] { return pool.available_slots > 0 && pool.available_chunks >= chunks; };
  NameRef ref = find(key);
  if (ref == 0) {
    if (!fits() && &pool != &lasting_ && pool.swept_in_epoch != epoch) recycle_cold(pool, epoch);
    if (fits() && allocate_chunks(pool, chunks)) {
      ref = store(pool, key, kind, text, domain);
    } else {
      pool.full_in_epoch.store(epoch + 1, kRelaxed);
      ref = other(kind);
    }
  }
  pthread_mutex_unlock(&lock_);
  return ref;
}

bool NameStore::allocate_chunks(Pool& pool, uint32_t chunks) {
  if (std::min(pool.fresh_chunks + chunks, pool.quota.chunks) <= pool.chunks_with_pages)
    return true;
  const uint32_t more = std::min(kAllocationStepChunks, pool.quota.chunks - pool.chunks_with_pages);
  const uint32_t first = pool.quota.first_chunk + pool.chunks_with_pages;
  if (!allocate_pages(&shared_->chunks[first], more * kChunkBytes)) return false;
  pool.chunks_with_pages += more;
  return true;
}

uint32_t NameStore::store_text(Pool& pool, std::string_view text, std::string_view domain) {
  const size_t size = domain.size() + text.size();
  uint32_t first = 0;
  uint32_t previous = 0;
  for (size_t done = 0; done < size; done += kChunkBytes) {
    uint32_t chunk = pool.free_chunk;
    if (chunk != 0) {
      pool.free_chunk = shared_->next_chunk[chunk].load(kRelaxed) % kChunks;
    } else {
      chunk = pool.quota.first_chunk + pool.fresh_chunks++ % pool.quota.chunks;
    }
    --pool.available_chunks;
    std::array<char, kChunkBytes> bytes{};
    for (size_t i = 0; i < kChunkBytes && done + i < size; ++i) {
      bytes[i] = done + i < domain.size() ? domain[done + i] : text[done + i - domain.size()];
    }
    const auto words = std::bit_cast<std::array<uint64_t, kChunkWords>>(bytes);
    for (uint32_t i = 0; i < kChunkWords; ++i) shared_->chunks[chunk][i].store(words[i], kRelease);
    if (previous != 0) shared_->next_chunk[previous].store(static_cast<uint16_t>(chunk), kRelease);
    if (first == 0) first = chunk;
    previous = chunk;
  }
  return first;
}

NameRef NameStore::store(Pool& pool, uint64_t key, NameKind kind, std::string_view text,
                         std::string_view domain) {
  uint32_t slot = pool.free_slot;
  if (slot != 0) {
    pool.free_slot = entries_[slot].next.load(kRelaxed);
  } else {
    slot = pool.quota.first_slot + pool.fresh_slots++;
  }
  --pool.available_slots;
  Entry& entry = entries_[slot];
  const uint32_t generation = (entry.ref.load(kRelaxed) >> kSlotBits) + 1;
  const NameRef ref = (generation << kSlotBits | slot) & ((1U << kRefBits) - 1);

  const SlotWord word{ref, static_cast<uint8_t>(kind), store_text(pool, text, domain),
                      domain.size(), text.size()};
  shared_->slots[slot].store(std::bit_cast<uint64_t>(word), kRelease);

  std::atomic<uint16_t>& bucket = buckets_[key % kBuckets];
  entry.ref.store(ref, kRelease);
  touch(ref);
  entry.next.store(bucket.load(kRelaxed), kRelease);
  entry.key.store(key, kRelease);
  bucket.store(static_cast<uint16_t>(slot), kRelease);
  return ref;
}

void NameStore::recycle_cold(Pool& pool, uint32_t epoch) {
  pool.swept_in_epoch = epoch;
  if (&pool == &ranges_) touch_open_(*this);
  for (uint32_t i = 0; i < pool.fresh_slots; ++i) {
    const uint32_t slot = pool.quota.first_slot + i;
    const Entry& entry = entries_[slot];
    // Read after the name's own epoch, so that a name used just now cannot seem old.
    const uint16_t used_epoch = entry.used_epoch.load(std::memory_order_acquire);
    const auto age = static_cast<uint16_t>(control_->epoch.load(kRelaxed) - used_epoch);
    if (entry.key.load(kRelaxed) != 0 && age >= kColdEpochs) recycle(pool, slot);
  }
}

void NameStore::recycle(Pool& pool, uint32_t slot) {
  has_recycled_ = true;
  Entry& entry = entries_[slot];
  std::atomic<uint16_t>* link = &buckets_[entry.key.load(kRelaxed) % kBuckets];
  while (link->load(kRelaxed) != slot) link = &entries_[link->load(kRelaxed)].next;
  link->store(entry.next.load(kRelaxed), kRelease);
  entry.key.store(0, kRelease);
  entry.next.store(static_cast<uint16_t>(pool.free_slot), kRelease);
  pool.free_slot = slot;
  ++pool.available_slots;

  const auto word = std::bit_cast<SlotWord>(shared_->slots[slot].exchange(0));
  uint32_t chunk = word.first_chunk % kChunks;
  for (uint32_t left = chunks_for(word.domain_bytes + word.text_bytes); left > 0; --left) {
    const auto free_chunk = static_cast<uint16_t>(std::exchange(pool.free_chunk, chunk));
    chunk = shared_->next_chunk[chunk].exchange(free_chunk) % kChunks;
    ++pool.available_chunks;
  }
}

}  // namespace jetprof::ring
