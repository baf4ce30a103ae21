#include "apps/run/profiled_run.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "apps/run/other_users.h"
#include "apps/run/program.h"
#include "model/error.h"
#include "os/failure.h"
#include "ring/handover.h"

namespace jetprof {
namespace {

namespace fs = std::filesystem;

// A program that is told to stop gets this long before the report so far is printed.
constexpr int64_t kStopPatienceNs = 2 * kSecondNs;
constexpr int64_t kHelperPatienceNs = 100 * kMillisecondNs;

std::string name_a_capture(const std::string& program, const std::string& run_id) {
  const std::string name = fmt::format(
      "jetprof-{}-{}.jprof", safe_file_name(fs::path(program).filename().string()), run_id);
  // Trying is the only test that follows the file system user under --sudo.
  if (Fd(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) &&
      unlink(name.c_str()) == 0) {
    return name;
  }
  std::error_code ignored;
  fs::create_directories(state_folder(), ignored);
  return state_folder() + "/" + name;
}

// Keeps the file that a capture replaces until the program has really started.
class ReplacedFile {
 public:
  explicit ReplacedFile(std::string path) : path_(std::move(path)) {
    std::error_code error;
    const fs::file_status status = fs::symlink_status(path_, error);
    is_ours_ = !fs::exists(status) ||
               (fs::is_regular_file(status) && std::rename(path_.c_str(), aside_.c_str()) == 0);
  }
  ~ReplacedFile() {
    if (is_ours_ && std::rename(aside_.c_str(), path_.c_str()) != 0) unlink(path_.c_str());
  }

  void give_up() {
    if (std::exchange(is_ours_, false)) unlink(aside_.c_str());
  }

 private:
  std::string path_;
  std::string aside_ = fmt::format("{}.{}.old", path_, getpid());
  bool is_ours_;
};

bool starts_a_container(const Arguments& command) {
  const std::string name = fs::path(command[command[0] == "sudo" && command.size() > 1]).filename();
  const auto tools = {"docker", "docker-compose", "podman", "nerdctl", "jetson-containers"};
  return std::find(tools.begin(), tools.end(), name) != tools.end();
}

// The changes to the program's environment. Those of `jetprof env` must not mix with ours.
Arguments environment_changes(const RunPlan& plan, const std::string& agent,
                              const ControlSocket& socket, Collector& collector, pid_t pid) {
  Variables variables = plan.variables;
  add_hooks(variables, agent, socket.name());
  variables[ring::kRunSocketVariable] = socket.run_file();
  if (struct stat network{}; stat("/proc/self/ns/net", &network) == 0) {
    variables[ring::kRunNetworkVariable] = std::to_string(network.st_ino);
  }
  if (plan.delay_ns) {
    variables[ring::kStartNsVariable] = std::to_string(collector.origin_ns() + *plan.delay_ns);
  }
  Arguments changes = stale_variables();
  for (const char* hook : {kCudaHookVariable, kNvtxHookVariable}) {
    const char* library = std::getenv(hook);
    if (library == nullptr || *library == '\0' || fs::path(library).filename() == kAgentFileName) {
      continue;
    }
    // Another tool has the hook. It was there first, so it keeps it.
    if (variables.erase(hook) == 0) continue;
    const std::string cause = fmt::format("{} names {}", hook, library);
    if (hook == kNvtxHookVariable) {
      collector.warn("NVTX ranges go to another profiler: " + cause + "; unset it.");
    } else if (!variables.contains(kPreloadVariable)) {
      collector.describe_untraced({.pid = static_cast<uint32_t>(pid),
                                   .name = fs::path(plan.command[0]).filename(),
                                   .gpu_status = GpuStatus::kOtherProfiler,
                                   .gpu_detail = cause});
    }
  }
  for (const auto& [name, value] : variables) changes.push_back(name + "=" + value);
  return changes;
}

// Passes on what jetprof is sent, directly or through the caller of --sudo.
class SignalRelay {
 public:
  SignalRelay(const Signals& signals, const Caller* caller, Program& program)
      : signals_(signals), program_(program), fds_{signals.fd()} {
    if (caller != nullptr) fds_.push_back(caller->signals.get());
  }

  std::span<const int> fds() const { return fds_; }

  // True if one of them asks the program to stop.
  bool pass_on() {
    bool stop = false;
    const auto pass = [&](Signals::Signal signal) {
      if (signal.number != SIGCHLD && !signal.from_terminal) program_.signal(signal.number);
      stop = stop || signals_.asks_to_stop(signal.number);
    };
    while (const std::optional<Signals::Signal> signal = signals_.next()) pass(*signal);
    while (fds_.size() > 1) {
      char number = 0;
      const ssize_t got = recv(fds_[1], &number, 1, MSG_DONTWAIT);
      if (got < 0 && errno == EAGAIN) break;
      // With the caller gone, nobody who is not root could stop the program.
      if (got <= 0) fds_.pop_back();
      pass({got > 0 ? number : SIGHUP});
    }
    return stop;
  }

  int wait_for_exit() {
    while (!program_.exit_status()) {
      std::vector<pollfd> polled;
      for (const int fd : fds_) polled.push_back({fd, POLLIN, 0});
      poll(polled.data(), polled.size(), -1);
      pass_on();
    }
    return *program_.exit_status();
  }

