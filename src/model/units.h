#pragma once

#include <cstdint>

namespace jetprof {

inline constexpr int64_t kMicrosecondNs = 1'000;
inline constexpr int64_t kMillisecondNs = 1'000'000;
inline constexpr int64_t kSecondNs = 1'000'000'000;
inline constexpr int64_t kMinuteNs = 60 * kSecondNs;

enum class Unit : uint8_t {
  kCount,
  kNanoseconds,
  kBytes,
  kBytesPerSecond,
  kShare,  // 0 to 1.
  kHertz,
  kMillijoules,
  kNumber,  // With a fraction, and no unit.
};

}  // namespace jetprof
