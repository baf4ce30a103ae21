#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <utility>

#include "model/error.h"
#include "os/clock.h"
#include "os/file.h"
#include "rig/board/simulated_board.h"

namespace jetprof::rig {
namespace {

constexpr const char* kUsage = R"(Stands in for a Jetson's /sys, /proc, /etc and /var.

  rig-board list
  rig-board make BOARD DIR
  rig-board simulate BOARD DIR [--seconds N] [--gpu-load 0..1] [--cpu-load 0..1]
                               [--ambient C] [--heating C] [--time-constant SECONDS]

simulate runs until it is killed, its parent ends or the seconds are over. See simulated_board.h.
)";

using Settings = std::map<std::string, double>;

std::optional<double> parse_number(const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  return end != text.c_str() && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

void read_load(const std::string& path, double& load) {
  load = std::clamp(parse_number(read_file(path).value_or("")).value_or(load), 0.0, 1.0);
}

void simulate(const BoardTree& tree, const Settings& settings) {
  constexpr int64_t kStepNs = 20 * kMillisecondNs;
  SimulatedBoard board(tree.spec().name, {settings.at("--ambient"), settings.at("--heating"),
                                          settings.at("--time-constant")});
  const auto put = [&](const std::string& name, double value) {
    tree.write("/rig/" + name, fmt::format("{:.3f}\n", value));
  };
  Load load{settings.at("--gpu-load"), settings.at("--cpu-load")};
  put("gpu_load", load.gpu);
  put("cpu_load", load.cpu);
  put("gpu_max_mhz", tree.spec().gpu_steps_mhz.back());
  const pid_t parent = getppid();
  const int64_t start_ns = monotonic_ns();
  for (int64_t now_ns = start_ns; getppid() == parent;) {
    read_load(tree.folder() + "/rig/gpu_load", load.gpu);
    read_load(tree.folder() + "/rig/cpu_load", load.cpu);
    load.memory = 0.4 * load.gpu + 0.1 * load.cpu;
    board.step(0, load);
    board.publish(tree);
    put("gpu_mhz", board.gpu_mhz());
    put("energy_mj", board.true_energy_mj());
    if (now_ns == start_ns) put("ready", 1);
    if (static_cast<double>(now_ns - start_ns) / 1e9 >= settings.at("--seconds")) return;
    const timespec pause = to_timespec(kStepNs);
    nanosleep(&pause, nullptr);
    const int64_t before_ns = std::exchange(now_ns, monotonic_ns());
    board.step(now_ns - before_ns, load);
  }
}

int run(const std::vector<std::string>& arguments) {
  const std::string command = arguments.empty() ? "" : arguments[0];
  if (command == "list") {
    for (const BoardSpec& board : board_specs()) fmt::print("{}\n", board.name);
    return 0;
  }
  if ((command != "make" && command != "simulate") || arguments.size() < 3) {
    fmt::print(stderr, "{}", kUsage);
    return 2;
  }
  const Cooling cooling;
  Settings settings = {{"--seconds", HUGE_VAL},
                       {"--gpu-load", 0},
                       {"--cpu-load", 0.05},
                       {"--ambient", cooling.ambient_c},
                       {"--heating", cooling.heating_c},
                       {"--time-constant", cooling.time_constant_s}};
  for (size_t i = 3; i < arguments.size(); i += 2) {
    const auto value = parse_number(i + 1 < arguments.size() ? arguments[i + 1] : "");
    if (!settings.contains(arguments[i]) || !value) {
      throw Error(arguments[i] + " is not a flag followed by a number; `rig-board` lists them.");
    }
    settings[arguments[i]] = *value;
  }
  const BoardTree tree(arguments[1], arguments[2]);
  if (command == "simulate") simulate(tree, settings);
  return 0;
}

}  // namespace
}  // namespace jetprof::rig

int main(int argc, char** argv) {
  try {
    return jetprof::rig::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "rig-board: {}\n", error.what());
    return 2;
  }
}
