#pragma once

// --metrics, --kernels and --query-metrics, and the trial that comes before the program starts.

#include <string>

#include "apps/run/agent_variables.h"
#include "model/catalogue.h"

namespace jetprof {

class CounterFlags {
 public:
  explicit CounterFlags(Flags& flags);
  CounterFlags(const CounterFlags&) = delete;
  CounterFlags& operator=(const CounterFlags&) = delete;

  CounterSet asked() const { return asked_; }
  bool wants_list() const { return wants_list_; }
  // Throws Error.
  void add_variables(const Settings& settings, Variables& variables) const;

 private:
  void take_metrics(const std::string& list);
  void take_kernels(const std::string& text);

  CounterSet asked_ = 0;
  std::string kernels_;
  std::string launch_;
  bool wants_list_ = false;
};

// "on this Jetson TX2 use `sudo nvprof`"
std::string counter_tool(const Settings& settings);

// Throws Error if this machine cannot read them. What only the program's own libraries can tell is
// left to the agent.
void try_counters(const Settings& settings, CounterSet asked);

// Prints the metrics that this GPU has, or all if it cannot be asked.
int list_counters(const Settings& settings);

}  // namespace jetprof
