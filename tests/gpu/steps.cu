// gpu-steps STEP...: a real CUDA program that does what its arguments say, so that a test knows
// every count. C++14 and CUDA 10.2 suffice, for a TX2's own nvcc.
//
//   kernels:N  copies:N  memsets:N   on the program's stream. The kernel is `tick`
//   spin:US                          one kernel, `spin`, of that length
//   threads:N                        16 threads, each with a stream and N kernels
//   helper:N  helper-apart:N         another thread launches N, on that stream or on its own
//   pipeline:N                       N frames, while another thread runs free on the same stream
//   resident  release                a kernel that runs, on its own stream, until it is released
//   instantiate  instantiate-copy    one more graph of three `node`s; the second starts with a copy
//   instantiate-large:N              one of N short `spin`s
//   graphs:N                         launches every graph N times
//   churn:FILE                       makes and launches graphs until the file exists
//   steady:FILE                      launches kernels and copies until the file exists
//   flood                            launches for ever
//   sync  reset  fault  start  stop  the last two are cudaProfilerStart and Stop
//   push:NAME  pop  payload:NAME     NVTX
//   forgetful:N                      N frames, of which every tenth lacks its pop
//   fork-race                        forks while another thread makes the first NVTX call
//   say:WORD  await:FILE  sleep:MS  raise:SIGNAL
//   chain                            handles SIGINT as rclcpp does; `until-handled` waits for it
//   cupti-disable  cupti-finalize    what another profiler in the process might do
//   default:N                        kernels on the default stream
//   dependent:N                      programmatic dependent launches of `node`
//   captures:N                       global captures, while another thread launches in frames
//   short-streams:N                  frames that each make, use and destroy a stream
//   enqueue:N  enqueue-default:N     frames that only queue 5 ms of work, on either stream
//   mix:N  tiny:N                    frames of 20 to 400 us kernels; of a hundred 3 us ones
//   late:gpu  late:sleep             60 frames, of which the 40th has a long kernel or a sleep
//   fork  memory                     a child that exits; prints the resident kB
//   turns                            for the benchmark: see turns.py
//
// inside_steps.cuh has more.

#include <cuda_profiler_api.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>
#if __has_include(<nvtx3/nvToolsExtPayload.h>)
#include <nvtx3/nvToolsExtPayload.h>
#endif

#include <atomic>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

__device__ void wait_us(unsigned long long duration_us) {
  unsigned long long start_ns = 0;
  unsigned long long now_ns = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start_ns));
  while (now_ns < start_ns + duration_us * 1000) {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now_ns));
  }
}

}  // namespace

extern "C" {
__global__ void tick() {}
__global__ void node() { wait_us(100); }
__global__ void spin(unsigned long long duration_us) { wait_us(duration_us); }
__global__ void spin_3() { wait_us(2); }
__global__ void spin_20() { wait_us(20); }
__global__ void spin_60() { wait_us(60); }
__global__ void spin_400() { wait_us(400); }
__global__ void rival() { wait_us(200); }
__global__ void resident(const volatile int* released) {
  while (*released == 0) wait_us(10);
}
__global__ void fault(int* nowhere) { *nowhere = 1; }
}

// CUPTI 11.8 needs a runtime of its own age, which lacks the two calls that nvcc 13 launches with.
#ifdef WITH_CUDA_11_RUNTIME
extern "C" cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* function) {
  *kernel = static_cast<cudaKernel_t>(const_cast<void*>(function));
  return cudaSuccess;
}
extern "C" cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block,
                                          void** arguments, size_t shared_bytes,
                                          cudaStream_t stream) {
  return cudaLaunchKernel(static_cast<const void*>(kernel), grid, block, arguments, shared_bytes,
                          stream);
}
#endif

namespace {

constexpr size_t kCopyBytes = 1 << 20;
constexpr size_t kGraphCopyBytes = 16 << 20;

void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "gpu-steps: %s\n", cudaGetErrorName(result));
  std::exit(3);
}

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

// What a reset takes away.
struct Gpu {
  cudaStream_t stream = nullptr;
  char* device = nullptr;
  char* host = nullptr;
  std::vector<cudaGraphExec_t> graphs;
} state;

Gpu& gpu() {
  if (state.stream == nullptr) {
    state.stream = new_stream();
    check(cudaMalloc(&state.device, kGraphCopyBytes));
    check(cudaHostAlloc(&state.host, kGraphCopyBytes, cudaHostAllocMapped));
    std::memset(state.host, 0, sizeof(int));
  }
  return state;
}

