#include "agent/api_calls.h"

#include <cupti_driver_cbid.h>

#include <utility>

#include "agent/fatal_signals.h"
#include "agent/thread.h"

namespace jetprof::agent {
namespace {

constexpr std::array kDomains = {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API};

int result_of(const CUpti_CallbackData& data) {
  const auto* result = static_cast<const int*>(data.functionReturnValue);
  return result != nullptr ? *result : CUDA_ERROR_UNKNOWN;
}

}  // namespace

void ApiCalls::attach(Session& session, const cupti::Functions& cupti, LaunchTable& launches,
                      GraphDetail* graph_detail) {
  session_ = &session;
  cupti_ = &cupti;
  launches_ = &launches;
  graph_detail_ = graph_detail;
  for (const CUpti_CallbackDomain domain : kDomains) {
    for (CUpti_CallbackId id = 1; id < kIdsPerDomain; ++id) {
      const char* name = nullptr;
      if (cupti.get_callback_name(domain, id, &name) != CUPTI_SUCCESS || name == nullptr) continue;
      Call& call = calls_[index_of(domain, id)];
      call.name = name;
      call.kind = classify_call(api_name_without_version(name));
      call.memory = memory_call_named(name);
      call.has_follower = call.memory.form != MemoryCall::kNone ||
                          (graph_detail != nullptr && GraphDetail::follows(call.kind));
    }
  }
}

void ApiCalls::subscribe(CUpti_SubscriberHandle subscriber, bool on) {
  const bool all = session_->settings.level == CollectLevel::kApi;
  for (const CUpti_CallbackDomain domain : kDomains) {
    for (CUpti_CallbackId id = 1; id < kIdsPerDomain; ++id) {
      const Call& call = calls_[index_of(domain, id)];
      if (call.name != nullptr && (all || is_always_followed(call.kind))) {
        cupti_->enable_callback(on ? 1 : 0, subscriber, domain, id);
      }
    }
  }
}

bool ApiCalls::is_subscribed(CUpti_SubscriberHandle subscriber) const {
  uint32_t enabled = 0;
  return cupti_->get_callback_state(&enabled, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                                    CUPTI_DRIVER_TRACE_CBID_cuGraphCreate) == CUPTI_SUCCESS &&
         enabled != 0;
}

void ApiCalls::await_records(bool on) { awaiting_records_ = on; }

[[gnu::flatten]] ApiCalls::Event ApiCalls::on_callback(CUpti_CallbackDomain domain,
                                                       CUpti_CallbackId id,
                                                       const CUpti_CallbackData& data) {
  if (id >= kIdsPerDomain || (domain != kDomains[0] && domain != kDomains[1])) return Event::kNone;
  const uint32_t index = index_of(domain, id);
  Thread* thread = Thread::current();
  if (thread == nullptr || calls_[index].name == nullptr) return Event::kNone;
  const CallClass kind = calls_[index].kind;
  if (calls_[index].has_follower) [[unlikely]] {
    follow(*thread, calls_[index], data);
  }
  if (data.callbackSite == CUPTI_API_ENTER) {
    enter(*thread, index, data.correlationId);
    if (builds_graph(kind)) return Event::kGraphComing;
    return kind == CallClass::kDeviceReset ? Event::kResetComing : Event::kNone;
  }
  if (thread->call.id.load(kRelaxed) != index) return Event::kNone;
  leave(*thread, index, data);
  wait_if_dying();
  return kind == CallClass::kWait ? Event::kWaitEnded : Event::kCallEnded;
}

void ApiCalls::follow(Thread& thread, const Call& call, const CUpti_CallbackData& data) {
  // The arguments that matter come first, and each takes a word.
  const auto* arguments = static_cast<const uint64_t*>(data.functionParams);
  const bool is_entry = data.callbackSite == CUPTI_API_ENTER;
  if (call.memory.form == MemoryCall::kNone) {
    is_entry
        ? GraphDetail::enter()
        : graph_detail_->leave(call.kind, result_of(data) == CUDA_SUCCESS ? arguments : nullptr);
  } else if (arguments != nullptr && is_entry) {
    begin_memory_call(call.memory, arguments, *session_);
  } else if (arguments != nullptr && result_of(data) == CUDA_SUCCESS) {
    end_memory_call(call.memory, arguments, thread, data.context);
  }
}

void ApiCalls::note_launch(Thread& thread, uint32_t correlation) {
  const OpenCall& call = thread.call;
  if (ids_repeat_.load(kRelaxed)) [[unlikely]] {
    return launches_->forget(correlation);
  }
  if (!call.recorded) return launches_->note_outside_region(correlation, thread.number());
  std::atomic<uint32_t>& nothing_pending = session_->control->nothing_pending;
  if (nothing_pending.load(kRelaxed) != 0) [[unlikely]] {
    nothing_pending.store(0);
  }
  const std::span<const ring::NameRef> ranges = thread.open_ranges();
  if (ranges.empty())
    return thread.borrower.note_launch(thread, correlation, call.awaited, *launches_);
  thread.borrower.note_launch_in_ranges();
  launches_->note(correlation, ranges, {thread.number(), false, call.awaited}, thread.launches);
}

void ApiCalls::enter(Thread& thread, uint32_t index, uint32_t correlation) {
  OpenCall& open = thread.call;
  const CallClass kind = calls_[index].kind;
  const uint32_t outer = open.id.load(kRelaxed);
  // The same call again means that its exit never came, as after a longjmp.
  const bool nested = outer != 0 && outer != index;
  if (!nested) {
    open.id.store(index, kRelaxed);
    if (correlation == std::exchange(open.correlation, correlation) && puts_work_on_gpu(kind))
        [[unlikely]] {
      if (!ids_repeat_.exchange(true)) session_->segment->gpu.faults |= ring::kIdsRepeat;
    }
    open.recorded = session_->is_recording();
    open.held_up = false;
    open.awaited = open.recorded && is_launch(kind) && awaiting_records_.load(kRelaxed) &&
                   open_captures_.load(kRelaxed) == 0 && !ids_repeat_.load(kRelaxed);
  }
  if (puts_work_on_gpu(kind)) {
    // A driver call inside a runtime call usually has that call's id, but nothing promises it.
    if (!nested || correlation != open.correlation) note_launch(thread, correlation);
    if (nested && !puts_work_on_gpu(calls_[outer].kind)) note_launch(thread, open.correlation);
  } else if (kind != CallClass::kOther && session_->settings.profiler_calls_gate) [[unlikely]] {
    if (kind == CallClass::kProfilerStart) thread.set_region(true);
    if (kind == CallClass::kProfilerStop) thread.set_region(false);
  }
  if (nested) return;
  open.waits = may_wait_for_gpu(kind) && thread.frames.is_measuring();
  if (open.waits) [[unlikely]] {
    thread.frames.begin_wait(thread);
  }
  open.start_ticks = session_->now_ticks();
}

// The runtime and the driver number these results alike.
void ApiCalls::count_capture(CallClass kind, int result) {
  if (kind == CallClass::kBeginCapture && result == CUDA_SUCCESS) ++open_captures_;
  if (kind == CallClass::kEndCapture &&
      (result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
       result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED)) {
    uint32_t open = open_captures_.load();
    while (open != 0 && !open_captures_.compare_exchange_weak(open, open - 1)) {
    }
  }
}

void ApiCalls::leave(Thread& thread, uint32_t index, const CUpti_CallbackData& data) {
  OpenCall& open = thread.call;
  open.id.store(0, kRelaxed);
  if (open.waits) [[unlikely]] {
    thread.frames.end_wait(thread);
  }
  const Settings& settings = session_->settings;
  Call& call = calls_[index];
  if (builds_graph(call.kind)) [[unlikely]] {
    count_capture(call.kind, result_of(data));
    if (settings.level != CollectLevel::kApi) return;
  }
  if (!open.recorded) return;
  if (open.awaited && result_of(data) == CUDA_SUCCESS && awaiting_records_.load(kRelaxed)) {
    thread.awaited_launches.store(thread.awaited_launches.load(kRelaxed) + 1, kRelaxed);
  }
  if (open.held_up) return;
  if (!(index < kIdsPerDomain ? settings.record_driver_calls : settings.record_runtime_calls)) {
    return;
  }
  const uint64_t end_ticks = session_->now_ticks();
  const uint64_t ticks = end_ticks > open.start_ticks ? end_ticks - open.start_ticks : 0;
  ring::NameRef name = call.ref.load(std::memory_order_acquire);
  if (name == 0) [[unlikely]] {
    name = session_->names.intern(NameKind::kApi, api_name_without_version(call.name));
    call.ref.store(name, std::memory_order_release);
  }
  thread.write(name, ticks, [&](ring::RingWriter& writer) {
    writer.write_api(name, thread.id(), {open.start_ticks, ticks, open.correlation},
                     thread.open_ranges());
  });
}

}  // namespace jetprof::agent
