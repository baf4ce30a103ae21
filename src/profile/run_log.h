#pragma once

// What a ProfileBuilder knows of its runs, apart from rows and slots: processes, notes, ends and
// damage, all bounded. Not for use outside profile/.

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace jetprof {

class RunLog {
 public:
  explicit RunLog(const ProfileOptions& options)
      : asked_(options.span), runs_(1), wanted_marks_(options.wanted_marks) {}

  bool begins_another_run(const RunInfo& next) const {
    return next.id != info().id && !info().id.empty();
  }
  void add(const RunInfo& info);
  void add(const ProcessInfo& info);
  void add(const Summary& summary);
  void add(const Trace& trace);
  void add(const RunEnd& end);
  void add(const Damage& damage);

  // For the current run; kept only if it has no end.
  void set_last_readings(const std::vector<std::pair<std::string, SensorStats>>& sensors);

  const RunInfo& info() const { return runs_.back().info; }
  // A time of the current run as a time of the profile.
  int64_t profile_ns(int64_t run_ns) const;
  ProcessProfile& process(ProcessId id);
  // `id` is that of the profile. One that is forgotten, or of an earlier run, has ended.
  bool has_ended(ProcessId id, int64_t time_ns) const;
  // All that the runs cover.
  TimeSpan extent() const;

  // Needs profile.span.
  void fill(Profile& profile) const;

 private:
  struct Run {
    RunInfo info;
    std::optional<RunEnd> end;
    int64_t offset_ns = 0;
    int64_t first_ns = kForeverNs;  // In the run's own time, like the next three.
    int64_t last_ns = 0;
    int64_t latest_summary_ns = -1;
    std::optional<int64_t> watermark_ns;
    int64_t clock_steps_ns = 0;
    ProcessId process_offset = 0;
    std::optional<OwnCost> cost;
    std::map<std::string, double> last_readings;

    bool tells_pauses = false;

    TimeSpan span() const;
  };

  void add(Note note);
  void forget_a_process();
  // For an unprofiled program: whether it is so in the time asked, and not taken after all.
  bool stayed_unprofiled(const ProcessInfo& info) const;
  void add_unprofiled(Profile& profile) const;
  void fill_missing(Profile& profile) const;
  void add_missing_gpu_work(const ProcessInfo& process, std::vector<Missing>& missing) const;

  TimeSpan asked_;  // What concerns only other times is left out.
  std::vector<Run> runs_;
  std::map<ProcessId, ProcessProfile> processes_;
  ProcessId last_process_ = 0;
  uint64_t forgotten_processes_ = 0;
  uint64_t forgotten_incomplete_ = 0;
  uint64_t forgotten_unprofiled_ = 0;
  std::vector<std::string> first_unprofiled_;  // Of those.
  std::map<NoteKind, std::deque<Note>> notes_;
  std::vector<std::string> wanted_marks_;
  std::vector<Note> found_marks_;
  std::vector<Snapshot> snapshots_;
  std::vector<Missing> damage_;
  std::vector<TimeSpan> unread_;
  uint64_t traced_events_ = 0;
  uint64_t damage_count_ = 0;
  uint64_t missing_windows_ = 0;
};

}  // namespace jetprof
