#include "agent/tracer.h"

#include <unistd.h>

#include <cstdio>

#include "agent/guest.h"
#include "agent/keeper.h"
#include "cupti/find.h"

namespace jetprof::agent {
namespace {

// CUPTI's defaults allow about 800 MB per context, which on a Jetson is the program's own RAM.
// A megabyte serves some 30,000 operations that have not been collected yet.
constexpr size_t kDeviceBufferBytes = size_t{1} << 20;
constexpr size_t kDeviceBufferLimit = 16;
constexpr size_t kDeviceBuffersAtStart = 2;
constexpr auto kPerThreadBuffers = static_cast<CUpti_ActivityAttribute>(9);

constexpr int kExitWaitMs = 2000;
constexpr int64_t kResetWaitNs = kSecondNs;

// Null in a child of fork, where CUPTI's worker thread is gone and any call into it may hang.
Tracer* the_tracer() {
  Session* session = current_session();
  return session != nullptr ? session->tracer.load(std::memory_order_acquire) : nullptr;
}

std::atomic<bool> started_in_this_image;

}  // namespace

struct Tracer::Outcome {
  template <typename... Values>
  static Outcome of(GpuStatus status, const char* format, Values... values) {
    Outcome outcome{status};
    if (std::snprintf(outcome.detail.data(), outcome.detail.size(), format, values...) < 0) {
      outcome.detail[0] = '\0';
    }
    return outcome;
  }

