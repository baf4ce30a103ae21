#pragma once

// What each release of CUPTI must not be asked to do. Most is from NVIDIA's release notes.

#include <cstdint>

namespace jetprof::cupti {

// What cuptiGetVersion gives. Before 13.0 a release and its updates share a number.
inline constexpr uint32_t kVersion11_0 = 13;
inline constexpr uint32_t kVersion11_2 = 14;
inline constexpr uint32_t kVersion11_8 = 18;
inline constexpr uint32_t kVersion12_2 = 20;
inline constexpr uint32_t kVersion12_3 = 21;
inline constexpr uint32_t kVersion12_9 = 27;
inline constexpr uint32_t kVersion13_0_48 = 130000;  // JetPack 7.0 and 7.1

// On 10.x a flush may synchronise the program's streams, and on 13.0.48 it can crash.
constexpr bool may_flush_often(uint32_t version) {
  return version >= kVersion11_0 && version != kVersion13_0_48;
}

// It can deadlock.
constexpr bool may_disable_kernels(uint32_t version) { return version != kVersion13_0_48; }

// Without them, a long run of graphs crashes.
constexpr bool needs_pinned_buffers(uint32_t version) { return version == kVersion13_0_48; }

// One record for a graph exists from 11.7. It had crashes until 12.5 update 1, and until 12.8
// update 1 it leaves out a copy at the graph's start. On an H100, 12.6.68 also corrupted the heap
// of a program that destroys graphs.
constexpr bool may_trace_whole_graphs(uint32_t version) { return version >= kVersion12_9; }

// Where it could have that record but must not, the agent makes one from the nodes.
constexpr bool joins_graph_nodes(uint32_t version) {
  return version >= kVersion11_8 && !may_trace_whole_graphs(version);
}

constexpr bool may_decline_buffers(uint32_t version) { return version >= kVersion12_9; }

// The crashes that NVIDIA lists for the release and what jetprof does about them; null if none.
constexpr const char* known_crashes(uint32_t version) {
  if (version == kVersion13_0_48) {
    return "CUPTI 13.0.48 can crash in a flush or in a long run of graphs, and hang when tracing "
           "is switched off. So jetprof pins its buffers, flushes only when recording ends, and "
           "leaves tracing on during a pause.";
  }
  if (joins_graph_nodes(version)) {
    return "CUPTI before 12.9 can crash or give wrong times when it traces whole graphs. So "
           "jetprof traces their nodes, which costs more.";
  }
  if (version < kVersion11_0) {
    return "CUPTI 10 can crash on kernels that use dynamic parallelism. Profile such a program "
           "with --collect ranges.";
  }
  return nullptr;
}

}  // namespace jetprof::cupti
