#pragma once

// The private door between the stand-in driver and the stand-in libcupti.

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <span>
#include <string_view>

#include "os/clock.h"
#include "rig/cuda/rig_cuda.h"

namespace jetprof::rig {

inline constexpr const char* kGpuName = "Simulated Orin";

// Launched work. Times are CLOCK_MONOTONIC.
struct Operation {
  RigWork work;
  uint32_t correlation = 0;
  int64_t ungated_start_ns = 0;

  // Nothing while its gate is shut.
  std::optional<int64_t> start_ns() const {
    if (work.gate_ns == nullptr) return ungated_start_ns;
    const int64_t gate_ns = __atomic_load_n(work.gate_ns, __ATOMIC_ACQUIRE);
    return gate_ns == 0 ? std::nullopt : std::optional(gate_ns + work.after_gate_ns);
  }
};

class Tools {
 public:
  // Whether this release of CUPTI has a callback for the call.
  virtual bool knows(std::string_view call) = 0;
  virtual void call(std::string_view call, uint32_t correlation, bool entering,
                    const void* arguments) = 0;
  // Ids are as CUPTI's, and serve as handles. `original` is 0 unless the node is a clone.
  virtual void node_created(uint64_t node, uint64_t original) = 0;
  virtual void context_ending() = 0;
  // The kernel that this thread's next call launches, or null.
  virtual void launching(const char* kernel) = 0;
  // Whether this thread's next call gets the correlation id of its last.
  virtual bool repeats_correlation() = 0;
  virtual void launched(std::span<const Operation> operations) = 0;
  // Returns what graph_launching() and graph_destroyed() must be told of that graph.
  virtual uint32_t graph_instantiated() = 0;
  // False if its nodes will yield no records.
  virtual bool graph_launching(uint32_t instantiated_with) = 0;
  virtual void graph_destroyed(uint32_t instantiated_with) = 0;
  virtual void kernel_faulted() = 0;
  virtual void context_created() = 0;
  virtual void modules_unloaded() = 0;

 protected:
  ~Tools() = default;
};

// Exported by the driver under this name. It calls context_created() if there is one already.
using AttachTools = void (*)(Tools* tools);
inline constexpr const char* kAttachTools = "rig_attach_tools";

// A variable of the rig that holds a number; 0 if it is not set.
inline int64_t setting(const char* variable) {
  const char* text = std::getenv(variable);
  return text == nullptr ? 0 : std::strtoll(text, nullptr, 10);
}

// Spins when a sleep would overshoot by more than it lasts.
inline void wait_until(int64_t time_ns) {
  if (time_ns - monotonic_ns() > 20 * kMicrosecondNs) {
    const timespec time = to_timespec(time_ns);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, nullptr) == EINTR) {
    }
  }
  while (monotonic_ns() < time_ns) {
  }
}

}  // namespace jetprof::rig
