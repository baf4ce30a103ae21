#pragma once

// The rules behind find_findings, and what they share. Not for use outside analysis/.

#include <functional>
#include <string>
#include <vector>

#include "analysis/conditions.h"
#include "analysis/findings/findings.h"
#include "analysis/findings/pace.h"

namespace jetprof {

// Slots `first` to `last`, both included.
struct Episode {
  size_t first = 0, last = 0;
  TimeSpan span;
};

// One rule's view of a profile, and where it puts its result.
class RuleContext {
 public:
  explicit RuleContext(const Profile& checked);

  bool has(Sensor role) const { return profile.sensor(role) != nullptr; }
  bool steady(size_t slot) const { return timeline.slots[slot].span.from_ns >= steady_from_ns; }

  // Where `holds` is true for at least `shortest_ns` and most of the time. Short breaks are
  // bridged.
  std::vector<Episode> episodes(int64_t shortest_ns,
                                const std::function<bool(size_t)>& holds) const;
  // A sensor's readings in an episode; no samples if it has none.
  SensorStats during(const Episode& episode, const std::string& sensor) const;
  SensorStats during(const Episode& episode, Sensor role) const {
    return during(episode, sensor_name(role));
  }

  // "gpu.clock fell from 1020 MHz to 408 MHz." Empty if no clock did so in `span`.
  std::string fallen_clock(TimeSpan span) const;

  Finding& add(TimeSpan span, std::string evidence);
  // The same, with what became of the program's pace.
  Finding& raise(TimeSpan span, std::string evidence);
  void skip(std::string reason) { result.not_checked.push_back({kind, std::move(reason)}); }

  const Profile& profile;
  const Timeline& timeline;
  const Conditions conditions;
  const int64_t steady_from_ns;
  const Pace pace;
  FindingKind kind = FindingKind::kThermalThrottle;  // Of the rule that is running.
  Findings result;
};

void check_thermal_throttle(RuleContext& in);
void check_over_current(RuleContext& in);
void check_low_voltage(RuleContext& in);
void check_power_mode_change(RuleContext& in);
void check_memory_growth(RuleContext& in);

void check_governor_low_clock(RuleContext& in);
void check_memory_bandwidth(RuleContext& in);
void check_cpu_bound(RuleContext& in);
void check_gpu_contention(RuleContext& in);
void check_unexplained_slowdown(RuleContext& in);  // After all of those.

void check_deadline_missed(RuleContext& in);
void check_frames_stalled(RuleContext& in);
void check_program_died(RuleContext& in);
void check_launch_bound(RuleContext& in);
void check_gpu_memory_growth(RuleContext& in);

}  // namespace jetprof
