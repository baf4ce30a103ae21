#include "collect/process_set.h"

#include <fmt/format.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <system_error>

#include "model/error.h"
#include "os/file.h"
#include "ring/futex.h"

namespace jetprof {
namespace {

constexpr int64_t kAgentPatienceNs = kSecondNs;
constexpr useconds_t kAgentPollUs = 2000;

}  // namespace

ProcessSet::ProcessSet(const AttachedProcess::Run& run)
    : run_(run),
      bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      counter_clock_(ring::kCpuCounter, run.origin_ns),
      monotonic_clock_(ring::TickSource::kMonotonic, run.origin_ns) {
  if (!bell_) throw Error("Cannot make an eventfd: " + errno_text() + ".");
}

std::vector<const AttachedProcess*> ProcessSet::all() const {
  std::vector<const AttachedProcess*> processes;
  for (const Member& member : members_) processes.push_back(&member.process);
  return processes;
}

void ProcessSet::attach(std::unique_ptr<ring::SegmentReader> reader, int64_t now_ns,
                        pid_t peer_pid) {
  for (Member& member : members_) {
    if (member.process.segment().inode() == reader->inode()) return;
  }
  if (members_.size() == kMaxProcesses) {
    reader->control().heartbeat_ns.store(0);  // So that it comes again.
    throw Error(fmt::format("{} processes were attached already, the most that a collector takes",
                            kMaxProcesses));
  }
  const bool uses_counter =
      reader->identity().tick_source != static_cast<uint32_t>(ring::TickSource::kMonotonic);
  ring::Control& control = reader->control();
  control.heartbeat_ns.store(monotonic_ns());
  const bool was_recording = control.gate.load() == 0;
  Member& member =
      members_.emplace_back(std::move(reader), next_id(), run_,
                            uses_counter ? counter_clock_ : monotonic_clock_, now_ns, peer_pid);
  try {
    member.watcher.emplace(control.collector_bell, bell_.get());
  } catch (const std::system_error&) {
    run_.aggregator.add(Note{now_ns, NoteKind::kWarning,
                             fmt::format("jetprof may start no more threads, so it reads {} less "
                                         "often and may shed its events. Raise TasksMax.",
                                         label_of(member.process.info()))});
  }
  set_gate(member);
  // It could not know that recording was stopped.
  if (paused_ && was_recording) member.process.discard();
  // What it shed while it waited belongs in the same window as the rest of its backlog.
  member.process.take_counters(now_ns);
}

void ProcessSet::drain(int64_t now_ns) {
  eventfd_t rings = 0;
  eventfd_read(bell_.get(), &rings);
  for (Member& member : members_) member.process.drain(now_ns);
}

void ProcessSet::check(int64_t now_ns, int64_t flush_at_ns, bool expect_deaths) {
  members_.remove_if([&](Member& member) {
    AttachedProcess& process = member.process;
    if (process.segment().is_alive()) {
      process.segment().control().heartbeat_ns.store(run_.origin_ns + now_ns);
      process.segment().control().flush_at_ns.store(run_.origin_ns + flush_at_ns);
      process.take_counters(now_ns);
      return false;
    }
    process.detach(this->now_ns(), false);
    if (process.info().state == ProcessState::kVanished && !expect_deaths &&
        process.segment().identity().forked == 0 && process.events() > 0) {
      run_.recorder.trigger(FlightRecorder::Cause::kCrash,
                            label_of(process.info()) + " crashed or was killed", now_ns);
    }
    return true;
  });
}

void ProcessSet::next_epoch() {
  for (Member& member : members_) member.process.next_epoch();
}

std::optional<int64_t> ProcessSet::gpu_watermark_ns() const {
  std::optional<int64_t> least_ns;
  for (const Member& member : members_) {
    if (!member.process.is_tracing()) continue;
    least_ns = std::min(least_ns.value_or(INT64_MAX), member.process.gpu_counted_until_ns());
  }
  return least_ns;
}

void ProcessSet::ring_agent(Member& member) {
  std::atomic<uint32_t>& bell = member.process.segment().control().agent_bell;
  member.rung = bell.fetch_add(1) + 1;
  ring::futex_wake(bell);
}

// Only a process that traces the GPU has anything to do when it is rung.
bool ProcessSet::can_answer(Member& member) {
  ring::SegmentReader& segment = member.process.segment();
  return member.process.is_tracing() && segment.control().exited.load() == 0 && segment.is_alive();
}

void ProcessSet::set_gate(Member& member) const {
  std::atomic<uint32_t>& gate = member.process.segment().control().gate;
  const uint32_t before = paused_           ? gate.fetch_or(ring::kPaused)
                          : regions_opened_ ? gate.exchange(0)
                                            : gate.fetch_and(~ring::kPaused);
  if (((before & ring::kPaused) != 0) != paused_) ring_agent(member);
  member.process.follow_region();
}

void ProcessSet::set_paused(bool paused, bool open_regions) {
  paused_ = paused;
  regions_opened_ = open_regions;
  for (Member& member : members_) set_gate(member);
}

void ProcessSet::wait_for_agents() {
  const int64_t deadline_ns = now_ns() + kAgentPatienceNs;
  for (Member& member : members_) {
    member.process.take_counters(now_ns());
    ring_agent(member);
  }
  const auto is_awaited = [](Member& member) {
    const uint32_t answered = member.process.segment().control().answered_bell.load();
    return static_cast<int32_t>(answered - member.rung) < 0 && can_answer(member);
  };
  while (std::any_of(members_.begin(), members_.end(), is_awaited) && now_ns() < deadline_ns) {
    usleep(kAgentPollUs);
    drain(now_ns());
  }
  drain(now_ns());
}

void ProcessSet::detach_all(int64_t end_ns) {
  const auto is_behind = [&](Member& member) {
    return member.process.gpu_watermark_ns() < end_ns && can_answer(member);
  };
  // A flush withholds work that is still running, so it may take several.
  do {
    wait_for_agents();
  } while (std::any_of(members_.begin(), members_.end(), is_behind) &&
           now_ns() < end_ns + kAgentPatienceNs && usleep(kAgentPollUs) == 0);
  for (Member& member : members_) {
    member.process.detach(end_ns, member.process.segment().is_alive());
    member.process.segment().control().heartbeat_ns.store(0);
  }
  members_.clear();
}

}  // namespace jetprof
