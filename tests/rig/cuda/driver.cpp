#include "rig/cuda/driver.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <string>

namespace jetprof::rig {
namespace {

// A real launch blocks too, once about this much work is queued.
constexpr size_t kQueueDepth = 1024;

struct OpenCall {
  Tools* tools = nullptr;
  uint32_t correlation = 0;
  // Exit handlers make calls after the thread's own objects are destroyed, so these own no memory.
  std::array<char, 128> outer{}, inner{};
  const void* arguments = nullptr;
};
thread_local OpenCall open_call;

bool is_runtime(std::string_view name) { return name.starts_with("cuda"); }

std::string driver_call_inside(std::string_view name) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kRenamed = {{
      {"cudaDeviceReset", "cuDevicePrimaryCtxReset"},
      {"cudaDeviceSynchronize", "cuCtxSynchronize"},
      {"cudaFree", "cuMemFree"},
      {"cudaFreeHost", "cuMemFreeHost"},
      {"cudaHostAlloc", "cuMemHostAlloc"},
      {"cudaMalloc", "cuMemAlloc"},
      {"cudaMallocManaged", "cuMemAllocManaged"},
      {"cudaMemset", "cuMemsetD8"},
      {"cudaMemsetAsync", "cuMemsetD8Async"},
  }};
  if (!is_runtime(name)) return {};
  for (const auto& [runtime, driver] : kRenamed) {
    if (name == runtime) return std::string(driver);
  }
  return "cu" + std::string(name.substr(4));
}

// What a program built for an older CUDA would have called in place of a newer launch function.
const char* oldest_call_for(const RigWork& work) {
  if (work.in_graph != 0) return "cuGraphLaunch";
  if (work.kind == kRigKernel) return "cuLaunchKernel";
  return work.kind == kRigMemcpy ? "cuMemcpyAsync" : "cuMemsetD8Async";
}

}  // namespace

Driver& Driver::get() {
  static auto* const driver = new Driver;  // Exit handlers may still call it.
  return *driver;
}

Driver::Driver() : correlation_(static_cast<uint32_t>(setting("RIG_FIRST_CORRELATION"))) {}

void Driver::initialise() {
  std::call_once(initialised_, [] {
    const char* path = std::getenv("CUDA_INJECTION64_PATH");
    void* library = path != nullptr ? dlopen(path, RTLD_LAZY) : nullptr;
    void* hook = library != nullptr ? dlsym(library, "InitializeInjection") : nullptr;
    if (hook != nullptr) reinterpret_cast<int (*)()>(hook)();
  });
}

void Driver::create_context() {
  initialise();
  std::call_once(context_once_, [this] {
    has_context_ = true;
    if (Tools* tools = tools_) tools->context_created();
  });
}

void Driver::attach(Tools* tools) {
  tools_ = tools;
  if (has_context_) tools->context_created();
}

uint32_t Driver::next_correlation() {
  const uint32_t id = correlation_++;
  return id != 0 ? id : correlation_++;
}

void Driver::wait_for_room() {
  std::unique_lock lock(mutex_);
  if (queued_ends_ns_.size() < kQueueDepth) return;
  const int64_t end_ns = queued_ends_ns_.top();
  lock.unlock();
  wait_until(end_ns);
}

std::vector<Operation> Driver::schedule(std::span<const RigWork> work, uint32_t correlation) {
  wait_for_room();
  const std::lock_guard lock(mutex_);
  const int64_t now_ns = monotonic_ns();
  while (!queued_ends_ns_.empty() && queued_ends_ns_.top() <= now_ns) queued_ends_ns_.pop();
  std::vector<Operation> operations;
  for (const RigWork& item : work) {
    Operation& operation = operations.emplace_back(Operation{item, correlation});
    if (item.gate_ns != nullptr) continue;
    int64_t& end_ns = stream_ends_ns_[item.stream];
    operation.ungated_start_ns = std::max(end_ns, now_ns);
    end_ns = operation.ungated_start_ns + item.duration_ns;
    queued_ends_ns_.push(end_ns);
  }
  return operations;
}

void Driver::begin_call(const char* name, std::span<const RigWork> work, bool traced,
                        const void* arguments) {
  if (work.empty() && name != nullptr && !is_runtime(name)) {
    initialise();
  } else {
    create_context();
  }
  OpenCall& call = open_call;
  Tools* tools = tools_;
  const bool repeats = tools != nullptr && tools->repeats_correlation() && call.correlation != 0;
  call = {tools, repeats ? call.correlation : next_correlation(), {}, {}, arguments};
  if (call.tools != nullptr && name != nullptr) {
    const std::string_view outer =
        work.empty() || call.tools->knows(name) ? name : oldest_call_for(work[0]);
    outer.copy(call.outer.data(), call.outer.size() - 1);
    driver_call_inside(outer).copy(call.inner.data(), call.inner.size() - 1);
    call.tools->launching(work.empty() ? nullptr : work[0].name);
    call.tools->call(call.outer.data(), call.correlation, true, call.arguments);
    call.tools->call(call.inner.data(), call.correlation, true, call.arguments);
  }
  if (work.empty()) return;
  const std::vector<Operation> operations = schedule(work, call.correlation);
  if (call.tools != nullptr && traced) call.tools->launched(operations);
}

void Driver::end_call() {
  const OpenCall& call = open_call;
  if (call.tools == nullptr) return;
  call.tools->call(call.inner.data(), call.correlation, false, call.arguments);
  call.tools->call(call.outer.data(), call.correlation, false, call.arguments);
}

void Driver::call(const char* name, std::span<const RigWork> work) {
  begin_call(name, work);
  end_call();
}

void Driver::synchronise(const char* name, std::optional<uint32_t> stream) {
  begin_call(name);
  int64_t idle_ns = 0;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, end_ns] : stream_ends_ns_) {
      if (id == stream.value_or(id)) idle_ns = std::max(idle_ns, end_ns);
    }
  }
  wait_until(idle_ns);
  end_call();
}

int64_t Driver::occupy(uint32_t stream, int64_t duration_ns) {
  const std::lock_guard lock(mutex_);
  int64_t& end_ns = stream_ends_ns_[stream];
  return end_ns = std::max(end_ns, monotonic_ns()) + duration_ns;
}

int64_t Driver::busy_until_ns(uint32_t stream) {
  const std::lock_guard lock(mutex_);
  return stream_ends_ns_[stream];
}

void Driver::unload_modules() {
  synchronise("cuModuleUnload");
  if (Tools* tools = tools_) tools->modules_unloaded();
}

RigWork kernel_work(const char* name, int64_t duration_ns, uint32_t stream) {
  return {.kind = kRigKernel,
          .name = name,
          .duration_ns = duration_ns,
          .stream = stream,
          .grid = {1, 1, 1},
          .block = {128, 1, 1},
          .registers_per_thread = 32};
}

}  // namespace jetprof::rig
