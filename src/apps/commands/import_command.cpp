#include <fmt/core.h>

#include "apps/commands/commands.h"
#include "apps/options/frame_names.h"
#include "apps/options/interval_flag.h"
#include "apps/progress.h"
#include "apps/result_file.h"
#include "apps/version.h"
#include "capture/capture_file.h"
#include "input/input.h"
#include "model/error.h"
#include "text/text.h"

namespace jetprof {
namespace {

class ImportSink : public RecordSink {
 public:
  explicit ImportSink(RecordSink& capture) : capture_(capture) {}

  void write(const Record& record) override {
    if (const auto* run = std::get_if<RunInfo>(&record)) {
      RunInfo stamped = *run;
      stamped.jetprof_version = version();
      capture_.write(stamped);
    } else {
      capture_.write(record);
    }
  }

 private:
  RecordSink& capture_;
};

}  // namespace

int import_command(const Arguments& arguments) {
  InputOptions options;
  options.captures = false;
  Arguments files;
  std::string output_path;
  Flags flags("jetprof import", "Turns another tool's file into a capture.");
  flags.operands("FILE", files, "The file, told by its content; - is standard input");
  flags.text("-o,--output", "OUT", output_path, "The capture to write");
  flags.flag("--trace", options.trace, "Keep every event, not only the summaries");
  add_interval_flag(flags, options.interval_ns);
  FrameNames frames;
  const auto add_frame = [&](const std::string& name) {
    frames.add(name);
    options.frame = frames.last;
    options.more_frames = frames.more;
  };
  flags.each("--frame", "NAME", add_frame,
             "The range or kernel that marks a frame; may be repeated");
  if (!flags.parse(arguments)) return 0;
  if (files.size() != 1 || output_path.empty()) {
    throw Error("Give one file and an output, as in `jetprof import run.nvvp -o run.jprof`.");
  }

  ResultFile output(output_path, files[0]);
  {
    Progress progress("Importing");
    options.progress = [&](double done) { progress.show(done); };
    CaptureWriter capture(output.temporary_path());
    ImportSink sink(capture);
    read_input(files[0], options, sink);
    capture.close();
  }
  output.commit();
  fmt::print(stderr, "Wrote {0}; `jetprof report {0}` shows it.\n", printable(output_path));
  return 0;
}

}  // namespace jetprof
