// A stand-in libnvidia-ml. $RIG_NVML is "card", "cards" (two), "thor" or "orin". Thor and Orin
// answer as their users have reported. Process 1 holds memory, and is in both lists.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <string_view>

namespace {

constexpr int kNotSupported = 3;
constexpr int kTooSmall = 7;
constexpr int kWrongVersion = 25;
constexpr uint64_t kMib = 1 << 20;

struct Process {
  uint32_t pid;
  uint64_t bytes;
  uint32_t gpu_instance, compute_instance;
};

bool is(std::string_view kind) {
  const char* chosen = std::getenv("RIG_NVML");
  return chosen != nullptr && std::string_view(chosen).starts_with(kind);
}

template <typename Value>
int card_only(Value* out, Value value) {
  if (!is("card")) return kNotSupported;
  *out = value;
  return 0;
}

int list(std::initializer_list<Process> processes, uint32_t* count, Process* out) {
  const bool fits = *count >= processes.size();
  *count = static_cast<uint32_t>(processes.size());
  if (!fits) return kTooSmall;
  for (const Process& process : processes) *out++ = process;
  return 0;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int nvmlInit_v2() { return 0; }

int nvmlDeviceGetCount_v2(uint32_t* count) {
  *count = is("cards") ? 2 : 1;
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(uint32_t index, const uint32_t** device) {
  static constexpr uint32_t kFirst = 0, kSecond = 1;
  *device = index == 0 ? &kFirst : &kSecond;
  return 0;
}

int nvmlDeviceGetName(const uint32_t* /*device*/, char* name, uint32_t size) {
  std::snprintf(name, size, "%s", is("orin") ? "Orin (nvgpu)" : "Simulated GPU");
  return 0;
}

int nvmlDeviceGetUtilizationRates(const uint32_t* device, uint32_t* gpu_and_memory) {
  gpu_and_memory[0] = is("orin") ? 0 : 73 + *device;
  gpu_and_memory[1] = 11;
  return 0;
}

int nvmlDeviceGetClockInfo(const uint32_t* /*device*/, int clock, uint32_t* mhz) {
  return card_only(mhz, clock == 2 ? 2619U : 1980U);
}

int nvmlDeviceGetTemperature(const uint32_t* /*device*/, int /*sensor*/, uint32_t* celsius) {
  return card_only(celsius, 61U);
}

int nvmlDeviceGetTemperatureThreshold(const uint32_t* /*device*/, int which, uint32_t* celsius) {
  return card_only(celsius, which == 1 ? 89U : 92U);
}

int nvmlDeviceGetPowerUsage(const uint32_t* device, uint32_t* mw) {
  return card_only(mw, *device == 0 ? 200'000U : 50'000U);
}

// The first is at its power cap, and the second too hot.
int nvmlDeviceGetCurrentClocksThrottleReasons(const uint32_t* device, uint64_t* reasons) {
  return card_only<uint64_t>(reasons, *device == 0 ? 0x4 : 0x48);
}

int nvmlDeviceGetMemoryInfo_v2(const uint32_t* /*device*/, uint64_t* memory) {
  if (static_cast<uint32_t>(memory[0]) != 0x2000028) return kWrongVersion;
  return card_only(&memory[4], 900 * kMib);
}

int nvmlDeviceGetComputeRunningProcesses_v3(const uint32_t* /*device*/, uint32_t* count,
                                            Process* out) {
  return list({{1, 512 * kMib}, {2, UINT64_MAX}}, count, out);
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(const uint32_t* /*device*/, uint32_t* count,
                                             Process* out) {
  return list({{1, 500 * kMib}, {4'000'000'000, 64 * kMib}}, count, out);
}

}  // extern "C"
#pragma GCC visibility pop
