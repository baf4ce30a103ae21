#include "apps/run/agent_variables.h"

#include <unistd.h>

#include <bit>
#include <cmath>
#include <filesystem>

#include "model/error.h"
#include "ring/handover.h"
#include "ring/layout.h"

namespace jetprof {

namespace fs = std::filesystem;

std::string own_path() {
  std::error_code error;
  const fs::path path = fs::read_symlink("/proc/self/exe", error);
  if (error) throw Error("Cannot find jetprof's own path: " + error.message() + "; mount /proc.");
  return path;
}

std::string agent_path() {
  const fs::path path =
      fs::path(own_path()).parent_path().parent_path() / "lib/jetprof" / kAgentFileName;
  if (access(path.c_str(), R_OK) != 0) {
    throw Error("The agent " + path.string() +
                " is missing; install all of jetprof, with lib/ beside bin/.");
  }
  return path;
}

std::string chosen_cupti(const Settings& settings) {
  const bool is_path = settings.cupti.find('/') != std::string::npos || fs::exists(settings.cupti);
  return is_path ? fs::absolute(settings.cupti).string() : settings.cupti;
}

AgentFlags::AgentFlags(Flags& flags) {
  flags.choice("--profile-from-start", {"on", "off"}, from_start_,
               "off: only from cudaProfilerStart, or `ctl start`, to the Stop");
  flags.text("--region", "RANGE", region_, "Only while this NVTX range is open");
  flags.size("--ring-size", ring_bytes_, "Each thread's ring (256KiB); more sheds less");
  flags.flag("--always-flush", always_flush_,
             "Flush CUPTI each second on CUDA 10 and 13.0.48 too, where it may stall or crash");
  flags.flag("--no-signal-handlers", no_handlers_,
             "Leave signals alone; one that kills the program loses its last GPU work");
}

Variables AgentFlags::variables(const Settings& settings) const {
  Variables variables;
  if (settings.collect) {
    variables[ring::kCollectVariable] =
        kCollectLevelNames[static_cast<size_t>(*settings.collect) - 1];
  }
  if (settings.graph_detail) {
    if (settings.collect == CollectLevel::kLight ||
        !sees_gpu(settings.collect.value_or(CollectLevel::kGpu))) {
      throw Error("--graph-detail needs CUPTI; give it with --collect gpu, or leave it out.");
    }
    variables[ring::kGraphDetailVariable] = "1";
  }
  if (settings.overhead_percent) {
    variables[ring::kOverheadVariable] =
        std::to_string(std::lround(*settings.overhead_percent * 1e4));
  }
  if (!settings.frames.last.empty())
    variables[ring::kFramesVariable] = settings.frames.last + ring::kFrameSeparator;
  for (const std::string& name : settings.frames.more)
    variables[ring::kFramesVariable] += name + ring::kFrameSeparator;
  for (const auto& [name, ns] : settings.deadlines_ns)
    variables[ring::kFramesVariable] += name + ring::kFrameSeparator;
  if (!settings.cupti.empty()) variables[ring::kCuptiVariable] = chosen_cupti(settings);
  if (!region_.empty()) {
    variables[ring::kRegionVariable] = "range=" + region_;
  } else if (!from_start_.empty()) {
    variables[ring::kRegionVariable] = from_start_ == "off" ? "profiler" : "profiler-on";
  }
  if (ring_bytes_) {
    if (*ring_bytes_ < ring::kMinRingBytes || *ring_bytes_ > ring::kMaxRingBytes) {
      throw Error("--ring-size is out of range; give a size from 8KiB to 64MiB.");
    }
    variables[ring::kRingBytesVariable] = std::to_string(std::bit_ceil(*ring_bytes_));
  }
  if (always_flush_) variables[ring::kFlushVariable] = "1";
  if (no_handlers_) variables[ring::kNoHandlersVariable] = "1";
  return variables;
}

std::vector<std::string> stale_variables() {
  std::vector<std::string> names;
  for (const char* name : kAgentVariables) {
    if (std::getenv(name) != nullptr) names.emplace_back(name);
  }
  for (const char* hook : {kCudaHookVariable, kNvtxHookVariable}) {
    const char* library = std::getenv(hook);
    if (library != nullptr && fs::path(library).filename() == kAgentFileName)
      names.emplace_back(hook);
  }
  return names;
}

std::optional<std::string> preload_without_ours() {
  const char* given = std::getenv(kPreloadVariable);
  if (given == nullptr) return std::nullopt;
  std::string kept;
  bool had_ours = false;
  for (std::string_view rest = given; !rest.empty();) {
    const std::string_view library = rest.substr(0, rest.find_first_of(" :"));
    rest.remove_prefix(std::min(library.size() + 1, rest.size()));
    had_ours |= fs::path(library).filename() == kLightFileName;
    if (library.empty() || fs::path(library).filename() == kLightFileName) continue;
    kept += (kept.empty() ? "" : ":") + std::string(library);
  }
  return had_ours ? kept : given;
}

void add_hooks(Variables& variables, const std::string& agent, const std::string& socket,
               const std::optional<std::string>& preload) {
  const auto given = variables.find(ring::kCollectVariable);
  const CollectLevel level = parse_collect_level(given != variables.end() ? given->second : "")
                                 .value_or(CollectLevel::kGpu);
  variables[ring::kSocketVariable] = socket;
  if (level >= CollectLevel::kRanges) variables[kNvtxHookVariable] = agent;
  // At the light level it only tells of a program that has lost its LD_PRELOAD.
  if (sees_gpu(level)) variables[kCudaHookVariable] = agent;
  if (level != CollectLevel::kLight) return;
  const std::string library = fs::path(agent).replace_filename(kLightFileName);
  if (library.find_first_of(" :") != std::string::npos) {
    throw Error("LD_PRELOAD cannot name " + library +
                ", since that path has a space or colon; "
                "install jetprof elsewhere, or use --collect gpu.");
  }
  // Last, so that a sanitizer's run time stays first.
  variables[kPreloadVariable] = preload.value_or("").empty() ? library : *preload + ":" + library;
}

}  // namespace jetprof
