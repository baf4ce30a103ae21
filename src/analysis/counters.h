#pragma once

// What a kernel's hardware counters say about it.

#include <cstdint>
#include <optional>
#include <string_view>

#include "profile/profile.h"

namespace jetprof {

enum class Bound : uint8_t { kUnknown, kMemory, kCompute, kTooSmall, kLatency };
std::string_view to_string(Bound bound);  // "memory", "too_small"...
std::string_view in_words(Bound bound);   // "bound by memory"... Both are empty for kUnknown.

struct KernelCounters {
  uint64_t launches = 0;  // That were measured.
  Metrics values;
  Bound bound = Bound::kUnknown;
};

// Nothing if none of its launches was measured.
std::optional<KernelCounters> kernel_counters(const Profile& profile, const ProfileRow& kernel);

}  // namespace jetprof
