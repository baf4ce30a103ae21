#pragma once

// One program under a collector, from its start to its report: the body of `jetprof run` and of
// nvprof's command lines.

#include <functional>

#include "apps/run/agent_variables.h"
#include "apps/run/collecting.h"
#include "apps/run/counter_flags.h"
#include "apps/run/elevate.h"
#include "report/report.h"

namespace jetprof {

inline constexpr uint64_t kDefaultTraceEvents = 10'000'000;

struct RunPlan {
  Arguments command;
  Settings settings;
  Variables variables;  // From AgentFlags.
  uint64_t trace_events = 0;
  CounterSet counters = 0;
  std::optional<int64_t> delay_ns;
  std::optional<int64_t> duration_ns;
  bool ends_program = false;       // After the duration.
  const Caller* caller = nullptr;  // Under --sudo.
};

// How a run speaks to its user.
class RunView {
 public:
  virtual ~RunView() = default;
  // Called first, before the program starts. Returns the capture's path, or nothing to have one
  // named. May throw Error.
  virtual std::string open(pid_t program) = 0;
  virtual RecordSink* extra_sink() { return nullptr; }
  virtual void say(const std::string& sentence) = 0;
  virtual void print_report(const Report& report) = 0;
};

// The flags that are about the run itself, which nvprof's command lines take too.
class RunFlags {
 public:
  explicit RunFlags(Flags& flags, const std::vector<std::string>& more_settings = {});
  RunFlags(const RunFlags&) = delete;
  RunFlags& operator=(const RunFlags&) = delete;

  const Arguments& command() const { return command_; }
  const CounterFlags& counters() const { return counters_; }
  // True if --sudo was given and this process is not root.
  bool needs_elevation() const;
  // Throws Error.
  RunPlan plan(bool trace, CollectLevel usual_level) const;

 private:
  Arguments command_;
  bool sudo_ = false;
  std::optional<int64_t> delay_ns_;
  std::optional<int64_t> duration_ns_;
  std::optional<int64_t> trace_events_;
  AgentFlags agent_;
  CounterFlags counters_;
  SettingFlags settings_;
};

// Returns the program's exit status.
int profile_program(const RunPlan& plan, RunView& view);

}  // namespace jetprof
