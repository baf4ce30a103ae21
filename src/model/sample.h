#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace jetprof {

struct SensorInfo {
  std::string name;  // "power.total", "temp.gpu", "cpu3.clock"
  std::string unit;  // "mW", "°C", "MHz"

  bool operator==(const SensorInfo&) const = default;
};

struct Reading {
  // Index into the list of SensorInfo that its source keeps, which only grows.
  uint32_t sensor = 0;
  double value = 0;

  bool operator==(const Reading&) const = default;
};

// One pass over the sensors. A sensor that could not be read has no Reading: absent is not zero.
struct Sample {
  int64_t time_ns = 0;
  std::vector<Reading> readings;
};

}  // namespace jetprof
