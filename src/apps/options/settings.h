#pragma once

// Settings, from a flag, else the environment, else jetprof.xml. One called "spool-size" is
// --spool-size, JETPROF_SPOOL_SIZE and <spool-size>. To add one: a member here, a line in the table
// in settings.cpp, and a row in docs/settings.md and platform/jetprof.xml.
//
//   Flags flags("jetprof daemon", "...");
//   SettingFlags settings_flags(flags, {"device", "send", "spool"});
//   if (!flags.parse(arguments)) return 0;
//   const Settings settings = settings_flags.read();

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "apps/options/flags.h"
#include "apps/options/frame_names.h"
#include "model/run.h"
#include "platform/board.h"

namespace jetprof {

// What is empty was not set: the default belongs to whoever uses it.
struct Settings {
  std::string file;  // The jetprof.xml that was read.

  std::string device;
  SensorOptions sensors;  // "sysroot", "board-file"
  std::optional<int64_t> sensor_period_ns;
  std::optional<CollectLevel> collect;
  bool graph_detail = false;
  std::optional<double> overhead_percent;  // "overhead"
  std::string cupti;
  FrameNames frames;                            // "frame"
  std::map<std::string, int64_t> deadlines_ns;  // "deadline"
  std::map<std::string, std::string> tags;      // "tag"
  std::optional<int64_t> window_ns;
  std::optional<uint64_t> budget_bytes_per_s;

  std::string send;
  std::string token_file;
  bool encrypt = false;
  std::string spool;
  std::optional<uint64_t> spool_bytes;          // "spool-size"
  std::optional<uint64_t> backlog_bytes_per_s;  // "backlog-rate"

  std::string out;
  std::optional<uint64_t> rotate_bytes;  // "rotate-size"
  std::optional<int64_t> rotate_ns;      // "rotate-time"
  std::string socket;
  std::string group;

  std::string listen;
  std::string http;
  std::string read_token_file;
  std::string recv_out;                     // Its flag is --out.
  std::optional<int64_t> retention_ns;      // "retention"
  std::optional<uint64_t> retention_bytes;  // "retention-size"
};

// Adds --config, and a flag for each named setting. It must outlive Flags::parse.
class SettingFlags {
 public:
  SettingFlags(Flags& flags, std::vector<std::string> names);
  SettingFlags(const SettingFlags&) = delete;
  SettingFlags& operator=(const SettingFlags&) = delete;

  // Only the named settings are filled in, but all of the file is checked. Throws Error.
  Settings read() const;
  // Whether the command line gave it.
  bool given(const std::string& name) const;

 private:
  std::vector<std::string> names_;
  std::string config_;
  std::vector<std::pair<std::string, std::string>> given_;
};

std::vector<std::string> setting_names();

// identify_device, with the name from the settings if they give one.
DeviceInfo device_info(const Settings& settings);

}  // namespace jetprof
