#pragma once

// Futexes that work between processes. A bell needs no descriptor, which the program might close.

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

#include "os/clock.h"

namespace jetprof::ring {

// Sleeps while `word` holds `value`; for at most `timeout_ns` unless that is negative.
inline void futex_wait(std::atomic<uint32_t>& word, uint32_t value, int64_t timeout_ns) {
  const timespec timeout = to_timespec(timeout_ns);
  syscall(SYS_futex, &word, FUTEX_WAIT, value, timeout_ns < 0 ? nullptr : &timeout, nullptr, 0);
}

inline void futex_wake(std::atomic<uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE, INT32_MAX, nullptr, nullptr, 0);
}

}  // namespace jetprof::ring
