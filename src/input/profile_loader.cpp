#include "input/profile_loader.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "analysis/energy.h"
#include "capture/capture_file.h"
#include "capture/rollup_policy.h"
#include "model/error.h"
#include "model/units.h"
#include "os/file.h"
#include "text/quantities.h"
#include "text/text.h"

namespace jetprof {
namespace {

namespace fs = std::filesystem;

constexpr size_t kSniffedBytes = 65536;
// A board without a battery boots in 1970 or 2000, until NTP arrives.
constexpr int64_t kEarliestTrueWallNs = 1'400'000'000 * kSecondNs;

using Unreadable = std::map<std::string, std::string>;  // Why, by path.

// A loss of power can leave a file with no whole block, which should not hide all the others.
std::vector<std::string> written_captures(const std::string& folder, Unreadable& unreadable) {
  std::vector<std::string> found = captures_under(folder);
  std::string why =
      printable(folder) + " holds no .jprof capture; name other kinds of file one by one.";
  std::erase_if(found, [&](const std::string& path) {
    try {
      read_capture_head(path);
      return false;
    } catch (const Error& fault) {
      // A receiver may not yet have written to a new file, and retention may have taken an old one.
      std::error_code error;
      if (fs::file_size(path, error) != 0 && error != std::errc::no_such_file_or_directory) {
        why = unreadable[path] = fault.what();
      }
      return true;
    }
  });
  if (found.empty()) throw Error(why);
  return found;
}

// Each is told with a run from its own folder, since that is its device's, or else with the first.
void attach_to_runs(const Unreadable& unreadable, std::vector<InputRun>& sources) {
  for (const auto& [path, why] : unreadable) {
    const fs::path folder = fs::path(path).parent_path();
    const auto beside = std::ranges::find(sources, folder, [](const InputRun& source) {
      return fs::path(source.paths.front()).parent_path();
    });
    (beside != sources.end() ? *beside : sources.front()).neighbours.push_back({0, why});
  }
}

void read_captures(const InputRun& source, RecordSink& sink, const ReadOptions& options) {
  read_capture_parts(source.paths, sink, options);
  for (const Damage& damage : source.neighbours) sink.write(damage);
}

std::vector<InputRun> runs_in(const std::vector<std::string>& captures) {
  std::vector<std::pair<int64_t, InputRun>> runs;
  for (RunFiles& files : group_by_run(captures)) {
    InputRun source{std::move(files.paths), true, files.run.device.name};
    int64_t written_ns = 0;
    for (const std::string& path : source.paths) {
      struct stat status {};
      if (stat(path.c_str(), &status) != 0) continue;
      source.bytes += static_cast<uint64_t>(status.st_size);
      if (written_ns == 0) written_ns = status.st_mtim.tv_sec * kSecondNs + status.st_mtim.tv_nsec;
    }
    const int64_t wall_ns = files.run.start_wall_ns.value_or(0);
    runs.emplace_back(wall_ns >= kEarliestTrueWallNs ? wall_ns : written_ns, std::move(source));
  }
  std::ranges::stable_sort(runs, {}, &std::pair<int64_t, InputRun>::first);
  std::vector<InputRun> sources;
  sources.reserve(runs.size());
  for (auto& [began_ns, source] : runs) sources.push_back(std::move(source));
  return sources;
}

Profile read_profile(const std::vector<InputRun>& sources, const InputOptions& input,
                     const ProfileOptions& options, const std::vector<RunProfile>& runs) {
  ProfileBuilder builder(options);
  read_span(sources, input, options.span, runs, builder);
  return builder.finish();
}

}  // namespace

std::vector<InputRun> find_sources(const std::vector<std::string>& paths) {
  std::vector<std::string> captures;
  std::vector<InputRun> others;
  Unreadable unreadable;
  std::set<fs::path> seen;
  const auto is_new = [&](const std::string& path) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    return seen.insert(error ? fs::path(path) : real).second;
  };
  for (const std::string& path : paths) {
    std::error_code error;
    const fs::file_status status = path == "-" ? fs::file_status() : fs::status(path, error);
    if (fs::is_directory(status)) {
      std::ranges::copy_if(written_captures(path, unreadable), std::back_inserter(captures),
                           is_new);
    } else if (!is_new(path)) {
      continue;
    } else if (!fs::is_regular_file(status)) {
      // Apart, since GCC 11 leaks an aggregate's first members when a later one throws.
      auto copy = std::make_shared<InputFile>(path);
      others.push_back({.paths = {path}, .copy = std::move(copy)});
    } else if (looks_like_capture(read_file(path, kSniffedBytes).value_or(""))) {
      captures.push_back(path);
    } else {
      others.push_back({.paths = {path}});
    }
  }
  std::vector<InputRun> sources = runs_in(captures);
  attach_to_runs(unreadable, sources);
  sources.insert(sources.end(), others.begin(), others.end());
  return sources;
}

void read_source(const InputRun& source, const InputOptions& input, RecordSink& sink) {
  if (source.is_capture) {
    read_captures(source, sink, {.progress = input.progress});
  } else if (source.copy) {
    read_input(*source.copy, input, sink);
  } else {
    read_input(source.paths.front(), input, sink);
  }
}

void read_span(const std::vector<InputRun>& sources, const InputOptions& input, TimeSpan span,
               const std::vector<RunProfile>& runs, RecordSink& sink) {
  uint64_t bytes = 0;
  for (const InputRun& source : sources) bytes += source.bytes;
  const bool is_whole = span == ProfileOptions().span;
  uint64_t done_bytes = 0;
  for (size_t i = 0; i < sources.size(); done_bytes += sources[i++].bytes) {
    if (!sources[i].is_capture || (!is_whole && runs.size() != sources.size())) {
      read_source(sources[i], input, sink);
      continue;
    }
    // At a first reading it is not known where a run lies, but after that many bytes it is late.
    const int64_t offset_ns = !is_whole                        ? runs[i].offset_ns
                              : done_bytes >= kRollUpFromBytes ? kForeverNs / 2
                                                               : 0;
    read_captures(sources[i], sink, {rollup_policy(span, bytes, offset_ns), input.progress});
  }
}

ProfileOptions narrowed(ProfileOptions options, TimeSpan span, const Profile& whole) {
  options.span = span;
  if (!options.idle) options.idle = find_idle_power(whole);
  return options;
}

Profile load_profile(const std::vector<InputRun>& sources, InputOptions input,
                     ProfileOptions options, const Selection& selection) {
  input.frame = options.frame;
  input.more_frames = options.more_frames;
  if (selection.everything()) return read_profile(sources, input, options, {});

  options.wanted_marks = {selection.from, selection.to};
  Profile whole = read_profile(sources, input, options, {});
  const TimeSpan span = resolve(selection, whole);
  if (span == options.span) return whole;
  options = narrowed(options, span, whole);
  whole = {.runs = std::move(whole.runs)};
  Profile profile = read_profile(sources, input, options, whole.runs);
  if (profile.span.duration_ns() == 0) {
    throw Error("The span from " + format_span(span) +
                " holds no whole window (usually 1 s); choose a longer one.");
  }
  return profile;
}

}  // namespace jetprof
