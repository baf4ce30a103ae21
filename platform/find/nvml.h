#pragma once

// The few calls of NVIDIA's management library that jetprof makes. It comes with the driver, and is
// opened at run time. All of them only read.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace jetprof {

class Nvml {
 public:
  using Device = void*;
  struct Process {
    uint32_t pid;
    uint64_t bytes;
    uint32_t gpu_instance, compute_instance;
  };

  // Null if there is no library, no driver or no GPU that it can read. It is never closed: a
  // sampler's thread may be inside it until the process ends.
  static std::shared_ptr<Nvml> open();

  const std::vector<Device>& devices() const { return devices_; }

  // Each gives nothing where the GPU does not support it.
  std::optional<double> load_percent(Device device) const;
  std::optional<double> clock_mhz(Device device) const;
  std::optional<double> memory_clock_mhz(Device device) const;
  std::optional<double> temperature_c(Device device) const;
  std::optional<double> throttle_point_c(Device device) const;
  std::optional<double> power_mw(Device device) const;
  std::optional<double> used_bytes(Device device) const;
  struct Throttling {
    bool by_heat, by_power;
  };
  std::optional<Throttling> throttling(Device device) const;
  // Each process whose memory is known, once. They lie in `room`.
  std::optional<std::span<Process>> processes(Device device, std::span<Process> room) const;

 private:
  template <typename... Values>
  bool call(const char* function, Values... values) const;
  template <typename... Values>
  std::optional<double> number(const char* function, Values... values) const;

  void* library_ = nullptr;
  std::vector<Device> devices_;
};

}  // namespace jetprof
