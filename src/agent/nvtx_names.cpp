#include "agent/nvtx_names.h"

#include <algorithm>
#include <cstring>

#include "agent/guest.h"
#include "ring/name_store.h"

namespace jetprof::agent {

std::array<Domain, 256> domains;

namespace {

struct Registered {
  std::atomic<uint64_t> hash;  // Stored last.
  uint32_t offset;
  uint32_t bytes;
};

constexpr size_t kMaxRegistered = 6144;

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
size_t domain_count = 1;
std::array<Registered, 8192> registered;
size_t registered_count = 0;
std::array<char, size_t{384} << 10> registered_bytes;
size_t registered_bytes_used = 0;

Registered& place_of(uint64_t hash) {
  for (size_t at = hash;; ++at) {
    Registered& place = registered[at % registered.size()];
    const uint64_t there = place.hash.load(std::memory_order_acquire);
    if (there == hash || there == 0) return place;
  }
}

}  // namespace

const Domain& create_domain(std::string_view name) {
  if (name.empty()) return domains[0];
  name = {name.data(), std::min<size_t>(name.size(), ring::kMaxDomainBytes)};
  const Locked locked(lock);
  for (size_t i = 1; i < domain_count; ++i) {
    if (domains[i].name() == name) return domains[i];
  }
  if (domain_count == domains.size()) return domains.back();
  Domain& domain = domains[domain_count];
  if (&domain == &domains.back()) name = kOtherName;
  domain = {ring::hash_text(name), static_cast<uint8_t>(domain_count),
            static_cast<uint8_t>(name.size())};
  std::memcpy(domain.text.data(), name.data(), name.size());
  ++domain_count;
  return domain;
}

bool keep_registered(uint64_t hash, std::string_view text) {
  if (registered_text(hash)) return true;
  const Locked locked(lock);
  Registered& place = place_of(hash);
  if (place.hash.load() == hash) return true;
  if (registered_count == kMaxRegistered ||
      text.size() > registered_bytes.size() - registered_bytes_used) {
    return false;
  }
  std::memcpy(registered_bytes.data() + registered_bytes_used, text.data(), text.size());
  place.offset = static_cast<uint32_t>(registered_bytes_used);
  place.bytes = static_cast<uint32_t>(text.size());
  registered_bytes_used += text.size();
  ++registered_count;
  place.hash.store(hash, std::memory_order_release);
  return true;
}

std::optional<std::string_view> registered_text(uint64_t hash) {
  const Registered& place = place_of(hash);
  if (place.hash.load(std::memory_order_acquire) != hash) return std::nullopt;
  return std::string_view(registered_bytes.data() + place.offset, place.bytes);
}

std::string_view to_utf8(const wchar_t* wide, Utf8Buffer& buffer) {
  size_t size = 0;
  for (; wide != nullptr && *wide != 0 && size + 4 <= buffer.size(); ++wide) {
    auto point = std::char_traits<wchar_t>::to_int_type(*wide);
    if (point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF)) point = 0xFFFD;
    const int following = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    constexpr std::array<uint32_t, 4> kLead = {0x00, 0xC0, 0xE0, 0xF0};
    buffer[size++] = static_cast<char>(kLead[following] | point >> (6 * following));
    for (int i = following - 1; i >= 0; --i) {
      buffer[size++] = static_cast<char>(0x80 | ((point >> (6 * i)) & 0x3F));
    }
  }
  return {buffer.data(), size};
}

// Entries are published last, so a thread that vanished in mid-call left nothing half-made.
void unlock_nvtx_names_after_fork() { lock = PTHREAD_MUTEX_INITIALIZER; }

}  // namespace jetprof::agent