 private:
  const Signals& signals_;
  Program& program_;
  std::vector<int> fds_;
};

// Until the program ends or `until_ns`.
void collect(Collector& collector, Program& program, SignalRelay& relay, OtherUsers& others,
             int64_t until_ns, const std::function<void()>& report_so_far) {
  int64_t report_at_ns = INT64_MAX;
  while (!program.exit_status() && collector.now_ns() < until_ns) {
    collector.serve(relay.fds(), std::min({until_ns, report_at_ns, others.next_look_ns()}));
    others.look(collector.now_ns());
    if (relay.pass_on()) {
      collector.expect_deaths();
      report_at_ns = std::min(report_at_ns, collector.now_ns() + kStopPatienceNs);
    } else if (collector.now_ns() >= report_at_ns && !program.exit_status()) {
      report_at_ns = INT64_MAX;
      report_so_far();
    }
  }
}

// Collects and reports. On return no collector is left, though the program may run on.
void collect_and_report(const RunPlan& plan, RunView& view, Program& program, SignalRelay& relay) {
  const std::string agent = agent_path();
  // Before the change of file system user: its thread needs root for debugfs.
  Sampler sampler(plan.settings.sensors);
  CollectorOptions options = collector_options(plan.settings, "run", sampler);
  options.run.command = shell_words(plan.command);
  options.aggregator.trace_events = plan.trace_events;
  options.owns_a_program = true;
  options.delay_ns = plan.delay_ns.value_or(0);
  if (plan.caller != nullptr) use_files_as(*plan.caller);

  DeliveryOptions output = passing_delivery_options(plan.settings);
  output.capture_path = view.open(program.pid());
  if (output.capture_path.empty() && output.send.empty()) {
    output.capture_path = name_a_capture(plan.command[0], options.run.id);
  }
  ReplacedFile replaced(output.capture_path);
  ProfileBuilder profile;
  OtherUsers others;
  std::vector<RecordSink*> sinks = {&profile, &others};
  if (view.extra_sink() != nullptr) sinks.push_back(view.extra_sink());
  ControlSocket socket = ControlSocket::for_run(plan.caller ? plan.caller->uid : geteuid());
  RunSinks outputs(output, sinks, [&](const std::string& sentence) { view.say(sentence); });
  Collector collector(options, socket, sampler, outputs);

  if (starts_a_container(plan.command)) {
    const std::string warning =
        "A container is not a child of this command, so what runs in it is not profiled. Use "
        "`jetprof daemon` and `jetprof env --format docker`.";
    view.say(warning);
    collector.warn(warning);
  }
  program.start(environment_changes(plan, agent, socket, collector, program.pid()));
  replaced.give_up();

  const int64_t until_ns = plan.duration_ns ? options.delay_ns + *plan.duration_ns : INT64_MAX;
  collect(collector, program, relay, others, until_ns, [&] {
    view.say("The program is still running; this is the report so far.");
    view.print_report(make_report(profile.snapshot()));
  });
  if (program.exit_status() && program.left_children()) {
    // Helpers, such as Python's resource tracker, go a moment after their parent.
    collector.serve({}, collector.now_ns() + kHelperPatienceNs);
    if (program.left_children()) {
      collector.warn(
          "The program left processes running in the background, and what they do from now on is "
          "not profiled. Have it wait for them, or use `jetprof daemon`.");
    }
  }
  if (options.run.collect != CollectLevel::kSensors) {
    collector.serve({}, 0);  // One may have attached just before it ended.
    for (const std::string& warning : others.warnings()) collector.warn(warning);
  }
  collector.finish(program.exit_status(), true);
  view.print_report(make_report(profile.finish()));
  outputs.finish();
}

}  // namespace

RunFlags::RunFlags(Flags& flags, const std::vector<std::string>& more_settings)
    : agent_(flags), counters_(flags), settings_(flags, collecting_settings(more_settings)) {
  flags.flag("--sudo", sudo_, "Run as root, keeping your environment and your files yours");
  flags.duration("--delay", delay_ns_, "Start recording this long after the program");
  flags.duration("--duration", duration_ns_,
                 "Report after recording this long; the program runs on");
  flags.integer("--trace-limit", "EVENTS", 1, INT64_MAX, trace_events_,
                "The most events that a trace keeps (10 million)");
  flags.program(command_);
}

bool RunFlags::needs_elevation() const { return sudo_ && geteuid() != 0; }

RunPlan RunFlags::plan(bool trace, CollectLevel usual_level) const {
  RunPlan plan{.command = command_,
               .settings = settings_.read(),
               .delay_ns = delay_ns_,
               .duration_ns = duration_ns_};
  plan.settings.collect = plan.settings.collect.value_or(usual_level);
  plan.variables = agent_.variables(plan.settings);
  plan.counters = counters_.asked();
  counters_.add_variables(plan.settings, plan.variables);
  if (trace || trace_events_) plan.trace_events = trace_events_.value_or(kDefaultTraceEvents);
  return plan;
}

int profile_program(const RunPlan& plan, RunView& view) {
  if (plan.counters != 0) try_counters(plan.settings, plan.counters);
  const Signals signals;
  Program program(plan.command, signals);
  SignalRelay relay(signals, plan.caller, program);
  try {
    collect_and_report(plan, view, program, relay);
  } catch (const std::exception& error) {
    // Our trouble must not take the program's terminal or exit status away.
    if (!program.was_started()) throw;
    view.say(failure_text(error));
  }
  if (!program.exit_status() && plan.ends_program) {
    view.say("The time is up; sending the program SIGTERM.");
    program.signal(SIGTERM);
    const int status = relay.wait_for_exit();
    return status == 128 + SIGTERM ? 0 : status;
  }
  if (!program.exit_status()) view.say("Profiling is over; the program runs on.");
  return relay.wait_for_exit();
}

}  // namespace jetprof
