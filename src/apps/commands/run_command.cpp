#include <unistd.h>

#include "apps/commands/commands.h"
#include "apps/run/profiled_run.h"
#include "apps/run/program.h"
#include "model/error.h"
#include "os/file.h"
#include "report/text/text_report.h"

namespace jetprof {
namespace {

class TextView : public RunView {
 public:
  std::string open(pid_t) override {
    check_replaceable(capture);
    return capture;
  }
  void say(const std::string& sentence) override { say_on_stderr(sentence); }
  void print_report(const Report& report) override {
    if (quiet) return;
    write_all(STDERR_FILENO, "\n" + text_report(report, text_options_for(STDERR_FILENO)));
  }

  std::string capture;
  bool quiet = false;
};

}  // namespace

int run_command(const Arguments& arguments, const Caller* caller) {
  TextView view;
  bool trace = false;
  Flags flags("jetprof run", "Profiles a program and its children, and reports when it ends.");
  flags.text("-o,--output", "FILE", view.capture,
             "The capture; without this or --send, one is named");
  flags.flag("--trace", trace, "Also keep every event, for a timeline");
  flags.flag("-q,--quiet", view.quiet, "Print no report");
  RunFlags run_flags(flags);
  if (!flags.parse(arguments)) return 0;
  if (run_flags.counters().wants_list()) {
    return list_counters(run_flags.plan(trace, CollectLevel::kGpu).settings);
  }
  if (run_flags.command().empty()) throw Error("Name a program to run: `jetprof run -- ./app`.");
  RunPlan plan = run_flags.plan(trace, CollectLevel::kGpu);
  plan.caller = caller;
  if (!run_flags.needs_elevation()) return profile_program(plan, view);
  find_program(plan.command[0]);  // Before a password is asked for.
  Arguments again = {"run"};
  again.insert(again.end(), arguments.begin(), arguments.end());
  return run_elevated(again);
}

}  // namespace jetprof
