#pragma once

// The boards that the rig can stand in for. Paths, names, units and steps follow NVIDIA's drivers
// and device trees. The readings are invented: no tree here was captured from a device.

#include <string>
#include <string_view>
#include <vector>

namespace jetprof::rig {

struct RailSpec {
  std::string name;    // Empty for a channel without a label.
  std::string device;  // I2C bus and address.
  int millivolts = 0;
  int step_ma = 0;  // 40 uV over the shunt's resistance.
  // Its power: at rest, and what a fully loaded GPU, CPU and memory each add.
  int idle_mw = 0, gpu_mw = 0, cpu_mw = 0, memory_mw = 0;
  bool in_total = false;  // The module's power is the sum of these.
};

struct BoardSpec {
  std::string name;  // "agx-orin-r36"
  std::string model;
  std::vector<std::string> compatible;
  int l4t = 0;  // Decides the generation of each driver.
  std::string revision;
  int soc = 0;                             // 234 for tegra234.
  std::vector<std::vector<int>> clusters;  // Cores that share a clock.
  int cpu_min_khz = 0, cpu_max_khz = 0;
  std::string gpu;                    // Its entry in /sys/class/devfreq.
  std::vector<double> gpu_steps_mhz;  // Rising.
  int gpcs = 1;
  int emc_mhz = 0;
  int ram_mb = 0, swap_mb = 0;
  std::vector<RailSpec> rails;     // In channel order.
  std::vector<std::string> zones;  // Types, in zone order.
  double throttle_c = 0;
  std::vector<std::string> engine_clocks;  // Their names in debugfs.
  std::vector<std::string> power_modes;    // By id. The board starts in the first.
};

const std::vector<BoardSpec>& board_specs();
// "agx-orin-r35", or "agx-orin" for its newest release. Throws Error.
const BoardSpec& board_spec(std::string_view name);

}  // namespace jetprof::rig
