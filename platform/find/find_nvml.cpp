// What only NVML tells: a desktop GPU's sensors, and Thor's load and memory.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "platform/find/discovery.h"
#include "platform/find/nvml.h"
#include "text/words.h"

namespace jetprof {
namespace {

constexpr double kBytesPerMb = 1 << 20;
// Each call goes into the driver, whose own readings change no faster than this.
constexpr int64_t kNvmlPeriodNs = 100 * kMillisecondNs;

bool is_thor(const Board& board) {
  return contains(board.identity.name, "Thor") || board.root.exists("/sys/class/devfreq/gpu-gpc-0");
}

// On Orin its calls succeed with zeros and made-up process ids. Under another root, the GPU must be
// that root's.
bool may_use_nvml(const Board& board) {
  if (board.identity.is_jetson && !is_thor(board)) return false;
  return board.root.is_host() || board.root.exists("/proc/driver/nvidia");
}

void add_nvml_source(Discovery& found, const std::string& name,
                     std::function<void(SensorOutput&)> read, int64_t period_ns) {
  found.add(name, std::move(read), period_ns);
  found.sources.back().may_block = true;
}

// `gpu` is "gpu", or "gpu1" where there are several.
void add_card(Discovery& found, const Nvml& nvml, Nvml::Device device, const std::string& gpu) {
  const uint32_t load = found.sensor(gpu + ".load", "%");
  const uint32_t clock = found.sensor(gpu + ".clock", "MHz");
  const uint32_t memory_clock = found.sensor(gpu + ".memory_clock", "MHz");
  const uint32_t heat = found.sensor("temp." + gpu, "°C");
  const uint32_t throttled = found.sensor("throttle." + gpu, "");
  const uint32_t capped = found.sensor(gpu + ".power_capped", "");
  const uint32_t power = found.sensor(gpu == "gpu" ? "power.card" : "power." + gpu, "mW");
  if (const auto limit = nvml.throttle_point_c(device); limit > 0) {
    found.limits["temp." + gpu] = *limit;
  }
  const auto read = [=, &nvml](SensorOutput& out) {
    out.add(load, nvml.load_percent(device));
    out.add(clock, nvml.clock_mhz(device));
    out.add(memory_clock, nvml.memory_clock_mhz(device));
    out.add(heat, nvml.temperature_c(device));
    out.add(power, nvml.power_mw(device));
    if (const auto throttling = nvml.throttling(device)) {
      out.add(throttled, throttling->by_heat);
      out.add(capped, throttling->by_power);
    }
  };
  add_nvml_source(found, gpu + ".load", read, kNvmlPeriodNs);
}

void add_cards(Discovery& found, const Nvml& nvml) {
  const std::vector<Nvml::Device>& devices = nvml.devices();
  if (devices.size() == 1) return add_card(found, nvml, devices[0], "gpu");
  Sum all{found.sensor("power.card", "mW")};
  for (size_t i = 0; i < devices.size(); ++i) {
    const std::string gpu = fmt::format("gpu{}", i);
    add_card(found, nvml, devices[i], gpu);
    all.parts.push_back(found.board.sensors.index("power." + gpu, "mW"));
  }
  if (all.sensor < kMaxSensors && std::ranges::max(all.parts) < kMaxSensors) {
    found.sums.push_back(all);
  }
}

void add_program_memory(Board& board, const Nvml::Process& process, SensorOutput& out) {
  // In a container the pid may be the host's, which has no name here.
  const std::string name =
      board.root.text(fmt::format("/proc/{}/comm", process.pid)).value_or("unknown");
  out.accumulate(gpu_memory_sensor(board, name), static_cast<double>(process.bytes) / kBytesPerMb);
}

void add_nvml_memory(Discovery& found, const Nvml& nvml) {
  if (!found.is_free("gpu.memory")) return;
  const uint32_t total = found.sensor("gpu.memory", "MB");
  const auto read = [=, &nvml, &board = found.board](SensorOutput& out) {
    std::optional<double> all_bytes = 0;
    for (Nvml::Device device : nvml.devices()) {
      std::array<Nvml::Process, 512> room{};
      std::optional<double> of_processes;
      const auto processes = nvml.processes(device, room).value_or(std::span<Nvml::Process>());
      for (const auto& process : processes) {
        add_program_memory(board, process, out);
        of_processes = of_processes.value_or(0) + static_cast<double>(process.bytes);
      }
      // Thor has no total. Its list is empty in some containers, so that is not taken for 0.
      std::optional<double> bytes = nvml.used_bytes(device);
      if (!bytes) bytes = of_processes;
      all_bytes = all_bytes && bytes ? std::optional(*all_bytes + *bytes) : std::nullopt;
    }
    out.add(total, all_bytes, kBytesPerMb);
  };
  add_nvml_source(found, "gpu.memory", read, kSecondNs);
  found.sources.back().max_readings += kMaxGpuProcesses + 1;
}

}  // namespace

void find_nvml(Discovery& found) {
  Board& board = found.board;
  if (!std::exchange(board.tried_nvml, true) && may_use_nvml(board)) board.nvml = Nvml::open();
  if (board.nvml == nullptr) return;
  const Nvml& nvml = *board.nvml;
  if (board.identity.is_jetson) {
    // Its clocks, temperatures and rails are in sysfs.
    const uint32_t load = found.sensor("gpu.load", "%");
    const auto read = [=, &nvml](SensorOutput& out) {
      out.add(load, nvml.load_percent(nvml.devices()[0]));
    };
    add_nvml_source(found, "gpu.load", read, kNvmlPeriodNs);
  } else {
    add_cards(found, nvml);
  }
  add_nvml_memory(found, nvml);
}

}  // namespace jetprof
