#include <unistd.h>

#include "analysis/profile.h"
#include "apps/commands.h"
#include "formats/input.h"
#include "formats/json_report.h"
#include "formats/nvprof_report.h"
#include "model/error.h"
#include "os/file.h"
#include "terminal/text_report.h"

namespace jetprof {

int report_command(const Arguments& arguments) {
  std::string format = "text";
  Arguments files;
  InputOptions input;
  Flags flags("report", "Prints what a capture, or another profiler's file, holds.");
  flags.choice("--format", {"text", "nvprof", "csv", "json"}, format, "The layout");
  flags.text("--frame", "NAME", input.frame, "The range, or kernel, that runs once per frame");
  flags.duration("--interval", input.interval_ns, "Between the lines of a log with no timestamps");
  flags.operands("FILE", files, "Captures, or any file that `jetprof import` takes");
  if (!flags.parse(arguments)) return 0;
  if (files.empty()) throw Error("Name a file to report on: `jetprof report FILE`.");

  ProfileOptions options = ProfileOptions::roomy();
  options.frame = input.frame;
  ProfileBuilder builder(options);
  for (const std::string& file : files) read_input(file, input, builder);
  const Profile profile = builder.finish();
  const std::string text = format == "text"   ? text_report(profile)
                           : format == "json" ? json_report(profile)
                                              : nvprof_summary(profile, {.csv = format == "csv"});
  if (!write_all(STDOUT_FILENO, text))
    throw Error("Cannot write the report: " + errno_text() + ".");
  return 0;
}

}  // namespace jetprof
