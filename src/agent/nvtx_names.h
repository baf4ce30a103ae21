#pragma once

// NVTX's domains and registered strings. The program keeps their handles across fork, so they
// belong to the library and not to a session.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "ring/layout.h"

namespace jetprof::agent {

struct Domain {
  std::string_view name() const { return {text.data(), bytes}; }

  uint64_t hash = 0;
  uint8_t index = 0;
  uint8_t bytes = 0;
  std::array<char, ring::kMaxDomainBytes> text{};
};

// The first is the default domain; the last takes those that do not fit.
extern std::array<Domain, 256> domains;

// TensorRT creates the same domain hundreds of times, so equal names give the same one.
const Domain& create_domain(std::string_view name);

// A handle that we did not give out, null included, is the default domain.
inline const Domain& domain_of(const void* handle) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(handle) - reinterpret_cast<uintptr_t>(domains.data());
  return domains[offset < sizeof(domains) ? offset / sizeof(Domain) : 0];
}

// A registered string's handle is its hash. The text is kept here, for good, while there is room.
bool keep_registered(uint64_t hash, std::string_view text);
std::optional<std::string_view> registered_text(uint64_t hash);

using Utf8Buffer = std::array<char, 2048>;
// As much of `wide` as fits. Null is empty.
std::string_view to_utf8(const wchar_t* wide, Utf8Buffer& buffer);

void unlock_nvtx_names_after_fork();

}  // namespace jetprof::agent
