#pragma once

// A run in a bounded number of equal slots, which double in length as the run grows.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/histogram.h"
#include "model/name.h"
#include "model/time_span.h"
#include "model/totals.h"
#include "model/window.h"

namespace jetprof {

// min, max, last and mean() need samples > 0.
struct SensorStats {
  uint64_t samples = 0;
  double min = 0, max = 0, sum = 0, last = 0;
  int64_t last_ns = 0;  // The end of the window that gave `last`.
  double integral_value_s = 0;
  int64_t covered_ns = 0;

  double mean() const { return sum / static_cast<double>(samples); }
  void merge(const SensorStats& other);
};

// Time with readings of the module's power, and the frames that ended in it.
struct EnergySum {
  double mj = 0;
  int64_t ns = 0;
  uint64_t frames = 0;

  void merge(const EnergySum& other) {
    *this = {mj + other.mj, ns + other.ns, frames + other.frames};
  }
};

// Of the windows through which frames ran from end to end, with recording on.
struct RunningSums {
  int64_t ns = 0;
  uint64_t frames = 0;
  Totals periods;
  int64_t busy_ns = 0, gpu_ns = 0, frame_gpu_ns = 0;
  EnergySum powered;

  void merge(const RunningSums& other);
};

// What a slot holds of one frame.
struct FrameSums {
  Totals frames;
  Totals frame_periods;
  Totals frame_latencies;
  int64_t frame_gpu_ns = 0;  // Launched inside the frame, if it is a range.
  RunningSums running;

  void merge(const FrameSums& other);
};

// Its own FrameSums are those of Profile::frame.
struct Slot : FrameSums {
  TimeSpan span;
  int64_t covered_ns = 0;    // The part for which windows arrived.
  bool gpu_pending = false;  // Some GPU work is not delivered or is missing: this is not idleness.

  Overlap overlap;
  Totals gpu;  // Every GPU operation.
  int64_t kernel_ns = 0;
  int64_t rival_gpu_ns = 0;  // The GPU time of all processes but the busiest on each GPU.
  uint64_t range_calls = 0;
  int64_t api_ns = 0;
  int64_t setup_ns = 0;  // The part of api_ns in calls that create, load and allocate.

  Histogram frame_histogram;
  std::vector<FrameSums> other_frames;  // It may end before Profile::other_frames does.

  // 0 is Profile::frame, and the others follow.
  FrameSums& of_frame(size_t number);
  void merge(const Slot& other);
};

// One of the largest rows, slot by slot.
struct RowSeries {
  Name name;
  std::string title;
  size_t first_slot = 0;  // The row was not followed before this slot: unknown, not zero.
  std::vector<Totals> slots;
};

// Every vector has one element for each of `slots`.
struct Timeline {
  int64_t slot_ns = 0;
  std::vector<Slot> slots;
  std::vector<RowSeries> gpu;     // The largest first.
  std::vector<RowSeries> ranges;  // The same.
  std::map<std::string, std::vector<SensorStats>> sensors;

  // Null if there is no such sensor.
  const std::vector<SensorStats>* sensor(const std::string& name) const;
  const std::vector<SensorStats>* sensor(Sensor role) const { return sensor(sensor_name(role)); }
  // Nothing if the sensor has no reading in that slot.
  std::optional<double> mean(Sensor role, size_t slot) const {
    return mean(sensor_name(role), slot);
  }
  std::optional<double> mean(const std::string& name, size_t slot) const;
};

// Holds the slots while records arrive, in any order. Its memory is taken when a series is added,
// and does not grow with time.
class TimelineGrid {
 public:
  explicit TimelineGrid(size_t max_slots);

  // Makes room for a window and returns its slot. Earlier slot numbers are void after this.
  size_t place(TimeSpan window);
  Slot& slot(size_t index) { return slots_[index]; }
  // Nothing if no slot in use holds that time.
  std::optional<size_t> index_at(int64_t time_ns) const;

  size_t add_sensor_series();
  SensorStats& sensor(size_t series, size_t index) { return sensors_[series][index]; }
  size_t add_row_series();
  void clear_row_series(size_t series);
  Totals& row(size_t series, size_t index) { return rows_[series][index]; }

  // The slots in use, with their spans cut to `span`.
  std::vector<Slot> slots(TimeSpan span) const;
  std::vector<SensorStats> sensor_series(size_t series) const;
  std::vector<Totals> row_series(size_t series) const;
  int64_t slot_ns() const { return slot_ns_; }

 private:
  void regrid(int64_t first, int64_t factor);
  int64_t newly_covered_ns(TimeSpan window);

  size_t max_slots_;
  int64_t slot_ns_ = 0;
  int64_t first_ = 0;  // slots_[i] starts at (first_ + i) * slot_ns_.
  size_t used_ = 0;
  std::vector<Slot> slots_;
  std::vector<std::vector<SensorStats>> sensors_;
  std::vector<std::vector<Totals>> rows_;
  std::vector<TimeSpan> covered_;  // Sorted and apart. A window can come more than once, as deltas.
};

}  // namespace jetprof
