#pragma once

// --graph-detail: in which ranges each node of a graph was captured.

#include <pthread.h>

#include "agent/range_lists.h"
#include "cupti/functions.h"
#include "model/api_calls.h"

namespace jetprof::agent {

// Lives in zeroed memory.
class GraphDetail {
 public:
  void attach(Session& session, const cupti::Functions& cupti, CUpti_SubscriberHandle subscriber);

  static bool follows(CallClass kind) {
    return kind == CallClass::kInstantiateGraph || kind == CallClass::kUpdateGraph;
  }
  static void enter();
  // `arguments` is null for a call that failed.
  void leave(CallClass kind, const uint64_t* arguments);
  void on_node(CUpti_CallbackId id, const CUpti_GraphData& data);

  // Whether a launch's nodes go to the collector: a graph's first, then ever fewer, down to one in
  // 64. On one thread at a time.
  bool draws_launch(uint32_t graph);
  std::span<const ring::NameRef> ranges_of(uint64_t node);

 private:
  static constexpr size_t kWays = 4;
  static constexpr size_t kSets = 32768;

  // Its id is its graph's, then a count from 0. Records can come after a node's end, so it stays
  // until its place is needed.
  struct Node {
    uint64_t id;
    uint32_t used;
    RangeListId ranges;
  };

  void follow_update(const uint64_t* arguments);
  // With `add`, never null.
  Node* find(uint64_t id, bool add = false);
  bool copy(uint64_t from, uint64_t to);

  Session* session_;
  const cupti::Functions* cupti_;
  uint64_t draws_;
  std::array<uint8_t, 4096> launches_;  // By graph.

  pthread_mutex_t nodes_lock_;
  uint32_t uses_;
  std::array<std::array<Node, kWays>, kSets> nodes_;
};

}  // namespace jetprof::agent
