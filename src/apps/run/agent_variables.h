#pragma once

// The environment that makes a program load the agent (ring/handover.h).

#include <array>
#include <map>
#include <optional>
#include <string>

#include "apps/options/settings.h"
#include "ring/handover.h"

namespace jetprof {

using Variables = std::map<std::string, std::string>;

inline constexpr const char* kCudaHookVariable = "CUDA_INJECTION64_PATH";
inline constexpr const char* kNvtxHookVariable = "NVTX_INJECTION64_PATH";
inline constexpr const char* kPreloadVariable = "LD_PRELOAD";
inline constexpr const char* kAgentFileName = "libjetprof-agent.so";
inline constexpr const char* kLightFileName = "libjetprof-light.so";  // Always beside the agent.
// What the agent is asked to do. `env` takes no other from a daemon, but for the path of libcupti.
inline constexpr std::array kAgentVariables = {
    ring::kCollectVariable,      ring::kRegionVariable,    ring::kStartNsVariable,
    ring::kApiTraceVariable,     ring::kRingBytesVariable, ring::kFlushVariable,
    ring::kNoHandlersVariable,   ring::kFramesVariable,    ring::kOverheadVariable,
    ring::kGraphDetailVariable,  ring::kCountersVariable,  ring::kCounterKernelsVariable,
    ring::kCounterLaunchVariable};

// The running program's own path.
std::string own_path();
// The agent that was installed with this program. Throws Error if it is gone.
std::string agent_path();
// --cupti for dlopen(), from any folder. A bare name is the loader's to find, unless this folder
// has such a file.
std::string chosen_cupti(const Settings& settings);

// The flags that only the agent needs, shared by every command that sets its variables.
class AgentFlags {
 public:
  explicit AgentFlags(Flags& flags);
  AgentFlags(const AgentFlags&) = delete;
  AgentFlags& operator=(const AgentFlags&) = delete;

  // The JETPROF_ variables for what was asked, and none for a default. Throws Error.
  Variables variables(const Settings& settings) const;

 private:
  std::string from_start_;
  std::string region_;
  std::optional<uint64_t> ring_bytes_;
  bool always_flush_ = false;
  bool no_handlers_ = false;
};

// Those of the agent's variables that an earlier `jetprof env` or `run` left in this environment.
std::vector<std::string> stale_variables();

// This environment's LD_PRELOAD, less what an earlier jetprof added.
std::optional<std::string> preload_without_ours();

// Adds the socket, and the hooks that the --collect level in `variables` needs. `preload` is the
// program's own LD_PRELOAD. Throws Error.
void add_hooks(Variables& variables, const std::string& agent, const std::string& socket,
               const std::optional<std::string>& preload = preload_without_ours());

}  // namespace jetprof
