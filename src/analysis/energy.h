#pragma once

// The power sensor lags by about 0.4 s and moves in coarse steps, so energy is measured over many
// seconds and divided by the frames that ended in them. Nothing finer is given.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/units.h"
#include "profile/profile.h"

namespace jetprof {

inline constexpr int64_t kShortestEnergyNs = 10 * kSecondNs;

// The frames that ran in one power mode, throttled or not.
struct EnergyPart {
  std::string condition;  // "15W", "15W, throttled"
  int64_t measured_ns = 0;
  double mj_per_frame = 0;
};

// As the module's own sensor reads it, or the graphics card's.
struct FrameEnergy {
  double mj_per_frame = 0;
  double mean_mw = 0;
  int64_t measured_ns = 0;
  uint64_t frames = 0;
  // The standard error, from pieces of the span. The sensor's bias is not in it.
  double scatter_mj = 0;
  std::optional<IdlePower> idle;
  std::optional<double> above_idle_mj;  // Absent too if the difference is within the uncertainty.
  std::vector<EnergyPart> parts;        // Only if the conditions changed.
  Sensor source = Sensor::kModulePower;
};

// `running` is from running_slots(). If it gives nothing, it sets `refusal`.
std::optional<FrameEnergy> frame_energy(const Profile& profile, const std::vector<size_t>& running,
                                        std::string& refusal);

// From the longest stretch in which neither the GPU nor the CPU had anything to do.
std::optional<IdlePower> find_idle_power(const Profile& profile);

}  // namespace jetprof
