// bench-ranges RANGES THREADS NAMES [PER_SECOND]: an ordinary NVTX program that times itself.
// Prints the CPU time that a push and a pop cost its threads, its resident memory, and when it
// returned from main.

#include <nvtx3/nvToolsExt.h>

#include <atomic>
#include <cstdio>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "os/clock.h"

namespace {

using jetprof::clock_ns;
using jetprof::kSecondNs;
using jetprof::monotonic_ns;

void run_ranges(const std::vector<std::string>& names, int64_t count, int64_t per_second) {
  const int64_t start_ns = monotonic_ns();
  size_t next = 0;
  for (int64_t i = 0; i < count; ++i) {
    while (per_second != 0 && monotonic_ns() - start_ns < i * kSecondNs / per_second) {
    }
    nvtxRangePushA(names[next].c_str());
    nvtxRangePop();
    if (++next == names.size()) next = 0;
  }
}

long resident_kib() {
  std::ifstream status("/proc/self/status");
  long kib = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kib;
  }
  return kib;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  const int64_t ranges = std::stol(argv[1]);
  const int64_t thread_count = std::stol(argv[2]);
  const int64_t per_second = argc > 4 ? std::stol(argv[4]) / thread_count : 0;
  std::vector<std::string> names(std::stoul(argv[3]));
  for (size_t i = 0; i < names.size(); ++i) names[i] = "layer " + std::to_string(i);
  nvtxInitialize(nullptr);  // Loading the profiler is not the cost of a range.

  std::atomic<int64_t> cpu_ns = 0;
  std::vector<std::thread> threads;
  for (int64_t t = 0; t < thread_count; ++t) {
    threads.emplace_back([&] {
      const int64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
      run_ranges(names, ranges / thread_count, per_second);
      cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    });
  }
  for (std::thread& thread : threads) thread.join();
  std::printf("measured %.2f %ld %ld\n", static_cast<double>(cpu_ns) / static_cast<double>(ranges),
              resident_kib(), monotonic_ns());
}
