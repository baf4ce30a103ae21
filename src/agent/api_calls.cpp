#include "agent/api_calls.h"

#include "agent/thread.h"

namespace jetprof::agent {
namespace {

using cupti::CallClass;

constexpr std::array kDomains = {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API};

}  // namespace

void ApiCalls::attach(Session& session, const cupti::Functions& cupti, LaunchTable& launches) {
  session_ = &session;
  cupti_ = &cupti;
  launches_ = &launches;
  for (const CUpti_CallbackDomain domain : kDomains) {
    for (CUpti_CallbackId id = 1; id < kIdsPerDomain; ++id) {
      const char* name = nullptr;
      if (cupti.get_callback_name(domain, id, &name) != CUPTI_SUCCESS || name == nullptr) continue;
      Call& call = calls_[index_of(domain, id)];
      call.name = name;
      call.kind = cupti::classify_call(api_name_without_version(name));
    }
  }
}

void ApiCalls::subscribe(CUpti_SubscriberHandle subscriber, bool on) {
  ++subscription_;
  const bool all = session_->settings.level == CollectLevel::kApi;
  for (const CUpti_CallbackDomain domain : kDomains) {
    for (CUpti_CallbackId id = 1; id < kIdsPerDomain; ++id) {
      const Call& call = calls_[index_of(domain, id)];
      if (call.name == nullptr || (!all && call.kind == CallClass::kOther)) continue;
      // The region must be followed through a pause, or it would be wrong after it.
      const bool gates =
          session_->settings.profiler_calls_gate &&
          (call.kind == CallClass::kProfilerStart || call.kind == CallClass::kProfilerStop);
      cupti_->enable_callback(on || gates ? 1 : 0, subscriber, domain, id);
    }
  }
  ++subscription_;
}

[[gnu::flatten]] bool ApiCalls::on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                            const CUpti_CallbackData& data) {
  if (id >= kIdsPerDomain || (domain != kDomains[0] && domain != kDomains[1])) return false;
  const uint32_t index = index_of(domain, id);
  Thread* thread = Thread::current();
  if (thread == nullptr || calls_[index].name == nullptr) return false;
  if (data.callbackSite != CUPTI_API_ENTER) {
    if (thread->call.id == index) leave(*thread, index);
    return false;
  }
  enter(*thread, index, data.correlationId);
  return calls_[index].kind == CallClass::kDeviceReset;
}

void ApiCalls::note_launch(Thread& thread, uint32_t correlation) {
  if (thread.call.recorded) {
    launches_->note(correlation, thread.open_ranges(), thread.launches);
  } else {
    launches_->note_outside_region(correlation);
  }
}

void ApiCalls::enter(Thread& thread, uint32_t index, uint32_t correlation) {
  OpenCall& open = thread.call;
  const CallClass kind = calls_[index].kind;
  const uint32_t subscription = subscription_.load(std::memory_order_relaxed);
  // The same call again means that its exit never came, as after a longjmp.
  const bool nested = open.id != 0 && open.id != index && open.subscription == subscription;
  if (!nested) open = {index, correlation, subscription, session_->is_recording()};
  // A driver call inside a runtime call usually has that call's id, but nothing promises it.
  if (kind == CallClass::kWork) {
    note_launch(thread, correlation);
    if (correlation != open.correlation) note_launch(thread, open.correlation);
  } else if (kind != CallClass::kOther && session_->settings.profiler_calls_gate) [[unlikely]] {
    if (kind == CallClass::kProfilerStart) thread.set_region(true);
    if (kind == CallClass::kProfilerStop) thread.set_region(false);
  }
  if (!nested) open.start_ticks = session_->now_ticks();
}

void ApiCalls::leave(Thread& thread, uint32_t index) {
  OpenCall& open = thread.call;
  open.id = 0;
  const Settings& settings = session_->settings;
  if (!open.recorded ||
      !(index < kIdsPerDomain ? settings.record_driver_calls : settings.record_runtime_calls) ||
      open.subscription != subscription_.load(std::memory_order_relaxed)) {
    return;
  }
  const uint64_t end_ticks = session_->now_ticks();
  const uint64_t ticks = end_ticks > open.start_ticks ? end_ticks - open.start_ticks : 0;
  Call& call = calls_[index];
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
