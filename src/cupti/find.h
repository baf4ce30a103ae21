#pragma once

// Finding the device's own libcupti. The agent runs this inside the user's program, so it neither
// throws nor keeps anything allocated.

#include <array>

namespace jetprof::cupti {

using Sentence = std::array<char, 512>;

struct OpenedLibrary {
  void* handle = nullptr;  // From dlopen.
  Sentence detail{};       // Its path; or, with no handle, why there is none.
};

// Opens `wanted` if that is not null or empty. Otherwise takes, in this order: one that the
// program has loaded, one beside its CUDA runtime, the default toolkit's, any other toolkit's, and
// whatever the loader finds.
OpenedLibrary open_library(const char* wanted);

// A profiling device node that exists and that this user may not open, or null. CUDA 13 can crash
// in cuptiSubscribe without them, so this is asked first.
const char* forbidden_profiling_node();

}  // namespace jetprof::cupti
