#include "agent/session.h"

#include <cstdlib>
#include <utility>

#include "agent/fatal_signals.h"
#include "agent/guest.h"
#include "agent/keeper.h"
#include "agent/light_level.h"
#include "agent/nvtx_names.h"
#include "agent/thread.h"
#include "agent/tracer.h"
#include "ring/handover.h"

namespace jetprof::agent {
namespace {

pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
std::atomic<Session*> the_session;
std::atomic<bool> tried;
bool forked = false;
bool exit_handler_registered = false;

// The child has none of the parent's threads, CUPTI's among them, and must not write to its rings.
void leave_parents_session() {
  open_lock = PTHREAD_MUTEX_INITIALIZER;
  unlock_nvtx_names_after_fork();
  remove_signal_handlers();
  Thread::forget_after_fork();
  forked = true;
  tried = false;
  Session* session = the_session.exchange(nullptr);
  if (session == nullptr) return;
  const KeepErrno keep_errno;
  if (holds_segment_fd(*session)) close(session->offer.segment_fd);
  // The mapping holds the lock that says the parent is alive.
  munmap(session->segment, ring::segment_bytes(session->settings.ring_bytes));
  munmap(session, sizeof(Session));
}

// A fork waits for a session that another thread is making: the child could not let go of half.
[[gnu::constructor]] void watch_forks() {
  pthread_atfork([] { pthread_mutex_lock(&open_lock); }, [] { pthread_mutex_unlock(&open_lock); },
                 leave_parents_session);
}

Session* create_session() {
  if (!is_asked_to_profile()) return nullptr;
  const Settings settings = read_settings();
  auto* session = map_zeroed<Session>(false);
  const ring::TickSource tick_source = ring::best_tick_source();
  const auto [segment, fd] = session == nullptr
                                 ? ring::NewSegment{}
                                 : ring::create_segment(settings.ring_bytes, tick_source, forked);
  if (segment == nullptr) {
    const bool has_no_fd = errno == EMFILE || errno == ENFILE;
    tell_unprofiled(settings, has_no_fd ? ring::Obstacle::kNoFd : ring::Obstacle::kNoMemory);
    if (session != nullptr) munmap(session, sizeof(Session));
    return nullptr;
  }
  session->segment = segment;
  session->control = &segment->control;
  session->trailer = &ring::trailer_of(*segment, settings.ring_bytes);
  session->tick_source = tick_source;
  session->settings = settings;
  segment->control.gate.store(settings.first_gate);
  segment->control.private_bytes.store(sizeof(Session));
  for (uint32_t i = 0; i < ring::kRings; ++i) session->writers[i].attach(*segment, i);
  if ((settings.first_gate & ring::kOutsideRegion) != 0) {
    // In the ring that is read first, so that it comes before the region's opening.
    session->writers[ring::kGpuRing].write_region(false, session->now_ticks());
  }
  const bool has_names =
      session->names.attach(*segment, [](ring::NameStore&) { Thread::touch_open(*the_session); });
  if (!has_names) tell_unprofiled(settings, ring::Obstacle::kNoMemory);
  if (!has_names || !make_first_offer(*session, fd)) {
    close(fd);
    munmap(segment, ring::segment_bytes(settings.ring_bytes));
    munmap(session, sizeof(Session));
    return nullptr;
  }
  return session;
}

}  // namespace

void Session::publish(GpuStatus status, std::string_view detail) const {
  ring::GpuFacts& facts = segment->gpu;
  facts.detail = {};
  std::memcpy(facts.detail.data(), detail.data(), std::min(detail.size(), facts.detail.size() - 1));
  facts.status.store(static_cast<uint32_t>(status), std::memory_order_release);
}

bool is_asked_to_profile() {
  const Settings settings = read_settings();
  return settings.socket[0] != '\0' && settings.level != CollectLevel::kSensors;
}

Session* current_session() { return the_session.load(std::memory_order_acquire); }

Session* open_session() {
  if (tried.load(std::memory_order_acquire)) return current_session();
  const KeepErrno keep_errno;
  const Locked locked(open_lock);
  if (tried) return current_session();
  if (!std::exchange(exit_handler_registered, true)) finish_at_exit();
  Session* session = create_session();
  the_session = session;
  if (session != nullptr && session->offer.segment_fd >= 0) start_keeper(*session);
  tried = true;
  return session;
}

void finish_at_exit() {
  std::atexit([] {
    Session* session = current_session();
    if (session == nullptr) return;
    wait_if_dying();
    if (const Thread* thread = Thread::current_if_any()) thread->report_unpopped_range();
    if (Tracer* tracer = session->tracer.load()) tracer->finish();
    if (LightLevel* light = session->light.load()) light->finish();
    if (session->control->exited.exchange(1) == 0) offer_again(*session);
  });
}

}  // namespace jetprof::agent
