#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/record.h"
#include "model/sample.h"
#include "model/units.h"
#include "platform/board.h"

namespace jetprof {

// A file that the sampler reads, or looked for.
struct SensorStatus {
  std::string sensor;  // A sensor's name, or a subject such as "power rails".
  std::string path;
  int error = 0;        // The errno of opening it or of its last read; EBADMSG for bad contents.
  bool blocks = false;  // Reading it takes so long that it has a thread of its own.
};

// Reads the board's sensors on its own threads, which block all signals, into a fixed queue. The
// first sample is taken at once, and has no CPU loads: they need two. Times are CLOCK_MONOTONIC.
// Call it from one thread at a time.
class Sampler {
 public:
  using TakeSample = std::function<void(const Sample&, const std::vector<SensorInfo>&)>;
  using TakeNote = std::function<void(const Note&)>;

  // Throws Error for a bad board file, or a sysroot that is not a folder.
  explicit Sampler(const SensorOptions& options, int64_t period_ns = kSecondNs);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  // Does not wait for a read that is stuck.
  ~Sampler();

  // The next sample is due this long after the last one.
  void set_period_ns(int64_t period_ns);

  // True as soon as there is a sample to drain.
  bool wait_for_sample(int64_t timeout_ns);
  // Hands over what was queued, oldest first. Notes are power-mode changes and warnings. The queue
  // holds 128 samples; what does not fit is lost, with a warning.
  void drain(const TakeSample& take_sample, const TakeNote& take_note);

  // By sensor name, such as "temp.gpu": the value at which the board starts to throttle.
  std::map<std::string, double> limits() const;
  // By sensor name: how tegrastats spells the zone, rail or engine.
  std::map<std::string, std::string> labels() const;
  std::vector<SensorStatus> survey() const;

 private:
  class State;
  std::shared_ptr<State> state_;  // Shared with the threads, since a stuck one outlives this.
};

}  // namespace jetprof