void launch(long count, cudaStream_t stream) {
  for (long i = 0; i < count; ++i) tick<<<1, 1, 0, stream>>>();
  check(cudaGetLastError());
}

void wait_for_stream() { check(cudaStreamSynchronize(gpu().stream)); }

void instantiate(bool with_copy, long spins = 0) {
  cudaStream_t stream = gpu().stream;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t ready = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  if (with_copy) {
    check(
        cudaMemcpyAsync(state.device, state.host, kGraphCopyBytes, cudaMemcpyHostToDevice, stream));
  }
  for (int i = 0; i < 3 && spins == 0; ++i) node<<<1, 1, 0, stream>>>();
  for (long i = 0; i < spins; ++i) spin<<<1, 1, 0, stream>>>(5);
  check(cudaStreamEndCapture(stream, &graph));
#ifdef WITH_CUDA_11_RUNTIME
  // The header's cudaGraphInstantiate has fewer arguments than that runtime's.
  check(cudaGraphInstantiateWithFlags(&ready, graph, 0));
#else
  check(cudaGraphInstantiate(&ready, graph, nullptr, nullptr, 0));
#endif
  check(cudaGraphDestroy(graph));
  state.graphs.push_back(ready);
}

void launch_graphs(long count) {
  for (cudaGraphExec_t graph : gpu().graphs) {
    for (long i = 0; i < count; ++i) check(cudaGraphLaunch(graph, state.stream));
  }
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

void churn(const std::string& until) {
  while (!exists(until)) {
    instantiate(false);
    launch_graphs(1);
    launch(10, state.stream);
    wait_for_stream();
    if (state.graphs.size() < 20) continue;
    check(cudaGraphExecDestroy(state.graphs.front()));
    state.graphs.erase(state.graphs.begin());
  }
}

void steady(const std::string& until) {
  while (!exists(until)) {
    launch(50, gpu().stream);
    check(cudaMemcpyAsync(state.device, state.host, 64, cudaMemcpyHostToDevice, state.stream));
    wait_for_stream();
  }
}

void on_threads(int threads, const std::function<void()>& body) {
  gpu();
  std::vector<std::thread> all;
  for (int i = 0; i < threads; ++i) all.emplace_back(body);
  for (std::thread& thread : all) thread.join();
}

void launch_apart(long count) {
  cudaStream_t stream = new_stream();
  launch(count, stream);
  check(cudaStreamSynchronize(stream));
}

void pipeline(long frames) {
  cudaStream_t stream = gpu().stream;
  std::atomic<bool> done{false};
  std::thread other([&] {
    for (; !done; usleep(500)) rival<<<1, 1, 0, stream>>>();
  });
  for (long i = 0; i < frames; ++i, usleep(2000)) {
    nvtxRangePushA("frame");
    spin<<<1, 1, 0, stream>>>(500);
    wait_for_stream();
    usleep(1000);
    nvtxRangePop();
  }
  done = true;
  other.join();
}

void forgetful(long frames) {
  for (long i = 0; i < frames; ++i) {
    nvtxRangePushA("frame");
    if (i % 10 == 0) continue;
    nvtxRangePushA("infer");
    launch(1, gpu().stream);
    nvtxRangePop();
    nvtxRangePop();
  }
}

void in_range(const char* name, const std::function<void()>& body) {
  nvtxRangePushA(name);
  body();
  nvtxRangePop();
}

void frames(long count, const std::function<void(long)>& body) {
  for (long i = 0; i < count; ++i) in_range("frame", [&] { body(i); });
}

void dependent(long count) {
#if CUDART_VERSION >= 12000 && !defined(WITH_CUDA_11_RUNTIME)
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{dim3(1), dim3(1), 0, gpu().stream, &attribute, 1};
  for (long i = 0; i < count; ++i) check(cudaLaunchKernelEx(&config, node));
#else
  std::printf("no dependent launches, of %ld\n", count);
#endif
}

void captures(long count) {
  cudaStream_t own = new_stream();
  launch(1, own);
  instantiate(false);
  std::atomic<bool> done{false};
  std::thread other([&] {
    for (; !done; usleep(200)) in_range("frame", [&] { launch(3, own); });
  });
  for (long i = 0; i < count; ++i) {
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(state.stream, cudaStreamCaptureModeGlobal));
    in_range("frame", [] { node<<<1, 1, 0, state.stream>>>(); });
    usleep(20000);
    check(cudaStreamEndCapture(state.stream, &graph));
    check(cudaGraphDestroy(graph));
  }
  done = true;
  other.join();
}

