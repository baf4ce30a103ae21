#include "agent/tracer.h"

#include <unistd.h>

#include <utility>

#include "agent/fatal_signals.h"
#include "agent/guest.h"

namespace jetprof::agent {
namespace {

constexpr int kLastFlushWaitMs = 2000;
// How long the work in flight gets to finish.
constexpr int64_t kResetPatienceNs = kSecondNs;
constexpr int64_t kEndPatienceNs = 500 * kMillisecondNs;

// CUPTI gives back no buffer behind a kernel that still runs. A forced flush ends that, but loses
// all work in flight. So it waits until CUPTI holds this many buffers, or more than a launch queue
// fills for this long; and for twice as much unless the program has just waited for the GPU.
constexpr size_t kManyBuffers = BufferPool::kBuffers * 3 / 8;
constexpr size_t kLaunchQueueBuffers = 16;
constexpr int64_t kLongHeldNs = 5 * kSecondNs;
constexpr useconds_t kCollectorsTurnUs = 100;
constexpr int64_t kUnblockPeriodNs = 20 * kMillisecondNs;
// Buffers that come back this often are behind a queue that moves.
constexpr int64_t kMovingQueueNs = 250 * kMillisecondNs;

}  // namespace

void Tracer::on_callback(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                         const void* data) {
  Tracer* self = the_tracer();
  if (self == nullptr) return;
  if (domain == CUPTI_CB_DOMAIN_STATE) [[unlikely]] {
    self->session_->control->cupti_error =
        static_cast<const CUpti_StateData*>(data)->notification.result;
    return;
  }
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) [[unlikely]] {
    return self->on_resource(id, *static_cast<const CUpti_ResourceData*>(data));
  }
  using Event = ApiCalls::Event;
  const Event event =
      self->calls_.on_callback(domain, id, *static_cast<const CUpti_CallbackData*>(data));
  if (self->counters_ != nullptr) [[unlikely]] {
    self->counters_->on_callback(domain, id, *static_cast<const CUpti_CallbackData*>(data));
  }
  if (event == Event::kCallEnded || event == Event::kWaitEnded) {
    // On this thread, since what it launched during a forced flush would be lost too.
    if (self->is_blocked(event == Event::kWaitEnded) && !self->busy_.exchange(true)) [[unlikely]] {
      self->unblock(event == Event::kWaitEnded);
      self->busy_ = false;
    }
  } else if (event == Event::kGraphComing) {
    self->keep_tracing_on();
  } else if (event == Event::kResetComing) {
    const KeepErrno keep_errno;
    self->flush_finished_work(kResetPatienceNs);
    self->flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  }
}

void Tracer::on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    note_ended_memory([](uint64_t, const void* its, const void* ended) { return its == ended; },
                      data.context);
  } else if (graph_detail_ != nullptr) {
    graph_detail_->on_node(id, *static_cast<const CUpti_GraphData*>(data.resourceDescriptor));
  }
}

void Tracer::on_request(uint8_t** buffer, size_t* bytes, size_t* max_records) {
  *max_records = 0;
  if (Tracer* self = the_tracer()) return self->activities_.on_request(buffer, bytes);
  // In a child of fork. Declining would crash it; nothing will read this.
  alignas(8) static std::array<uint8_t, 4096> unread;
  *buffer = unread.data();
  *bytes = unread.size();
}

void Tracer::on_complete(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t valid_bytes) {
  Tracer* self = the_tracer();
  if (self == nullptr) return;
  self->activities_.on_complete(buffer, valid_bytes);
  // A backlog is several rings' worth, and would be shed if it came faster than the collector
  // reads.
  if (self->forcing_ && self->session_->writers[ring::kGpuRing].is_half_full()) {
    usleep(kCollectorsTurnUs);
  }
}

void Tracer::keep_tracing_on() {
  if (stays_on_) return;
  const KeepErrno keep_errno;
  const Locked locked(switch_lock_);
  if (!tracing_) set_tracing(true);
  stays_on_ = true;
}

void Tracer::follow_gate() {
  const bool paused = (session_->control->gate.load() & ring::kPaused) != 0;
  if (paused == std::exchange(paused_, paused)) return;
  // Switching off loses the records of work in flight.
  if (paused) flush_finished_work(kEndPatienceNs);
  const Locked locked(switch_lock_);
  if (!stays_on_) set_tracing(!paused);
}

