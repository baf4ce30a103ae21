#pragma once

// One wrapped function of the driver, and one call of it.

#include <cuda.h>

#include <array>
#include <atomic>
#include <bit>
#include <string_view>

#include "agent/gpu_memory.h"

namespace jetprof::driver {

enum Action : uint8_t {
  // These change what the light level knows, so they count also while recording is off.
  kInit,
  kGetProcAddress,
  kNameKernel,
  kAliasKernel,
  kUnload,
  kEndContext,
  kEndStream,
  kBeginCapture,
  kEndCapture,
  kOpenRegion,
  kCloseRegion,
  // From here on each has a row in the API's table.
  kMemory,  // This one also counts while recording is off.
  kOnlyTimed,
  kUncounted,  // The report names it, if it is used.
  kWaitForEvent,
  kWaitForStream,
  kWaitForContext,
  kWaitForGivenContext,
  // From here on each queues GPU work.
  kLaunch,
  kLaunchCooperative,
  kLaunchWithConfig,
  kLaunchWithoutShape,
  kLaunchList,
  kLaunchGraph,
  kCopy,
  kCopy2D,
  kCopy3D,
  kCopyList,
  kMemset,
  kMemset2D,
};

// CUPTI's numbers, as memcpy_name() takes them.
enum Direction : uint8_t {
  kByAddress,
  kHtoD,
  kDtoH,
  kHtoA,
  kAtoH,
  kAtoA,
  kAtoD,
  kDtoA,
  kDtoD,
  kHtoH,
  kPtoP,
  kDirections,
};

inline constexpr uint8_t kNone = UINT8_MAX;

struct Meaning {
  Action action = kInit;
  uint8_t stream = kNone;  // That argument's place. With none, the default stream is used.
  uint8_t size = 0;        // kCopy: the place of its bytes. A memset: the bytes of one element.
  Direction direction = kByAddress;
};

struct DriverCall {
  std::string_view name, suffix, per_thread_suffix;
  int since_version = 0;
  Meaning meaning;
};

// Every argument of these calls is an integer or a pointer, and takes one word in both ABIs. So one
// signature with the most arguments serves all: the callee ignores those that it does not have.
using Word = uint64_t;
using Function = CUresult (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

struct Hook {
  std::atomic<Function> function;  // The driver's. Set last (release).
  const DriverCall* call;
  Meaning meaning;
  agent::MemoryCall memory;
  CUstream null_stream;  // The thread's own, or the legacy stream.
  std::atomic<ring::NameRef> name;
};

struct Invocation {
  template <typename Pointer>
  Pointer pointer(size_t place) const {
    return std::bit_cast<Pointer>(words[place]);
  }
  // The upper half of a narrow argument's word holds anything.
  uint32_t narrow(size_t place) const { return static_cast<uint32_t>(words[place]); }

  CUstream resolve(CUstream stream) const {
    // With no jump, since either case may be the usual one.
    const uint64_t if_null =
        std::bit_cast<uint64_t>(hook.null_stream) * (stream == nullptr ? 1 : 0);
    return std::bit_cast<CUstream>(std::bit_cast<uint64_t>(stream) | if_null);
  }
  CUstream stream() const {
    return resolve(hook.meaning.stream == kNone ? nullptr : pointer<CUstream>(hook.meaning.stream));
  }

  CUresult forward() const {
    const auto& w = words;
    return hook.function.load(std::memory_order_relaxed)(w[0], w[1], w[2], w[3], w[4], w[5], w[6],
                                                         w[7], w[8], w[9], w[10]);
  }

  Hook& hook;
  std::array<Word, 11> words;
};

// Passes on a call of cuGetProcAddress, and puts a hook in its answer.
CUresult get_proc_address(const Invocation& asked);
// Whether the table in calls.h has this symbol, or it is one from before CUDA 3.2.
bool is_known_symbol(std::string_view symbol);

}  // namespace jetprof::driver
