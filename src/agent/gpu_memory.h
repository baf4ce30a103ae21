#pragma once

// Keeps the process's MemoryAccounts (ring/layout.h), from its calls of the driver. It follows them
// while recording is off too, since what is freed then was allocated at some other time.

#include <string_view>

#include "agent/thread.h"
#include "model/gpu_memory.h"

namespace jetprof::agent {

struct MemoryCall {
  // Each says what the first arguments are.
  enum Form : uint8_t {
    kNone,
    kAllocate,      // &address, bytes
    kAllocateRows,  // &address, &pitch, width, height
    kMap,           // address, bytes
    kFree,          // address
    kUnmap,         // address, bytes
  };
  Form form = kNone;
  AllocationKind kind = AllocationKind::kDevice;
};

// For a function of the driver, with any suffix.
constexpr MemoryCall memory_call_named(std::string_view name) {
  using enum AllocationKind;
  name = name.substr(0, name.find('_'));
  if (name == "cuMemAlloc") return {MemoryCall::kAllocate};
  if (name == "cuMemAllocPitch") return {MemoryCall::kAllocateRows};
  if (name == "cuMemAllocHost" || name == "cuMemHostAlloc") return {MemoryCall::kAllocate, kPinned};
  if (name == "cuMemAllocManaged") return {MemoryCall::kAllocate, kManaged};
  if (name == "cuMemAllocAsync" || name == "cuMemAllocFromPoolAsync") {
    return {MemoryCall::kAllocate, kPooled};
  }
  if (name == "cuMemMap") return {MemoryCall::kMap};
  if (name == "cuMemUnmap") return {MemoryCall::kUnmap};
  return {name.starts_with("cuMemFree") ? MemoryCall::kFree : MemoryCall::kNone};
}

// A free counts before its call, since another thread may get the address before that returns.
void begin_memory_call(MemoryCall call, const uint64_t* arguments, Session& session);
// For a call that succeeded.
void end_memory_call(MemoryCall call, const uint64_t* arguments, Thread& thread,
                     const void* context);

// A context takes its memory with it. That counts only once the program allocates again, so that a
// reset before the exit hides no leak.
using HasEnded = bool (*)(uint64_t address, const void* context, const void* ended_context);
void note_ended_memory(HasEnded has_ended, const void* ended_context = nullptr);

}  // namespace jetprof::agent
