#pragma once

#include <list>
#include <optional>

#include "collect/attached_process.h"
#include "collect/bell_watcher.h"

namespace jetprof {

// The processes that are attached now, and the gate that the collector sets on them.
class ProcessSet {
 public:
  static constexpr size_t kMaxProcesses = 256;

  explicit ProcessSet(const AttachedProcess::Run& run);

  // Readable when a ring is filling up.
  int bell_fd() const { return bell_.get(); }
  bool empty() const { return members_.empty(); }
  std::vector<const AttachedProcess*> all() const;

  ProcessId next_id() { return ++last_id_; }
  // Does nothing if that segment is attached already. Throws Error if there is no room.
  void attach(std::unique_ptr<ring::SegmentReader> reader, int64_t now_ns, pid_t peer_pid);

  void drain(int64_t now_ns);
  // Takes the counters, shows the agents a sign of life, and lets go of processes that have ended.
  // One that did not exit triggers a snapshot, if `expect_deaths` is false.
  void check(int64_t now_ns, int64_t flush_at_ns, bool expect_deaths);
  void next_epoch();
  // Nothing if no process is tracing the GPU.
  std::optional<int64_t> gpu_watermark_ns() const;

  bool paused() const { return paused_; }
  // `open_regions` also overrides the programs' own regions, until the next pause.
  void set_paused(bool paused, bool open_regions = false);
  // Wakes the agents' threads, and waits a little for them to follow the gate and flush CUPTI.
  void wait_for_agents();
  // Waits a little for the GPU work that was launched before `end_ns`, then lets go of all.
  void detach_all(int64_t end_ns);

 private:
  struct Member {
    template <typename... Arguments>
    explicit Member(Arguments&&... arguments) : process(std::forward<Arguments>(arguments)...) {}

    AttachedProcess process;
    std::optional<BellWatcher> watcher;
    uint32_t rung = 0;
  };

  int64_t now_ns() const { return monotonic_ns() - run_.origin_ns; }
  void set_gate(Member& member) const;
  static void ring_agent(Member& member);
  static bool can_answer(Member& member);

  AttachedProcess::Run run_;
  Fd bell_;
  TickClock counter_clock_;
  TickClock monotonic_clock_;
  std::list<Member> members_;
  ProcessId last_id_ = 0;
  bool paused_ = false;
  bool regions_opened_ = false;
};

}  // namespace jetprof
