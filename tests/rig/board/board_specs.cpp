#include "rig/board/board_specs.h"

#include <fmt/format.h>

#include "model/error.h"

namespace jetprof::rig {
namespace {

BoardSpec release(BoardSpec board, int l4t, const std::string& revision) {
  board.name += fmt::format("-r{}", l4t);
  board.l4t = l4t;
  board.revision = revision;
  return board;
}

// An input rail that holds all the others, as on the modules with a 5 V supply.
std::vector<RailSpec> small_module_rails(const std::string& device, const std::string& compute,
                                         int gpu_mw) {
  return {{"VDD_IN", device, 5000, 8, 4400, gpu_mw, 4000, 2400, true},
          {compute, device, 5000, 8, 600, gpu_mw, 4000, 0},
          {"VDD_SOC", device, 5000, 8, 1400, 0, 0, 1200}};
}

BoardSpec nano() {
  return {
      .name = "nano",
      .model = "NVIDIA Jetson Nano Developer Kit",
      .compatible = {"p3449-0000-b00+p3448-0000-b00", "jetson-nano", "tegra210"},
      .soc = 210,
      .clusters = {{0, 1, 2, 3}},
      .cpu_min_khz = 102000,
      .cpu_max_khz = 1479000,
      .gpu = "57000000.gpu",
      .gpu_steps_mhz = {76.8, 230.4, 384, 537.6, 691.2, 768, 844.8, 921.6},
      .emc_mhz = 1600,
      .ram_mb = 3964,
      .swap_mb = 1982,
      .rails = {{"POM_5V_IN", "6-0040", 5000, 8, 1200, 3600, 2800, 800, true},
                {"POM_5V_GPU", "6-0040", 5000, 8, 40, 3600, 0, 0},
                {"POM_5V_CPU", "6-0040", 5000, 8, 120, 0, 2800, 0}},
      .zones = {"AO-therm", "CPU-therm", "GPU-therm", "PLL-therm", "PMIC-Die", "thermal-fan-est"},
      .throttle_c = 97,
      .engine_clocks = {"nvenc", "nvdec", "nvjpg", "vic03", "ape"},
      .power_modes = {"MAXN", "5W"}};
}

BoardSpec tx1() {
  BoardSpec board = nano();
  board.name = "tx1";
  board.model = "jetson_tx1";
  board.compatible = {"jetson-cv", "tegra210"};
  board.swap_mb = 0;
  board.rails = {{"VDD_IN", "1-0040", 19000, 2, 1900, 6080, 4560, 760, true},
                 {"VDD_GPU", "1-0040", 19000, 4, 76, 6080, 0, 0},
                 {"VDD_CPU", "1-0040", 19000, 4, 228, 0, 4560, 0}};
  board.zones = {"AO-therm", "CPU-therm",    "GPU-therm",    "PLL-therm",
                 "PMIC-Die", "Tdiode_tegra", "Tboard_tegra", "thermal-fan-est.46"};
  board.power_modes = {};
  return board;
}

BoardSpec tx2() {
  return {.name = "tx2",
          .model = "quill",
          .compatible = {"quill", "tegra186"},
          .soc = 186,
          .clusters = {{0, 3, 4, 5}, {1, 2}},
          .cpu_min_khz = 345600,
          .cpu_max_khz = 2035200,
          .gpu = "17000000.gp10b",
          .gpu_steps_mhz = {114.75, 318.75, 522.75, 726.75, 930.75, 1032.75, 1134.75, 1300.5},
          .emc_mhz = 1866,
          .ram_mb = 7859,
          .swap_mb = 3929,
          .rails = {{"VDD_SYS_GPU", "0-0040", 19000, 4, 152, 7600, 0, 0},
                    {"VDD_SYS_SOC", "0-0040", 19000, 4, 380, 0, 0, 608},
                    {"VDD_4V0_WIFI", "0-0040", 4000, 4, 0, 0, 0, 0},
                    {"VDD_IN", "0-0041", 19000, 2, 1900, 7600, 3800, 2128, true},
                    {"VDD_SYS_CPU", "0-0041", 19000, 4, 304, 0, 3800, 0},
                    {"VDD_SYS_DDR", "0-0041", 4800, 4, 288, 0, 0, 1520}},
          .zones = {"BCPU-therm", "MCPU-therm", "GPU-therm", "PLL-therm", "Tboard_tegra",
                    "Tdiode_tegra", "PMIC-Die", "thermal-fan-est"},
          .throttle_c = 95.5,
          .engine_clocks = {"nvenc", "nvdec", "nvjpg", "vic", "ape"},
          .power_modes = {"MAXN", "MAXQ", "MAXP_CORE_ALL", "MAXP_CORE_ARM"}};
}

BoardSpec tx2_nx() {
  BoardSpec board = tx2();
  board.name = "tx2-nx";
  board.model = "lanai-3636";
  board.compatible = {"p3509-0000+p3636-0001", "tegra186"};
  board.ram_mb = 3825;
  board.rails = small_module_rails("2-0040", "VDD_CPU_GPU", 6000);
  return board;
}

BoardSpec agx_xavier() {
  return {.name = "agx-xavier",
          .model = "Jetson-AGX",
          .compatible = {"galen", "jetson-xavier", "p2822-0000+p2888-0001", "tegra194"},
          .soc = 194,
          .clusters = {{0, 1}, {2, 3}, {4, 5}, {6, 7}},
          .cpu_min_khz = 1190400,
          .cpu_max_khz = 2265600,
          .gpu = "17000000.gv11b",
          .gpu_steps_mhz = {114.75, 318.75, 522.75, 675.75, 905.25, 1032.75, 1198.5, 1377},
          .emc_mhz = 2133,
          .ram_mb = 30991,
          .swap_mb = 15495,
          .rails = {{"GPU", "1-0040", 19000, 8, 456, 19000, 0, 0, true},
                    {"CPU", "1-0040", 19000, 8, 608, 0, 9120, 0, true},
                    {"SOC", "1-0040", 19000, 8, 1064, 0, 0, 2280, true},
                    {"CV", "1-0041", 19000, 8, 0, 0, 0, 0, true},
                    {"VDDRQ", "1-0041", 19000, 8, 152, 0, 0, 1824, true},
                    {"SYS5V", "1-0041", 5000, 8, 2000, 0, 0, 1600, true}},
          .zones = {"CPU-therm", "GPU-therm", "AUX-therm", "AO-therm", "PMIC-Die", "Tboard_tegra",
                    "Tdiode_tegra", "thermal-fan-est"},
          .throttle_c = 92.5,
          .engine_clocks = {"nvenc", "nvenc1", "nvdec", "nvdec1", "nvjpg", "vic", "dla0_core",
                            "dla1_core", "pva0_vps0", "ape"},
          .power_modes = {"MAXN", "MODE_10W", "MODE_15W", "MODE_30W_ALL"}};
}

BoardSpec xavier_nx() {
  BoardSpec board = agx_xavier();
  board.name = "xavier-nx";
  board.model = "NVIDIA Jetson Xavier NX Developer Kit";
  board.compatible = {"p3509-0000+p3668-0000", "tegra194"};
  board.clusters.pop_back();
  board.ram_mb = 6857;
  board.swap_mb = 3428;
  board.rails = small_module_rails("7-0040", "VDD_CPU_GPU_CV", 8000);
  board.zones = {"CPU-therm", "GPU-therm", "AUX-therm", "AO-therm", "PMIC-Die", "thermal-fan-est"};
  board.power_modes = {"MODE_15W_2CORE", "MODE_15W_4CORE", "MODE_15W_6CORE"};
  return board;
}

BoardSpec agx_orin() {
  return {.name = "agx-orin",
          .model = "NVIDIA Jetson AGX Orin Developer Kit",
          .compatible = {"p3737-0000+p3701-0005", "p3701-0005", "tegra234"},
          .soc = 234,
          .clusters = {{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 11}},
          .cpu_min_khz = 729600,
          .cpu_max_khz = 2201600,
          .gpu = "17000000.gpu",
          .gpu_steps_mhz = {306, 408, 510, 612, 714, 816, 918, 1020, 1122, 1224, 1300.5},
          .gpcs = 2,
          .emc_mhz = 3199,
          .ram_mb = 62841,
          .swap_mb = 31421,
          .rails = {{"VDD_GPU_SOC", "1-0040", 20000, 20, 2800, 32000, 0, 2400, true},
                    {"VDD_CPU_CV", "1-0040", 20000, 20, 400, 0, 12000, 0, true},
                    {"VIN_SYS_5V0", "1-0040", 5000, 20, 4500, 0, 0, 6000, true},
                    {"", "1-0041"},
                    {"VDDQ_VDD2_1V8AO", "1-0041", 5000, 20, 600, 0, 0, 4000},
                    {"", "1-0041"}},
          .zones = {"cpu-thermal", "gpu-thermal", "cv0-thermal", "cv1-thermal", "cv2-thermal",
                    "soc0-thermal", "soc1-thermal", "soc2-thermal", "tj-thermal", "tboard-thermal",
                    "tdiode-thermal"},
          .throttle_c = 99,
          .engine_clocks = {"nvenc", "nvdec", "nvjpg", "nvjpg1", "vic", "ofa", "dla0_core",
                            "dla1_core", "pva0_vps", "ape"},
          .power_modes = {"MAXN", "MODE_15W", "MODE_30W", "MODE_50W"}};
}

BoardSpec orin_nx() {
  BoardSpec board = agx_orin();
  board.name = "orin-nx";
  board.model = "NVIDIA Jetson Orin NX Engineering Reference Developer Kit";
  board.compatible = {"p3768-0000+p3767-0000", "p3767-0000", "tegra234"};
  board.clusters.pop_back();
  board.cpu_max_khz = 1984000;
  board.gpu_steps_mhz.resize(7);
  board.gpcs = 1;
  board.ram_mb = 15656;
  board.swap_mb = 7828;
  board.rails = small_module_rails("1-0040", "VDD_CPU_GPU_CV", 12000);
  board.zones.resize(9);
  board.power_modes = {"MAXN", "10W", "15W", "25W"};
  return board;
}

BoardSpec orin_nano() {
  BoardSpec board = orin_nx();
  board.name = "orin-nano";  // Its model text says "Orin NX", as one of NVIDIA's trees does.
  board.compatible = {"p3768-0000+p3767-0005-super", "p3767-0005", "tegra234"};
  board.clusters = {{0, 1, 2, 3}, {4, 5}};
  board.cpu_max_khz = 1728000;
  board.gpu_steps_mhz.push_back(1020);
  board.ram_mb = 7620;
  board.swap_mb = 3810;
  board.rails = small_module_rails("1-0040", "VDD_CPU_GPU_CV", 10000);
  board.engine_clocks = {"nvdec", "nvjpg", "nvjpg1", "vic", "ofa", "ape"};
  board.power_modes = {"15W", "25W", "MAXN_SUPER"};
  return board;
}

BoardSpec on_jetpack_5(BoardSpec board) {
  board.gpu = "17000000.ga10b";
  const bool has_board_sensors = board.zones.size() > 9;
  board.zones = {"CPU-therm",  "GPU-therm",  "CV0-therm",  "CV1-therm", "CV2-therm",
                 "SOC0-therm", "SOC1-therm", "SOC2-therm", "tj-therm"};
  if (has_board_sensors) board.zones.insert(board.zones.end(), {"Tboard_tegra", "Tdiode_tegra"});
  return release(board, 35, "4.1");
}

BoardSpec thor() {
  return {.name = "thor",
          .model = "NVIDIA Jetson AGX Thor Developer Kit",
          .compatible = {"p4071-0000+p3834-0008", "p3834-0008", "tegra264"},
          .soc = 264,
          .clusters = {{0, 1}, {2, 3}, {4, 5}, {6, 7}, {8, 9}, {10, 11}, {12, 13}},
          .cpu_min_khz = 972000,
          .cpu_max_khz = 2601000,
          .gpu = "gpu-gpc-0",
          .gpu_steps_mhz = {315, 495, 675, 855, 1035, 1215, 1395, 1575},
          .gpcs = 3,
          .emc_mhz = 4266,
          .ram_mb = 125772,
          .rails = {{"VDD_GPU", "2-0040", 20000, 20, 2000, 72000, 0, 0, true},
                    {"VDD_CPU_SOC_MSS", "2-0040", 20000, 20, 6000, 0, 24000, 8000, true},
                    {"VIN_SYS_5V0", "2-0040", 5000, 20, 5600, 0, 0, 8000, true},
                    {"VIN", "2-0044", 28000, 1, 19600, 72000, 24000, 16000}},
          .zones = {"tj-thermal", "gpu-thermal", "cpu-thermal", "soc012-thermal", "soc345-thermal"},
          .throttle_c = 109,
          .engine_clocks = {"vic", "pva0_vps", "ape"},
          .power_modes = {"MAXN", "120W", "90W", "70W"}};
}

}  // namespace

const std::vector<BoardSpec>& board_specs() {
  static const std::vector<BoardSpec> all = {
      release(tx1(), 28, "2.0"),        release(nano(), 32, "7.1"),
      release(tx2(), 28, "2.1"),        release(tx2(), 32, "7.6"),
      release(tx2_nx(), 32, "6.1"),     release(xavier_nx(), 32, "7.1"),
      release(xavier_nx(), 35, "4.1"),  release(agx_xavier(), 32, "7.1"),
      release(agx_xavier(), 35, "5.0"), on_jetpack_5(orin_nx()),
      on_jetpack_5(agx_orin()),         release(orin_nano(), 36, "4.3"),
      release(orin_nx(), 36, "4.3"),    release(agx_orin(), 36, "4.3"),
      release(thor(), 38, "4.0")};
  return all;
}

const BoardSpec& board_spec(std::string_view name) {
  const BoardSpec* newest = nullptr;
  std::vector<std::string> names;
  for (const BoardSpec& board : board_specs()) {
    if (board.name == name || board.name.substr(0, board.name.rfind('-')) == name) newest = &board;
    names.push_back(board.name);
  }
  if (newest != nullptr) return *newest;
  throw Error(fmt::format("There is no board '{}'; use one of {}.", name, fmt::join(names, ", ")));
}

}  // namespace jetprof::rig
