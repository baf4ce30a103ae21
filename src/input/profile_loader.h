#pragma once

// From the files that a user names to a Profile.

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "input/input.h"
#include "input/selection.h"
#include "profile/profile.h"

namespace jetprof {

// One run, which can be read more than once.
struct InputRun {
  std::vector<std::string> paths;  // The parts of a capture, or one file of another kind.
  bool is_capture = false;
  std::string device;  // Of a capture.
  uint64_t bytes = 0;
  // A pipe's copy on the disk, once it has been read. Null for a regular file.
  std::shared_ptr<std::optional<InputFile>> kept;
  std::vector<Damage> neighbours;  // Files in its folder that could not be read.
};

// A folder stands for the captures anywhere under it. Rotated parts are joined, and captures are
// put in the order in which they began. Throws Error.
std::vector<InputRun> find_sources(const std::vector<std::string>& paths);

// Every record of one source, with nothing rolled up.
void read_source(const InputRun& source, const InputOptions& input, RecordSink& sink);

// The records that a profile of `span` needs, with roll-ups where the policy allows. `runs` are
// those of the whole profile, unless the span is all of time.
void read_span(const std::vector<InputRun>& sources, const InputOptions& input, TimeSpan span,
               const std::vector<RunProfile>& runs, RecordSink& sink);

// The options for a span, with what only the whole can tell.
ProfileOptions narrowed(ProfileOptions options, TimeSpan span, const Profile& whole);

// Reads the sources twice if a span is selected. Throws Error.
Profile load_profile(const std::vector<InputRun>& sources, InputOptions input,
                     ProfileOptions options, const Selection& selection = {});

}  // namespace jetprof
