#pragma once

// Adds up the frames of a profile: one for each name that --frame gave, and one more for each
// further process that runs that name at the same time. Not for use outside profile/.

#include <functional>
#include <string>
#include <vector>

#include "profile/profile.h"
#include "profile/row_table.h"
#include "profile/run_log.h"
#include "profile/running_frames.h"
#include "text/names.h"

namespace jetprof {

class FrameBuilder {
 public:
  using Entry = RowTable::Entry;
  // Gets a frame's number (see Slot::of_frame), the start of a window through which it ran, and
  // that window's sums.
  using Take = std::function<void(size_t, int64_t, const RunningSums&)>;

  // `window` and `sums` are those of the window that is being added.
  FrameBuilder(const ProfileOptions& options, const RunLog& log, const TimeSpan& window,
               Slot& sums);

  // Does nothing once frames are chosen.
  void choose(const std::string& frame, const std::vector<std::string>& more_frames);

  // Each does nothing unless `entry` is a frame.
  void add_calls(Entry& entry, ProcessId process, const Row& row);
  void add_periods(Entry& entry, ProcessId process, const Row& row);
  void add_gpu_work(Entry& entry, ProcessId process, const Totals& inside);
  void add_metric(Entry& entry, ProcessId process, const MetricRow& row);
  // It also sets RowSums::slowest, of any range.
  void add_latencies(const ProcessWindow& window, ProcessId process, RowTable& rows);

  // `part` holds what the window has apart from frames.
  void end_window(RunningFrames::Part part, RunningFrames::Cuts cuts, const Take& take);
  void fill(Profile& profile, RunningFrames::Cuts cuts, const Take& take) const;

 private:
  // One of --frame.
  struct Choice {
    std::string typed;
    NameMatcher matches;
    std::optional<Name> name;
    std::vector<std::string> others;
    std::vector<std::vector<ProcessId>> lanes;  // See FrameProfile::lanes.
    std::vector<size_t> frames;                 // The number of each lane's frame.
  };
  struct Frame {
    size_t choice = 0, lane = 0;
    FrameProfile sums;
    RunningFrames running;
  };

  uint32_t choices_of(const Name& name);
  size_t lane_of(Choice& choice, ProcessId process);
  // Calls `add` with the FrameProfile and the FrameSums of each frame that `entry` is.
  void for_frames_of(Entry& entry, ProcessId process, const auto& add);

  const ProfileOptions& options_;
  const RunLog& log_;
  const TimeSpan& window_;
  Slot& sums_;
  std::vector<Choice> choices_;
  std::vector<Frame> frames_;
};

}  // namespace jetprof
