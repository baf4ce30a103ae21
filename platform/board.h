#pragma once

// Which board this is. Nothing here needs root, and what cannot be found out is left empty.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/run.h"

namespace jetprof {

class Sysroot;
struct BoardProfile;
struct Profiles;

struct SensorOptions {
  std::string sysroot = "/";  // Where /sys, /proc, /etc and /var are read.
  std::vector<std::string> board_files;
};

// Throws Error for a bad board file, or a sysroot that is not a folder.
DeviceInfo identify_device(const SensorOptions& options);

struct BoardIdentity {
  std::string name;
  const BoardProfile* profile = nullptr;
  bool is_jetson = false;
  bool has_device_tree = false;
};

// Throws Error unless the sysroot is a folder.
Sysroot open_sysroot(const SensorOptions& options);
BoardIdentity identify_board(const Sysroot& root, const Profiles& profiles);
// "36.4.3"
std::string l4t_release(const Sysroot& root);

inline constexpr const char* kPowerModeStatus = "/var/lib/nvpmodel/status";
// 2 for "pmode:0002 fmode:quiet".
std::optional<int64_t> power_mode_id(std::string_view status);
// "MODE_30W", or "mode 2" if nvpmodel.conf does not name it.
std::string power_mode_name(const Sysroot& root, int64_t id);

}  // namespace jetprof