void use_short_stream(long /*frame*/) {
  cudaStream_t stream = new_stream();
  launch(2, stream);
  check(cudaStreamDestroy(stream));
}

void enqueue(long count, cudaStream_t stream) {
  spin<<<1, 1, 0, stream>>>(1);
  for (long i = 0; i < count; ++i, usleep(1000)) {
    check(cudaStreamSynchronize(stream));
    in_range("frame", [&] {
      for (int layer = 0; layer < 5; ++layer) spin<<<1, 1, 0, stream>>>(1000);
    });
  }
  check(cudaStreamSynchronize(stream));
}

void launch_mix(long /*frame*/) {
  for (int i = 0; i < 2; ++i) {
    spin_20<<<1, 1, 0, gpu().stream>>>();
    spin_60<<<1, 1, 0, state.stream>>>();
    spin_400<<<1, 1, 0, state.stream>>>();
  }
  wait_for_stream();
}

void launch_tiny(long /*frame*/) {
  for (int i = 0; i < 100; ++i) spin_3<<<1, 1, 0, gpu().stream>>>();
  wait_for_stream();
}

void late(const std::string& cause) {
  spin<<<1, 1, 0, gpu().stream>>>(1);
  spin_400<<<1, 1, 0, state.stream>>>();
  wait_for_stream();
  frames(60, [&](long frame) {
    in_range("infer", [&] {
      for (int i = 0; i < 20; ++i) spin_400<<<1, 1, 0, state.stream>>>();
      if (frame == 39 && cause == "gpu") spin<<<1, 1, 0, state.stream>>>(80000);
      wait_for_stream();
    });
    in_range("nms", [&] { usleep(frame == 39 && cause == "sleep" ? 80000 : 500); });
  });
}

void fork_and_wait() {
  if (fork() == 0) {
    nvtxMarkA("child");
    _exit(0);
  }
  int status = 0;
  wait(&status);
  if (status != 0) std::exit(4);
}

void print_memory() {
  std::ifstream lines("/proc/self/smaps");
  long sum_kb = 0;
  for (std::string word; lines >> word;) {
    long kb = 0;
    if (word == "Rss:" && lines >> kb) sum_kb += kb;
  }
  std::printf("%ld\n", sum_kb);
}

void with_payload(const std::string& name) {
#ifdef NVTX_PAYLOAD_TYPE_EXT
  const nvtxPayloadData_t text{NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, name.size() + 1, name.c_str()};
  nvtxRangePushPayload(nullptr, &text, 1);
  launch(1, gpu().stream);
  nvtxRangePopPayload(nullptr, nullptr, 0);
#else
  std::printf("no payloads for %s\n", name.c_str());
#endif
}

void fork_race() {
  std::atomic<bool> begun{false};
  std::thread first([&] {
    begun = true;
    nvtxMarkA("first");
  });
  while (!begun) {
  }
  usleep(1000);
  if (fork() == 0) {
    alarm(5);
    nvtxMarkA("child");
    _exit(0);
  }
  int status = 0;
  wait(&status);
  first.join();
  if (status != 0) std::exit(4);
}

struct sigaction replaced;
volatile sig_atomic_t handled = 0;

void chain() {
  struct sigaction ours {};
  ours.sa_flags = SA_SIGINFO;
  ours.sa_sigaction = [](int number, siginfo_t* info, void* context) {
    if ((replaced.sa_flags & SA_SIGINFO) != 0) {
      replaced.sa_sigaction(number, info, context);
    } else if (replaced.sa_handler != SIG_DFL && replaced.sa_handler != SIG_IGN) {
      replaced.sa_handler(number);
    }
    handled = 1;
  };
  sigaction(SIGINT, &ours, &replaced);
}

template <typename Function>
Function* in_loaded_cupti(const char* name) {
  void* library = nullptr;
  std::ifstream maps("/proc/self/maps");
  for (std::string word; library == nullptr && maps >> word;) {
    if (word.find("/libcupti.so") != std::string::npos) library = dlopen(word.c_str(), RTLD_LAZY);
  }
  if (library == nullptr) std::exit(5);
  return reinterpret_cast<Function*>(dlsym(library, name));
}

void take_turns() {
  launch(1000, gpu().stream);
  wait_for_stream();
  std::ifstream orders(std::getenv("TURNS_IN"));
  std::ofstream answers(std::getenv("TURNS_OUT"));
  answers << getpid() << std::endl;
  std::string workload;
  for (long count = 0; orders >> workload >> count;) {
    const auto start = std::chrono::steady_clock::now();
    launch(count, state.stream);
    wait_for_stream();
    answers << std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count()
            << std::endl;
  }
}

