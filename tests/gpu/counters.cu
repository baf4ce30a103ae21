// Kernels with known counters, for counter_tests.py. usage: counters STEP...

#include <cuda_runtime.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

constexpr size_t kBytes = size_t{1} << 28;
constexpr int kSide = 4096, kTile = 16;

extern "C" {

__global__ void copy(const float4* from, float4* to) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  to[i] = from[i];
}

// It reads far more than a cache holds, so that its bytes are its own.
__global__ void one_warp(const float4* from, float4* to) {
  float sum = 0;
#pragma unroll 16
  for (size_t i = threadIdx.x; i < kBytes / sizeof(float4); i += 32) sum += from[i].x;
  to[threadIdx.x].x = sum;
}

__global__ void product(const float* a, const float* b, float* c) {
  __shared__ float of_a[kTile][kTile], of_b[kTile][kTile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int column = blockIdx.x * kTile + x, row = blockIdx.y * kTile + y;
  float sum = 0;
  for (int first = 0; first < kSide; first += kTile) {
    of_a[y][x] = a[row * kSide + first + x];
    of_b[y][x] = b[(first + y) * kSide + column];
    __syncthreads();
    for (int k = 0; k < kTile; ++k) sum += of_a[y][k] * of_b[k][x];
    __syncthreads();
  }
  c[row * kSide + column] = sum;
}

__global__ void arithmetic(float* to) {
  float a = threadIdx.x, b = blockIdx.x;
  for (int i = 0; i < 4096; ++i) a = a * 0.5F + 1, b = b * 0.25F + 1;
  if (a == -b) *to = a;
}

__global__ void empty() {}

__global__ void endless(const volatile int* stop) {
  while (*stop == 0) {
  }
}

}  // extern "C"

void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::printf("%s\n", cudaGetErrorName(result));
  std::exit(1);
}

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

void known_kernels() {
  float4 *from = nullptr, *to = nullptr;
  check(cudaMalloc(&from, 4 * kBytes));
  check(cudaMalloc(&to, 4 * kBytes));
  float* matrices = &from->x;
  for (int i = 0; i < 2; ++i) {
    copy<<<4 * kBytes / sizeof(float4) / 256, 256>>>(from, to);
    arithmetic<<<8192, 256>>>(&to->x);
    product<<<dim3(kSide / kTile, kSide / kTile), dim3(kTile, kTile)>>>(
        matrices, matrices + kSide * kSide, &to->x);
    one_warp<<<1, 32>>>(from + kBytes / sizeof(float4), to);
  }
}

void beside_a_busy_thread() {
  std::atomic<bool> done{false};
  std::thread other([&] {
    const cudaStream_t stream = new_stream();
    while (!done) {
      arithmetic<<<1024, 256, 0, stream>>>(nullptr);
      check(cudaStreamSynchronize(stream));
    }
  });
  const cudaStream_t stream = new_stream();
  for (int i = 0; i < 30; ++i) {
    usleep(1000);
    empty<<<1, 32, 0, stream>>>();
  }
  done = true;
  other.join();
}

void as_a_graph() {
  const cudaStream_t stream = new_stream();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t ready = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  empty<<<1, 32, 0, stream>>>();
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiateWithFlags(&ready, graph, 0));
  check(cudaGraphLaunch(ready, stream));
}

void beside_an_endless_kernel() {
  int* stop = nullptr;
  check(cudaHostAlloc(&stop, sizeof(int), cudaHostAllocMapped));
  *stop = 0;
  // Loading it later would wait for the other.
  cudaFuncAttributes attributes;
  check(cudaFuncGetAttributes(&attributes, empty));
  const cudaStream_t stream = new_stream();
  endless<<<1, 1, 0, new_stream()>>>(stop);
  for (int i = 0; i < 9; ++i) empty<<<1, 32, 0, stream>>>();
  *stop = 1;
}

void print_launch_us(const char* label, int launches) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < launches; ++i) empty<<<1, 32>>>();
  check(cudaDeviceSynchronize());
  const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
  std::printf("%s %.1f\n", label, took.count() / launches);
}

void print_cost() {
  check(cudaFree(nullptr));
  print_launch_us("first_us", 1);
  print_launch_us("second_us", 1);
  print_launch_us("warming_us", 1000);
  print_launch_us("later_us", 20000);
  long all = 0, resident = 0;
  std::FILE* statm = std::fopen("/proc/self/statm", "r");
  if (std::fscanf(statm, "%ld %ld", &all, &resident) != 2) std::exit(1);
  size_t free_bytes = 0, all_bytes = 0;
  check(cudaMemGetInfo(&free_bytes, &all_bytes));
  std::printf("resident_mb %ld\ngpu_mb %zu\n", resident * getpagesize() >> 20,
              (all_bytes - free_bytes) >> 20);
}

// Keeps the GPU busy, with 1 GiB, until the file `go` exists.
void hold() {
  float* memory = nullptr;
  check(cudaMalloc(&memory, 4 * kBytes));
  for (int i = 0; access("go", F_OK) != 0; ++i) {
    arithmetic<<<1 << 18, 256>>>(memory);
    check(cudaDeviceSynchronize());
    if (i == 0) std::puts("holding"), std::fflush(stdout);
  }
}

int main(int count, char** steps) {
  for (int i = 1; i < count; ++i) {
    const std::string step = steps[i];
    if (step == "known") known_kernels();
    if (step == "thread") beside_a_busy_thread();
    if (step == "graph") as_a_graph();
    if (step == "endless") beside_an_endless_kernel();
    if (step == "cost") print_cost();
    if (step == "hold") hold();
    if (step == "empty") empty<<<1, 32>>>();
    if (step == "reset") check(cudaDeviceReset());
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
  }
}
