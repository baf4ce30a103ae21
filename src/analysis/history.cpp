#include "analysis/history.h"

#include <array>

namespace jetprof {

Ending ending_of(const Profile& profile, size_t index) {
  if (profile.runs[index].end) return Ending::kClean;
  const RunProfile& run = profile.runs[index];
  const DeviceInfo& device = run.info.device;
  // Runs that began while this one was going say nothing of its end.
  for (size_t later = index + 1; later < profile.runs.size(); ++later) {
    const RunProfile& next = profile.runs[later];
    const DeviceInfo& then = next.info.device;
    if (then.name != device.name || device.boot_id.empty() || then.boot_id.empty()) continue;
    if (then.boot_id != device.boot_id) return Ending::kReboot;
    const bool beside =
        run.start_wall_ns && next.start_wall_ns &&
        *next.start_wall_ns / 2 - *run.start_wall_ns / 2 < run.span.duration_ns() / 2;
    if (!beside) return Ending::kKilled;
  }
  return Ending::kUnknown;
}

std::string_view to_string(Ending ending) {
  static constexpr std::array<std::string_view, 4> kNames = {"clean", "reboot", "killed",
                                                             "unknown"};
  return kNames[static_cast<size_t>(ending)];
}

}  // namespace jetprof
