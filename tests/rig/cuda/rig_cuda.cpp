#include "rig/cuda/rig_cuda.h"

#include <array>
#include <string>
#include <utility>

#include "model/events.h"
#include "rig/cuda/driver.h"

using jetprof::MemoryKind;
using jetprof::rig::Driver;

namespace {

constexpr uint32_t kHostToDevice = 1, kDeviceToHost = 2;

uint32_t memory_kind(bool on_host) {
  return static_cast<uint32_t>(on_host ? MemoryKind::kPinned : MemoryKind::kDevice);
}

}  // namespace

void rig_launch_kernel(const char* name, int64_t duration_ns, uint32_t stream) {
  const RigWork work = jetprof::rig::kernel_work(name, duration_ns, stream);
  Driver::get().call("cudaLaunchKernel", {&work, 1});
}

void rig_memcpy(uint32_t copy_kind, uint64_t bytes, int64_t duration_ns, uint32_t stream) {
  const RigWork work = {.kind = kRigMemcpy,
                        .duration_ns = duration_ns,
                        .stream = stream,
                        .bytes = bytes,
                        .copy_kind = copy_kind,
                        .source_kind = memory_kind(copy_kind == kHostToDevice),
                        .destination_kind = memory_kind(copy_kind == kDeviceToHost)};
  Driver::get().call("cudaMemcpyAsync", {&work, 1});
}

void rig_memset(uint64_t bytes, int64_t duration_ns, uint32_t stream) {
  const RigWork work = {.kind = kRigMemset,
                        .duration_ns = duration_ns,
                        .stream = stream,
                        .bytes = bytes,
                        .source_kind = memory_kind(false)};
  Driver::get().call("cudaMemsetAsync", {&work, 1});
}

void rig_launch_graph(const char* name, uint32_t nodes, int64_t node_ns, uint32_t stream) {
  RigWork node = jetprof::rig::kernel_work(name, node_ns, stream);
  node.in_graph = 1;
  Driver::get().call("cudaGraphLaunch", std::vector<RigWork>(nodes, node));
}

struct RigGraph {
  struct Node {
    std::string name;  // Empty for a copy.
    int64_t duration_ns = 0;
  };
  uint64_t id = 0;
  std::vector<Node> nodes;
  uint32_t instantiated_with = 0;
};

namespace {

std::atomic<uint64_t> graph_count = 1;
thread_local RigGraph capture;

RigGraph end_capture() {
  Driver::get().call("cudaStreamEndCapture");
  return std::exchange(capture, {});
}

// Inside a call.
RigGraph clone(const RigGraph& original) {
  RigGraph copy{++graph_count, original.nodes};
  for (uint64_t i = 0; Driver::get().tools() != nullptr && i < copy.nodes.size(); ++i) {
    Driver::get().tools()->node_created(copy.id << 32 | i, original.id << 32 | i);
  }
  return copy;
}

}  // namespace

void rig_capture_kernel(const char* name, int64_t duration_ns) {
  Driver& driver = Driver::get();
  if (capture.id == 0) {
    driver.call("cudaStreamBeginCapture");
    capture.id = ++graph_count;
  }
  driver.begin_call(*name != 0 ? "cudaLaunchKernel" : "cudaMemcpyAsync");
  if (auto* tools = driver.tools()) tools->node_created(capture.id << 32 | capture.nodes.size(), 0);
  capture.nodes.push_back({name, duration_ns});
  driver.end_call();
}

RigGraph* rig_instantiate_capture() {
  Driver& driver = Driver::get();
  const RigGraph cloned = clone(end_capture());
  driver.begin_call("cudaGraphInstantiate");
  auto* graph = new RigGraph(clone(cloned));
  if (auto* tools = driver.tools()) graph->instantiated_with = tools->graph_instantiated();
  driver.end_call();
  return graph;
}

void rig_update_graph(RigGraph* graph) {
  RigGraph newer = end_capture();
  const std::array arguments = {graph->id, newer.id};
  Driver::get().begin_call("cudaGraphExecUpdate", {}, true, arguments.data());
  graph->nodes = std::move(newer.nodes);
  Driver::get().end_call();
}

RigGraph* rig_instantiate_graph(const char* name, uint32_t nodes, int64_t node_ns,
                                int64_t copy_ns) {
  if (copy_ns != 0) rig_capture_kernel("", copy_ns);
  for (uint32_t i = 0; i < nodes; ++i) rig_capture_kernel(name, node_ns);
  return rig_instantiate_capture();
}

void rig_launch_instantiated(const RigGraph* graph, uint32_t stream) {
  std::vector<RigWork> nodes;
  for (const auto& [name, ns] : graph->nodes) {
    RigWork node = name.empty() ? RigWork{.kind = kRigMemcpy,
                                          .duration_ns = ns,
                                          .stream = stream,
                                          .copy_kind = kHostToDevice}
                                : jetprof::rig::kernel_work(name.c_str(), ns, stream);
    node.in_graph = static_cast<uint32_t>(graph->id);
    node.node = static_cast<uint32_t>(nodes.size());
    nodes.push_back(node);
  }
  Driver& driver = Driver::get();
  const bool traced =
      driver.tools() != nullptr && driver.tools()->graph_launching(graph->instantiated_with);
  driver.begin_call("cudaGraphLaunch", nodes, traced, &graph->id);
  driver.end_call();
}

void rig_destroy_graph(RigGraph* graph) {
  Driver::get().call("cudaGraphExecDestroy");
  if (auto* tools = Driver::get().tools()) tools->graph_destroyed(graph->instantiated_with);
  delete graph;
}

void rig_fault() {
  if (auto* tools = Driver::get().tools()) tools->kernel_faulted();
}

void rig_call(const char* name, int64_t busy_ns) {
  Driver::get().begin_call(name);
  jetprof::rig::wait_until(jetprof::monotonic_ns() + busy_ns);
  Driver::get().end_call();
}

void rig_synchronize() { Driver::get().synchronise("cudaDeviceSynchronize"); }
void rig_profiler_start() { Driver::get().call("cudaProfilerStart"); }
void rig_profiler_stop() { Driver::get().call("cudaProfilerStop"); }
void rig_device_reset() { Driver::get().synchronise("cudaDeviceReset"); }
void rig_unload_modules() { Driver::get().unload_modules(); }

void rig_begin_call(const char* name, const RigWork* work, uint32_t count) {
  Driver::get().begin_call(name, {work, count});
}
void rig_end_call() { Driver::get().end_call(); }

extern "C" [[gnu::visibility("default")]] void rig_attach_tools(jetprof::rig::Tools* tools) {
  Driver::get().attach(tools);
}
