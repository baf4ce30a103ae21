#include <unistd.h>

#include "apps/commands.h"
#include "apps/daemon.h"

namespace jetprof {

int daemon_command(const Arguments& arguments) {
  std::string capture;
  Flags flags("jetprof daemon",
              "Always on: the sensors, and every program started with `jetprof env`'s variables.");
  flags.text("-o,--output", "FILE", capture, "One capture, instead of a folder of them");
  AgentFlags agent_flags(flags);
  SettingFlags settings_flags(flags,
                              collecting_settings({"out", "rotate-size", "rotate-time", "retention",
                                                   "retention-size", "socket", "group"}));
  if (!flags.parse(arguments)) return 0;

  DaemonPlan plan{.settings = settings_flags.read(), .say = say_on_stderr};
  const Settings& settings = plan.settings;
  plan.variables = agent_flags.variables(settings);
  const bool is_system = geteuid() == 0 && std::getenv("XDG_STATE_HOME") == nullptr;
  const std::string state = is_system ? "/var/lib/jetprof" : state_folder();
  OutputOptions& output = plan.output = output_options(settings);
  if (!output.send.empty() && output.spool_dir.empty()) output.spool_dir = state + "/spool";
  check_replaceable(capture);
  output.capture_path = capture;
  if (capture.empty()) {
    output.capture_dir =
        settings.out.empty() && output.send.empty() ? state + "/captures" : settings.out;
  }
  output.limits.rotate_bytes = settings.rotate_bytes.value_or(output.limits.rotate_bytes);
  output.limits.rotate_ns = settings.rotate_ns.value_or(output.limits.rotate_ns);
  output.limits.keep_bytes = settings.retention_bytes.value_or(output.limits.keep_bytes);
  output.limits.keep_ns = settings.retention_ns.value_or(output.limits.keep_ns);
  serve_as_daemon(plan);
  return 0;
}

}  // namespace jetprof
