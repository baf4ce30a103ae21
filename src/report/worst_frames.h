#pragma once

#include "profile/profile.h"

namespace jetprof {

struct WorstFrameReport : NamedWorstFrame {
  std::optional<int64_t> wall_ns;  // Unix time of its start.
  std::string kernel_title;
  bool stands_out = false;  // It was late, or much slower than usual.
  std::string sentence;     // "The frame at 6.93s took 102 ms, usually 13.0 ms. It was…"
};

std::string_view to_string(FrameCause cause);  // "gpu", "cpu", "preempted", "blocked" or empty.

// Longest first.
std::vector<WorstFrameReport> explain_worst_frames(const Profile& profile);

}  // namespace jetprof