  GpuStatus status;
  cupti::Sentence detail{};
};

void Tracer::start(Session& session) {
  if (started_in_this_image.exchange(true)) return;
  const KeepErrno keep_errno;
  // CUPTI starts a worker thread that blocks no signals of its own accord.
  const BlockSignals blocked;
  Outcome outcome{GpuStatus::kNotAsked};
  ring::GpuFacts& facts = session.segment->gpu;
  if (session.settings.level >= CollectLevel::kGpu) {
    auto* tracer = map_zeroed<Tracer>(true);
    outcome = tracer != nullptr ? tracer->connect(session)
                                : Outcome::of(GpuStatus::kFailed, "%s", "no memory for its tables");
    if (tracer != nullptr) facts.cupti_version = tracer->version_;
  }
  facts.detail = outcome.detail;
  facts.status.store(static_cast<uint32_t>(outcome.status), std::memory_order_release);
  if (outcome.status != GpuStatus::kTracing) return;
  finish_at_exit();
  start_keeper(session);
}

Tracer::Outcome Tracer::refusal(const char* step, CUptiResult result) const {
  const char* words = nullptr;
  if (cupti_.get_result_string(result, &words) != CUPTI_SUCCESS || words == nullptr)
    words = "error";
  return Outcome::of(cupti::status_for(result), "%s gave %s (%d)", step, words,
                     static_cast<int>(result));
}

Tracer::Outcome Tracer::connect(Session& session) {
  session_ = &session;
  session.control->private_bytes += sizeof(Tracer);
  if (const char* node = cupti::forbidden_profiling_node()) {
    return Outcome::of(GpuStatus::kNeedsRoot, "this user may not open %s", node);
  }
  const cupti::OpenedLibrary library = cupti::open_library(session.settings.cupti.data());
  if (library.handle == nullptr) return {GpuStatus::kNoLibrary, library.detail};
  if (const char* missing = cupti::load_functions(library.handle, cupti_)) {
    return Outcome::of(GpuStatus::kNoLibrary, "%.400s has no %s", library.detail.data(), missing);
  }

  // First, so that if another profiler has CUPTI we make no call that could disturb it. With no
  // driver, cuptiGetVersion of 13.2 would also overflow the stack.
  const auto on_call = [](void*, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const void* data) {
    Tracer* self = the_tracer();
    if (self != nullptr &&
        self->calls_.on_callback(domain, id, *static_cast<const CUpti_CallbackData*>(data))) {
      self->flush_before_reset();
    }
  };
  CUptiResult result = cupti_.subscribe(&subscriber_, on_call, nullptr);
  if (result != CUPTI_SUCCESS) return refusal("cuptiSubscribe", result);
  cupti_.get_version(&version_);
  cap_cuptis_memory();
  calls_.attach(session, cupti_, launches_);
  if (!activities_.attach(session, cupti_, version_, launches_)) {
    return Outcome::of(GpuStatus::kFailed, "%s", "no memory for its buffers");
  }

  const auto on_request = [](uint8_t** buffer, size_t* bytes, size_t* max_records) {
    *max_records = 0;
    if (Tracer* self = the_tracer()) return self->activities_.on_request(buffer, bytes);
    // In a child of fork. Declining would crash it; nothing will read this.
    alignas(8) static std::array<uint8_t, 4096> unread;
    *buffer = unread.data();
    *bytes = unread.size();
  };
  const auto on_complete = [](CUcontext, uint32_t, uint8_t* buffer, size_t, size_t valid_bytes) {
    if (Tracer* self = the_tracer()) self->activities_.on_complete(buffer, valid_bytes);
  };
  busy_ = true;
  session.tracer = this;
  result = cupti_.register_callbacks(on_request, on_complete);
  if (result != CUPTI_SUCCESS) return refusal("cuptiActivityRegisterCallbacks", result);
  // Even if it starts paused: only trying shows whether this user may trace, and the device is
  // described only at the start.
  result = set_tracing(true);
  if (result != CUPTI_SUCCESS) {
    set_tracing(false);
    return refusal("cuptiActivityEnable", result);
  }
  cupti_.enable(CUPTI_ACTIVITY_KIND_DEVICE);
  if ((session.control->gate.load() & ring::kPaused) != 0) set_tracing(false);
  busy_ = false;
  return {GpuStatus::kTracing, library.detail};
}

// A version that lacks an attribute refuses it, which does no harm.
void Tracer::cap_cuptis_memory() {
  const auto set = [&](CUpti_ActivityAttribute attribute, auto value) {
    size_t bytes = sizeof(value);
    cupti_.set_attribute(attribute, &bytes, &value);
  };
  set(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE, kDeviceBufferBytes);
  if (version_ >= cupti::kVersion11_2) {
    set(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_PRE_ALLOCATE_VALUE, kDeviceBuffersAtStart);
  }
  set(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT, kDeviceBufferLimit);
  // With a buffer per thread, each idle thread would hold one back.
  if (version_ >= cupti::kVersion12_3) set(kPerThreadBuffers, uint8_t{0});
}

// Callbacks are on whenever activities are, so that every record has its launch noted.
CUptiResult Tracer::set_tracing(bool on) {
  tracing_ = on;
  if (on) calls_.subscribe(subscriber_, true);
  const auto set = on ? cupti_.enable : cupti_.disable;
  const CUptiResult result = set(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  if (result == CUPTI_SUCCESS || !on) {
    // One by one: a version may refuse a kind, and the rest are still worth having.
    std::atomic<uint32_t>& refused = session_->segment->gpu.refused;
    if (set(CUPTI_ACTIVITY_KIND_MEMCPY) != CUPTI_SUCCESS && on) refused |= ring::kCopiesRefused;
    if (set(CUPTI_ACTIVITY_KIND_MEMSET) != CUPTI_SUCCESS && on) refused |= ring::kMemsetsRefused;
    set(CUPTI_ACTIVITY_KIND_MEMCPY2);
    set(CUPTI_ACTIVITY_KIND_OVERHEAD);
    if (version_ >= cupti::kVersion11_8) set(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
  }
  if (!on) calls_.subscribe(subscriber_, false);
  return result;
}

void Tracer::flush(CUpti_ActivityFlag flag) {
  cupti_.flush_all(flag);
  activities_.count_cuptis_losses();
  activities_.publish_watermark();
}

// The reset discards what CUPTI holds, and a forced flush gives running kernels no end. Waiting for
// them by synchronising would hang a program that resets in order to be rid of one.
void Tracer::flush_before_reset() {
  const KeepErrno keep_errno;
  const int64_t start_ns = monotonic_ns();
  do {
    flush(CUPTI_ACTIVITY_FLAG_NONE);
  } while (session_->control->gpu_watermark_ns.load() < start_ns &&
           monotonic_ns() - start_ns < kResetWaitNs && usleep(2000) == 0);
  flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

void Tracer::tend(bool flush_now) {
  if (finished_ || busy_.exchange(true)) return;
  const bool wanted = (session_->control->gate.load() & ring::kPaused) == 0;
  const bool stopping = tracing_ && !wanted;
  if (wanted != tracing_) set_tracing(wanted);
  // On 10.x a flush may synchronise the program's streams, so there it waits to be asked for.
  const bool may_flush = version_ >= cupti::kVersion11_0 || session_->settings.always_flush;
  if ((flush_now && may_flush) || stopping) {
    flush(CUPTI_ACTIVITY_FLAG_NONE);
  } else {
    activities_.publish_watermark();
  }
  busy_ = false;
}

void Tracer::finish() {
  if (finished_.exchange(true)) return;
  if (session_->segment->gpu.status.load() != static_cast<uint32_t>(GpuStatus::kTracing)) return;
  for (int waited_ms = 0; busy_.exchange(true) && waited_ms < kExitWaitMs; ++waited_ms)
    usleep(1000);
  flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

}  // namespace jetprof::agent

// The CUDA driver calls this while it starts. Whatever happens, the program is to go on.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  if (jetprof::agent::Session* session = jetprof::agent::open_session()) {
    jetprof::agent::Tracer::start(*session);
  }
  return 1;
}
