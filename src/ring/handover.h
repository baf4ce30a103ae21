#pragma once

// How an agent finds its collector and what it says. Both are installed together, but a program
// may outlive an upgrade, so these only ever grow.

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace jetprof::ring {

// The environment of a profiled program.
inline constexpr const char* kSocketVariable = "JETPROF_SOCKET";  // A path, or @name if abstract.
// A run's socket is also a file, which can be reached from another network namespace. Only the
// program's descendants know its path, so they may use it as any user.
inline constexpr const char* kRunSocketVariable = "JETPROF_RUN_SOCKET";
inline constexpr const char* kRunNetworkVariable = "JETPROF_RUN_NETWORK";  // Its namespace's inode.
// As --collect. Not JETPROF_COLLECT, which a later jetprof would take as its own.
inline constexpr const char* kCollectVariable = "JETPROF_LEVEL";
inline constexpr const char* kCuptiVariable = "JETPROF_CUPTI";
inline constexpr const char* kRingBytesVariable = "JETPROF_RING_BYTES";
// "profiler": from cudaProfilerStart to Stop. "profiler-on": the same, but open at first.
// "range=NAME": while that range is open. Unset: always.
inline constexpr const char* kRegionVariable = "JETPROF_REGION";
// CLOCK_MONOTONIC; a program that starts earlier starts paused.
inline constexpr const char* kStartNsVariable = "JETPROF_START_NS";
// "1": flush each second even on CUDA 10, where that may stall the program's streams.
inline constexpr const char* kFlushVariable = "JETPROF_FLUSH";
// "1": install no signal handler.
inline constexpr const char* kNoHandlersVariable = "JETPROF_NO_SIGNAL_HANDLERS";
// "none", "runtime" or "driver": other API calls are followed for attribution but not recorded.
inline constexpr const char* kApiTraceVariable = "JETPROF_API_TRACE";

// The ranges that are frames, as --frame names them, each with the separator after it. A name
// that holds one is still found by the collector, which then tells the agent.
inline constexpr const char* kFramesVariable = "JETPROF_FRAME_RANGES";
inline constexpr char kFrameSeparator = ',';
// --overhead, in millionths.
inline constexpr const char* kOverheadVariable = "JETPROF_OVERHEAD_PPM";
// "1": --graph-detail.
inline constexpr const char* kGraphDetailVariable = "JETPROF_GRAPH_NODES";
// The CounterSet that must be read, in decimal; all of them means as many as fit one pass.
inline constexpr const char* kCountersVariable = "JETPROF_COUNTERS";
// A POSIX extended expression, to be found in the mangled name of each kernel that is measured.
inline constexpr const char* kCounterKernelsVariable = "JETPROF_COUNTER_KERNELS";
// Only this launch of each kernel is measured, counted from 1.
inline constexpr const char* kCounterLaunchVariable = "JETPROF_COUNTER_LAUNCH";

// An agent connects, sends one line and hangs up.
inline constexpr std::string_view kAttachRequest = "attach";  // With the segment's descriptor.
inline constexpr std::string_view kFailedRequest = "failed";  // And a space and the reason.

enum class Obstacle : uint8_t { kUser, kNoFd, kClosedFd, kQueueFull, kOwnNetwork, kNoMemory };
inline constexpr std::array kObstacleReasons = {
    "its user may not open the collector's socket; join that file's group",
    "it had no descriptor free; raise its `ulimit -n`",
    "it closed the agent's descriptor, so a new daemon cannot take it; restart the program",
    "the collector was stalled, and too many programs waited for it",
    "it has its own network namespace and its own /tmp; share one of them, or use the daemon",
    "it got no shared memory; check the free memory, and its `ulimit -f` and `-v`"};

// An agent that cannot connect leaves a note in the folder that is named after the socket's file.
// That is a symbolic link, since making one takes no descriptor. Its name is the Obstacle, as a
// letter from 'a', and the pid modulo kNoteSlots. It points to "camera (pid 4242)".
inline constexpr const char* kNotesSuffix = ".unprofiled";
inline constexpr int kNoteSlots = 1024;

// The length of the address, or 0 if `name` does not fit one.
inline socklen_t unix_address(std::string_view name, sockaddr_un& address) {
  address = {AF_UNIX, {}};
  if (name.empty() || name.size() >= sizeof(address.sun_path)) return 0;
  std::memcpy(address.sun_path, name.data(), name.size());
  if (name[0] == '@') address.sun_path[0] = '\0';
  return static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size());
}

}  // namespace jetprof::ring
