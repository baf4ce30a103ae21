#pragma once

#include "agent/launch_table.h"
#include "agent/session.h"
#include "cupti/calls.h"
#include "cupti/functions.h"

namespace jetprof::agent {

// Times CUDA calls by CUPTI's callbacks, and notes each launch. Lives in zeroed memory.
class ApiCalls {
 public:
  void attach(Session& session, const cupti::Functions& cupti, LaunchTable& launches);

  // Switches on, or off, the callbacks that the --collect level needs.
  void subscribe(CUpti_SubscriberHandle subscriber, bool on);

  // True if the program is about to reset the device, which discards what CUPTI still holds.
  bool on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                   const CUpti_CallbackData& data);

 private:
  static constexpr uint32_t kIdsPerDomain = 2048;  // 13.0 has 807 driver calls.

  struct Call {
    const char* name;  // CUPTI's own, static; null if there is no such call.
    std::atomic<ring::NameRef> ref;
    cupti::CallClass kind;
  };

  static uint32_t index_of(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return (domain == CUPTI_CB_DOMAIN_RUNTIME_API ? kIdsPerDomain : 0) + id;
  }
  void enter(Thread& thread, uint32_t index, uint32_t correlation);
  void leave(Thread& thread, uint32_t index);
  void note_launch(Thread& thread, uint32_t correlation);

  Session* session_;
  const cupti::Functions* cupti_;
  LaunchTable* launches_;
  std::atomic<uint32_t> subscription_;
  std::array<Call, size_t{2} * kIdsPerDomain> calls_;
};

}  // namespace jetprof::agent
