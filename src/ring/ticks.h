#pragma once

// The clock of ranges and API calls: the CPU's counter where it can be trusted, because reading it
// costs half as much as clock_gettime. The collector converts ticks to time.

#include <cstdint>

#include "os/clock.h"

namespace jetprof::ring {

enum class TickSource : uint32_t { kMonotonic = 0, kX86Counter = 1, kArmCounter = 2 };

#if defined(__x86_64__)
inline constexpr TickSource kCpuCounter = TickSource::kX86Counter;
#elif defined(__aarch64__)
inline constexpr TickSource kCpuCounter = TickSource::kArmCounter;
#else
inline constexpr TickSource kCpuCounter = TickSource::kMonotonic;
#endif

inline uint64_t read_ticks(TickSource source) {
#if defined(__x86_64__)
  if (source == TickSource::kX86Counter) [[likely]] {
    return __builtin_ia32_rdtsc();
  }
#elif defined(__aarch64__)
  if (source == TickSource::kArmCounter) [[likely]] {
    uint64_t ticks = 0;
    asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
  }
#endif
  return static_cast<uint64_t>(monotonic_ns());
}

// The counter if it is steady and in step on all cores, else CLOCK_MONOTONIC.
TickSource best_tick_source();

}  // namespace jetprof::ring
