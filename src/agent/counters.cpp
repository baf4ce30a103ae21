#include "agent/counters.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "agent/guest.h"
#include "agent/thread.h"
#include "agent/tracer.h"

namespace jetprof::agent {
namespace {

// Spread out, since one kernel often serves several layers.
constexpr std::array<uint64_t, 4> kMeasuredLaunches = {1, 2, 7, 20};
constexpr uint32_t kMostMeasuredLaunches = 1000;
constexpr size_t kKernelProbes = 64;
constexpr int64_t kQuietPatienceNs = kSecondNs;  // For earlier work to end.
constexpr uint32_t kMostWaitsInVain = 5;
constexpr int64_t kGatePatienceNs = 5 * kSecondNs;

// The calls in which this thread took the gate, and began to measure; 0 for none.
thread_local uint32_t gated_call = 0;
thread_local uint32_t measuring_call = 0;

timespec wall_time_in(int64_t ns) { return to_timespec(wall_ns() + ns); }

// The time that the GPU spent on the program's own work stays in its ranges.
void leave_out(Thread& thread, int64_t since_ns, int64_t gpu_ns = 0) {
  thread.call.held_up = true;
  const int64_t held_ns = monotonic_ns() - since_ns - gpu_ns;
  if (held_ns > 0) thread.leave_out(static_cast<uint32_t>(held_ns / kMicrosecondNs));
}

}  // namespace

Counters::Role Counters::role_of_call(CUpti_CallbackDomain domain, std::string_view name) {
  const CallClass kind = classify_call(name);
  if (kind == CallClass::kDeviceReset || name == "cuCtxDestroy" ||
      name == "cuDevicePrimaryCtxReset" || name == "cuDevicePrimaryCtxRelease") {
    return Role::kEndsContext;
  }
  // The driver's call is inside the runtime's, and comes when the context and the code are ready.
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API &&
      (name.starts_with("cuLaunchKernel") || name == "cuLaunchCooperativeKernel")) {
    return Role::kLaunchesKernel;
  }
  const bool queues = is_launch(kind) || kind == CallClass::kCopy || builds_graph(kind);
  return queues ? Role::kQueuesWork : Role::kNone;
}

Counters* Counters::start(Owners owners, void* library, const cupti::Functions& cupti,
                          CUpti_SubscriberHandle subscriber) {
  ring::CounterFacts& facts = owners.session->trailer->counters;
  facts.state = ring::CounterFacts::kNoneMeasured;
  auto* self = map_zeroed<Counters>(false);
  if (self == nullptr) return nullptr;
  owners.session->control->private_bytes += sizeof(Counters);
  self->owners_ = owners;
  self->library_ = library;
  self->facts_ = &facts;
  self->gate_ = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  const char* pattern = owners.session->settings.counter_kernels.data();
  self->filters_ = pattern[0] != '\0';
  if (self->filters_ && regcomp(&filter_, pattern, REG_EXTENDED | REG_NOSUB) != 0) {
    self->stop("The pattern of --kernels is not a regular expression.");
  }
  // Older ones leave a launch's symbolName invalid. The reader has the words for that.
  uint32_t version = 0;
  cupti.get_version(&version);
  if (version < cupti::kVersion12_2 && !self->reader_.load(library)) {
    self->stop(self->reader_.problem());
  }
  for (const auto domain : {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API}) {
    for (CUpti_CallbackId id = 1; id < kCallIds; ++id) {
      const char* name = nullptr;
      if (cupti.get_callback_name(domain, id, &name) != CUPTI_SUCCESS || name == nullptr) continue;
      const Role role = role_of_call(domain, api_name_without_version(name));
      self->roles_[(domain == CUPTI_CB_DOMAIN_RUNTIME_API ? kCallIds : 0) + id] = role;
      if (role == Role::kEndsContext) cupti.enable_callback(1, subscriber, domain, id);
    }
  }
  return self;
}

void Counters::stop(const char* problem) {
  if (facts_->state == ring::CounterFacts::kStopped) return;
  std::snprintf(facts_->problem.data(), facts_->problem.size(), "%s", problem);
  reader_.release();
  facts_->state = ring::CounterFacts::kStopped;
}

