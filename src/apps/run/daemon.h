#pragma once

// A collector that owns no program: the body of `jetprof daemon` and --profile-all-processes.

#include "apps/run/agent_variables.h"
#include "apps/run/collecting.h"
#include "apps/run/elevate.h"

namespace jetprof {

struct DaemonPlan {
  Settings settings;
  Variables variables;  // What `jetprof env` is to pass on to programs.
  DeliveryOptions output;
  uint64_t trace_events = 0;
  int64_t delay_ns = 0;
  std::optional<int64_t> duration_ns;  // After the delay.
  std::vector<RecordSink*> sinks;
  Say say;
  // Each may be empty. The first is called before any output, and returns the capture's path.
  std::function<std::string()> open;
  std::function<void()> report;
  const Caller* caller = nullptr;  // Under --sudo.
};

// Collects until a signal asks it to stop, or for the plan's duration.
void serve_as_daemon(const DaemonPlan& plan);

// Makes the socket's folder if it is not there, and keeps copies of jetprof's libraries in it, so
// that one mount gives a container all it needs. Throws Error.
void prepare_socket_folder(const std::string& socket);

// The setting as an absolute path, or else `usual`. A run's socket, which a program under
// `jetprof run` has in its environment, does not count.
std::string daemon_socket(const Settings& settings, const std::string& usual);

}  // namespace jetprof
