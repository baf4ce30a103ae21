#include "collect/bell_watcher.h"

#include <sys/eventfd.h>

#include "ring/futex.h"

namespace jetprof {

BellWatcher::BellWatcher(std::atomic<uint32_t>& bell, int event_fd)
    : bell_(bell), thread_([this, event_fd] {
        for (;;) {
          // Armed before the collector is told, so that a ring during its drain is not missed.
          bell_.store(1);
          if (stopping_) break;
          eventfd_write(event_fd, 1);
          ring::futex_wait(bell_, 1, -1);
        }
        stopped_ = true;
      }) {}

BellWatcher::~BellWatcher() {
  stopping_ = true;
  // Repeated, because the program can write to the bell too.
  while (!stopped_) {
    bell_.store(0);
    ring::futex_wake(bell_);
    usleep(50);
  }
  thread_.join();
}

}  // namespace jetprof
