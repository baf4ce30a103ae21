// The agent's work per CUPTI record, beside the real cuptiActivityGetNextRecord alone, and per
// launch on the program's thread. The records are made up; the library that walks them is real.

#include <benchmark/benchmark.h>
#include <dlfcn.h>

#include <random>
#include <string>
#include <vector>

#include "agent/activities.h"
#include "agent/api_calls.h"
#include "agent/guest.h"
#include "agent/thread.h"
#include "cupti_driver_cbid.h"
#include "cupti_runtime_cbid.h"
#include "ring/handover.h"
#include "support/deps.h"

namespace jetprof::agent {
namespace {

// The agent's parts in this process, inside two ranges, with a reader that only frees the rings.
struct Subject {
  explicit Subject(const std::string& release) {
    void* library = dlopen(test::deps_path("cupti/" + release + "/libcupti.so").c_str(), RTLD_NOW);
    if (library == nullptr || cupti::load_functions(library, cupti) != nullptr) std::abort();
    // With no driver, each real call would search for one.
    cupti.get_dropped_count = [](CUcontext, uint32_t, size_t*) { return CUPTI_SUCCESS; };
    activities.attach(session, cupti, 0, launches, nullptr);
    calls.attach(session, cupti, launches, nullptr);
    thread.push({session.names.intern(NameKind::kRange, "frame"), false}, domains[0]);
    thread.push({session.names.intern(NameKind::kRange, "layer"), false}, domains[0]);
    thread.launches = {};
    free_rings();
  }
  ~Subject() {
    thread.pop(domains[0]);
    thread.pop(domains[0]);
  }

  // Returns the words that were written.
  uint64_t free_rings() {
    uint64_t words = 0;
    for (ring::RingEnds& ends : session.segment->ends) {
      const uint64_t head = ends.head.load(std::memory_order_relaxed);
      words += head - ends.tail.load(std::memory_order_relaxed);
      ends.tail.store(head, std::memory_order_relaxed);
    }
    return words;
  }

  // The four callbacks of a runtime launch with the driver's inside it.
  void launch(uint32_t correlation) {
    CUpti_CallbackData data{.callbackSite = CUPTI_API_ENTER, .correlationId = correlation};
    calls.on_callback(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000,
                      data);
    calls.on_callback(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, data);
    data.callbackSite = CUPTI_API_EXIT;
    calls.on_callback(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, data);
    calls.on_callback(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000,
                      data);
  }

  // Fills a buffer with kernels under 100 names as long as cuDNN's, a few of them frequent.
  size_t fill(uint8_t* buffer, bool new_ranges = false) {
    std::memset(buffer, 0, BufferPool::kBufferBytes);
    for (size_t at = 0; at < 1024; at += 8) buffer[at] = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    CUpti_Activity* second = nullptr;
    for (int i = 0; i < 2; ++i) cupti.get_next_record(buffer, 1024, &second);
    const auto stride = static_cast<size_t>(reinterpret_cast<uint8_t*>(second) - buffer);
    std::mt19937 random(1);
    std::geometric_distribution<size_t> pick(0.1);
    for (size_t i = 0; i < names.size(); ++i) names[i] = std::string(120, 'k') + std::to_string(i);
    records = BufferPool::kBufferBytes / stride;
    for (uint32_t i = 0; i < records; ++i) {
      auto& kernel = *reinterpret_cast<cupti::KernelRecord*>(buffer + i * stride);
      kernel = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
      kernel.start = static_cast<uint64_t>(wall_ns());
      kernel.end = kernel.start + 1000;
      kernel.name = names[pick(random) % names.size()].c_str();
      if (new_ranges) thread.push({layers[i % 2], false}, domains[0]);
      launch(kernel.correlationId = 1 + i * 14);
      if (new_ranges) thread.pop(domains[0]);
    }
    free_rings();
    return records * stride;
  }

