#pragma once

#include <bitset>
#include <memory>

#include "aggregate/call_estimator.h"
#include "aggregate/frame_tracker.h"
#include "aggregate/gpu_estimator.h"
#include "collect/flight_recorder.h"
#include "collect/gpu_indexes.h"
#include "collect/graph_names.h"
#include "collect/process_names.h"
#include "collect/process_usage.h"
#include "collect/repeatable_launches.h"
#include "collect/tick_clock.h"

namespace jetprof {

// One profiled process: turns what is in its segment into the run's events.
class AttachedProcess {
 public:
  // What all processes of a run share.
  struct Run {
    Aggregator& aggregator;
    FlightRecorder& recorder;
    RecordSink& sink;
    const std::map<std::string, int64_t>& deadlines_ns;
    int64_t origin_ns;  // CLOCK_MONOTONIC at the run's time 0.
    CollectLevel level = CollectLevel::kGpu;
    std::shared_ptr<GpuIndexes> gpus = std::make_shared<GpuIndexes>();
  };

  AttachedProcess(std::unique_ptr<ring::SegmentReader> segment, ProcessId id, const Run& run,
                  TickClock& clock, int64_t now_ns, pid_t peer_pid = 0);
  ~AttachedProcess();

  const ProcessInfo& info() const { return info_; }
  ring::SegmentReader& segment() { return *segment_; }
  bool is_tracing() const { return sees_gpu(info_.gpu_status); }
  // All its GPU work that began before this has been drained.
  int64_t gpu_watermark_ns() const { return gpu_watermark_ns_; }
  // Likewise, but the light level's launches count only once their window is estimated.
  int64_t gpu_counted_until_ns() const { return gpu_counted_until_ns_; }
  uint64_t events() const { return events_; }

  // Empties the rings.
  void drain(int64_t now_ns, bool last = false);
  // Takes the shed and loss counters into the window of `time_ns`, and looks for news of the GPU.
  void take_counters(int64_t time_ns, bool last = false);
  // Tells the aggregator whether the region is open, in case a record of that was lost.
  void follow_region();
  // Empties rings and counters and keeps nothing.
  void discard();
  // Lets the agent recycle names. Only after drain() and take_counters().
  void next_epoch();
  // Takes all that is left, and writes how the process ended, or that it runs on.
  void detach(int64_t now_ns, bool alive);

 private:
  class Visitor;

  static constexpr double kLongestNs = 1e17;  // Three years.
  static int64_t bounded_ns(double ns) {
    return static_cast<int64_t>(std::clamp(ns, 0.0, kLongestNs));
  }

  bool is_sampling() const { return info_.gpu_status == GpuStatus::kSampling; }
  void miss_deadline(const RangeEvent& frame, int64_t took_ns, int64_t deadline_ns) const;
  void take_light_counters(int64_t time_ns);
  void forget_repeats();
  void take_memory(int64_t time_ns);

  void publish(const ProcessInfo& changed);
  void read_gpu_facts(ProcessInfo& info);
  GpuIndex index_of(uint8_t device) {
    return device < gpus_.size() && gpus_[device] ? gpus_[device]->index : look_up_gpu(device);
  }
  GpuIndex look_up_gpu(uint8_t device);
  void set_region(int64_t time_ns, bool open);
  void warn(int64_t time_ns, std::string sentence, bool momentary = false);
  void warn_of_faults(int64_t time_ns);
  void warn_of_hardware_counters(int64_t time_ns, bool last);
  void follow_gpu_gap(int64_t time_ns, std::vector<GpuGap>& gaps);
  // Where events from before the run are counted. Notes that, so that no rate includes them.
  int64_t backlog_ns();
  void take_shed(int64_t time_ns, ring::NameRef ref, const ring::ShedCounts& counts);

  std::unique_ptr<ring::SegmentReader> segment_;
  Run run_;
  TickClock& clock_;
  ProcessNames names_;
  ProcessInfo info_;
  ProcessUsage usage_;
  std::array<std::optional<GpuInfo>, ring::kMaxDevices> gpus_;  // By the process's own numbers.
  int64_t gpu_watermark_ns_;
  int64_t gpu_counted_until_ns_ = gpu_watermark_ns_;
  GpuEstimator estimator_;
  CallEstimator calls_{run_.aggregator};
  GraphNames graph_names_{run_.aggregator};
  std::bitset<ring::kAccounts> accounts_with_bytes_;
  std::array<NameId, ring::kFirstRangeAccount - ring::kFirstKindAccount> memory_kind_names_{};
  bool warned_of_allocations_ = false;
  RepeatableLaunches repeatable_;
  std::array<uint64_t, ring::kRings> last_launch_ticks_{};
  std::map<uint8_t, EventBias> event_biases_;  // By device.
  FrameTracker frames_;
  bool warned_of_unknown_call_ = false;
  bool region_open_ = true;
  uint64_t events_ = 0;
  uint32_t region_notes_ = 0;
  bool has_backlog_ = false;
  bool warned_of_damage_ = false;
  bool warned_of_unpopped_ = false;
  bool warned_of_counters_ = false;
  uint32_t warned_faults_ = 0;
  // By slot, for a take that finds calls whose extremes went with the take before.
  std::unordered_map<uint32_t, std::pair<uint64_t, uint64_t>> last_shed_extremes_;
};

}  // namespace jetprof
