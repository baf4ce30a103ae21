#include "apps/run/counter_flags.h"

#include <fmt/format.h>
#include <regex.h>

#include <algorithm>

#include "apps/doctor/child.h"
#include "apps/result_file.h"
#include "apps/run/collecting.h"
#include "apps/run/tracing_rights.h"
#include "model/error.h"
#include "text/words.h"

namespace jetprof {
namespace {

constexpr size_t kLongestKernelPattern = 1000;

CounterSet counter_named(const std::string& name) {
  if (name == "all") return kEveryCounter;
  std::vector<std::string> known;
  for (const MetricKind& kind : metric_kinds()) {
    if (counter_bit(kind.id) == 0) continue;
    if (kind.key == name) return counter_bit(kind.id);
    known.emplace_back(kind.key);
  }
  const std::optional<std::string> guess = nearest_word(name, known);
  throw Error(fmt::format(
      "There is no metric '{}'; {}`jetprof --query-metrics` lists those that need no replay, and "
      "Nsight Compute (ncu) has the rest.",
      name, guess ? "did you mean " + *guess + "? " : ""));
}

bool is_board_of(const std::string& board, std::initializer_list<const char*> families) {
  return std::ranges::any_of(families, [&](const char* name) { return contains(board, name); });
}

doctor::ChildResult counter_trial(const Settings& settings, CounterSet asked) {
  const std::string board = device_info(settings).board;
  if (!contains(board, "Orin") && is_board_of(board, {"TX1", "TX2", "Nano", "Xavier"})) {
    throw Error("jetprof reads counters on Orin and later; " + counter_tool(settings) + ".");
  }
  return doctor::run_jetprof(
      {"doctor", doctor::kCountersRole, chosen_cupti(settings), std::to_string(asked)});
}

}  // namespace

CounterFlags::CounterFlags(Flags& flags) {
  flags.each(
      "-m,--metrics", "NAME,...", [this](const std::string& list) { take_metrics(list); },
      "Hardware counters of a few launches of each kernel, or all");
  flags.each(
      "--kernels", "PATTERN", [this](const std::string& text) { take_kernels(text); },
      "--metrics only for these; ::PATTERN:N for the Nth launch");
  flags.flag("--query-metrics", wants_list_, "List the names for --metrics");
}

void CounterFlags::take_metrics(const std::string& list) {
  for (size_t at = 0; at <= list.size();) {
    const size_t end = std::min(list.find(',', at), list.size());
    asked_ |= counter_named(std::string(trimmed(std::string_view(list).substr(at, end - at))));
    at = end + 1;
  }
}

// nvprof's long form is CONTEXT:STREAM:NAME:LAUNCH.
void CounterFlags::take_kernels(const std::string& text) {
  const auto refuse = [&](std::string_view fix) {
    throw Error(fmt::format("--kernels cannot take '{}'; {}.", text.substr(0, 80), fix));
  };
  std::string pattern = text;
  std::string launch;
  const size_t last = text.rfind(':');
  if (last != text.npos && last >= 2 && text[last - 1] != ':' && text.starts_with("::")) {
    pattern = text.substr(2, last - 2);
    launch = text.substr(last + 1);
  } else if (text.starts_with(":::")) {
    pattern.clear();
    launch = text.substr(3);
  }
  if (!launch.empty() && whole_number(launch).value_or(0) < 1) {
    refuse("give the launch as one number, from 1");
  }
  if (!kernels_.empty() && launch != launch_) refuse("give each --kernels the same launch");
  launch_ = launch;
  // The agent sees mangled names, in which a number stands between a namespace and its member.
  for (size_t at = 0; (at = pattern.find("::", at)) != pattern.npos;) pattern.replace(at, 2, ".*");
  if (contains(pattern, ":") && !contains(pattern, "[:")) {
    refuse("jetprof does not choose by context or stream, so give NAME or ::NAME:LAUNCH");
  }
  kernels_ += (kernels_.empty() ? "" : "|") + (pattern.empty() ? "." : pattern);
  if (kernels_.size() > kLongestKernelPattern) refuse("give at most 1,000 characters");
  regex_t compiled;
  if (regcomp(&compiled, kernels_.c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
    refuse("give a part of the kernel's name, or a regular expression");
  }
  regfree(&compiled);
}

void CounterFlags::add_variables(const Settings& settings, Variables& variables) const {
  if (asked_ == 0) {
    if (!kernels_.empty()) throw Error("--kernels chooses what --metrics measures; add --metrics.");
    return;
  }
  if (settings.collect != CollectLevel::kGpu && settings.collect != CollectLevel::kApi) {
    throw Error("--metrics needs CUPTI; add --collect gpu.");
  }
  variables[ring::kCountersVariable] = std::to_string(asked_);
  if (!kernels_.empty()) variables[ring::kCounterKernelsVariable] = kernels_;
  if (!launch_.empty()) variables[ring::kCounterLaunchVariable] = launch_;
}

std::string counter_tool(const Settings& settings) {
  const std::string board = device_info(settings).board;
  if (is_board_of(board, {"Orin", "Thor", "Xavier"})) {
    return fmt::format("on this {} use Nsight Compute: `sudo ncu --set full PROGRAM`", board);
  }
  if (is_board_of(board, {"TX1", "TX2", "Nano"})) {
    return fmt::format("on this {} use `sudo nvprof`", board);
  }
  return "use Nsight Compute (ncu) on Xavier and later, or nvprof on Nano, TX1 and TX2";
}

void try_counters(const Settings& settings, CounterSet asked) {
  const doctor::ChildResult trial = counter_trial(settings, asked);
  if (!trial.get("needs_root").empty() || tracing_needs_root(settings.sensors)) {
    const std::string other_way = way_to_trace_without_root(settings.sensors);
    throw Error("This user may not read the GPU's counters; add --sudo" +
                (other_way.empty() ? "." : ", or " + other_way + "."));
  }
  if (!trial.get("refused").empty()) throw Error(trial.get("refused"));
  if (!trial.failure.empty()) {
    throw Error("A trial of the GPU's counters " + trial.failure + "; run `jetprof doctor`.");
  }
}

int list_counters(const Settings& settings) {
  const doctor::ChildResult trial = counter_trial(settings, kEveryCounter);
  const std::optional<int64_t> offered = whole_number(trial.get("offered"));
  if (!offered) {
    const std::string why = trial.get("refused");
    say_on_stderr("The GPU could not be asked, so it may lack some of these. " + why);
  }
  std::string text = fmt::format("Available Metrics:\n{:>32}   Description\n", "Name");
  for (const MetricKind& kind : metric_kinds()) {
    if ((counter_bit(kind.id) & offered.value_or(kEveryCounter)) == 0) continue;
    text += fmt::format("{:>32}:  {}\n", kind.key, kind.description);
  }
  print_result(text);
  return 0;
}

}  // namespace jetprof
