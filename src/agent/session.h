#pragma once

#include "agent/offer.h"
#include "agent/settings.h"
#include "agent/started_ranges.h"
#include "ring/name_store.h"
#include "ring/writer.h"

namespace jetprof::agent {

class LightLevel;
class Thread;
class Tracer;

// All that the agent holds for one process. A child of fork starts a new one when it first needs
// one. Lives in zeroed memory and is never destroyed.
struct Session {
  bool is_recording() const { return control->gate.load(std::memory_order_relaxed) == 0; }
  uint64_t now_ticks() const { return ring::read_ticks(tick_source); }
  void count_dropped(uint64_t events) const {
    control->dropped.fetch_add(events, std::memory_order_relaxed);
  }

  // Tells the collector whether GPU work is seen, or why not.
  void publish(GpuStatus status, std::string_view detail) const;

  ring::Segment* segment;
  ring::Control* control;
  ring::Trailer* trailer;
  ring::TickSource tick_source;
  Settings settings;

  std::array<ring::RingWriter, ring::kRings> writers;
  // A thread ring is held for a thread's life; the shared ring for one record.
  alignas(ring::kLineBytes) std::array<std::atomic<bool>, ring::kRings> ring_held;
  std::atomic<uint32_t> open_region_ranges;

  std::atomic<Thread*> threads;  // A list that only grows.
  std::atomic<Tracer*> tracer;   // Null until CUPTI has started, and in a child of fork.
  std::atomic<LightLevel*> light;
  std::atomic<bool> has_ranges;  // The program has named one.
  alignas(ring::kLineBytes) std::atomic<uint32_t> frames_begun;

  Offer offer;
  std::atomic<bool> keeper_started;

  alignas(ring::kLineBytes) ring::NameStore names;
  StartedRanges started;
};

// Whether the environment asks for this process to be profiled. Quick, and starts nothing.
bool is_asked_to_profile();
// Starts the session if there is none. Null if this process is not to be profiled, or cannot be.
Session* open_session();
// Null if none has been started.
Session* current_session();

// Flushes CUPTI for the last time and marks the exit as clean. It must run before CUPTI's own exit
// handlers, so it is registered again once CUPTI has started.
void finish_at_exit();

}  // namespace jetprof::agent
