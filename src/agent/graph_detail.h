#pragma once

// --graph-detail: chooses the launches that are traced node by node, and knows in which ranges each
// node was captured.
//
// CUPTI gives node records while its graph tracing is off, and crashes on a graph that was
// instantiated then. So it is off only inside one launch call, while no other thread is in a call
// on a graph. One that comes meanwhile waits for that launch, or switches it back on itself.

#include <pthread.h>

#include "agent/range_lists.h"
#include "cupti/functions.h"
#include "model/api_calls.h"

namespace jetprof::agent {

// Draws a graph's first launch, then ever fewer, down to one in 64. Lives in zeroed memory.
class GraphDraws {
 public:
  bool draws(uint64_t graph) {
    uint8_t& launches = launches_[ring::mix(graph, 0) % launches_.size()];
    if (launches < kLaunchesPerDraw) ++launches;
    return ring::mix(++count_, graph) % launches == 0;
  }

 private:
  static constexpr uint8_t kLaunchesPerDraw = 64;

  uint64_t count_;
  std::array<uint8_t, 4096> launches_;
};

// Lives in zeroed memory.
class GraphDetail {
 public:
  // Unless it `switches`, CUPTI gives nodes all the time.
  void attach(Session& session, const cupti::Functions& cupti, CUpti_SubscriberHandle subscriber,
              bool switches);
  bool switches() const { return switches_; }

  static bool follows(CallClass kind) {
    return kind == CallClass::kGraphLaunch || kind == CallClass::kInstantiateGraph ||
           kind == CallClass::kUpdateGraph;
  }
  // `arguments` may be null, and is for a call that failed.
  void enter(CallClass kind, const uint64_t* arguments);
  void leave(CallClass kind, const uint64_t* arguments);
  void on_node(CUpti_CallbackId id, const CUpti_GraphData& data);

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

  void switch_back_on();
  void follow_update(const uint64_t* arguments);
  // With `add`, never null.
  Node* find(uint64_t id, bool add = false);
  bool copy(uint64_t from, uint64_t to);

  Session* session_;
  const cupti::Functions* cupti_;
  bool switches_;

  pthread_mutex_t switch_lock_;
  std::atomic<bool> is_off_;
  uint32_t open_calls_;
  GraphDraws draws_;

  pthread_mutex_t nodes_lock_;
  uint32_t uses_;
  std::array<std::array<Node, kWays>, kSets> nodes_;
};

}  // namespace jetprof::agent
