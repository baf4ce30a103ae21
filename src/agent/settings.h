#pragma once

#include <array>
#include <cstdint>

#include "model/catalogue.h"
#include "model/run.h"

namespace jetprof::agent {

// The environment (ring/handover.h), copied because the program may change its own.
struct Settings {
  std::array<char, 128> socket;
  std::array<char, 128> run_socket;
  uint64_t run_network;
  std::array<char, 1024> cupti;
  std::array<char, 1024> frames;
  CollectLevel level;
  float overhead_share;
  uint64_t ring_bytes;
  uint32_t first_gate;
  bool profiler_calls_gate;
  uint64_t region_range_hash;  // 0 if no range opens the region.
  bool graph_detail;
  bool always_flush;
  bool handle_signals;
  bool record_runtime_calls;
  bool record_driver_calls;
  CounterSet counters;
  std::array<char, 1024> counter_kernels;
  uint64_t counter_launch;

  bool names_frame(std::string_view domain, std::string_view range) const;
  // A daemon may come and go; the collector of `jetprof run`, on an abstract socket, does not.
  bool for_daemon() const { return socket[0] != '@'; }
};

Settings read_settings();

}  // namespace jetprof::agent
