// Command lines that were written for nvprof: `jetprof [nvprof's flags] PROGRAM...`.

#include <fmt/format.h>

#include <filesystem>

#include "apps/commands/commands.h"
#include "apps/run/daemon.h"
#include "apps/run/nvprof_log.h"
#include "apps/run/profiled_run.h"
#include "apps/run/program.h"
#include "input/input.h"
#include "model/error.h"
#include "ring/handover.h"

namespace jetprof {
namespace {

struct NvprofFlags {
  NvprofWishes wishes;
  std::string output;
  std::string input;
  std::string api_trace = "all";
  bool force = false;
  bool all_processes = false;
  bool api_summary = false;
  bool wants_api_trace = false;
  std::string events;
  std::string unified_memory = "off";
  bool per_gpu = false;
  bool wants_analysis = false;
  std::optional<int64_t> timeout_s;
};

void add_flags(Flags& flags, NvprofFlags& to) {
  NvprofWishes& wishes = to.wishes;
  flags.flag("-s,--print-summary", wishes.summary, "The summary, also with -o or a trace");
  flags.flag("--print-gpu-summary", wishes.options.gpu_only, "The summary of GPU work alone");
  flags.flag("--print-api-summary", to.api_summary, "The same as --print-summary");
  flags.flag("--print-summary-per-gpu", to.per_gpu, "The summary; several GPUs share one table");
  flags.flag("--print-gpu-trace", wishes.gpu_trace, "Each kernel, copy and memset");
  flags.flag("--print-api-trace", to.wants_api_trace, "Refused: export the trace instead");
  flags.flag("--csv", wishes.options.csv, "Comma-separated values");
  flags.flag("--quiet", wishes.quiet, "Print nothing");
  flags.each(
      "-u,--normalized-time-unit", "s|ms|us|ns|col|auto",
      [&](const std::string& text) { wishes.options.units = parse_nvprof_units(text); },
      "The unit of times");
  flags.text("--log-file", "FILE", wishes.log_file, "Instead of stderr; takes %p, %h and %q{NAME}");
  flags.text("-o,--output-profile,--export-profile", "FILE", to.output,
             "A jetprof capture, with every event");
  flags.flag("-f,--force-overwrite", to.force, "Let -o replace a file");
  flags.text("-i,--import-profile", "FILE", to.input, "Print from this file; run nothing");
  flags.choice("--profile-api-trace", {"none", "runtime", "driver", "all"}, to.api_trace,
               "Which API calls to time");
  flags.each(
      "--trace", "gpu,api",
      [&](const std::string& text) {
        if (text != "gpu" && text != "api" && text != "gpu,api" && text != "api,gpu")
          throw Error("nvprof's --trace takes gpu, api or both; to keep every event, use -o FILE.");
        to.api_trace = text == "gpu" ? "none" : "all";
      },
      "gpu leaves API calls out");
  flags.integer("-t,--timeout", "SECONDS", 1, 1'000'000'000, to.timeout_s,
                "Report after this long, and end the program");
  flags.each(
      "--devices", "LIST", [](const std::string&) {}, "As in nvprof, every GPU is traced");
  flags.flag("--analysis-metrics", to.wants_analysis, "Refused: it is for the Visual Profiler");
  flags.flag("--profile-all-processes", to.all_processes,
             "Until Ctrl-C, programs started with `jetprof env`'s variables");
  flags.ignored("--profile-child-processes", "Always on");
  flags.choice("--unified-memory-profiling", {"off", "per-process-device", "on"}, to.unified_memory,
               "Only off is taken");
  flags.text("-e,--events", "LIST", to.events, "Refused: use --metrics");
  for (const auto& [name, only] : {std::pair{"--concurrent-kernels", "on"},
                                   {"--demangling", "on"},
                                   {"--openacc-profiling", "off"},
                                   {"--cpu-profiling", "off"}}) {
    const auto check = [name = name, only = only](const std::string& value) {
      if (value == only) return;
      throw Error(fmt::format("jetprof has only `{} {}`; leave the flag out.", name, only));
    };
    flags.each(name, only, check, "Always so");
  }
}

void refuse_what_cannot_be_done(const NvprofFlags& given, const Settings& settings) {
  if (!given.events.empty()) {
    throw Error(
        fmt::format("jetprof has --metrics but no raw --events; {}.", counter_tool(settings)));
  }
  if (given.wants_analysis) {
    throw Error(
        fmt::format("--analysis-metrics replays kernels for the Visual Profiler, which jetprof "
                    "does not do; {}.",
                    counter_tool(settings)));
  }
  if (given.wants_api_trace) {
    throw Error(
        "jetprof prints no API trace; record one with `-o FILE`, and read it with "
        "`jetprof export --format sqlite` or `--format perfetto`.");
  }
  if (given.unified_memory != "off") {
    throw Error(
        "Unified-memory profiling stays off: CUPTI does not support it on Jetson, where no pages "
        "migrate, and elsewhere it slows programs down; on a desktop GPU use `nsys profile "
        "--cuda-um-gpu-page-faults=true`.");
  }
}

class NvprofView : public RunView {
 public:
  explicit NvprofView(const NvprofFlags& given) : given_(given), log_(given.wishes) {}

