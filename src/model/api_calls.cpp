#include "model/api_calls.h"

#include <algorithm>
#include <initializer_list>

namespace jetprof {

CallClass classify_call(std::string_view name) {
  const auto has_any = [&](std::initializer_list<std::string_view> parts) {
    return std::any_of(parts.begin(), parts.end(),
                       [&](std::string_view part) { return name.find(part) != name.npos; });
  };
  if (has_any({"ProfilerStart"})) return CallClass::kProfilerStart;
  if (has_any({"ProfilerStop"})) return CallClass::kProfilerStop;
  if (has_any({"cudaDeviceReset", "cudaThreadExit"})) return CallClass::kDeviceReset;
  if (has_any({"GraphCreate"})) return CallClass::kCreateGraph;
  if (has_any({"GraphInstantiate"})) return CallClass::kInstantiateGraph;
  if (has_any({"GraphExecUpdate"})) return CallClass::kUpdateGraph;
  if (has_any({"Node"})) return CallClass::kOther;  // These build a graph and run nothing.
  if (has_any({"Synchronize"})) return CallClass::kWait;
  if (has_any({"StreamBeginCapture"})) return CallClass::kBeginCapture;
  if (has_any({"StreamEndCapture"})) return CallClass::kEndCapture;
  if (has_any({"GraphLaunch"})) return CallClass::kGraphLaunch;
  if (has_any({"LaunchHostFunc", "cuMemFree"})) return CallClass::kOtherWork;
  if (has_any({"cuLaunch", "cudaLaunch"})) return CallClass::kKernelLaunch;
  if (has_any({"Memcpy", "Memset"})) return CallClass::kCopy;
  if (has_any({"Malloc", "Alloc_", "AllocM", "AllocP", "AllocH", "AllocA", "AllocF", "Free",
               "HostRegister", "cuMemMap", "cuMemUnmap"}) ||
      name.ends_with("Alloc")) {
    return CallClass::kAllocation;
  }
  if (has_any({"cuInit", "cudaInit", "cuCtxCreate", "PrimaryCtxRetain", "ModuleLoad", "LibraryLoad",
               "cuLink", "MemGetInfo", "cuStreamCreate", "cudaStreamCreate",
               "GetDeviceProperties"})) {
    return CallClass::kSetUp;
  }
  return CallClass::kOther;
}

}  // namespace jetprof
