#include "agent/keeper.h"

#include <sys/stat.h>

#include <algorithm>

#include "agent/fatal_signals.h"
#include "agent/guest.h"
#include "agent/hand_over.h"
#include "agent/light_level.h"
#include "agent/tracer.h"
#include "ring/futex.h"

namespace jetprof::agent {
namespace {

constexpr int64_t kFlushPeriodNs = kSecondNs;

// A `run` collector that is gone will not come back, so CUPTI's cost would buy nothing.
void pause_if_abandoned(const Session& session) {
  if (!session.settings.for_daemon() && collector_is_silent(session) &&
      hand_over(session.settings, "", -1) == ECONNREFUSED) {
    session.control->gate.fetch_or(ring::kPaused);
  }
}

// A main thread that calls pthread_exit expects the process to end with its last other thread.
bool is_the_last_thread() {
  struct stat tasks {};
  if (stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink != 4) return false;
  std::array<char, 8> link{};
  return readlink("/proc/self/exe", link.data(), link.size()) < 0 && errno == ENOENT;
}

int64_t next_flush_ns(const ring::Control& control) {
  const int64_t now_ns = monotonic_ns();
  const int64_t wanted_ns = control.flush_at_ns.load();
  const bool usable =
      wanted_ns > now_ns + kFlushPeriodNs / 10 && wanted_ns < now_ns + kFlushPeriodNs;
  return usable ? wanted_ns : now_ns + kFlushPeriodNs;
}

void* keep(void* argument) {
  Session& session = *static_cast<Session*>(argument);
  ring::Control& control = *session.control;
  pthread_setname_np(pthread_self(), "jetprof");
  int64_t flush_ns = monotonic_ns() + kFlushPeriodNs;
  int64_t longest_sleep_ns = INT64_MAX;
  uint32_t answered = 0;
  while (control.exited.load() == 0) {
    const int64_t sleep_ns = std::clamp<int64_t>(flush_ns - monotonic_ns(), 0, longest_sleep_ns);
    ring::futex_wait(control.agent_bell, answered, sleep_ns);
    const uint32_t bell = control.agent_bell.load();
    if (fatal_signal != 0) {
      session.tracer.load()->flush_for_end();
      die_of_fatal_signal();
    }
    const bool due = monotonic_ns() >= flush_ns;
    if (due) {
      if (is_the_last_thread()) break;
      offer_again(session);
      pause_if_abandoned(session);
    }
    if (Tracer* tracer = session.tracer.load()) tracer->run_round(due || bell != answered);
    if (LightLevel* light = session.light.load()) longest_sleep_ns = light->run_round();
    control.answered_bell.store(answered = bell);
    if (due) flush_ns = next_flush_ns(control);
  }
  return nullptr;
}

}  // namespace

bool start_keeper(Session& session) {
  if (session.keeper_started.exchange(true)) return true;
  const BlockSignals blocked;
  pthread_t thread{};
  session.keeper_started = pthread_create(&thread, nullptr, keep, &session) == 0;
  return session.keeper_started && pthread_detach(thread) == 0;
}

void wake_keeper(Session& session) {
  const KeepErrno keep_errno;
  ++session.control->agent_bell;
  ring::futex_wake(session.control->agent_bell);
}

}  // namespace jetprof::agent
