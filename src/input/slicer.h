#pragma once

#include <vector>

#include "input/profile_loader.h"

namespace jetprof {

// Reads the sources of `whole` once more, into a profile for each of at most `count` stretches of
// its slots. They have what windows hold, and no more.
std::vector<Profile> read_slices(const Profile& whole, size_t count,
                                 const std::vector<InputRun>& sources, const InputOptions& input);

}  // namespace jetprof
