#pragma once

// The records of a run, or of a span of it, added up in bounded memory.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/record.h"
#include "model/time_span.h"
#include "profile/graph_table.h"
#include "profile/memory_table.h"
#include "profile/memory_trend.h"
#include "profile/timeline.h"

namespace jetprof {

// RunInfo::source of nvprof's printed summary, which has sums but no times.
inline constexpr std::string_view kNvprofTableSource = "nvprof-summary";
inline constexpr std::string_view kTrtexecSource = "trtexec";

inline bool is_live(const RunInfo& run) { return run.source == "run" || run.source == "daemon"; }

// Calls with their distribution.
struct Timing {
  Totals totals;
  Histogram histogram;

  // Within 2%, and never outside min and max. Nothing if no single duration is known.
  std::optional<int64_t> percentile_ns(double fraction) const;
  // Shed events are in the totals but not in the percentiles.
  bool partial() const { return histogram.count() < totals.calls; }
  void merge(const Totals& more, const Histogram& their_histogram) {
    totals.merge(more);
    histogram.merge(their_histogram);
  }
};

// Each metric once. The rows have no names.
using Metrics = std::vector<MetricRow>;
inline MetricSum sum_of(const Metrics& metrics, Metric metric) {
  const auto found = std::ranges::find(metrics, metric, &MetricRow::metric);
  return found == metrics.end() ? MetricSum() : found->values;
}

// Whether the light level estimated, or left untimed, some of the work that they are about.
inline bool has_estimates(const Metrics& metrics) {
  return sum_of(metrics, Metric::kTimeBias).count != 0 ||
         sum_of(metrics, Metric::kUntimedCalls).count != 0;
}

// A window's row with the GPU that its ProcessWindow names.
template <typename Row>
struct OnGpu : Row {
  GpuIndex gpu = 0;

  auto key() const { return std::pair(gpu, Row::key()); }
};

// What a range holds: Profile::rows(kind)[index], as far as it ran inside the range.
struct InsideShare {
  NameKind kind = NameKind::kKernel;
  uint32_t index = 0;
  Totals totals;
};

struct ProcessShare : Timing {
  ProcessId process = 0;
  int64_t gpu_ns = 0;  // Ranges.
};

// What the windows say of one name, over all processes.
struct RowSums : Timing {
  TimeSpan seen{kForeverNs, 0};  // From the first window that has it to the last.
  uint64_t bytes = 0;            // Copies and memsets, like the next two.
  uint64_t pageable_calls = 0;
  uint64_t pageable_bytes = 0;
  std::vector<OnGpu<ShapeRow>> shapes;  // Kernels: the first few.
  Metrics metrics;
  TimeSpan slowest;  // Ranges with a deadline: the longest call, to the end of its GPU work.
  std::vector<ProcessShare> by_process;  // With ProfileOptions::by_process.
};

// A range that is still open has no calls.
struct ProfileRow : RowSums {
  Name name;
  std::string title;  // A kernel's full demangled name; else name.text. Not yet safe to print.