void Counters::on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                           const CUpti_CallbackData& data) {
  const bool is_runtime = domain == CUPTI_CB_DOMAIN_RUNTIME_API;
  if (id >= kCallIds || (!is_runtime && domain != CUPTI_CB_DOMAIN_DRIVER_API)) return;
  const uint32_t call = (is_runtime ? kCallIds : 0) + id;
  Thread* thread = roles_[call] != Role::kNone ? Thread::current() : nullptr;
  if (thread == nullptr) return;
  const KeepErrno keep_errno;
  if (data.callbackSite == CUPTI_API_ENTER) return enter(*thread, call, data);
  if (measuring_call == call) end(*thread, data);
  if (gated_call == call) {
    gated_call = 0;
    pthread_rwlock_unlock(&gate_);
  }
}

void Counters::enter(Thread& thread, uint32_t call, const CUpti_CallbackData& data) {
  if (facts_->state.load(kRelaxed) == ring::CounterFacts::kStopped || measuring_call != 0) return;
  if (roles_[call] == Role::kEndsContext) {
    // CUPTI crashes at the next launch if a session has outlived its context.
    const int64_t since_ns = monotonic_ns();
    if (take_alone(call) && reader_.release()) leave_out(thread, since_ns);
    return;
  }
  if (gated_call == 0) share(thread, call);
  if (roles_[call] != Role::kLaunchesKernel || !thread.call.recorded ||
      data.symbolName == nullptr || owners_.calls->is_capturing()) {
    return;
  }
  Kernel* kernel = find_kernel(data.symbolName);
  if (kernel == nullptr) {
    if (take_alone(call))
      stop("It can tell only some 4,000 kernels apart; profile a shorter region.");
    return;
  }
  const uint64_t launch = ++kernel->launches;
  const uint64_t due = kernel->next_launch;
  // No later launch may stand in for one that was asked for by its number.
  const bool is_due = owners_.session->settings.counter_launch != 0 ? launch == due : launch >= due;
  if (due != 0 && is_due) begin(thread, call, *kernel, data);
}

void Counters::share(Thread& thread, uint32_t call) {
  if (pthread_rwlock_tryrdlock(&gate_) != 0) {
    if (disturbed_) return;  // That measurement is lost already.
    const int64_t since_ns = monotonic_ns();
    const timespec deadline = wall_time_in(kGatePatienceNs);
    // The measured kernel may be waiting for this very thread.
    const bool is_taken = pthread_rwlock_timedrdlock(&gate_, &deadline) == 0;
    if (!is_taken) {
      disturbed_ = true;
      return leave_out(thread, since_ns);
    }
    // The earlier work that the measurement waited for may be this thread's.
    leave_out(thread, since_ns,
              std::clamp<int64_t>(gpu_idle_at_ns_ - since_ns, 0, waited_for_gpu_ns_));
  }
  gated_call = call;
}

// The gate is then held until the outermost call that took it ends.
bool Counters::take_alone(uint32_t call) {
  const uint32_t outer = std::exchange(gated_call, 0);
  if (outer != 0) pthread_rwlock_unlock(&gate_);
  const timespec deadline = wall_time_in(kGatePatienceNs);
  if (pthread_rwlock_timedwrlock(&gate_, &deadline) != 0) {
    disturbed_ = true;
    return false;
  }
  gated_call = outer != 0 ? outer : call;
  return true;
}

// Null if the table is full.
Counters::Kernel* Counters::find_kernel(const char* name) {
  const uint64_t hash = ring::hash_text(name) | 1;
  for (size_t probe = 0; probe < kKernelProbes; ++probe) {
    Kernel& kernel = kernels_[((hash >> 32) + probe) % kernels_.size()];
    uint64_t found = kernel.name_hash.load();
    if (found == 0 && kernel.name_hash.compare_exchange_strong(found, hash)) {
      // NCCL's kernels wait for those of other GPUs, which the gate would hold back.
      const bool wanted = filters_ ? regexec(&filter_, name, 0, nullptr, 0) == 0
                                   : std::strstr(name, "nccl") == nullptr;
      const uint64_t only = owners_.session->settings.counter_launch;
      if (wanted) kernel.next_launch = only != 0 ? only : kMeasuredLaunches[0];
      return &kernel;
    }
    if (found == hash) return &kernel;
  }
  return nullptr;
}

