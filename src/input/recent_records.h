#pragma once

// The last moments of a live run, in bounded memory.

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/units.h"
#include "profile/profile.h"

namespace jetprof {

struct SensorHistory {
  std::string unit;
  std::deque<std::optional<double>> means;  // One for each window, the newest last.
};

class RecentRecords : public RecordSink {
 public:
  static constexpr size_t kHistoryWindows = 120;

  // The frames are as typed after --frame. If there are none, those of the run hold.
  explicit RecentRecords(int64_t span_ns, std::string frame = {},
                         std::vector<std::string> more_frames = {})
      : span_ns_(span_ns), frame_(std::move(frame)), more_frames_(std::move(more_frames)) {}

  void write(const Record& record) override;
  // A new segment of the stream defines again the names that it uses.
  void retire_names();

  bool has_summary() const { return !summaries_.empty(); }
  int64_t time_ns() const { return time_ns_; }
  // Of the last `span_ns` for which the GPU's work has come, unless that is far behind.
  Profile profile() const;
  // All of one length.
  const std::map<std::string, SensorHistory>& sensors() const { return sensors_; }

 private:
  struct KnownName {
    Name name;
    std::optional<int64_t> retired_ns;
  };

  void add(const Summary& summary);
  void add_sensors(const Window& window);

  int64_t span_ns_;
  std::string frame_;
  std::vector<std::string> more_frames_;
  RunInfo run_;
  int64_t time_ns_ = 0;
  std::unordered_map<NameId, KnownName> names_;
  std::map<ProcessId, ProcessInfo> processes_;
  std::deque<Summary> summaries_;
  std::deque<Damage> gaps_;
  std::map<std::string, SensorHistory> sensors_;
  size_t history_windows_ = 0;
  int64_t history_end_ns_ = 0;
};

}  // namespace jetprof
