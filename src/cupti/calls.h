#pragma once

#include <cstdint>
#include <string_view>

namespace jetprof::cupti {

// What a runtime or driver call means to the agent. Told by name, since ids differ by version.
enum class CallClass : uint8_t {
  kOther = 0,  // Followed only by --collect api.
  kWork,       // Launches, copies, memsets and allocations: they may put work on the GPU.
  kWait,
  kProfilerStart,
  kProfilerStop,
  kDeviceReset,
};

CallClass classify_call(std::string_view name);

}  // namespace jetprof::cupti
