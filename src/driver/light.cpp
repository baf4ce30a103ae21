#include "driver/light.h"

#include <new>

#include "agent/guest.h"
#include "agent/keeper.h"
#include "driver/caller.h"

namespace jetprof::driver {
namespace {

constexpr int32_t kFreeSamples = 1024;
// The keeper reads events this often, until none has been pending for a while.
constexpr int64_t kReadPeriodNs = 50 * kMillisecondNs;
constexpr int64_t kKeepReadingNs = 2 * kSecondNs;

pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
// It stays so in a child of fork, which cannot use its parent's CUDA.
std::atomic<bool> has_started;
std::atomic<const char*> uncounted_call;

float measure_ticks_per_us(const agent::Session& session) {
  float most = 0;
  // Losing the CPU in a trial makes its figure too small.
  for (int trial = 0; trial < 3; ++trial) {
    const int64_t from_ns = monotonic_ns();
    const uint64_t from_ticks = session.now_ticks();
    uint64_t ticks = 0;
    int64_t ns = 0;
    while (ns < 20 * kMicrosecondNs || ticks == 0) {
      ticks = session.now_ticks() - from_ticks;
      ns = monotonic_ns() - from_ns;
    }
    most = std::max(most, 1e3F * static_cast<float>(ticks) / static_cast<float>(ns));
  }
  return most;
}

}  // namespace

void Light::start() {
  const agent::KeepErrno keep_errno;
  const agent::Locked locked(start_lock);
  if (has_started) return;
  agent::Session* session = agent::open_session();
  void* memory = session != nullptr ? agent::map_zeroed<Light>(false) : nullptr;
  if (memory != nullptr) {
    auto* light = new (memory) Light();
    light->session = session;
    shared.control = session->control;
    session->control->private_bytes += sizeof(Light);
    for (uint32_t way = 0; way < kDirections; ++way) {
      light->copy_names[way] = session->names.intern(NameKind::kMemcpy, memcpy_name(way));
    }
    light->memset_name = session->names.intern(NameKind::kMemset, kMemsetName);
    light->graph_name = session->names.intern(NameKind::kGraph, kGraphName);
    light->terms.share = session->settings.overhead_share;
    light->terms.ticks_per_us = measure_ticks_per_us(*session);
    light->terms.first_samples = kFreeSamples;
    light->terms.trailer = session->trailer;
    light->busy_until_ns_ = monotonic_ns() + kKeepReadingNs;
    // Samples come so seldom that this ring would otherwise look like a slow leak for an hour.
    session->writers[ring::kGpuRing].allocate_ahead();
    pthread_atfork(nullptr, nullptr, [] { shared.light = nullptr; });
    session->publish(GpuStatus::kSampling, kSamplingDetail);
    session->light = shared.light = light;
    note_uncounted(uncounted_call != nullptr ? uncounted_call.load() : find_unknown_call());
    // Once more, so that it runs before the driver's own exit handlers.
    agent::finish_at_exit();
    if (agent::start_keeper(*session)) agent::wake_keeper(*session);
  } else if (session != nullptr) {
    session->publish(GpuStatus::kFailed, "no memory for its tables");
  }
  has_started = true;
}

void Light::note_uncounted(const char* name) {
  uncounted_call = name;
  const Light* light = shared.light;
  if (light == nullptr || name == nullptr) return;
  light->session->trailer->unknown_call = light->session->names.intern(NameKind::kApi, name);
}

CUresult Light::follow_memory(const Invocation& call) {
  agent::Thread* thread = agent::Thread::current();
  Caller* caller = thread != nullptr ? Caller::of(*thread, *this) : nullptr;
  if (caller == nullptr) return call.forward();
  // Which call ends which context is the driver's secret.
  if (contexts_ended_.load(agent::kRelaxed) && contexts_ended_.exchange(false)) {
    agent::note_ended_memory(
        [](uint64_t address, const void*, const void*) { return is_pageable(address); });
  }
  caller->end_series();
  agent::begin_memory_call(call.hook.memory, call.words.data(), *session);
  const CUresult result = session->is_recording() ? caller->call_slowly(call) : call.forward();
  if (result == CUDA_SUCCESS) {
    agent::end_memory_call(call.hook.memory, call.words.data(), *thread, nullptr);
  }
  return result;
}

// The calls that count also while recording is off, and any call before the level has started.
[[gnu::noinline]] CUresult Light::follow(const Invocation& call, Light* light) {
  const Action action = call.hook.meaning.action;
  if (action == kGetProcAddress) return get_proc_address(call);
  if (action == kMemory && light != nullptr) return light->follow_memory(call);
  Gate* gate = nullptr;
  if (light != nullptr && action == kEndContext) {
    const agent::KeepErrno keep_errno;
    (gate = &light->events.gate)->shut();
    light->events.destroy_all(*light->session);
    ++light->streams.destroyed;
  } else if (light != nullptr && (action == kEndStream || action == kBeginCapture)) {
    (gate = &light->streams.gate)->shut();
    ++(action == kEndStream ? light->streams.destroyed : shared.open_captures);
  }
  const CUresult result = call.forward();
  if (gate != nullptr) gate->open();

  const bool succeeded = result == CUDA_SUCCESS;
  if (succeeded && action == kNameKernel) {
    note_kernel_name(*call.pointer<void**>(0), call.pointer<const char*>(2));
  } else if (succeeded && action == kAliasKernel) {
    note_kernel_alias(*call.pointer<void**>(0), call.pointer<void*>(1));
  }
  if (light == nullptr) {
    if (succeeded && !has_started) start();
  } else if (action == kUnload || action == kEndContext) {
    ++shared.unloads;
    if (action == kEndContext) light->contexts_ended_ = true;
  } else if ((action == kBeginCapture && !succeeded) || (action == kEndCapture && succeeded)) {
    // One that failed may stay in the count, which only makes each launch ask about its stream.
    if (shared.open_captures != 0) --shared.open_captures;
  } else if ((action == kOpenRegion || action == kCloseRegion) &&
             light->session->settings.profiler_calls_gate) {
    if (agent::Thread* thread = agent::Thread::current()) thread->set_region(action == kOpenRegion);
  }
  return result;
}

bool Light::open_frame(agent::Thread& thread, uint32_t place, ring::NameRef name) {
  Caller* caller = Caller::of(thread, *this);
  return caller != nullptr && caller->open_frame(place, name);
}

uint8_t Light::close_frame(agent::Thread& thread, uint32_t place, ring::NameRef token) {
  Caller* caller = Caller::of(thread, *this);
  return caller != nullptr ? caller->close_frame(place, token) : ring::FrameRecord::kEndUnknown;
}

void Light::charge_frame(agent::Thread& thread, uint64_t ticks) {
  if (Caller* caller = Caller::of(thread, *this)) caller->budget.charge_frame(ticks);
}

int64_t Light::run_round() {
  const uint64_t from_ticks = session->now_ticks();
  const int64_t now_ns = monotonic_ns();
  if (events.read_finished(*session)) {
    terms.keeper_ticks += session->now_ticks() - from_ticks;
    busy_until_ns_ = now_ns + kKeepReadingNs;
  }
  return now_ns < busy_until_ns_ ? kReadPeriodNs : INT64_MAX;
}

void Light::finish() {
  events.gate.shut();
  events.destroy_all(*session);
  if (const agent::Thread* thread = agent::Thread::current_if_any()) {
    if (auto* caller = static_cast<Caller*>(thread->light_state)) caller->budget.settle();
  }
}

uint32_t Light::number_of_stream(uint64_t key) {
  constexpr size_t kMostProbes = 16;
  const uint64_t hash = ring::mix(key, 0);
  for (size_t probe = 0; probe < kMostProbes; ++probe) {
    const size_t index = (hash + probe) % kStreams;
    uint64_t held = stream_keys_[index];
    if (held == 0 && stream_keys_[index].compare_exchange_strong(held, key)) {
      return stream_numbers_[index] = ++stream_count_;
    }
    if (held == key && stream_numbers_[index] != 0) return stream_numbers_[index];
    if (held == key) break;
  }
  return UINT32_MAX;
}

}  // namespace jetprof::driver
