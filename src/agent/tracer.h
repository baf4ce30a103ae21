#pragma once

#include "agent/activities.h"
#include "agent/api_calls.h"

namespace jetprof::agent {

// CUPTI's life in this process. Lives in zeroed memory. It never calls cuptiFinalize, which can
// crash, and never enables unified-memory profiling.
class Tracer {
 public:
  // Starts CUPTI, or publishes why it cannot.
  static void start(Session& session);

  // On the keeper's thread: follows the gate and, if `flush`, asks for the finished buffers.
  void tend(bool flush);
  // At exit.
  void finish();

 private:
  struct Outcome;

  Outcome connect(Session& session);
  Outcome refusal(const char* step, CUptiResult result) const;
  void cap_cuptis_memory();
  CUptiResult set_tracing(bool on);
  void flush(CUpti_ActivityFlag flag);
  void flush_before_reset();

  cupti::Functions cupti_;
  Session* session_;
  CUpti_SubscriberHandle subscriber_;
  uint32_t version_;
  bool tracing_;
  // Taken by the keeper for each round and by finish() for good, so that nothing of ours is inside
  // CUPTI while it is torn down.
  std::atomic<bool> busy_;
  std::atomic<bool> finished_;
  ApiCalls calls_;
  Activities activities_;
  LaunchTable launches_;
};

}  // namespace jetprof::agent
