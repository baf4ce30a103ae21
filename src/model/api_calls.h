#pragma once

#include <cstdint>
#include <string_view>

namespace jetprof {

// What a runtime or driver call does. Told by name, since ids differ by version.
enum class CallClass : uint8_t {
  kOther = 0,
  kSetUp,  // Creates a context or a stream, or loads code.
  // Those from here on are followed at every level of tracing.
  kOtherWork,   // A host function, or the driver's free.
  kAllocation,  // Or the runtime's free.
  kCopy,        // Or a memset.
  kKernelLaunch,
  kGraphLaunch,
  kWait,
  kCreateGraph,
  kInstantiateGraph,
  kUpdateGraph,
  kBeginCapture,
  kEndCapture,
  kProfilerStart,
  kProfilerStop,
  kDeviceReset,
};

CallClass classify_call(std::string_view name);

constexpr bool is_always_followed(CallClass kind) { return kind > CallClass::kSetUp; }
constexpr bool is_launch(CallClass kind) {
  return kind == CallClass::kKernelLaunch || kind == CallClass::kGraphLaunch;
}
constexpr bool puts_work_on_gpu(CallClass kind) {
  return kind >= CallClass::kOtherWork && kind <= CallClass::kGraphLaunch;
}
constexpr bool may_wait_for_gpu(CallClass kind) {
  return kind == CallClass::kWait || kind == CallClass::kCopy;
}
constexpr bool builds_graph(CallClass kind) {
  return kind >= CallClass::kCreateGraph && kind <= CallClass::kEndCapture;
}
// The runtime creates its context inside whichever call comes first: often cudaFree(0).
constexpr bool is_set_up(CallClass kind) {
  return kind == CallClass::kSetUp || kind == CallClass::kAllocation ||
         kind == CallClass::kInstantiateGraph;
}

}  // namespace jetprof
