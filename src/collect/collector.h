#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "collect/control_socket.h"
#include "collect/process_set.h"
#include "collect/throttle_watch.h"
#include "collect/window_budget.h"
#include "platform/sampler.h"

namespace jetprof {

struct CollectorOptions {
  RunInfo run;  // The collector fills in the start time.
  AggregatorOptions aggregator;
  uint64_t budget_bytes_per_s = 32'000;
  uint64_t recorder_bytes = FlightRecorder::kDefaultBytes;
  // Without one: 100 ms while a program runs, else 1 s, which lets an idle GPU power down.
  std::optional<int64_t> sensor_period_ns;
  bool owns_a_program = false;  // Under `run` there is one even while nothing is attached.
  std::string agent_variables;  // For `jetprof env`: NAME=value, each ended by a NUL.
  int64_t delay_ns = 0;         // Recording starts this long after the run.
};

// Where the records go, which the collector need not know much about.
class CollectorSink : public RecordSink {
 public:
  virtual uint64_t bytes_written() const = 0;
  // Lines for `ctl status`.
  virtual std::string status() const = 0;
  // Starts a live copy on `connection`. `introduce` writes the run so far: its names and processes.
  virtual void add_watcher(Fd connection, const std::function<void(RecordSink&)>& introduce) = 0;
  virtual bool is_watched() const = 0;
};

// The running collector: attaches programs, drains their rings and the sampler into windows, and
// answers `jetprof ctl`. It works on the caller's thread, whose signals should be blocked.
class Collector {
 public:
  Collector(CollectorOptions options, ControlSocket& socket, Sampler& sampler,
            CollectorSink& output);

  int64_t origin_ns() const { return origin_ns_; }  // CLOCK_MONOTONIC at the run's time 0.
  int64_t now_ns() const { return monotonic_ns() - origin_ns_; }

  // Collects until one of `fds` is readable, which gives true, or until the run's time `until_ns`.
  bool serve(std::span<const int> fds, int64_t until_ns = INT64_MAX);

  void warn(const std::string& sentence);
  // For a process whose agent will never get the chance to say why it has no GPU data.
  void describe_untraced(ProcessInfo process);
  // From now on a program that dies was told to, and triggers no snapshot.
  void expect_deaths() { expect_deaths_ = true; }
  // `switch_off` is for programs that no later collector will pick up.
  void finish(std::optional<int32_t> exit_status, bool switch_off);

 private:
  int64_t next_close_ns() const;
  void check(int64_t now_ns);
  void take_samples();
  void notice_clock_step(int64_t now_ns);
  void close_windows(int64_t now_ns);
  Summary summary_at(int64_t time_ns) const;

  // In requests.cpp.
  bool take_requests();  // False if there were none.
  void attach(Request& request);
  void take_notes();
  void note_unprofiled(pid_t pid, const std::string& sentence, int64_t time_ns);
  std::string carry_out(const Request& request);
  std::string status() const;
  void introduce(RecordSink& sink) const;
  void set_paused(bool paused, bool open_regions);

  CollectorOptions options_;
  ControlSocket& socket_;
  Sampler& sampler_;
  CollectorSink& output_;
  const int64_t origin_ns_ = monotonic_ns();
  int64_t wall_offset_ns_ = wall_ns() - monotonic_ns();
  Aggregator aggregator_;
  FlightRecorder recorder_;
  ProcessSet processes_;
  WindowBudget budget_;
  ThrottleWatch throttling_;

  int64_t closed_until_ns_ = 0;
  int64_t next_check_ns_ = 0;
  std::optional<int64_t> resume_at_ns_;
  int64_t sensor_period_ns_ = 0;
  uint64_t bytes_at_last_close_ = 0;
  size_t attached_since_last_close_ = 0;
  uint32_t snapshots_at_last_close_ = 0;
  bool snapshot_open_at_last_close_ = false;
  std::deque<size_t> unprofiled_;  // Hashes of the latest sentences.
  bool expect_deaths_ = false;
};

}  // namespace jetprof
