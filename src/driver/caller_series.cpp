// The way in, and the short path for a launch that repeats an earlier one.
//
// The program and the driver leave none of our code or branches in the processor's caches, so a
// launch pays for each instruction and jump here, and for each read of the clock. Launches that
// come thick and fast are therefore counted with no clock, in a record of two words. A few at
// random are clocked for the others, and a few take the long path, where they may be timed.

#include "driver/caller.h"

namespace jetprof::driver {

[[gnu::always_inline]] inline bool Caller::continues_series(const Work& work) const {
  const agent::Thread& thread = *thread_;
  const Light::Shared& shared = Light::shared;
  // A new epoch is a new window, so the time that the series has may be too old.
  const uint64_t changes =
      (std::bit_cast<uint64_t>(work.stream) ^ std::bit_cast<uint64_t>(series_.queue.stream)) |
      (shared.control->epoch.load(agent::kRelaxed) ^ repeats_epoch_) |
      (shared.unloads.load(agent::kRelaxed) ^ repeats_unloads_) |
      shared.open_captures.load(agent::kRelaxed) | thread.call.id.load(agent::kRelaxed) |
      (thread.has_same_ranges() ? 0U : 1U);
  if (series_.ranges.empty()) [[unlikely]] {
    return changes == 0 && !thread.may_borrow();
  }
  return changes == 0;
}

[[gnu::always_inline]] inline CUresult Caller::call_shortly(const Invocation& invocation) {
  const bool is_clocked = budget.clocks_call();
  uint64_t entry_ticks = 0;
  if (is_clocked) [[unlikely]] {
    entry_ticks = session_->now_ticks();
  }
  Work work;
  const Hook& hook = invocation.hook;
  if (hook.meaning.action == kLaunch) [[likely]] {
    describe_launch(invocation, work);
  } else if (hook.meaning.action != kLaunchWithConfig || !describe_configured(invocation, work) ||
             work.dependent) {
    return call(invocation, entry_ticks);
  }
  const uint64_t hash = work.hash();
  const uint64_t site = site_of(hash, series_.surroundings);
  const ring::NameRef name = hook.name.load(agent::kRelaxed);
  const uint64_t key = repeats_.find_next(site, name);
  CUcontext context = nullptr;
  cuda.current_context(&context);
  if (__builtin_expect(!continues_series(work), 0) ||
      __builtin_expect(context != series_.queue.context, 0) || __builtin_expect(key == 0, 0) ||
      __builtin_expect(budget.looks_at_repeat(), 0)) {
    return call(invocation, entry_ticks);
  }
  advance(hash);
  last_site_ = site;
  light_->stream_owners.decide(last_stream_, {thread_->number()}, true);

  outer_call_ = &invocation;
  thread_->call.id.store(1, agent::kRelaxed);
  Passed passed{};
  if (is_clocked) [[unlikely]] {
    passed = pass(invocation);
  } else {
    passed.result = invocation.forward();
  }
  thread_->call.id.store(0, agent::kRelaxed);
  budget.next_call();
  if (passed.result == CUDA_SUCCESS) [[likely]] {
    ++series_.launches;
  }
  if (is_clocked) [[unlikely]] {
    end_clocked_repeat(invocation, passed, entry_ticks);
    return passed.result;
  }
  bool is_written = false;
  if (passed.result == CUDA_SUCCESS) [[likely]] {
    thread_->write(0, 0, [&](ring::RingWriter& writer) {
      is_written = writer.write_repeat(name, key);
      writer.prefetch();
    });
  }
  if (!is_written) [[unlikely]] {
    shed_repeat(hook, passed.result == CUDA_SUCCESS ? key : 0);
  }
  return passed.result;
}

void Caller::end_clocked_repeat(const Invocation& invocation, const Passed& passed,
                                uint64_t entry_ticks) {
  // What follows is not what the other repeats cost.
  const uint64_t ticks = session_->now_ticks() - entry_ticks;
  Placed placed{{}, series_.queue, series_.ranges, RangeSource::kOwnThread, last_stream_};
  placed.site = last_site_;
  if (passed.result == CUDA_SUCCESS && describe(invocation, 0, placed.work)) {
    write_work(name_of(invocation.hook), passed, placed, ring::LaunchRecord::kClockedForOthers);
  } else {
    write_call(invocation.hook, passed);
  }
  earn(passed, budget.calls_per_clocked());
  budget.note_call_cost(ticks - std::min(ticks, passed.end_ticks - passed.start_ticks));
}

void Caller::shed_repeat(const Hook& hook, uint64_t key) {
  // A call with no time has no place among the exact ones.
  ++session_->trailer->shed_unclocked_calls[hook.meaning.action == kLaunchWithConfig ? 1 : 0];
  if (key != 0) thread_->shed(ring::RepeatRecord{{}, key}.kernel(), 0);
}

[[gnu::flatten]] CUresult Light::on_call(const Invocation& invocation) {
  Light* light = shared.light.load(std::memory_order_acquire);
  if (light == nullptr || invocation.hook.meaning.action < kOnlyTimed) [[unlikely]] {
    return follow(invocation, light);
  }
  const bool is_recording = shared.control->gate.load(agent::kRelaxed) == 0;
  agent::Thread* thread = is_recording ? agent::Thread::current() : nullptr;
  Caller* caller = thread != nullptr ? Caller::of(*thread, *light) : nullptr;
  if (caller == nullptr) [[unlikely]] {
    return invocation.forward();
  }
  return caller->call_shortly(invocation);
}

}  // namespace jetprof::driver
