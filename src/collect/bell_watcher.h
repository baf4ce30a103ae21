#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

namespace jetprof {

// Sleeps on one segment's collector_bell and passes each ring on to an eventfd, since a futex
// cannot be polled beside sockets. So the collector can sleep for long and still catch a burst.
class BellWatcher {
 public:
  BellWatcher(std::atomic<uint32_t>& bell, int event_fd);
  ~BellWatcher();

 private:
  std::atomic<uint32_t>& bell_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> stopped_ = false;
  std::thread thread_;
};

}  // namespace jetprof
