#include "platform/find/nvml.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "os/block_signals.h"
#include "text/words.h"

namespace jetprof {
namespace {

// NVML's own numbers.
constexpr int kGraphicsClock = 0;
constexpr int kMemoryClock = 2;
constexpr int kDieSensor = 0;
constexpr int kSlowdownThreshold = 1;
constexpr uint64_t kPowerReasons = 0x4 | 0x80;  // The software's cap, and the supply's brake.
constexpr uint64_t kHeatReasons = 0x20 | 0x40;  // By software and by hardware.
constexpr uint64_t kBytesNotKnown = UINT64_MAX;

constexpr uint32_t kMostNvmlDevices = 16;

}  // namespace

template <typename... Values>
bool Nvml::call(const char* function, Values... values) const {
  const auto found = reinterpret_cast<int (*)(Values...)>(dlsym(library_, function));
  return found != nullptr && found(values...) == 0;
}

template <typename... Values>
std::optional<double> Nvml::number(const char* function, Values... values) const {
  uint32_t value = 0;
  return call(function, values..., &value) ? std::optional<double>(value) : std::nullopt;
}

std::shared_ptr<Nvml> Nvml::open() {
  const BlockSignals blocked;  // It may start threads.
  auto nvml = std::make_shared<Nvml>();
  nvml->library_ = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (nvml->library_ == nullptr || !nvml->call("nvmlInit_v2")) return nullptr;
  const double count = nvml->number("nvmlDeviceGetCount_v2").value_or(0);
  for (uint32_t index = 0; index < count && index < kMostNvmlDevices; ++index) {
    Device device = nullptr;
    std::array<char, 96> name{};
    if (!nvml->call("nvmlDeviceGetHandleByIndex_v2", index, &device)) continue;
    nvml->call("nvmlDeviceGetName", device, name.data(), uint32_t{name.size() - 1});
    // "Orin (nvgpu)", in a container that hides which board this is.
    if (!contains(name.data(), "nvgpu")) nvml->devices_.push_back(device);
  }
  return nvml->devices_.empty() ? nullptr : nvml;
}

std::optional<double> Nvml::load_percent(Device device) const {
  std::array<uint32_t, 2> gpu_and_memory{};
  if (!call("nvmlDeviceGetUtilizationRates", device, gpu_and_memory.data())) return std::nullopt;
  return gpu_and_memory[0];
}

std::optional<double> Nvml::clock_mhz(Device device) const {
  return number("nvmlDeviceGetClockInfo", device, kGraphicsClock);
}

std::optional<double> Nvml::memory_clock_mhz(Device device) const {
  return number("nvmlDeviceGetClockInfo", device, kMemoryClock);
}

std::optional<double> Nvml::temperature_c(Device device) const {
  return number("nvmlDeviceGetTemperature", device, kDieSensor);
}

std::optional<double> Nvml::throttle_point_c(Device device) const {
  return number("nvmlDeviceGetTemperatureThreshold", device, kSlowdownThreshold);
}

std::optional<double> Nvml::power_mw(Device device) const {
  return number("nvmlDeviceGetPowerUsage", device);
}

// The first version of this call also counts what the driver reserves, and nvidia-smi does not.
std::optional<double> Nvml::used_bytes(Device device) const {
  struct Memory {
    uint32_t version;
    uint64_t total, reserved, free, used;
  } memory{uint32_t{sizeof(Memory)} | 2U << 24};
  if (!call("nvmlDeviceGetMemoryInfo_v2", device, &memory)) return std::nullopt;
  return static_cast<double>(memory.used);
}

std::optional<Nvml::Throttling> Nvml::throttling(Device device) const {
  uint64_t reasons = 0;
  if (!call("nvmlDeviceGetCurrentClocksThrottleReasons", device, &reasons)) return std::nullopt;
  return Throttling{(reasons & kHeatReasons) != 0, (reasons & kPowerReasons) != 0};
}

std::optional<std::span<Nvml::Process>> Nvml::processes(Device device,
                                                        std::span<Process> room) const {
  size_t count = 0;
  for (const char* list :
       {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetGraphicsRunningProcesses_v3"}) {
    auto listed = static_cast<uint32_t>(room.size() - count);
    if (!call(list, device, &listed, room.data() + count)) return std::nullopt;
    // A process can be in both lists, with the same memory.
    for (const Process process : room.subspan(count, listed)) {
      if (process.bytes == kBytesNotKnown) continue;
      const std::span<Process> kept = room.first(count);
      const auto same = std::ranges::find(kept, process.pid, &Process::pid);
      if (same == kept.end()) {
        room[count++] = process;
      } else {
        same->bytes = std::max(same->bytes, process.bytes);
      }
    }
  }
  return room.first(count);
}

}  // namespace jetprof