  int64_t gpu_ns = 0;  // Ranges: launched inside, nested ranges included.
  uint64_t gpu_calls = 0;
  std::vector<InsideShare> inside;  // GPU and API rows at any depth, and direct child ranges.
};

struct SensorSummary : SensorStats {
  std::string unit;
};

struct ProcessProfile {
  ProcessInfo info;  // Its id and times are those of the profile, which may join several runs.
  Totals gpu;
  uint64_t kernels = 0;   // Kernels and graphs that ran,
  uint64_t launches = 0;  // and the API calls that asked for them.
  Totals api;
  Totals ranges;
  std::vector<OnGpu<StreamRow>> streams;
  Metrics metrics;
  MemoryTrend memory;
};

struct RunProfile {
  RunInfo info;
  TimeSpan span;              // Where it lies in the profile. Runs are laid end to end.
  std::optional<RunEnd> end;  // Absent while it runs, and after an unclean end.
  // Unix time at span.from_ns, by the clock as it was last set.
  std::optional<int64_t> start_wall_ns;
  int64_t offset_ns = 0;                        // What to add to the times in its records.
  std::map<std::string, double> last_readings;  // Of each sensor, if the run has no end.
  ProcessId process_offset = 0;                 // What to add to its processes' ids.
  bool tells_pauses = false;                    // In its windows. If not, only its notes do.
};

struct IdlePower {
  double mw = 0;
  std::optional<TimeSpan> span;  // When it was measured. Absent if the user gave it.
  std::optional<double> gpu_mhz;
};

// Its start is in the profile's time, and its ids mean nothing.
struct NamedWorstFrame : WorstFrame {
  std::optional<Name> where_name, kernel_name;
};
inline constexpr size_t kMaxWorstFrames = 10;

// The rows that --frame selected.
struct FrameProfile : Timing {
  std::string typed;
  std::optional<Name> name;         // Absent if nothing matched.
  std::vector<std::string> others;  // Further matches, which are not counted.
  Timing periods;                   // Start to start; only if --frame was given at collection.
  int64_t gpu_ns = 0;               // Launched inside, if it is a range.
  std::optional<int64_t> deadline_ns;
  std::optional<IdlePower> idle;  // ProfileOptions::idle
  uint64_t gpu_calls = 0;         // Like gpu_ns.
  Metrics metrics;
  // These two need --frame or --deadline at collection.
  Timing latencies;                    // Of the frames whose GPU work has a known end.
  std::vector<NamedWorstFrame> worst;  // Longest first.
  int64_t uneven_roll_ups_ns = 0;      // Frames paused in them, so they are in no Slot::running.
  // Processes that ran it at the same time are in different lanes, and a restart stays in its lane.
  // These sums are those of the first lane, unless ProfileOptions::counts_frames_of chose.
  std::vector<std::vector<ProcessId>> lanes;
  bool counts_first_lane = true;
};

// Something that the profile lacks.
struct Missing {
  enum class Kind : uint8_t {
    kDamage,      // Of a file or a stream.
    kEnd,         // Of a run.
    kGpuPending,  // It may still come.
    kGpuWork,
  };
  Kind kind = Kind::kDamage;
  std::optional<TimeSpan> span;
  std::string description;  // One sentence.
};

// Saved by the flight recorder. Each run numbers its own from 1.
struct Snapshot {
  uint32_t number = 0;
  std::string trigger;
  int64_t time_ns = 0;
  uint64_t events = 0;
};
inline constexpr size_t kMaxSnapshots = 1000;

struct Profile {
  RunInfo run;  // The first of `runs`.
  std::vector<RunProfile> runs;
  TimeSpan span;  // Whole windows. Empty if the source has no times, like a summary table.
  bool complete = false;
  std::vector<Missing> missing;
  std::vector<TimeSpan> unread;  // The time of summaries that are missing: the first few gaps.
  std::optional<int64_t> gpu_pending_from_ns;

  // Each with the largest total first.
  std::vector<ProfileRow> gpu, api, ranges, marks;
  ProfileRow no_range;  // Has only gpu_ns, gpu_calls and inside.
  Metrics metrics;      // Of all processes together.

  std::map<std::string, GraphProfile> graphs;
  std::vector<MemoryProfile> gpu_memory;  // Each process, then its kinds, then its ranges.

  std::vector<ProcessProfile> processes;  // By id.
  uint64_t forgotten_processes = 0;       // Ended long ago. Their work is in the rows.
  std::map<std::string, SensorSummary> sensors;
  Overlap overlap;  // On any one GPU.
  std::vector<GpuOverlap> gpu_overlaps;
  Pauses pauses;
  std::optional<FrameProfile> frame;
  std::vector<FrameProfile> other_frames;  // Of further names, and further lanes.
  Timeline timeline;
  std::vector<Slot> opening;  // The first minutes of work, window by window, however long the run.
  std::vector<Note> notes;    // By time. Of each kind the first and the latest are kept.
  std::vector<Snapshot> snapshots;  // The span's latest kMaxSnapshots.
  uint64_t traced_events = 0;       // Kept by --trace.

