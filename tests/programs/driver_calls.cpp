// driver-calls WAY STEP...: uses the stand-in driver through its real API, for --collect light.
//
// WAY is how it finds the calls: linked, dlsym, global (RTLD_DEFAULT), address1 or address2 (by
// either cuGetProcAddress), or per-thread (the same, with a default stream for each thread).
//
//   NAME:N:US        N launches of that kernel: a, b, long or fault
//   dependent:N      programmatic dependent launches of b
//   copies  sync  legacy  stream  end-stream  reset  reload  start  stop
//   capture  end-capture  graph:N     reload unloads the module; its handles come back swapped
//   allocate:BYTES  free (the latest)  free-at-exit  every-kind  shuffle:N (allocates, then frees)
//   push:NAME  pop  sleep:MS  busy:MS  await:FILE  say:WORD  fork  later
//   repeat:N ... end    threads:N ... end    spawn ... end  join    at:N ... end (in that turn)

#include <cuda.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <random>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "os/clock.h"

namespace {

using Steps = std::span<const std::string>;

std::string way;
CUcontext context = nullptr;
CUmodule module = nullptr;
CUgraph graph = nullptr;
std::map<std::string, CUfunction> kernels;
std::thread spawned;
thread_local CUstream stream = nullptr;
thread_local long turn = 0;
thread_local std::vector<CUdeviceptr> allocated;
CUdeviceptr freed_at_exit = 0;

// Through cuGetProcAddress's own answer for itself, as the runtime does.
void* by_address(const std::string& name, int version) {
  using Get = CUresult (*)(const char*, void**, int, cuuint64_t, void*);
  const bool is_first = way == "address1";
  void* get = dlsym(dlopen("libcuda.so.1", RTLD_LAZY),
                    is_first ? "cuGetProcAddress" : "cuGetProcAddress_v2");
  reinterpret_cast<Get>(get)("cuGetProcAddress", &get, is_first ? 11040 : 12000, 0, nullptr);
  void* address = nullptr;
  reinterpret_cast<Get>(get)(name.c_str(), &address, version, way == "per-thread" ? 2 : 0, nullptr);
  return address;
}

void* find(const std::string& symbol, void* linked) {
  if (way == "linked" && linked != nullptr) return linked;
  if (way == "global") return dlsym(RTLD_DEFAULT, symbol.c_str());
  if (way == "dlsym" || way == "linked")
    return dlsym(dlopen("libcuda.so.1", RTLD_LAZY), symbol.c_str());
  return by_address(symbol.substr(0, symbol.find("_v2")), way == "address1" ? 11060 : 12000);
}

void check(CUresult result, const char* symbol) {
  if (result == CUDA_SUCCESS) return;
  std::printf("%s gave %d\n", symbol, result);
  std::exit(3);
}

#define CALL_AT(linked, symbol, ...)                                                           \
  do {                                                                                         \
    static const auto function = reinterpret_cast<decltype(&(symbol))>(find(#symbol, linked)); \
    check(function(__VA_ARGS__), #symbol);                                                     \
  } while (false)
#define CALL(symbol, ...) CALL_AT(reinterpret_cast<void*>(&(symbol)), symbol, __VA_ARGS__)

void load(const std::array<const char*, 4>& names) {
  CALL(cuModuleLoadData, &module, ".entry a .entry b .entry long .entry fault");
  for (const char* name : names) CALL(cuModuleGetFunction, &kernels[name], module, name);
}

void begin() {
  CALL(cuDevicePrimaryCtxRetain, &context, 0);
  CALL(cuCtxSetCurrent, context);
  stream = nullptr;
  load({"a", "b", "long", "fault"});
}

void launch(const std::string& name, long count, long duration_us) {
  int64_t duration_ns = duration_us * 1000;
  void* argument = &duration_ns;
  for (long i = 0; i < count; ++i) {
    CALL(cuLaunchKernel, kernels.at(name), 4, 1, 1, 64, 2, 1, 256, stream, &argument, nullptr);
  }
}

void launch_dependent(long count) {
  CUlaunchAttribute attribute{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
  attribute.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig config{1, 1, 1, 32, 1, 1, 0, stream, &attribute, 1};
  for (long i = 0; i < count; ++i) {
    CALL_AT(nullptr, cuLaunchKernelEx, &config, kernels.at("b"), nullptr, nullptr);
  }
}

void copy() {
  std::array<char, 3000> pageable{};
  CUdeviceptr device = 0;
  void* pinned = nullptr;
  CALL(cuMemAlloc_v2, &device, 8000);
  CALL(cuMemAllocHost_v2, &pinned, 1000);
  CALL(cuMemcpyHtoDAsync_v2, device, pinned, 1000, stream);
  CALL(cuMemcpyHtoDAsync_v2, device, pageable.data(), 2000, stream);
  CALL(cuMemcpyAsync, reinterpret_cast<CUdeviceptr>(pageable.data()), device, 3000, stream);
  CALL(cuMemcpyAsync, device + 4000, device, 4000, stream);
  CALL(cuMemsetD32Async, device, 0, 100, stream);
  CALL(cuMemFree_v2, device);
}

void allocate(long bytes) {
  CALL(cuMemAlloc_v2, &allocated.emplace_back(), static_cast<size_t>(bytes));
}

void free_latest() {
  CALL(cuMemFree_v2, allocated.back());
  allocated.pop_back();
}

void free_at_exit() {
  freed_at_exit = allocated.back();
  if (std::atexit([] { CALL(cuMemFree_v2, freed_at_exit); }) != 0) std::exit(1);
}

void allocate_every_kind() {
  CUdeviceptr address = 0;
  void* pinned = nullptr;
  size_t pitch = 0;
  CALL(cuMemAllocPitch_v2, &address, &pitch, 500, 10, 4);
  CALL(cuMemAllocHost_v2, &pinned, 1000);
  CALL(cuMemAllocManaged, &address, 2000, CU_MEM_ATTACH_GLOBAL);
  CALL(cuMemAllocAsync, &address, 3000, stream);
  constexpr CUdeviceptr kReserved = CUdeviceptr{1} << 61;
  for (CUdeviceptr i = 0; i < 3; ++i) CALL(cuMemMap, kReserved + 4096 * i, 4096, 0, 1, 0);
  CALL(cuMemUnmap, kReserved, 8192);
}

void shuffle(long count) {
  for (long i = 0; i < count; ++i) allocate(100);
  std::shuffle(allocated.begin(), allocated.end(), std::minstd_rand(static_cast<unsigned>(count)));
  while (!allocated.empty()) free_latest();
}

void fork_and_wait() {
  if (fork() == 0) {
    nvtxMarkA("child");
    std::exit(0);
  }
  int status = 0;
  wait(&status);
  if (status != 0) std::exit(4);
}

void spin(long duration_ms) {
  const int64_t until_ns = jetprof::clock_ns(CLOCK_THREAD_CPUTIME_ID) + duration_ms * 1'000'000;
  while (jetprof::clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns) {
  }
}

void pop() {
  // Tells the stand-in driver that no launch is near.
  const bool is_alone = std::getenv("RIG_WATCH_POPS") != nullptr;
  if (is_alone) setenv("RIG_AT_POP", "1", 1);
  nvtxRangePop();
  if (is_alone) unsetenv("RIG_AT_POP");
}

void take(const std::string& verb, const std::string& text) {
  const long n = std::atol(text.c_str());
  if (kernels.contains(verb)) return launch(verb, n, std::atol(&text[text.find(':') + 1]));
  if (verb == "dependent") return launch_dependent(n);
  if (verb == "copies") return copy();
  if (verb == "allocate") return allocate(n);
  if (verb == "free") return free_latest();
  if (verb == "free-at-exit") return free_at_exit();
  if (verb == "every-kind") return allocate_every_kind();
  if (verb == "shuffle") return shuffle(n);
  if (verb == "sync") CALL(cuStreamSynchronize, stream);
  if (verb == "legacy") stream = nullptr;
  if (verb == "stream") CALL(cuStreamCreate, &stream, 0);
  if (verb == "end-stream") CALL(cuStreamDestroy_v2, stream);
  if (verb == "reset") CALL(cuDevicePrimaryCtxReset_v2, 0);
  if (verb == "reset") begin();
  if (verb == "reload") CALL(cuModuleUnload, module);
  if (verb == "reload") load({"b", "a", "long", "fault"});
  if (verb == "start" || verb == "stop") {
    reinterpret_cast<int (*)()>(
        find(verb == "start" ? "cuProfilerStart" : "cuProfilerStop", nullptr))();
  }
  if (verb == "capture") CALL(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  if (verb == "end-capture") CALL(cuStreamEndCapture, stream, &graph);
  for (long i = 0; verb == "graph" && i < n; ++i) {
    CALL(cuGraphLaunch, reinterpret_cast<CUgraphExec>(graph), stream);
  }
  if (verb == "push") nvtxRangePushA(text.c_str());
  if (verb == "pop") pop();
  if (verb == "sleep") usleep(static_cast<useconds_t>(n * 1000));
  if (verb == "busy") spin(n);
  while (verb == "await" && access(text.c_str(), F_OK) != 0) usleep(2000);
  if (verb == "say") std::printf("%s\n", text.c_str()), std::fflush(stdout);
  if (verb == "fork") fork_and_wait();
  if (verb == "join") spawned.join();
  if (verb == "later") {
    std::printf("%d\n", reinterpret_cast<int (*)(int)>(by_address("cuLaunchKernel", 99000))(42));
  }
}

bool opens_block(const std::string& step) {
  return step == "spawn" || step.starts_with("repeat:") || step.starts_with("threads:") ||
         step.starts_with("at:");
}

void play(Steps steps) {
  for (size_t i = 0; i < steps.size(); ++i) {
    const size_t colon = steps[i].find(':');
    const std::string verb = steps[i].substr(0, colon);
    const std::string text = colon == std::string::npos ? "" : steps[i].substr(colon + 1);
    if (!opens_block(steps[i])) {
      take(verb, text);
      continue;
    }
    const size_t first = i + 1;
    for (int depth = 1; depth > 0;)
      depth += opens_block(steps[++i]) ? 1 : steps[i] == "end" ? -1 : 0;
    const Steps block = steps.subspan(first, i - first);
    const auto on_thread = [block] {
      CALL(cuCtxSetCurrent, context);
      play(block);
    };
    const long n = std::atol(text.c_str());
    std::vector<std::jthread> threads;
    for (long k = 0; verb == "threads" && k < n; ++k) threads.emplace_back(on_thread);
    for (long k = 1; verb == "repeat" && k <= n; ++k) turn = k, play(block);
    if (verb == "at" && turn == n) play(block);
    if (verb == "spawn") spawned = std::thread(on_thread);
  }
}

}  // namespace

int main(int argc, char** argv) {
  way = argv[1];
  CALL(cuInit, 0);
  begin();
  play(std::vector<std::string>(argv + 2, argv + argc));
}
