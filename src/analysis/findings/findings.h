#pragma once

// Why it got slower. docs/findings.md gives each rule.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "profile/profile.h"

namespace jetprof {

enum class FindingKind : uint8_t {
  kThermalThrottle,
  kOverCurrent,
  kLowVoltage,
  kPowerModeChange,
  kGovernorLowClock,
  kMemoryBandwidth,
  kCpuBound,
  kGpuContention,
  kMemoryGrowth,
  kUnexplainedSlowdown,
  // What happened to the program. These explain no slowdown.
  kDeadlineMissed,
  kFramesStalled,
  kProgramDied,
  kLaunchBound,
  kGpuMemoryGrowth,
};

inline constexpr size_t kFindingKinds = 15;

std::string_view to_string(FindingKind kind);  // "thermal_throttle"
std::string_view title_of(FindingKind kind);   // "Thermal throttling"

struct Finding {
  FindingKind kind = FindingKind::kUnexplainedSlowdown;
  TimeSpan span;
  std::string evidence;            // Sentences with the measured figures. Not yet safe to print.
  std::string_view title, advice;  // Those of its kind, unless the rule knows better.
  bool lasts = false;              // It reaches the present of a live run. Set by make_report().
};

struct NotChecked {
  FindingKind kind = FindingKind::kUnexplainedSlowdown;
  std::string reason;  // "no input voltage"
};

struct Findings {
  std::vector<Finding> found;  // By start. Of each kind only the longest few.
  std::vector<NotChecked> not_checked;
};

Findings find_findings(const Profile& profile);
// Adds those about the frame, after Profile::swap_frame().
void add_findings_of_frame(const Profile& profile, Findings& findings);

}  // namespace jetprof
