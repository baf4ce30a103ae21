#include "apps/commands/history_report.h"

#include "apps/progress.h"
#include "apps/result_file.h"
#include "model/error.h"
#include "os/clock.h"
#include "report/text/text_history.h"
#include "text/text.h"
#include "web/history.h"

namespace jetprof {
namespace {

// Times are read as for one run that has lasted for 30 years and ends now.
int64_t history_time_ns(const std::string& text, int64_t if_absent) {
  if (text.empty()) return if_absent;
  const int64_t length_ns = int64_t{30} * 365 * 86400 * kSecondNs;
  const int64_t start_ns = wall_ns() - length_ns;
  const Profile years{.runs = {{.span = {0, 2 * length_ns}, .start_wall_ns = start_ns}},
                      .span = {0, length_ns}};
  try {
    if (text.find('-') != text.npos) return start_ns + resolve({.to = text}, years).to_ns;
  } catch (const Error&) {
    // Its advice, of marks and times since the start, is for a run.
  }
  throw Error("'" + printable(text) +
              "' is no time of a history; give one before now, such as -12h, or an ISO time.");
}

}  // namespace

void HistoryFlags::add_to(Flags& flags) {
  flags.flag("--history", wanted_,
             "A line for each device: throttling, brown-outs, stalls, crashes");
  flags.text("--by-tag", "KEY", tag_, "The history, grouped by this tag's values");
}

void HistoryFlags::print(const std::vector<InputRun>& sources, const ReadingFlags& reading,
                         const std::string& format) const {
  if (format != "text" && format != "json")
    throw Error("The history is text or json; the receiver's page shows it too.");
  if (!reading.frames.last.empty() || reading.selection.steady)
    throw Error(
        "The history uses each run's own frame, and all of the run; leave out --frame and "
        "--steady.");
  for (const InputRun& source : sources) {
    if (source.is_capture) continue;
    throw Error(printable(source.paths.front()) +
                " is no capture; give the history a receiver's folder.");
  }
  const TimeSpan span{history_time_ns(reading.selection.from, 0),
                      history_time_ns(reading.selection.to, INT64_MAX)};
  if (span.duration_ns() == 0) throw Error("--from must be before --to.");
  FleetHistory history;
  {
    Progress progress("Reading");
    history = read_history(sources, span, tag_, [&](double done) { progress.show(done); });
  }
  print_result(format == "json" ? history_json(history)
                                : text_history(history, reading.text_options(format)));
}

}  // namespace jetprof
