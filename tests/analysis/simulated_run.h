#pragma once

// A made-up camera loop on the rig's simulated board, in virtual time, through the real aggregator.
// Each frame is a range "frame" with CPU work, then the kernels "resize" and "infer".

#include <cmath>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "aggregate/aggregator.h"
#include "profile/profile.h"
#include "rig/board/simulated_board.h"
#include "support/record_log.h"

namespace jetprof::test {

class SimulatedRun {
 public:
  static RunInfo default_info();

  explicit SimulatedRun(RunInfo info = default_info(), uint64_t seed = 1,
                        const std::string& board_name = "orin-nano");

  // Change these between calls.
  double period_ms = 1000.0 / 30;  // A frame that takes longer delays the next.
  double cpu_ms = 4;
  double gpu_ms = 10;            // At the top clock.
  double jitter = 0.02;          // The deviation of each duration, as a share.
  double rival_gpu_ms = 0;       // Of a second traced process, after each frame's own work.
  double untraced_gpu_load = 0;  // In percent.
  std::map<std::string, double> readings;  // Replace or add to the board's.
  std::vector<std::string> broken_sensors;
  bool tells_pauses = true;  // If not, its windows are like those of release 0.1.0.
  rig::SimulatedBoard board;

  void frames(double seconds);
  void idle(double seconds) { pass(seconds * 1000, {}); }
  // These take their time, like the parts of a frame.
  void kernel(const std::string& name, double ms, OpenRanges ranges = {}, ProcessId process = 1);
  void call(const std::string& name, double ms);
  void note(NoteKind kind, std::string text) {
    aggregator_.add(Note{now_ns_, kind, std::move(text)});
  }

  // As a collector, `who` 0, or a program's region does.
  void record(bool on, ProcessId who = 0);

  void set_resident_mb(ProcessId process, double mb) {
    aggregator_.add(now_ns_, process,
                    {Metric::kResidentMemory, kNoName, kNoName, MetricSum::of(mb * (1 << 20))});
  }

  uint64_t frame_count() const { return frame_count_; }
  // Without `clean`, the run just stops after its last whole window.
  const std::vector<Record>& finish(bool clean = true);
  // Finishes the run if that has not been done.
  Profile profile(ProfileOptions options = {.frame = "frame"});

 private:
  void pass(double ms, const rig::Load& load);
  void sample();
  double jittered(double ms) { return ms * std::exp(jitter * normal_(random_)); }

  RecordLog log_;
  Aggregator aggregator_;
  std::mt19937_64 random_;
  std::normal_distribution<double> normal_;
  std::vector<SensorInfo> sensors_;
  double top_mhz_;
  double cap_mhz_;
  int64_t now_ns_ = 0;
  int64_t next_sample_ns_ = 37 * kMillisecondNs;
  int64_t next_window_ns_ = kSecondNs;
  double gpu_busy_ns_ = 0, cpu_busy_ns_ = 0;  // Since the last sample.
  uint64_t frame_count_ = 0;
  bool finished_ = false;
};

Profile profile_of(const std::vector<Record>& records, ProfileOptions options = {});

}  // namespace jetprof::test