// False if this launch cannot be measured.
bool Counters::prepare(CUcontext context) {
  const BlockSignals blocked;  // NVIDIA's libraries may start threads.
  const bool is_first = !reader_.is_planned();
  if (is_first && !reader_.load(library_)) return false;
  if (!reader_.find_device(context, device_)) return false;
  return is_first ? reader_.plan(device_, context, owners_.session->settings.counters)
                  : reader_.is_planned_for(device_);
}

// CUPTI would wait too, but for ever.
bool Counters::wait_for_earlier_work() {
  const int64_t start_ns = monotonic_ns();
  const bool is_idle = owners_.tracer->wait_for_gpu(kQuietPatienceNs);
  gpu_idle_at_ns_ = monotonic_ns();
  waited_for_gpu_ns_ = gpu_idle_at_ns_ - start_ns;
  waits_in_vain_ = is_idle ? 0 : waits_in_vain_ + 1;
  if (waits_in_vain_ == kMostWaitsInVain) {
    stop(
        "The GPU's earlier work did not end within 5 s, and a kernel can only be measured alone; "
        "run without the kernel that goes on so long.");
  }
  return is_idle;
}

void Counters::begin(Thread& thread, uint32_t call, Kernel& kernel,
                     const CUpti_CallbackData& data) {
  const int64_t since_ns = monotonic_ns();
  if (!take_alone(call)) {
    kernel.next_launch = 0;  // Or each of its launches might wait this long.
    return leave_out(thread, since_ns);
  }
  disturbed_ = false;
  waited_for_gpu_ns_ = 0;
  // Much can have changed during the wait for the gate.
  const bool is_due = facts_->state != ring::CounterFacts::kStopped && kernel.next_launch != 0 &&
                      kernel.launches >= kernel.next_launch && !owners_.calls->is_capturing();
  if (is_due && launches_measured_ == kMostMeasuredLaunches) {
    stop("It measures at most 1,000 launches; choose the kernels with --kernels.");
  } else if (is_due && wait_for_earlier_work()) {
    Measured& launch = measured_[data.correlationId % measured_.size()];
    launch.kernel = owners_.session->names.intern(NameKind::kKernel, data.symbolName);
    launch.until_ns = INT64_MAX;
    launch.correlation = data.correlationId;
    facts_->kernel = launch.kernel.load();
    const bool has_more = ++kernel.times_measured < kMeasuredLaunches.size() &&
                          owners_.session->settings.counter_launch == 0;
    kernel.next_launch = has_more ? kMeasuredLaunches[kernel.times_measured] : 0;
    if (prepare(data.context) && reader_.begin(data.context)) {
      ++launches_measured_;
      measuring_call = call;
      since_ns_ = since_ns;
      thread.call.held_up = true;
      return;
    }
    launch.until_ns = monotonic_ns() + kSecondNs;
    facts_->kernel = 0;
    if (reader_.problem()[0] != '\0') stop(reader_.problem());
  }
  leave_out(thread, since_ns, waited_for_gpu_ns_);
}

void Counters::end(Thread& thread, const CUpti_CallbackData& data) {
  cupti::CounterValues found;
  if (!reader_.end(found)) stop(reader_.problem());
  measuring_call = 0;
  measured_[data.correlationId % measured_.size()].until_ns = monotonic_ns() + kSecondNs;
  const ring::NameRef kernel = facts_->kernel.exchange(0);
  leave_out(thread, since_ns_, waited_for_gpu_ns_ + static_cast<int64_t>(found.duration_ns));
  if (found.count == 0 || disturbed_) return;
  facts_->state = ring::CounterFacts::kSomeMeasured;
  const Session& session = *owners_.session;
  size_t written = 0;
  thread.write(0, 0, [&](ring::RingWriter& writer) {
    for (const auto& [metric, value] : std::span(found.values).first(found.count)) {
      written += writer.write_other(ring::MetricRecord{session.now_ticks(), value, kernel, metric,
                                                       static_cast<uint8_t>(device_)});
    }
  });
  session.count_dropped(found.count - written);
}

}  // namespace jetprof::agent
