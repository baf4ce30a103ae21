#pragma once

// `--collect light`: counts the driver's calls as they pass, and times a sample of the work.
//
//   program -> libjetprof-light.so -> hook -> Light::on_call -> Caller -> the driver
//
// A Caller writes a LaunchRecord or a RepeatRecord for each operation, and puts events around a
// few. The keeper turns those into TimingRecords, from which the collector estimates the rest.

#include "agent/inheritance.h"
#include "agent/light_level.h"
#include "driver/budget.h"
#include "driver/frame_end.h"
#include "driver/hook.h"

namespace jetprof::driver {

// Lives in zeroed memory, but for its table of virtual functions.
class Light final : public agent::LightLevel {
 public:
  static CUresult on_call(const Invocation& invocation);
  // The report is to name that call, as one whose work is in no figure.
  static void note_uncounted(const char* name);

  bool open_frame(agent::Thread& thread, uint32_t place, ring::NameRef name) override;
  uint8_t close_frame(agent::Thread& thread, uint32_t place, ring::NameRef token) override;
  void charge_frame(agent::Thread& thread, uint64_t ticks) override;
  int64_t run_round() override;
  void finish() override;

  // Numbers streams from 1, in the order of their first use.
  uint32_t number_of_stream(uint64_t key);

  // What each launch reads, in one cache line that no pointer leads to.
  struct alignas(64) Shared {
    std::atomic<Light*> light;  // Null before CUDA starts, and in a child of fork.
    ring::Control* control;
    std::atomic<uint32_t> open_captures;
    std::atomic<uint32_t> unloads;  // Of modules and contexts, whose handles may be reused.
  };
  static inline Shared shared;

  agent::Session* session;
  std::array<ring::NameRef, kDirections> copy_names;
  ring::NameRef memset_name, graph_name;
  alignas(ring::kLineBytes) Budget::Terms terms;
  alignas(ring::kLineBytes) agent::StreamOwners stream_owners;
  alignas(ring::kLineBytes) StreamChanges streams;
  EventPool events;

 private:
  static constexpr size_t kStreams = 1024;

  static void start();
  static CUresult follow(const Invocation& invocation, Light* light);

  CUresult follow_memory(const Invocation& invocation);

  std::atomic<bool> contexts_ended_;  // Since the last call on memory.
  int64_t busy_until_ns_;
  std::atomic<uint32_t> stream_count_;
  std::array<std::atomic<uint64_t>, kStreams> stream_keys_;
  std::array<std::atomic<uint32_t>, kStreams> stream_numbers_;
};

}  // namespace jetprof::driver
