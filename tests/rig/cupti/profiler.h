#pragma once

// The Profiling API of the stand-in libcupti, with the habits that an H100 showed: a pass waits for
// earlier work and takes its time, the next kernel of any thread gets the counters, its launch
// blocks, a kernel called WaitNs follows it, and a session that outlives its context crashes.

#include <optional>

#include "rig/cuda/tools.h"

namespace jetprof::rig::profiler {

// Waits for the kernel if it is the one that is measured, and then returns CUPTI's own.
std::optional<Operation> launched(std::span<const Operation> operations);
void call_ended(std::string_view call);

}  // namespace jetprof::rig::profiler
