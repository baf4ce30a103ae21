#pragma once

// What test programs call in the stand-in driver, libcuda.so.1, where a real program would call the
// CUDA runtime. Plain C, so that Python's ctypes can call it too.
//
// The first call starts CUDA, which loads $CUDA_INJECTION64_PATH. GPU work is asynchronous: a
// launch returns at once, and the work takes its duration in real time, after earlier work on its
// stream. A runtime call has the matching driver call inside it, with the same correlation id.
//
// The library also has part of the real API: see driver_api.cpp and streams.cpp.

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

void rig_launch_kernel(const char* name, int64_t duration_ns, uint32_t stream);
// `copy_kind` is a CUpti_ActivityMemcpyKind: 1 is host to device, 2 is back.
void rig_memcpy(uint32_t copy_kind, uint64_t bytes, int64_t duration_ns, uint32_t stream);
void rig_memset(uint64_t bytes, int64_t duration_ns, uint32_t stream);
// A graph of `nodes` kernels with one name, which run back to back.
void rig_launch_graph(const char* name, uint32_t nodes, int64_t node_ns, uint32_t stream);

// The same graph, perhaps after a copy of `copy_ns`, made by stream capture and launched later.
struct RigGraph;
struct RigGraph* rig_instantiate_graph(const char* name, uint32_t nodes, int64_t node_ns,
                                       int64_t copy_ns);
// Adds a kernel to this thread's capture. The next two end that: one clones the graph and
// instantiates the clone, and the other updates an instance with it.
void rig_capture_kernel(const char* name, int64_t duration_ns);
struct RigGraph* rig_instantiate_capture(void);
void rig_update_graph(struct RigGraph* graph);
void rig_launch_instantiated(const struct RigGraph* graph, uint32_t stream);
void rig_destroy_graph(struct RigGraph* graph);
// A kernel has used an illegal address.
void rig_fault(void);

// Any call that launches nothing, such as "cudaMalloc" or "cuProfilerStart". It takes `busy_ns`.
void rig_call(const char* name, int64_t busy_ns);
void rig_synchronize(void);     // cudaDeviceSynchronize
void rig_profiler_start(void);  // cudaProfilerStart
void rig_profiler_stop(void);   // cudaProfilerStop
void rig_device_reset(void);    // cudaDeviceReset
// cuModuleUnload, after which new kernel names get the memory of the old ones.
void rig_unload_modules(void);

enum RigWorkKind { kRigKernel, kRigMemcpy, kRigMemset };

struct RigWork {
  enum RigWorkKind kind;
  const char* name;  // Kernels. Copied during the call.
  int64_t duration_ns;
  uint32_t stream;
  uint32_t in_graph;  // Not 0: the id of the graph that this is a node of.

  uint32_t grid[3], block[3];
  uint32_t registers_per_thread, static_shared_bytes, dynamic_shared_bytes;

  uint64_t bytes;
  uint32_t copy_kind, source_kind, destination_kind;  // CUPTI's values. A memset has a source.

  // With a gate, the work ignores its stream and is not waited for by any call. It starts
  // `after_gate_ns` after the CLOCK_MONOTONIC time that the program stores there, atomically and
  // perhaps later. The gate holds 0 until then, and lives as long as the process.
  const int64_t* gate_ns;
  int64_t after_gate_ns;

  uint32_t node;  // Its place in its graph.
};

// Any call, in two halves, with the work that it launches. With no name, CUPTI sees only the work.
void rig_begin_call(const char* name, const struct RigWork* work, uint32_t count);
void rig_end_call(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
