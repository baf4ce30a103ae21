#include "apps/options/reading_flags.h"

#include <fmt/format.h>
#include <strings.h>
#include <unistd.h>

#include <charconv>
#include <cmath>

#include "analysis/frames.h"
#include "apps/options/interval_flag.h"
#include "apps/progress.h"
#include "model/error.h"
#include "text/deadline.h"
#include "text/names.h"
#include "text/text.h"

namespace jetprof {
namespace {

[[noreturn]] void refuse_frame(const Profile& profile, const std::string& typed) {
  std::vector<std::string> names;
  for (const auto* rows : {&profile.ranges, &profile.gpu}) {
    for (const ProfileRow& row : *rows) names.push_back(bare_name(row.name));
  }
  std::string fix = "`jetprof report --top 0` lists the names";
  if (const auto guess = nearest_word(typed, names)) {
    fix = fmt::format("did you mean '{}'?", *guess);
  } else if (const auto suggested = suggest_frame(profile)) {
    fix = fmt::format("try --frame '{}'", *suggested);
  }
  throw Error(printable(fmt::format("No range or kernel{} is called '{}'; {}{}",
                                    profile.starts_with_run() ? "" : " in this span", typed, fix,
                                    fix.ends_with('?') ? "" : ".")));
}

}  // namespace

void ReadingFlags::add_to(Flags& flags) {
  const auto add_frame = [this](const std::string& name) { frames.add(name); };
  const auto add_deadline = [this](const std::string& text) {
    const std::optional<Deadline> deadline = parse_deadline(text);
    if (!deadline) {
      throw Error("--deadline cannot be '" + printable(text) +
                  "'; give a time with its unit, like 33ms or infer=33ms.");
    }
    if (deadline->name.empty()) {
      profile.deadline_ns = deadline->ns;
    } else {
      profile.deadlines_ns[deadline->name] = deadline->ns;
      frames.add_other(deadline->name);
    }
  };
  flags.each("--frame", "NAME", add_frame,
             "The range, or kernel, that runs once per frame; may be repeated");
  flags.each("--deadline", "[NAME=]TIME", add_deadline,
             "Count the frames that took longer; NAME is a frame");
  flags.text("--from", "T", selection.from, "Start at 90s, -10m, an ISO time or a mark");
  flags.text("--to", "T", selection.to, "End there");
  flags.flag("--steady", selection.steady, "Leave out warm-up");
  flags.integer("--top", "N", 0, 1'000'000, top, "Rows in each text table; 0 for all");
  add_interval_flag(flags, input.interval_ns);
}

Profile ReadingFlags::load(const std::vector<InputRun>& sources, const FrameNames& names) const {
  Progress progress("Reading");
  InputOptions reading = input;
  reading.progress = [&](double done) { progress.show(done); };
  ProfileOptions options = profile;
  options.frame = names.last;
  options.more_frames = names.more;
  Profile result = load_profile(sources, reading, options, selection);
  if (names.last.empty() || tolerate_no_frames) return result;
  if (!result.frame->name) refuse_frame(result, names.last);
  for (const FrameProfile& other : result.other_frames) {
    if (!other.name) refuse_frame(result, other.typed);
  }
  return result;
}

TextOptions ReadingFlags::text_options(const std::string& format) const {
  TextOptions options = format == "text" ? text_options_for(STDOUT_FILENO) : TextOptions();
  options.markdown = format == "markdown";
  if (top) options.rows = *top == 0 ? SIZE_MAX : static_cast<size_t>(*top);
  return options;
}

std::optional<double> parse_amount(std::string_view text, std::string_view unit) {
  std::string plain(text);
  std::erase(plain, ' ');
  const char* const start = plain.c_str() + (plain.starts_with('+') ? 1 : 0);
  double value = 0;
  const auto [rest, error] = std::from_chars(start, plain.c_str() + plain.size(), value);
  if (error != std::errc() || !std::isfinite(value) || value < 0) return std::nullopt;
  return strcasecmp(rest, std::string(unit).c_str()) == 0 ? std::optional(value) : std::nullopt;
}

}  // namespace jetprof
