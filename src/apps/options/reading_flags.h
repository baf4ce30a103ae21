#pragma once

// What `report`, `diff` and `export` share: the flags that choose what is read, and the reading.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "apps/options/flags.h"
#include "apps/options/frame_names.h"
#include "input/profile_loader.h"
#include "report/text/text_report.h"

namespace jetprof {

struct ReadingFlags {
  void add_to(Flags& flags);

  // Throws Error if one of `names` names nothing in the input.
  Profile load(const std::vector<InputRun>& sources, const FrameNames& names) const;
  // For that --format on standard output: with its width and colour if text goes to a terminal.
  TextOptions text_options(const std::string& format) const;

  FrameNames frames;
  Selection selection;
  InputOptions input;
  ProfileOptions profile = ProfileOptions::detailed();
  std::optional<int64_t> top;
  bool tolerate_no_frames = false;
};

// A number that is not negative, followed by `unit` in any letter case.
std::optional<double> parse_amount(std::string_view text, std::string_view unit);

}  // namespace jetprof
