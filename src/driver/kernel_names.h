#pragma once

// The names and resources of the kernels that a program launches by handle.

#include <array>
#include <bit>

#include "agent/session.h"
#include "driver/functions.h"

namespace jetprof::driver {

// A driver before 12.3 cannot name a handle, so each name is noted as the program looks it up.
void note_kernel_name(void* handle, const char* name);
void note_kernel_alias(void* handle, void* same_kernel);

// One thread's. Lives in zeroed memory.
class KernelCache {
 public:
  struct alignas(32) Kernel {
    void* handle;
    uint64_t name_key;
    ring::NameRef name;
    uint32_t unloads;
    uint32_t shared_bytes;
    uint16_t registers_per_thread;
    uint16_t epoch;  // In which its name was last kept from being recycled.
  };

  // For a handle that the driver has just launched. It may mean another kernel once the count of
  // `unloads` has changed.
  const Kernel& find(void* handle, uint32_t unloads, CUdevice device, agent::Session& session) {
    Kernel* first = &kernels_[first_place(handle)];
    if (is_fresh(*first, handle, unloads, session)) [[likely]] {
      return *first;
    }
    return find_slowly(handle, unloads, device, session);
  }

 private:
  static constexpr size_t kWays = 4;
  static constexpr size_t kKernels = 1024 + kWays;

  static size_t first_place(void* handle) {
    return ring::mix(std::bit_cast<uint64_t>(handle), 0) % (kKernels - kWays);
  }
  static bool is_fresh(const Kernel& kernel, void* handle, uint32_t unloads,
                       const agent::Session& session) {
    return kernel.handle == handle && kernel.unloads == unloads &&
           kernel.epoch ==
               static_cast<uint16_t>(session.control->epoch.load(std::memory_order_relaxed));
  }
  [[gnu::noinline]] const Kernel& find_slowly(void* handle, uint32_t unloads, CUdevice device,
                                              agent::Session& session);
  static Kernel look_up(void* handle, uint32_t unloads, CUdevice device, ring::NameStore& names);

  std::array<Kernel, kKernels> kernels_;
};

}  // namespace jetprof::driver
