// Puts events around one launch.

#include <algorithm>

#include "agent/guest.h"
#include "agent/keeper.h"
#include "driver/caller.h"

namespace jetprof::driver {
namespace {

// The events' own delay is measured with the first samples, and then with one in so many.
constexpr uint32_t kSamplesPerEmptyPair = 16;

}  // namespace

Caller::Passed Caller::pass_timed(const Invocation& invocation, const Placed& placed,
                                  bool sets_clock) {
  const uint64_t entry_ticks = session_->now_ticks();
  EventPool& events = light_->events;
  const auto [context, stream] = placed.queue;
  EventPool::Ticket ticket;
  bool was_idle = false;
  CUcontext streams_context = nullptr;
  if (const Gate::Pass gate_pass(events.gate);
      gate_pass && context != nullptr && !is_capturing(stream) &&
      cuda.stream_context(stream, &streams_context) == CUDA_SUCCESS && streams_context == context) {
    const agent::KeepErrno keep_errno;
    const RelaxedCaptureMode relaxed;
    ticket = events.take(context);
    was_idle = ticket && cuda.query_stream(stream) == CUDA_SUCCESS;
    if (ticket && !EventPool::record(*ticket.slot, stream)) EventPool::give_back(ticket);
  }
  const Passed passed = pass(invocation);
  const agent::KeepErrno keep_errno;
  const Gate::Pass gate_pass(events.gate);
  if (gate_pass && ticket && passed.result == CUDA_SUCCESS &&
      EventPool::record(*ticket.slot, stream)) {
    const uint64_t recorded_ticks = session_->now_ticks();
    EventPool::Slot& slot = *ticket.slot;
    Queueing queueing = placed.work.blocks ? Queueing::kBlocking : Queueing::kIdle;
    if (!placed.work.blocks) {
      const uint32_t count = samples_[was_idle ? 1 : 0]++;
      const bool wants_pair = count < kSamplesPerEmptyPair || count % kSamplesPerEmptyPair == 0;
      if (wants_pair && !EventPool::record(slot, stream)) --slot.recorded;
      if (!was_idle) {
        const RelaxedCaptureMode relaxed;
        const bool has_begun = cuda.query_event(slot.events[0]) == CUDA_SUCCESS;
        queueing = has_begun ? Queueing::kBecameIdle : Queueing::kBehindWork;
      }
    }
    const auto token = std::ranges::find_if(placed.ranges, ring::is_frame_token);
    slot.sets_clock = sets_clock;
    slot.timing = {.start_ticks = passed.start_ticks,
                   .site = placed.site,
                   .cpu_ticks = recorded_ticks - passed.start_ticks,
                   .launch_ticks = passed.end_ticks - passed.start_ticks,
                   .work = name_of(placed.work),
                   .frame_token = token != placed.ranges.end() ? *token : 0,
                   .queueing = queueing,
                   .device = static_cast<uint8_t>(device_)};
    if (events.is_filling(ticket)) agent::wake_keeper(*session_);
    EventPool::submit(ticket);
  }
  EventPool::give_back(ticket);
  if (sets_clock) clock_set_ticks_ = passed.start_ticks;
  const uint64_t ticks = session_->now_ticks() - entry_ticks;
  foreign_ticks_ = ticks;
  budget.charge_sample(ticks - std::min(ticks, passed.end_ticks - passed.start_ticks));
  return passed;
}

}  // namespace jetprof::driver
