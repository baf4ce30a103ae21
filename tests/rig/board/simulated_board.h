#pragma once

// A simulated board: load in; power, heat and the GPU's clock out. It has no clock of its own and
// no randomness, so a test can step it through hours in virtual time.
//
//   power    Each rail draws its idle power and a share for each load. The GPU's share falls with
//            the square of its clock. The monitor shows that through a recursive average with a
//            time constant of 0.43 s, rounded to the rail's step of current.
//   heat     The GPU's temperature moves toward ambient + heating_c * power / full power.
//   clock    The lowest step when idle, else the cap. Every half second the cap goes down a step
//            while the GPU is at its throttle point, and up a step once it is 2 °C below.
//
// `rig-board simulate BOARD DIR` steps one in real time and keeps the tree in DIR up to date. A
// workload drives it through files in DIR/rig, each of which holds one decimal number:
//
//   gpu_load      in   0 to 1: the share of time that the GPU is busy
//   cpu_load      in   0 to 1, for each core
//   gpu_mhz       out  the GPU's clock now; stretch kernels by gpu_max_mhz / gpu_mhz
//   gpu_max_mhz   out  its highest clock
//   energy_mj     out  the module's true energy since the start
//   ready         out  made last, when the tree and the files above exist
//
// An input that is empty for a moment keeps its last value. Outputs are rewritten in place.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "rig/board/board_tree.h"

namespace jetprof::rig {

struct Load {
  double gpu = 0;
  double cpu = 0;
  double memory = 0;
};

struct Cooling {
  double ambient_c = 35;
  double heating_c = 45;  // At full power, once settled. 45 never throttles; 130 soon does.
  double time_constant_s = 20;
};

class SimulatedBoard {
 public:
  // It starts idle and settled.
  explicit SimulatedBoard(std::string_view board, Cooling cooling = {});

  // Runs for `duration_ns` under this load.
  void step(int64_t duration_ns, const Load& load);
  void set_cooling(const Cooling& cooling) { cooling_ = cooling; }

  // The truth, which no sensor shows.
  double true_power_mw() const;
  double true_energy_mj() const { return energy_mj_; }

  double gpu_mhz() const;
  double gpu_celsius() const { return gpu_c_; }
  int throttle_state() const { return throttle_steps_; }
  // The module's power as its monitors show it.
  double measured_power_mw() const;

  // Writes what the sensors show now.
  void publish(const BoardTree& tree) const;

 private:
  double rail_mw(const RailSpec& rail) const;
  int64_t measured_ma(size_t rail) const;
  double cap_mhz() const;
  double settled_c() const;
  void step_briefly(int64_t duration_ns);

  const BoardSpec& spec_;
  Cooling cooling_;
  Load load_;
  std::vector<double> averaged_mw_;  // By rail.
  double energy_mj_ = 0;
  double gpu_c_ = 0;
  int throttle_steps_ = 0;
  int64_t until_governor_ns_;
  double busy_ticks_ = 1000, idle_ticks_ = 9000;
};

}  // namespace jetprof::rig
