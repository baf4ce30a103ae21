#pragma once

// A program that wanted to be profiled and was not is stored as a process that failed, as release
// 0.1.0 stored it. Its gpu_detail is "camera (pid 4242) is not profiled: " and the reason.

#include <string_view>

#include "model/run.h"

namespace jetprof {

inline constexpr std::string_view kNotProfiled = " is not profiled: ";

inline bool is_unprofiled(const ProcessInfo& process) {
  return process.gpu_status == GpuStatus::kFailed &&
         process.gpu_detail.find(kNotProfiled) != std::string::npos;
}

}  // namespace jetprof