  Loss loss;
  uint64_t missing_windows = 0;
  int64_t cupti_overhead_ns = 0;
  std::optional<OwnCost> cost;  // Of the whole run, whatever the span.

  const std::vector<ProfileRow>& rows(NameKind kind) const;
  const ProfileRow& row(const InsideShare& share) const { return rows(share.kind)[share.index]; }
  // Whether no GPU work means an idle GPU, and not that nobody looked.
  bool gpu_observed() const;
  // Whether the light level saw some of it, so that nothing is known of when work ran.
  bool gpu_sampled() const;
  // Whether GPU work in `time` is pending or missing.
  bool lacks_gpu_work_in(TimeSpan time) const;
  // Null if it is not known, or the runs do not agree.
  const GpuInfo* gpu_info(GpuIndex index) const;
  // The distinct names of the GPUs that worked, or of all if none did, with ", " between them.
  std::string gpu_names() const;
  // Null if it has no readings. For a role that only one sensor has.
  const SensorSummary* sensor(Sensor role) const;
  // The power that a frame's energy comes from: the module's, or else the graphics cards'.
  Sensor energy_source() const {
    const bool by_card = !sensor(Sensor::kModulePower) && sensor(Sensor::kCardPower);
    return by_card ? Sensor::kCardPower : Sensor::kModulePower;
  }
  std::vector<std::string> sensors_with(Sensor role) const;
  // The frame's latest process, as "camera (pid 4242)". Empty unless others run that name too.
  std::string process_of_frame() const;
  // "infer", or "infer in camera (pid 4242)".
  std::string label_of_frame() const;
  // Exchanges `frame` with one of `other_frames`, since the analysis looks only at `frame`.
  // Slot::frame_histogram stays as it is.
  void swap_frame(size_t other);
  const RunProfile& run_at(int64_t time_ns) const;
  bool was_alive(const ProcessInfo& process) const;
  // False if a span, or a later part of a rotated capture, leaves out the start of the run.
  bool starts_with_run() const { return span.from_ns == 0; }
  // The sum of the GPU rows.
  Totals gpu_totals() const;
};

// The defaults suit a collector: with 150 names and 60 sensors they take 2 MB.
struct ProfileOptions {
  TimeSpan span{0, kForeverNs};          // A window counts if its middle lies inside.
  std::string frame;                     // As typed (see name_matcher). If empty, that of RunInfo.
  std::vector<std::string> more_frames;  // With `frame`.
  std::optional<int64_t> deadline_ns;    // For each frame. If absent, that of RunInfo.
  std::map<std::string, int64_t> deadlines_ns;  // For single frames, by their names as typed.
  // If it is given there is one frame, of the processes that it chooses.
  std::function<bool(ProcessId)> counts_frames_of;
  std::optional<IdlePower> idle;  // For energy above idle. If absent, it is sought in the span.
  std::vector<std::string> wanted_marks;  // Kept in Profile::notes, however many others there are.
  bool by_process = false;
  size_t max_slots = 256;
  size_t max_rows = 4096;  // Of GPU work, and again of ranges; API calls and marks get a quarter.
  // Of ranges like "frame 17" that came and went. It is reached early, so memory levels off early.
  size_t max_numbered = 768;
  size_t max_inside = 24576;  // Over all ranges.

  // For a program that only reads: a finer timeline and more rows.
  static ProfileOptions detailed();
};

// Records may come in any order, except that the parts of one run come together.
class ProfileBuilder : public RecordSink {
 public:
  explicit ProfileBuilder(ProfileOptions options = {});
  ~ProfileBuilder() override;

  void write(const Record& record) override;

  // A copy of the profile so far, for live views. A backlog may yet fill `gaps`, so they count for
  // this copy only.
  Profile snapshot(const std::vector<Damage>& gaps = {}) const;
  // The same without the copy. Nothing more may be written.
  Profile finish();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace jetprof
