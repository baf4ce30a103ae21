#pragma once

#include "agent/activities.h"
#include "agent/api_calls.h"
#include "agent/counters.h"
#include "agent/launch_audit.h"

namespace jetprof::agent {

// CUPTI's life in this process. Lives in zeroed memory. It never calls cuptiFinalize, which can
// crash, and never enables unified-memory profiling.
//
// CUPTI crashes a program whose graph was instantiated with graph tracing off and is launched with
// it on. Before 12.1 it loses the nodes of a graph that was instantiated with kernel tracing off.
// So graph tracing is on from before the first context, and from a program's first graph on,
// nothing is switched off: a pause then only leaves the work out by its launch.
//
// For --graph-detail, graph tracing is never on. Switching it for single launches does not do: once
// 13.0 has traced a graph's nodes, each later launch of it is slower, and writes its end over that
// of the first node.
class Tracer {
 public:
  // Starts CUPTI, or publishes why it cannot.
  static void start(Session& session);

  // On the keeper's thread: follows the gate and, if `flush`, asks for the finished buffers.
  void run_round(bool flush);
  // The process may be about to end without its exit handlers.
  void flush_for_end();
  // At exit.
  void finish();

  // False if the GPU still has work of this process after that long.
  bool wait_for_gpu(int64_t patience_ns);

 private:
  struct Outcome;

  // In tracer_start.cpp.
  Outcome connect(Session& session);
  Outcome refusal(const char* step, CUptiResult result) const;
  void cap_cuptis_memory();

  static void on_callback(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const void* data);
  static void on_request(uint8_t** buffer, size_t* bytes, size_t* max_records);
  static void on_complete(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t valid_bytes);
  void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data);
  void keep_tracing_on();
  void follow_gate();
  void wait_for_queued_graphs();
  void unblock(bool little_in_flight);

  CUptiResult set_tracing(bool on);
  bool may_flush() const;
  bool has_stopped();
  bool is_blocked(bool little_in_flight) const;
  int64_t flush(CUpti_ActivityFlag flag);
  void flush_finished_work(int64_t patience_ns);
  void flush_and_settle();
  void take_for_last_flush();

  cupti::Functions cupti_;
  Session* session_;
  CUpti_SubscriberHandle subscriber_;
  uint32_t version_;
  GraphDetail* graph_detail_;
  bool traces_whole_graphs_;
  pthread_mutex_t switch_lock_;
  bool tracing_;
  std::atomic<bool> stays_on_;
  bool paused_;
  bool stopped_;
  // Taken by the keeper for each round and by finish() for good, so that nothing of ours is inside
  // CUPTI while it is torn down.
  std::atomic<bool> busy_;
  std::atomic<bool> finished_;
  std::atomic<bool> forcing_;
  std::atomic<int64_t> unblock_again_ns_;
  LaunchAudit audit_;
  ApiCalls calls_;
  Counters* counters_;  // Null without --metrics.
  Activities activities_;
  LaunchTable launches_;
};

// Null in a child of fork, where CUPTI's worker thread is gone and any call into it may hang.
inline Tracer* the_tracer() {
  Session* session = current_session();
  return session != nullptr ? session->tracer.load(std::memory_order_acquire) : nullptr;
}

}  // namespace jetprof::agent