#include "inside_steps.cuh"

void take_step(const std::string& verb, const std::string& text) {
  constexpr int kConcurrentKernelKind = 10;
  const long n = std::atol(text.c_str());
  const auto repeat = [n](const std::function<cudaError_t()>& call) {
    for (long i = 0; i < n; ++i) check(call());
  };
  const std::map<std::string, std::function<void()>> steps = {
      {"kernels", [&] { launch(n, gpu().stream); }},
      {"copies",
       [&] {
         repeat([] {
           return cudaMemcpyAsync(gpu().device, gpu().host, kCopyBytes, cudaMemcpyHostToDevice,
                                  gpu().stream);
         });
       }},
      {"memsets",
       [&] { repeat([] { return cudaMemsetAsync(gpu().device, 1, kCopyBytes, gpu().stream); }); }},
      {"spin", [&] { spin<<<1, 1, 0, gpu().stream>>>(n); }},
      {"threads", [&] { on_threads(16, [&] { launch_apart(n); }); }},
      {"helper", [&] { on_threads(1, [&] { launch(n, state.stream); }); }},
      {"helper-apart", [&] { on_threads(1, [&] { launch_apart(n); }); }},
      {"pipeline", [&] { pipeline(n); }},
      {"resident",
       [&] { resident<<<1, 1, 0, new_stream()>>>(reinterpret_cast<int*>(gpu().host)); }},
      {"release",
       [&] { *reinterpret_cast<volatile int*>(gpu().host) = 1, check(cudaDeviceSynchronize()); }},
      {"instantiate", [&] { instantiate(false); }},
      {"instantiate-copy", [&] { instantiate(true); }},
      {"instantiate-large", [&] { instantiate(false, n); }},
      {"graphs", [&] { launch_graphs(n); }},
      {"churn", [&] { churn(text); }},
      {"steady", [&] { steady(text); }},
      {"flood", [&] { launch(LONG_MAX, gpu().stream); }},
      {"sync", wait_for_stream},
      {"reset", [&] { check(cudaDeviceReset()), state = {}; }},
      {"fault", [&] { fault<<<1, 1, 0, gpu().stream>>>(nullptr); }},
      {"start", [&] { check(cudaProfilerStart()); }},
      {"stop", [&] { check(cudaProfilerStop()); }},
      {"push", [&] { nvtxRangePushA(text.c_str()); }},
      {"pop", [&] { nvtxRangePop(); }},
      {"payload", [&] { with_payload(text); }},
      {"forgetful", [&] { forgetful(n); }},
      {"fork-race", fork_race},
      {"say", [&] { std::printf("%s\n", text.c_str()), std::fflush(stdout); }},
      {"await",
       [&] {
         while (!exists(text)) usleep(2000);
       }},
      {"sleep", [&] { usleep(n * 1000); }},
      {"raise", [&] { kill(getpid(), static_cast<int>(n)); }},
      {"chain", chain},
      {"until-handled",
       [&] {
         while (handled == 0) usleep(2000);
       }},
      {"cupti-disable",
       [&] { in_loaded_cupti<int(int)>("cuptiActivityDisable")(kConcurrentKernelKind); }},
      {"cupti-finalize", [&] { in_loaded_cupti<int()>("cuptiFinalize")(); }},
      {"default", [&] { launch(n, nullptr); }},
      {"dependent", [&] { dependent(n); }},
      {"captures", [&] { captures(n); }},
      {"short-streams", [&] { frames(n, use_short_stream); }},
      {"enqueue", [&] { enqueue(n, gpu().stream); }},
      {"enqueue-default", [&] { enqueue(n, nullptr); }},
      {"mix", [&] { frames(n, launch_mix); }},
      {"tiny", [&] { frames(n, launch_tiny); }},
      {"late", [&] { late(text); }},
      {"fork", fork_and_wait},
      {"memory", print_memory},
      {"turns", take_turns}};
  if (!take_inside_step(verb, n)) steps.at(verb)();
}

}  // namespace

int main(int argc, char** argv) {
  for (const std::string& step : std::vector<std::string>(argv + 1, argv + argc)) {
    const size_t colon = step.find(':');
    take_step(step.substr(0, colon), colon == std::string::npos ? "" : step.substr(colon + 1));
  }
}
