#include "agent/graph_detail.h"

#include <algorithm>
#include <bit>

#include "agent/guest.h"
#include "agent/thread.h"

namespace jetprof::agent {
namespace {

constexpr uint8_t kLaunchesPerDraw = 64;
constexpr uint32_t kMostMissingNodes = 64;

// A runtime's call has the driver's inside.
thread_local uint32_t graph_call_depth = 0;

}  // namespace

void GraphDetail::attach(Session& session, const cupti::Functions& cupti,
                         CUpti_SubscriberHandle subscriber) {
  session_ = &session;
  cupti_ = &cupti;
  for (const auto id :
       {CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED}) {
    cupti.enable_callback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
  }
}

void GraphDetail::enter() { ++graph_call_depth; }

void GraphDetail::leave(CallClass kind, const uint64_t* arguments) {
  if (graph_call_depth == 0 || --graph_call_depth != 0) return;
  if (kind == CallClass::kUpdateGraph && arguments != nullptr) follow_update(arguments);
}

bool GraphDetail::draws_launch(uint32_t graph) {
  uint8_t& launches = launches_[graph % launches_.size()];
  if (launches < kLaunchesPerDraw) ++launches;
  return ring::mix(++draws_, graph) % launches == 0;
}

GraphDetail::Node* GraphDetail::find(uint64_t id, bool add) {
  // A graph's nodes lie side by side, so that a small graph touches few pages.
  auto& set = nodes_[(ring::mix(id >> 32, 0) + static_cast<uint32_t>(id)) % kSets];
  Node* node = std::ranges::find(set, id, &Node::id);
  if (node == set.end()) {
    if (!add) return nullptr;
    node = std::ranges::max_element(set, {}, [&](const Node& each) { return uses_ - each.used; });
    node->id = id;
  }
  node->used = ++uses_;
  return node;
}

bool GraphDetail::copy(uint64_t from, uint64_t to) {
  const Node* original = find(from);
  if (original == nullptr) return false;
  const RangeListId ranges = original->ranges;
  find(to, true)->ranges = ranges;
  return true;
}

// A clone is first reported as created. Instantiating clones too, and adds nodes of CUPTI's own.
void GraphDetail::on_node(CUpti_CallbackId id, const CUpti_GraphData& data) {
  uint64_t node = 0;
  uint64_t original = 0;
  if (cupti_->get_node_id == nullptr || cupti_->get_node_id(data.node, &node) != CUPTI_SUCCESS) {
    return;
  }
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
    if (cupti_->get_node_id(data.originalNode, &original) != CUPTI_SUCCESS) return;
    const RangeListId unknown = unknown_ranges(*session_);
    const Locked locked(nodes_lock_);
    if (!copy(original, node)) find(node, true)->ranges = unknown;
  } else if (Thread* thread = Thread::current(); thread != nullptr && graph_call_depth == 0) {
    const RangeListId ranges = keep_ranges(thread->open_ranges(), *session_);
    const Locked locked(nodes_lock_);
    find(node, true)->ranges = ranges;
  }
}

// CUPTI says nothing of an update. The driver pairs the nodes in the order of their making.
void GraphDetail::follow_update(const uint64_t* arguments) {
  uint32_t to = 0;
  uint32_t from = 0;
  if (cupti_->get_graph_exec_id == nullptr || cupti_->get_graph_id == nullptr ||
      cupti_->get_graph_exec_id(std::bit_cast<CUgraphExec>(arguments[0]), &to) != CUPTI_SUCCESS ||
      cupti_->get_graph_id(std::bit_cast<CUgraph>(arguments[1]), &from) != CUPTI_SUCCESS) {
    return;
  }
  const Locked locked(nodes_lock_);
  for (uint32_t i = 0, paired = 0; i - paired < kMostMissingNodes; ++i) {
    if (copy(uint64_t{from} << 32 | i, uint64_t{to} << 32 | paired)) ++paired;
  }
}

std::span<const ring::NameRef> GraphDetail::ranges_of(uint64_t node) {
  {
    const Locked locked(nodes_lock_);
    if (const Node* found = find(node)) return kept_ranges(found->ranges);
  }
  return kept_ranges(unknown_ranges(*session_));
}

}  // namespace jetprof::agent