CUptiResult Tracer::set_tracing(bool on) {
  tracing_ = on;
  if (!on) calls_.await_records(false);
  const auto set = on ? cupti_.enable : cupti_.disable;
  const CUptiResult result = set(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  if (result == CUPTI_SUCCESS || !on) {
    // One by one: a version may refuse a kind, and the rest are still worth having.
    std::atomic<uint32_t>& faults = session_->segment->gpu.faults;
    if (set(CUPTI_ACTIVITY_KIND_MEMCPY) != CUPTI_SUCCESS && on) faults |= ring::kCopiesRefused;
    if (set(CUPTI_ACTIVITY_KIND_MEMSET) != CUPTI_SUCCESS && on) faults |= ring::kMemsetsRefused;
    set(CUPTI_ACTIVITY_KIND_MEMCPY2);
    set(CUPTI_ACTIVITY_KIND_OVERHEAD);
  }
  if (on) calls_.await_records(true);
  return result;
}

bool Tracer::may_flush() const {
  return cupti::may_flush_often(version_) || session_->settings.always_flush;
}

// After CUPTI's own fatal error, or another tool's cuptiFinalize, no launch is seen at all.
bool Tracer::has_stopped() {
  if (!stopped_ && (session_->control->cupti_error != 0 || !calls_.is_subscribed(subscriber_))) {
    stopped_ = true;
    audit_.give_up(*session_, activities_.publish_watermark(),
                   activities_.launches_accounted_for());
  }
  // The gap says what is missing. An old watermark would keep other processes' data pending too.
  if (stopped_) session_->control->gpu_watermark_ns = monotonic_ns();
  return stopped_;
}

bool Tracer::is_blocked(bool little_in_flight) const {
  const size_t held = activities_.buffers_held();
  if (held < kLaunchQueueBuffers || !may_flush()) return false;
  const int factor = little_in_flight ? 1 : 2;
  const int64_t now_ns = monotonic_ns();
  return now_ns >= unblock_again_ns_.load(std::memory_order_relaxed) &&
         (held >= factor * kManyBuffers ||
          now_ns - activities_.held_since_ns() >= factor * kLongHeldNs);
}

// The nodes of queued graphs can fill the pool with no kernel stuck. The GPU is then far behind, so
// holding the launching thread costs the program nothing.
void Tracer::wait_for_queued_graphs() {
  while (is_blocked(false) && monotonic_ns() - activities_.held_since_ns() < kMovingQueueNs) {
    usleep(1000);
    flush(CUPTI_ACTIVITY_FLAG_NONE);
  }
}

void Tracer::unblock(bool little_in_flight) {
  const KeepErrno keep_errno;
  if (!little_in_flight && stays_on_ && !traces_whole_graphs_) {
    wait_for_queued_graphs();
    if (!is_blocked(false)) return;
  }
  const int64_t held_since_ns = activities_.held_since_ns();
  flush(CUPTI_ACTIVITY_FLAG_NONE);
  if (is_blocked(little_in_flight) && activities_.held_since_ns() == held_since_ns) {
    forcing_ = true;
    flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    forcing_ = false;
  }
  unblock_again_ns_ = monotonic_ns() + kUnblockPeriodNs;
}

// Returns the watermark.
int64_t Tracer::flush(CUpti_ActivityFlag flag) {
  cupti_.flush_all(flag);
  note_flush_progress();
  activities_.count_cuptis_losses();
  return activities_.publish_watermark(flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

// A forced flush gives running kernels no end. Waiting for them by synchronising would hang a
// program that resets or quits in order to be rid of one.
void Tracer::flush_finished_work(int64_t patience_ns) {
  const int64_t start_ns = monotonic_ns();
  while (flush(CUPTI_ACTIVITY_FLAG_NONE) < start_ns && monotonic_ns() - start_ns < patience_ns) {
    usleep(may_flush() ? 2000 : 100'000);
  }
}

bool Tracer::wait_for_gpu(int64_t patience_ns) {
  if (!may_flush()) return true;  // There is no telling.
  const int64_t start_ns = monotonic_ns();
  flush_finished_work(patience_ns);
  return session_->control->gpu_watermark_ns.load() >= start_ns;
}

void Tracer::run_round(bool flush_now) {
  if (finished_ || busy_.exchange(true)) return;
  if (!has_stopped()) {
    follow_gate();
    if (flush_now && may_flush()) {
      if (is_blocked(false)) unblock(false);
      const int64_t watermark_ns = flush(CUPTI_ACTIVITY_FLAG_NONE);
      audit_.follow(*session_, watermark_ns, activities_.launches_accounted_for());
    } else {
      activities_.publish_watermark();
    }
  }
  busy_ = false;
}

void Tracer::take_for_last_flush() {
  for (int waited_ms = 0; busy_.exchange(true) && waited_ms < kLastFlushWaitMs; ++waited_ms) {
    usleep(1000);
  }
}

void Tracer::flush_and_settle() {
  const LaunchAudit::Count count = LaunchAudit::count_now(*session_);
  const int64_t watermark_ns = flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  if (watermark_ns < count.time_ns) {
    // Another tool has taken over CUPTI's buffers.
    audit_.give_up(*session_, watermark_ns, activities_.launches_accounted_for());
  } else {
    audit_.settle(*session_, count, activities_.launches_accounted_for());
  }
}

void Tracer::flush_for_end() {
  if (finished_) return;
  take_for_last_flush();
  if (!has_stopped()) {
    flush_finished_work(kEndPatienceNs);
    flush_and_settle();
  }
  session_->control->nothing_pending = 1;
  busy_ = false;
}

void Tracer::finish() {
  if (finished_.exchange(true)) return;
  if (session_->segment->gpu.status.load() != static_cast<uint32_t>(GpuStatus::kTracing)) return;
  take_for_last_flush();
  if (!has_stopped()) flush_and_settle();
}

}  // namespace jetprof::agent
