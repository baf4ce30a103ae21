#pragma once

// Linux has had these since 3.17, but the oldest glibc that the aarch64 build uses has not.

#include <fcntl.h>

namespace jetprof::ring {

inline constexpr unsigned kMemfdCloseOnExec = 1;
inline constexpr unsigned kMemfdAllowSealing = 2;
inline constexpr int kAddSeals = 1033;
inline constexpr int kGetSeals = 1034;
inline constexpr int kSealSeals = 1;
inline constexpr int kSealShrink = 2;
inline constexpr int kSealGrow = 4;

}  // namespace jetprof::ring
