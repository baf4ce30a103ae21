#include "rig/cuda/rig_cuda.h"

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
