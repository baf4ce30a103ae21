#pragma once

#include <array>
#include <cstdint>

namespace jetprof::rig {

// The rig's counter data image: what the stand-in libcupti tells the stand-in libnvperf_host.
struct Counted {
  int64_t duration_ns;  // 0 if no kernel ran.
  std::array<char, 64> kernel;
};

}  // namespace jetprof::rig
