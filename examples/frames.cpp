// A frame loop that tells a profiler what a frame is, and where the warm-up ends.
// NVTX and cudaProfilerStart are NVIDIA's own API: nothing of jetprof is included or linked.
//
//   nvcc frames.cpp -o frames -ldl
//   jetprof run --sudo --profile-from-start off --frame frame -- ./frames

#include <cuda_profiler_api.h>
#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>

constexpr size_t kImageBytes = 1920 * 1080 * 3;

void process_frame(void* image) {
  nvtxRangePushA("frame");

  // GPU work belongs to the ranges that are open when it is launched, whenever it runs.
  nvtxRangePushA("clear");
  cudaMemsetAsync(image, 0, kImageBytes);  // Your kernels, or TensorRT's enqueueV3.
  nvtxRangePop();

  cudaDeviceSynchronize();
  nvtxRangePop();
}

int main() {
  void* image = nullptr;
  if (cudaMalloc(&image, kImageBytes) != cudaSuccess) {
    std::fputs("There is no usable GPU.\n", stderr);
    return 1;
  }
  for (int i = 0; i < 10; ++i) process_frame(image);

  cudaProfilerStart();
  for (int i = 0; i < 100; ++i) process_frame(image);
  cudaProfilerStop();
}
