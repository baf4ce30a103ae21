#pragma once

#include <cstdint>
#include <ctime>

#include "model/units.h"

namespace jetprof {

inline int64_t clock_ns(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecondNs + now.tv_nsec;
}

inline int64_t monotonic_ns() { return clock_ns(CLOCK_MONOTONIC); }
inline int64_t wall_ns() { return clock_ns(CLOCK_REALTIME); }

inline timespec to_timespec(int64_t ns) { return {ns / kSecondNs, ns % kSecondNs}; }

}  // namespace jetprof
