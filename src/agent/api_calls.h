#pragma once

#include "agent/gpu_memory.h"
#include "agent/graph_detail.h"
#include "agent/launch_table.h"
#include "agent/session.h"
#include "cupti/functions.h"
#include "model/api_calls.h"

namespace jetprof::agent {

// Times CUDA calls by CUPTI's callbacks, and notes each launch. Lives in zeroed memory.
class ApiCalls {
 public:
  void attach(Session& session, const cupti::Functions& cupti, LaunchTable& launches,
              GraphDetail* graph_detail);

  // The callbacks that the --collect level needs. They stay on through a pause: one that is
  // switched in mid-call makes 13.0 repeat correlation ids.
  void subscribe(CUpti_SubscriberHandle subscriber, bool on);
  // False if CUPTI has forgotten the subscription, as when another tool finalizes it.
  bool is_subscribed(CUpti_SubscriberHandle subscriber) const;
  // Whether CUPTI now owes a record for each launch.
  void await_records(bool on);
  bool is_capturing() const { return open_captures_.load() != 0; }

  enum class Event : uint8_t {
    kNone,
    kResetComing,  // It discards what CUPTI still holds.
    kGraphComing,
    kCallEnded,
    kWaitEnded,  // Little work is in flight.
  };
  Event on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                    const CUpti_CallbackData& data);

 private:
  static constexpr uint32_t kIdsPerDomain = 2048;  // 13.0 has 807 driver calls.

  struct Call {
    const char* name;  // CUPTI's own, static; null if there is no such call.
    std::atomic<ring::NameRef> ref;
    CallClass kind;
    MemoryCall memory;
    bool has_follower;  // Its arguments matter.
  };

  static uint32_t index_of(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return (domain == CUPTI_CB_DOMAIN_RUNTIME_API ? kIdsPerDomain : 0) + id;
  }
  void enter(Thread& thread, uint32_t index, uint32_t correlation);
  void leave(Thread& thread, uint32_t index, const CUpti_CallbackData& data);
  [[gnu::noinline]] void follow(Thread& thread, const Call& call, const CUpti_CallbackData& data);
  void count_capture(CallClass kind, int result);
  void note_launch(Thread& thread, uint32_t correlation);

  Session* session_;
  const cupti::Functions* cupti_;
  LaunchTable* launches_;
  GraphDetail* graph_detail_;  // Null unless it was asked for.
  // As 11.8 does under a later runtime, CUPTI gives all calls of a thread one correlation id.
  std::atomic<bool> ids_repeat_;
  std::atomic<bool> awaiting_records_;
  std::atomic<uint32_t> open_captures_;  // A launch into a capturing stream runs nothing.
  std::array<Call, size_t{2} * kIdsPerDomain> calls_;
};

}  // namespace jetprof::agent
