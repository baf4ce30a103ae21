#include "driver/caller.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "agent/guest.h"

namespace jetprof::driver {
namespace {

constexpr float kClockPeriodUs = 250'000;
// Once a generation each site takes the long path again, where a rare one is likely to be timed.
constexpr uint32_t kEpochsPerGeneration = 16;

uint64_t block_of(const Work& work, const KernelCache::Kernel& kernel) {
  return std::bit_cast<uint64_t>(ring::LaunchRecord::Block{work.shared_bytes + kernel.shared_bytes,
                                                           static_cast<uint16_t>(work.threads),
                                                           kernel.registers_per_thread});
}

}  // namespace

Caller* Caller::create(agent::Thread& thread, Light& light) {
  const agent::KeepErrno keep_errno;
  auto* caller = agent::map_zeroed<Caller>(false);
  if (caller == nullptr) return nullptr;
  light.session->control->private_bytes += sizeof(Caller);
  caller->light_ = &light;
  caller->thread_ = &thread;
  caller->session_ = light.session;
  caller->budget.begin(light.terms, ring::mix(light.session->now_ticks(), thread.id()));
  thread.light_state = caller;
  return caller;
}

CUresult Caller::call(const Invocation& invocation, uint64_t entry_ticks) {
  // The stack grows down. An outer call that is not above this one was left by a longjmp.
  std::atomic<uint32_t>& open_call = thread_->call.id;
  const void* here = &invocation;
  if (open_call.load(agent::kRelaxed) != 0 && std::less()(here, outer_call_))
    return invocation.forward();
  outer_call_ = here;
  open_call.store(1, agent::kRelaxed);
  foreign_ticks_ = 0;
  end_series();

  const Passed passed =
      invocation.hook.meaning.action >= kLaunch ? pass_work(invocation) : pass_other(invocation);

  open_call.store(0, agent::kRelaxed);
  earn(passed, 1);
  budget.next_call();
  if (entry_ticks != 0) {
    const uint64_t ticks = session_->now_ticks() - entry_ticks;
    budget.note_call_cost(ticks - std::min(ticks, foreign_ticks_));
  }
  return passed.result;
}

void Caller::earn(const Passed& passed, uint32_t like_calls) {
  if (open_places_ == 0) {
    budget.earn((passed.end_ticks - passed.start_ticks) * like_calls);
  } else if (passed.end_ticks > last_ticks_) {
    budget.earn(passed.end_ticks - last_ticks_);
  }
  last_ticks_ = passed.end_ticks;
}

bool Caller::begin_series(const Placed& placed) {
  bool may_mark = false;
  for_each_frame([&](const FrameEnd& frame) { may_mark |= frame.may_mark(placed.queue); });
  if (may_mark || placed.source != RangeSource::kOwnThread || !budget.is_tight() ||
      thread_->has_started_ranges()) {
    return false;
  }
  series_ = {placed.queue, placed.ranges, placed.surroundings, 0};
  const uint32_t epoch = session_->control->epoch.load(agent::kRelaxed);
  if (std::exchange(repeats_unloads_, context_unloads_) != context_unloads_) repeats_.clear();
  if (std::exchange(repeats_epoch_, epoch) == epoch) return true;
  // A repeat does not keep its kernel's name from being recycled.
  const uint32_t generation = epoch / kEpochsPerGeneration + session_->trailer->forgotten_repeats;
  if (std::exchange(repeats_generation_, generation) != generation ||
      session_->names.has_recycled()) {
    repeats_.clear();
  }
  return true;
}

void Caller::end_series() {
  for_each_frame([&](FrameEnd& frame) { frame.launched_again(series_.queue, series_.launches); });
  series_ = {};
}

Caller::Passed Caller::pass(const Invocation& invocation) {
  const uint64_t start_ticks = session_->now_ticks();
  const CUresult result = invocation.forward();
  const uint64_t end_ticks = std::max(session_->now_ticks(), start_ticks);
  foreign_ticks_ += end_ticks - start_ticks;
  return {result, start_ticks, end_ticks};
}

Caller::Passed Caller::pass_other(const Invocation& invocation) {
  const Action action = invocation.hook.meaning.action;
  const bool waits = action >= kWaitForEvent;
  const bool is_measured = waits && thread_->frames.is_measuring();
  const uint64_t from_ticks = session_->now_ticks();
  if (is_measured) thread_->frames.begin_wait(*thread_);
  const Passed passed = pass(invocation);
  if (is_measured) thread_->frames.end_wait(*thread_);
  foreign_ticks_ = session_->now_ticks() - from_ticks;
  write_call(invocation.hook, passed);
  if (passed.result != CUDA_SUCCESS) return passed;
  if (action == kUncounted) Light::note_uncounted(invocation.hook.call->name.data());
  if (action > kWaitForEvent) {
    CUcontext given = action == kWaitForGivenContext ? invocation.pointer<CUcontext>(0) : nullptr;
    note_wait({given != nullptr ? given : current_context(),
               action == kWaitForStream ? invocation.stream() : nullptr});
  }
  if (waits) forget_predecessors();
  return passed;
}

// A list, or a call that queues nothing.
Caller::Passed Caller::pass_untimed(const Invocation& invocation) {
  const Passed passed = pass(invocation);
  write_call(invocation.hook, passed);
  if (passed.result != CUDA_SUCCESS || !is_list(invocation.hook.meaning.action)) return passed;
  for (size_t i = 0; i < length_of(invocation); ++i) {
    Placed placed;
    if (!describe(invocation, i, placed.work) || !place(placed)) continue;
    write_work(0, passed, placed);
    for_each_frame([&](FrameEnd& frame) { frame.launched_for_it(placed.queue); });
  }
  return passed;
}

Caller::Passed Caller::pass_work(const Invocation& invocation) {
  Placed placed;
  const Action action = invocation.hook.meaning.action;
  if (is_list(action) || !describe(invocation, 0, placed.work) || !place(placed)) {
    return pass_untimed(invocation);
  }

  const Work& work = placed.work;
  // An event on either side of the kernel before would undo the overlap as well.
  if (work.dependent) {
    budget.never_sample(last_site_);
  }
  last_site_ = placed.site;
  bool sets_clock = false;
  for_each_frame([&](const FrameEnd& frame) { sets_clock |= frame.wants_clock(); });
  sets_clock = sets_clock && budget.may_sample(placed.site) &&
               static_cast<float>(last_ticks_ - clock_set_ticks_) >
                   kClockPeriodUs * light_->terms.ticks_per_us;
  const bool is_timed = !work.dependent && (budget.wants_sample(placed.site) || sets_clock);
  const bool is_measured_wait = work.blocks && thread_->frames.is_measuring();
  if (is_measured_wait) thread_->frames.begin_wait(*thread_);
  const Passed passed = is_timed ? pass_timed(invocation, placed, sets_clock) : pass(invocation);
  if (is_measured_wait) thread_->frames.end_wait(*thread_);
  if (passed.result != CUDA_SUCCESS) {
    write_call(invocation.hook, passed);
    return passed;
  }
  for_each_frame([&](FrameEnd& frame) {
    if (frame.launched(placed.queue)) mark(frame, placed);
  });
  const bool has_result = work.direction == kDtoH || work.direction == kAtoH;
  const bool has_waited = has_result && invocation.hook.meaning.stream == kNone;
  if (has_waited) note_wait(placed.queue);
  const ring::NameRef call = name_of(invocation.hook);
  const bool is_repeatable = !has_waited && begin_series(placed) && !work.dependent &&
                             (action == kLaunch || action == kLaunchWithConfig) &&
                             budget.has_had_first_samples(placed.site) && repeats_.has_room() &&
                             repeats_.find(placed.site, call) == 0;
  write_work(call, passed, placed, is_repeatable ? ring::LaunchRecord::kRepeatable : 0);
  return passed;
}

void Caller::mark(FrameEnd& frame, const Placed& placed) {
  if (placed.work.dependent || !budget.may_sample(placed.site)) return;
  const agent::KeepErrno keep_errno;
  const uint64_t from_ticks = session_->now_ticks();
  frame.mark(placed.queue, light_->events);
  const uint64_t ticks = session_->now_ticks() - from_ticks;
  foreign_ticks_ += ticks;
  budget.charge_frame(ticks);
}

CUcontext Caller::current_context() {
  CUcontext context = nullptr;
  cuda.current_context(&context);
  const uint32_t unloads = Light::shared.unloads.load(agent::kRelaxed);
  if (context != context_ || unloads != context_unloads_) {
    context_ = context;
    context_unloads_ = unloads;
    if (context != nullptr && cuda.context_device(&device_) == CUDA_SUCCESS) {
      describe_device(device_, *session_->trailer);
    }
  }
  return context;
}

// False if the work is only being captured.
bool Caller::place(Placed& placed) {
  const Work& work = placed.work;
  if (Light::shared.open_captures.load(agent::kRelaxed) != 0 && is_capturing(work.stream))
    return false;
  if (open_places_ != 0) take_lent_launches();
  placed.queue = {current_context(), work.stream};
  if (placed.queue != last_queue_) {
    last_queue_ = placed.queue;
    const void* owner = work.stream == CU_STREAM_PER_THREAD ? this : static_cast<void*>(context_);
    last_stream_ = light_->number_of_stream(
        ring::mix(std::bit_cast<uint64_t>(owner), std::bit_cast<uint64_t>(work.stream)));
  }
  placed.stream = last_stream_;

  agent::Borrower::Loan loan{nullptr, thread_->open_ranges(), {thread_->number()}};
  if (loan.ranges.empty()) {
    loan = thread_->borrower.borrow(*thread_);
  } else {
    thread_->borrower.note_launch_in_ranges();
  }
  placed.source = light_->stream_owners.decide(placed.stream, loan.origin, !loan.ranges.empty());
  placed.ranges =
      loan.ranges.first(placed.source == RangeSource::kDeclined ? 0 : loan.ranges.size());
  if (placed.source == RangeSource::kInherited) ++loan.lender->lent_launches;

  placed.surroundings = uint64_t{placed.stream} << 8 | static_cast<uint8_t>(placed.source);
  for (const ring::NameRef range : placed.ranges) {
    if (!ring::is_frame_token(range)) placed.surroundings = ring::mix(placed.surroundings, range);
  }
  placed.site = site_of(work.hash(), placed.surroundings);
  advance(work.hash());
  return true;
}

ring::NameRef Caller::name_of(Hook& hook) {
  ring::NameRef name = hook.name.load(std::memory_order_acquire);
  if (name == 0) {
    name = session_->names.intern(NameKind::kApi, hook.call->name);
    hook.name.store(name, std::memory_order_release);
  }
  return name;
}

ring::NameRef Caller::name_of(const Work& work, uint64_t* size) {
  if (work.kind == NameKind::kKernel) {
    const KernelCache::Kernel& kernel =
        kernels_.find(work.handle, context_unloads_, device_, *session_);
    if (size != nullptr) *size = block_of(work, kernel);
    return kernel.name;
  }
  if (size != nullptr) {
    *size = work.kind == NameKind::kGraph ? std::bit_cast<uint64_t>(work.handle) : work.size;
  }
  if (work.kind == NameKind::kMemcpy) return light_->copy_names[work.direction];
  return work.kind == NameKind::kGraph ? light_->graph_name : light_->memset_name;
}

void Caller::write_call(Hook& hook, const Passed& passed) {
  const ring::NameRef name = name_of(hook);
  const uint64_t ticks = passed.end_ticks - passed.start_ticks;
  thread_->write(name, ticks, [&](ring::RingWriter& writer) {
    writer.write_api(name, thread_->id(), {passed.start_ticks, ticks}, thread_->open_ranges());
  });
}

void Caller::write_work(ring::NameRef call, const Passed& passed, const Placed& placed,
                        uint8_t flags) {
  using Record = ring::LaunchRecord;
  Record record{
      .start_ticks = passed.start_ticks,
      .duration_ticks = passed.end_ticks - passed.start_ticks,
      .site = placed.site,
      .call = call,
      .stream = placed.stream,
      .device = static_cast<uint8_t>(device_),
      .flags = static_cast<uint8_t>(flags | (placed.work.pageable ? Record::kPageable : 0)),
      .range_source = placed.source};
  record.work = name_of(placed.work, &record.size);
  bool is_written = false;
  thread_->write(0, 0, [&](ring::RingWriter& writer) {
    is_written = writer.write_other(record, thread_->id(), placed.ranges);
    writer.prefetch();
  });
  if (!is_written) {
    if (call != 0) thread_->shed(call, record.duration_ticks);
    thread_->shed(record.work, 0);
  } else if ((flags & Record::kRepeatable) != 0) {
    repeats_.add(record);
  }
}

void Caller::take_lent_launches() {
  const uint32_t lent = thread_->lent_launches.load(agent::kRelaxed);
  if (std::exchange(lent_launches_, lent) == lent) return;
  for_each_frame([&](FrameEnd& frame) { frame.launched_for_it(last_queue_); });
}

void Caller::note_wait(FrameEnd::Queue queue) {
  take_lent_launches();
  for_each_frame([&](FrameEnd& frame) { frame.waited(queue); });
}

bool Caller::open_frame(uint32_t place, ring::NameRef name) {
  end_series();
  take_lent_launches();
  if (open_places_ == 0) last_ticks_ = session_->now_ticks();
  open_places_ |= 1U << place;
  forget_predecessors();
  frames_[place].open(name, budget.can_pay_for_frame_end(), light_->streams);
  return budget.can_pay_for_frame_times();
}

uint8_t Caller::close_frame(uint32_t place, ring::NameRef token) {
  // It may have been opened before CUDA started.
  if ((open_places_ >> place & 1) == 0) return ring::FrameRecord::kEndUnknown;
  const agent::KeepErrno keep_errno;
  const uint64_t from_ticks = session_->now_ticks();
  end_series();
  take_lent_launches();
  open_places_ &= ~(1U << place);
  FrameEnd& frame = frames_[place];
  if (token == 0) {
    frame.give_up();
    return ring::FrameRecord::kEndUnknown;
  }
  const uint8_t ends = frame.close(token, light_->events, light_->streams);
  if (from_ticks > last_ticks_) budget.earn(from_ticks - last_ticks_);
  last_ticks_ = from_ticks;
  budget.charge_frame(session_->now_ticks() - from_ticks);
  budget.settle();
  return ends;
}

}  // namespace jetprof::driver
