#pragma once

// What a call's arguments say of the GPU work that it queues.

#include "driver/hook.h"
#include "model/name.h"
#include "ring/name_store.h"

namespace jetprof::driver {

struct Work {
  // Sizes within a quarter of each other count as one, or a growing input would never repeat.
  uint64_t hash() const {
    const auto shift = static_cast<uint64_t>(61 - std::countl_zero(size | 4));
    return ring::mix(
        std::bit_cast<uint64_t>(handle) ^ uint64_t{direction} << 56 ^ uint64_t{pageable},
        (size >> shift | shift << 3) << 48 ^ uint64_t{threads} << 32 ^ shared_bytes);
  }

  NameKind kind = NameKind::kKernel;
  Direction direction = kByAddress;
  bool pageable = false;
  bool blocks = false;     // The call returns only when the work, or most of it, is done.
  bool dependent = false;  // It may start before the kernel before it ends.
  CUstream stream = nullptr;
  void* handle = nullptr;  // The kernel or graph.
  uint64_t size = 0;       // A kernel's blocks; the bytes of a copy or memset.
  uint32_t threads = 0, shared_bytes = 0;
};

void set_shape(Work& work, const auto& launch) {
  work.size = uint64_t{launch.gridDimX} * launch.gridDimY * launch.gridDimZ;
  work.threads = launch.blockDimX * launch.blockDimY * launch.blockDimZ;
  work.shared_bytes = launch.sharedMemBytes;
}

// These two are for kLaunchWithConfig and kLaunch, which are most calls.
inline bool describe_configured(const Invocation& call, Work& work) {
  const auto* config = call.pointer<const CUlaunchConfig*>(0);
  if (config == nullptr) return false;
  set_shape(work, *config);
  work.stream = call.resolve(config->hStream);
  work.handle = call.pointer<void*>(1);
  for (unsigned i = 0; config->attrs != nullptr && i < config->numAttrs; ++i) {
    const CUlaunchAttribute& attribute = config->attrs[i];
    work.dependent |= attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
                      (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
                       attribute.value.programmaticStreamSerializationAllowed != 0);
  }
  return true;
}
inline void describe_launch(const Invocation& call, Work& work) {
  work.stream = call.resolve(call.pointer<CUstream>(8));
  work.handle = call.pointer<void*>(0);
  work.size = uint64_t{call.narrow(1)} * call.narrow(2) * call.narrow(3);
  work.threads = call.narrow(4) * call.narrow(5) * call.narrow(6);
  work.shared_bytes = call.narrow(7);
}

// Whether the driver knows nothing of the address.
bool is_pageable(uint64_t address);

constexpr bool is_list(Action action) { return action == kLaunchList || action == kCopyList; }
// How many operations a list has.
size_t length_of(const Invocation& list);
// False if there is no work. `index` is for a list, which the driver must have accepted first.
bool describe(const Invocation& invocation, size_t index, Work& work);

}  // namespace jetprof::driver
