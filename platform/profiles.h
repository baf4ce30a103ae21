#pragma once

// What is known about boards: the files in platform/boards and the user's own.
// docs/sensors.md describes the XML.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "platform/xml.h"

namespace jetprof {

using Words = std::vector<std::string>;

struct BoardProfile {
  std::string name;
  Words compatible;   // The board is this one if an entry of the device tree holds any of these.
  Words total;        // The rails whose sum is the module's power.
  Words system;       // The same for the module and its carrier.
  std::string input;  // The rail that is measured at the supply's voltage.
  int gpcs = 1;
};

// For a board that no profile names: a new module, a container, or a log.
struct FamilyProfile {
  std::string name;
  std::string soc;
  Words gpu;    // Its entry in /sys/class/devfreq is one of these.
  Words zones;  // It has all of these zones, and all of these rails.
  Words rails;
  std::optional<double> throttle_c;  // For logs: a live board's own trip points are read.
};

struct EngineProfile {
  std::string name;   // "nvdla0"
  std::string label;  // As tegrastats prints it.
  Words clocks;       // Its clock in debugfs is one of these.
  std::string devfreq;
};

// Names one channel of a power monitor.
struct RailProfile {
  std::string name;
  std::string device;  // I2C bus and address: "1-0044".
  int channel = 1;
};

// Any file that holds one whole number.
struct FileProfile {
  std::string name, unit, path;
  double scale = 1;
};

struct Profiles {
  // The user's files come first, so they win. Throws Error.
  static Profiles load(const std::vector<std::string>& user_files);
  void add(const XmlElement& root);

  // The profile whose rails tell the module's power, given which rails exist. `known` may be null.
  const BoardProfile* for_rails(const BoardProfile* known,
                                const std::function<bool(const std::string&)>& has_rail) const;
  // The family that has these sensors.
  const FamilyProfile* for_sensors(const std::function<bool(const std::string&)>& has_sensor) const;

  std::vector<BoardProfile> boards;
  std::vector<FamilyProfile> families;
  std::vector<EngineProfile> engines;
  std::vector<RailProfile> rails;
  std::vector<FileProfile> files;
  Words throttles;  // A cooling device slows the board if its type holds one of these.
};

}  // namespace jetprof