  std::string open(pid_t program) override {
    const std::string path = expand_placeholders(given_.output, program);
    if (!path.empty() && !given_.force && std::filesystem::is_regular_file(path)) {
      throw Error(fmt::format("{} exists; add -f to replace it.", path));
    }
    log_.open(program);
    if (path.ends_with(".nvvp") || path.ends_with(".nvprof") || path.ends_with(".prof")) {
      say(
          fmt::format("Warning: {} will be in jetprof's format, which nvvp and nvprof cannot open. "
                      "Read it with `jetprof report`, or `jetprof export --format perfetto`.",
                      path));
    }
    return path;
  }
  RecordSink* extra_sink() override { return log_.trace_sink(); }
  void say(const std::string& sentence) override { log_.say(sentence); }
  void print_report(const Report& report) override {
    if (given_.per_gpu && report.use.gpus.size() > 1)
      say("Warning: the GPUs share one table; `jetprof report --by stream` tells them apart.");
    log_.print_report(report);
  }

 private:
  const NvprofFlags& given_;
  NvprofLog log_;
};

void print_from_file(const NvprofFlags& given) {
  struct Both : RecordSink {
    void write(const Record& record) override {
      profile.write(record);
      if (trace != nullptr) trace->write(record);
    }
    ProfileBuilder profile{ProfileOptions::detailed()};
    RecordSink* trace = nullptr;
  } both;
  NvprofLog log(given.wishes);
  both.trace = log.trace_sink();
  read_input(given.input, {.trace = given.wishes.gpu_trace}, both);
  log.open(std::nullopt);
  log.print_report(make_report(both.profile.finish()));
}

void profile_all_processes(const RunPlan& run, NvprofView& view) {
  ProfileBuilder profile;
  const auto open_view = [&] {
    std::string capture = view.open(getpid());
    view.say("Profiling all programs that have jetprof's variables. Type Ctrl-C for the report.");
    return capture;
  };
  DaemonPlan plan{.settings = run.settings,
                  .variables = run.variables,
                  .output = passing_delivery_options(run.settings),
                  .trace_events = run.trace_events,
                  .delay_ns = run.delay_ns.value_or(0),
                  .duration_ns = run.duration_ns,
                  .sinks = {&profile},
                  .say = [&](const std::string& sentence) { view.say(sentence); },
                  .open = open_view,
                  .report = [&] { view.print_report(make_report(profile.finish())); },
                  .caller = run.caller};
  if (view.extra_sink() != nullptr) plan.sinks.push_back(view.extra_sink());
  serve_as_daemon(plan);
}

}  // namespace

int nvprof_command(const Arguments& arguments, const Caller* caller) {
  NvprofFlags given;
  Flags flags("jetprof", "Takes nvprof's command line, and prints nvprof's tables.");
  add_flags(flags, given);
  RunFlags run_flags(flags, {"socket"});
  if (!flags.parse(arguments)) return 0;

  NvprofWishes& wishes = given.wishes;
  const CounterSet counters = run_flags.counters().asked();
  wishes.metrics = counters != 0;
  if (wishes.metrics) wishes.options.counters = counters;
  wishes.summary = wishes.summary || wishes.options.gpu_only || given.api_summary ||
                   given.per_gpu || (!wishes.gpu_trace && given.output.empty() && !wishes.metrics);
  RunPlan plan =
      run_flags.plan(wishes.gpu_trace || !given.output.empty(),
                     given.api_trace == "none" ? CollectLevel::kGpu : CollectLevel::kApi);
  refuse_what_cannot_be_done(given, plan.settings);
  if (run_flags.counters().wants_list()) return list_counters(plan.settings);
  if (wishes.metrics && given.all_processes) {
    throw Error("A GPU's counters serve one process at a time; give --metrics a program to run.");
  }
  const int subjects = !plan.command.empty() + !given.input.empty() + given.all_processes;
  if (subjects != 1) {
    throw Error("Give one of these: a program to run, -i FILE, or --profile-all-processes.");
  }
  if (!given.input.empty()) {
    if (!given.output.empty()) throw Error("-i takes no -o; use `jetprof import FILE -o OUT`.");
    print_from_file(given);
    return 0;
  }
  if (given.timeout_s) {
    if (plan.duration_ns) throw Error("Give --timeout or --duration, not both.");
    plan.duration_ns = *given.timeout_s * kSecondNs;
    plan.ends_program = true;
  }
  plan.caller = caller;
  plan.variables[ring::kApiTraceVariable] = given.api_trace;
  // nvprof obeys cudaProfilerStop even when it profiles from the start.
  plan.variables.try_emplace(ring::kRegionVariable, "profiler-on");
  if (run_flags.needs_elevation()) {
    if (!given.all_processes) find_program(plan.command[0]);  // Before a password is asked for.
    return run_elevated(arguments);
  }
  NvprofView view(given);
  if (!given.all_processes) return profile_program(plan, view);
  profile_all_processes(plan, view);
  return 0;
}

}  // namespace jetprof