  Session& session = *open_session();
  Thread& thread = *Thread::current();
  cupti::Functions cupti{};
  LaunchTable& launches = *map_zeroed<LaunchTable>(true);
  Activities& activities = *map_zeroed<Activities>(true);
  ApiCalls& calls = *map_zeroed<ApiCalls>(true);
  std::vector<std::string> names = std::vector<std::string>(100);
  std::array<ring::NameRef, 2> layers = {session.names.intern(NameKind::kRange, "a"),
                                         session.names.intern(NameKind::kRange, "b")};
  size_t records = 0;
};

void report_each(benchmark::State& state, size_t per_iteration) {
  state.counters["each"] = {
      static_cast<double>(per_iteration),
      benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

void walk_alone(benchmark::State& state, const char* release) {
  Subject subject(release);
  alignas(8) static std::array<uint8_t, BufferPool::kBufferBytes> buffer;
  const size_t valid_bytes = subject.fill(buffer.data());
  while (state.KeepRunning()) {
    size_t count = 0;
    for (CUpti_Activity* record = nullptr;
         subject.cupti.get_next_record(buffer.data(), valid_bytes, &record) == CUPTI_SUCCESS;) {
      ++count;
    }
    if (count != subject.records) state.SkipWithError("records were lost");
  }
  report_each(state, subject.records);
}

void agent_with_walk(benchmark::State& state, const char* release, bool new_ranges = false) {
  Subject subject(release);
  uint8_t* buffer = nullptr;
  size_t bytes = 0;
  subject.activities.on_request(&buffer, &bytes);
  const size_t valid_bytes = subject.fill(buffer, new_ranges);
  const uint64_t words = ring::words_with<ring::GpuRecord>(new_ranges ? 3 : 2);
  while (state.KeepRunning()) {
    subject.activities.on_complete(buffer, valid_bytes);
    subject.activities.on_request(&buffer, &bytes);  // The same one, still full.
    if (subject.free_rings() != subject.records * words) state.SkipWithError("records were lost");
  }
  report_each(state, subject.records);
}

// With `new_ranges`, each launch is in a range of its own, as under PyTorch's emit_nvtx(). The
// range's own cost is then included.
void launch(benchmark::State& state, bool new_ranges) {
  constexpr size_t kLaunches = 500;
  Subject subject("11.4");
  const uint64_t words =
      new_ranges ? 3 + ring::words_with<ring::ApiRecord>(3) : ring::words_with<ring::ApiRecord>(2);
  uint32_t correlation = 0;
  while (state.KeepRunning()) {
    for (size_t i = 0; i < kLaunches; ++i) {
      if (new_ranges) subject.thread.push({subject.layers[i % 2], false}, domains[0]);
      subject.launch(correlation += 14);
      if (new_ranges) subject.thread.pop(domains[0]);
    }
    if (subject.free_rings() != kLaunches * words) state.SkipWithError("launches were lost");
  }
  report_each(state, kLaunches);
}

BENCHMARK_CAPTURE(walk_alone, cupti_10_2, "10.2");
BENCHMARK_CAPTURE(agent_with_walk, cupti_10_2, "10.2");
BENCHMARK_CAPTURE(walk_alone, cupti_11_4, "11.4");
BENCHMARK_CAPTURE(agent_with_walk, cupti_11_4, "11.4");
BENCHMARK_CAPTURE(agent_with_walk, cupti_11_4_each_in_its_own_range, "11.4", true);
BENCHMARK_CAPTURE(walk_alone, cupti_12_6, "12.6");
BENCHMARK_CAPTURE(agent_with_walk, cupti_12_6, "12.6");
BENCHMARK_CAPTURE(walk_alone, cupti_13_0, "13.0");
BENCHMARK_CAPTURE(agent_with_walk, cupti_13_0, "13.0");
BENCHMARK_CAPTURE(launch, same_ranges, false);
BENCHMARK_CAPTURE(launch, in_its_own_range, true);

}  // namespace
}  // namespace jetprof::agent

int main(int argc, char** argv) {
  // A daemon that never starts: the benchmark frees the rings itself.
  setenv(jetprof::ring::kSocketVariable, "/dev/null/none", 1);
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
