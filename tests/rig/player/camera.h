#pragma once

#include <cstdint>
#include <functional>

namespace jetprof::rig {

// Tells the board what share of the last frame the GPU was busy, and returns how many times longer
// GPU work now takes than at the full clock.
using BoardFeedback = std::function<double(double gpu_busy)>;

// A made-up program: a 30 Hz camera whose frames pass through a detector, each in an NVTX range
// called "frame". Its names and durations are invented, and the same in every run.
// Frame number `late_frame`, counted from 1, also waits for a slow disk.
void play_camera(int64_t duration_ns, const BoardFeedback& board, int64_t late_frame);

}  // namespace jetprof::rig
