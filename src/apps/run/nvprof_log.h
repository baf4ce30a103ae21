#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "os/fd.h"
#include "report/nvprof/nvprof_report.h"

namespace jetprof {

// Fills in nvprof's placeholders: %p the pid, %h the host's name, %q{NAME} a variable, %% a '%'.
// Throws Error.
std::string expand_placeholders(const std::string& pattern, pid_t pid);

// What an nvprof command line asks to have printed.
struct NvprofWishes {
  NvprofOptions options;
  std::string log_file;  // Empty or "%2" for stderr, "%1" for stdout.
  bool summary = false;
  bool gpu_trace = false;
  bool metrics = false;
  bool quiet = false;
};

// nvprof's output: its message lines and tables, on stderr or in a log file.
class NvprofLog {
 public:
  explicit NvprofLog(NvprofWishes wishes) : wishes_(std::move(wishes)) {}

  // `pid` is the profiled program's; without one the lines start as those of an import do.
  // Throws Error if the file cannot be written.
  void open(std::optional<pid_t> pid);
  // The sink that the GPU trace needs, or null.
  RecordSink* trace_sink() { return wishes_.gpu_trace ? &trace_ : nullptr; }

  void say(const std::string& sentence) const;
  void print_report(const Report& report);

 private:
  void print(std::string_view text) const;

  NvprofWishes wishes_;
  NvprofTrace trace_;
  Fd file_;
  int fd_ = STDERR_FILENO;
};

}  // namespace jetprof
