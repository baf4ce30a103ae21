// The CUDA runtime calls that the example makes, on the stand-in driver.

#include <cuda_profiler_api.h>
#include <cuda_runtime_api.h>

#include "rig/cuda/rig_cuda.h"

cudaError_t cudaMalloc(void** pointer, size_t /*size*/) {
  rig_call("cudaMalloc", 0);
  *pointer = nullptr;
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* /*pointer*/, int /*value*/, size_t count, cudaStream_t) {
  rig_memset(count, /*duration_ns=*/250'000, /*stream=*/7);
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  rig_synchronize();
  return cudaSuccess;
}

cudaError_t cudaProfilerStart() {
  rig_profiler_start();
  return cudaSuccess;
}

cudaError_t cudaProfilerStop() {
  rig_profiler_stop();
  return cudaSuccess;
}
