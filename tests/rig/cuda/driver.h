#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <queue>
#include <vector>

#include "rig/cuda/tools.h"

namespace jetprof::rig {

// The stand-in driver's state: a GPU that only keeps time, and the calls that reach it.
class Driver {
 public:
  static Driver& get();

  void initialise();
  void create_context();
  void attach(Tools* tools);

  Tools* tools() const { return tools_; }

  void begin_call(const char* name, std::span<const RigWork> work = {}, bool traced = true,
                  const void* arguments = nullptr);
  void end_call();
  void call(const char* name, std::span<const RigWork> work = {});
  // A call that waits for the work on one stream, or on all.
  void synchronise(const char* name, std::optional<uint32_t> stream = std::nullopt);
  void unload_modules();
  // Queues something that is no work, and returns when it will be done.
  int64_t occupy(uint32_t stream, int64_t duration_ns);
  int64_t busy_until_ns(uint32_t stream);

 private:
  Driver();
  uint32_t next_correlation();
  std::vector<Operation> schedule(std::span<const RigWork> work, uint32_t correlation);
  void wait_for_room();

  std::once_flag initialised_;
  std::once_flag context_once_;
  std::atomic<bool> has_context_ = false;
  std::atomic<Tools*> tools_ = nullptr;
  std::atomic<uint32_t> correlation_;

  std::mutex mutex_;
  std::map<uint32_t, int64_t> stream_ends_ns_;
  std::priority_queue<int64_t, std::vector<int64_t>, std::greater<>> queued_ends_ns_;
};

// One block of 128 threads, to which callers add what they know.
RigWork kernel_work(const char* name, int64_t duration_ns, uint32_t stream);

}  // namespace jetprof::rig
