#pragma once

#include <pthread.h>

#include <cstdint>
#include <mutex>

#include "os/clock.h"

namespace jetprof {

// A condition variable whose deadlines are CLOCK_MONOTONIC. Built against a glibc before 2.30, as
// the aarch64 package is, std::condition_variable waits by the wall clock, and so for an hour more
// when the date is set an hour back.
class Condition {
 public:
  using Lock = std::unique_lock<std::mutex>;

  Condition() {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&condition_, &attributes);
    pthread_condattr_destroy(&attributes);
  }
  Condition(const Condition&) = delete;
  Condition& operator=(const Condition&) = delete;
  ~Condition() { pthread_cond_destroy(&condition_); }

  void notify_all() { pthread_cond_broadcast(&condition_); }

  template <typename Ready>
  void wait(Lock& lock, Ready is_ready) {
    while (!is_ready()) pthread_cond_wait(&condition_, lock.mutex()->native_handle());
  }

  // False if the deadline passed. It may return early for no reason.
  bool wait_until(Lock& lock, int64_t deadline_ns) {
    const timespec deadline = to_timespec(deadline_ns);
    return pthread_cond_timedwait(&condition_, lock.mutex()->native_handle(), &deadline) == 0;
  }

  // Returns is_ready().
  template <typename Ready>
  bool wait_for(Lock& lock, int64_t timeout_ns, Ready is_ready) {
    const int64_t deadline_ns = monotonic_ns() + timeout_ns;
    while (!is_ready()) {
      if (!wait_until(lock, deadline_ns)) return is_ready();
    }
    return true;
  }

 private:
  pthread_cond_t condition_{};
};

}  // namespace jetprof
