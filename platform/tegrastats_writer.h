#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/sample.h"
#include "platform/board.h"

namespace jetprof {

// Prints samples as the tegrastats of the board's own release would.
class TegrastatsWriter {
 public:
  explicit TegrastatsWriter(const SensorOptions& options);

  // Without a line end. `labels` is Sampler::labels().
  std::string line(const Sample& sample, const std::vector<SensorInfo>& sensors,
                   const std::map<std::string, std::string>& labels, int64_t wall_ns);

 private:
  class Values;
  struct History {
    double sum = 0, peak = 0, last = 0;
    int64_t count = 0;
  };

  const History& remember(const std::string& name, double value);
  std::string cores(const Values& values, const std::vector<SensorInfo>& sensors);
  std::string gpu(const Values& values) const;
  std::string engine(const Values& values, const std::string& name, std::string label) const;
  std::string zone(const Values& values, const std::string& name, const std::string& label);
  std::string rail(const Values& values, const std::string& name, const std::string& label);

  int release_;
  int gpcs_ = 1;
  std::map<std::string, History> history_;
};

}  // namespace jetprof
