// Starting CUPTI, when the driver calls the agent.

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "agent/fatal_signals.h"
#include "agent/guest.h"
#include "agent/keeper.h"
#include "agent/light_level.h"
#include "agent/tracer.h"
#include "cupti/find.h"
#include "os/fd.h"

namespace jetprof::agent {
namespace {

// CUPTI's defaults allow about 800 MB per context, which on a Jetson is the program's own RAM.
// A megabyte serves some 30,000 operations that have not been collected yet.
constexpr size_t kDeviceBufferBytes = size_t{1} << 20;
constexpr size_t kDeviceBufferLimit = 16;
constexpr size_t kDeviceBuffersAtStart = 2;

std::atomic<bool> started_in_this_image;

// 0 if it cannot be read.
int64_t resident_bytes() {
  const Fd file(open("/proc/self/statm", O_RDONLY | O_CLOEXEC));
  std::array<char, 64> text{};
  if (read(file.get(), text.data(), text.size() - 1) < 0) return 0;
  return second_number(text.data()) * getpagesize();
}

// After an uncaught KeyboardInterrupt, Python finalizes, resets SIGINT and kills itself with it.
// Neither an exit handler nor a signal handler sees that end.
void flush_when_python_ends() {
  const auto is_running = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "Py_IsInitialized"));
  const auto at_end = reinterpret_cast<int (*)(void (*)())>(dlsym(RTLD_DEFAULT, "Py_AtExit"));
  dlerror();  // The program must not find our error.
  if (is_running == nullptr || at_end == nullptr || is_running() == 0) return;
  at_end([] {
    if (Tracer* tracer = the_tracer()) tracer->flush_for_end();
  });
}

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
  if (sees_gpu(session.settings.level)) {
    auto* tracer = map_zeroed<Tracer>(true);
    outcome = tracer != nullptr ? tracer->connect(session)
                                : Outcome::of(GpuStatus::kFailed, "%s", "no memory for its tables");
    if (tracer != nullptr) session.segment->gpu.cupti_version = tracer->version_;
  }
  session.publish(outcome.status, outcome.detail.data());
  if (outcome.status != GpuStatus::kTracing) return;
  finish_at_exit();
  flush_when_python_ends();
  if (start_keeper(session) && session.settings.handle_signals) install_signal_handlers();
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
  const int64_t before_bytes = resident_bytes();
  const cupti::OpenedLibrary library = cupti::open_library(session.settings.cupti.data());
  if (library.handle == nullptr) return {GpuStatus::kNoLibrary, library.detail};
  if (const char* missing = cupti::load_functions(library.handle, cupti_)) {
    return Outcome::of(GpuStatus::kNoLibrary, "%.400s has no %s", library.detail.data(), missing);
  }

  // First, so that if another profiler has CUPTI we make no call that could disturb it. With no
  // driver, cuptiGetVersion of 13.2 would also overflow the stack.
  CUptiResult result = cupti_.subscribe(&subscriber_, on_callback, nullptr);
  if (result != CUPTI_SUCCESS) return refusal("cuptiSubscribe", result);
  cupti_.get_version(&version_);
  cap_cuptis_memory();
  if (version_ >= cupti::kVersion12_2) {
    cupti_.enable_callback(1, subscriber_, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
  }
  cupti_.enable_callback(1, subscriber_, CUPTI_CB_DOMAIN_RESOURCE,
                         CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
  traces_whole_graphs_ = cupti::may_trace_whole_graphs(version_);
  // Before 11.8 a graph's nodes are kernels like any other.
  if (session.settings.graph_detail && version_ >= cupti::kVersion11_8) {
    graph_detail_ = map_zeroed<GraphDetail>(false);
    if (graph_detail_ == nullptr)
      return Outcome::of(GpuStatus::kFailed, "%s", "no memory for graphs");
    traces_whole_graphs_ = false;
    graph_detail_->attach(session, cupti_, subscriber_);
  }
  calls_.attach(session, cupti_, launches_, graph_detail_);
  if (!activities_.attach(session, cupti_, version_, launches_, graph_detail_)) {
    return Outcome::of(GpuStatus::kFailed, "%s", "no memory for its buffers");
  }

  busy_ = true;
  session.tracer = this;
  result = cupti_.register_callbacks(on_request, on_complete);
  if (result != CUPTI_SUCCESS) return refusal("cuptiActivityRegisterCallbacks", result);
  // Even if it starts paused: only trying shows whether this user may trace, and the device is
  // described only at the start.
  calls_.subscribe(subscriber_, true);
  result = set_tracing(true);
  if (result != CUPTI_SUCCESS) {
    set_tracing(false);
    calls_.subscribe(subscriber_, false);
    return refusal("cuptiActivityEnable", result);
  }
  if (session.settings.counters != 0) {
    counters_ = Counters::start({&session, this, &calls_}, library.handle, cupti_, subscriber_);
    activities_.leave_out_work_of(counters_);
  }
  cupti_.enable(CUPTI_ACTIVITY_KIND_DEVICE);
  if (traces_whole_graphs_) cupti_.enable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
  stays_on_ = !cupti::may_disable_kernels(version_);
  paused_ = (session.control->gate.load() & ring::kPaused) != 0;
  if (paused_ && !stays_on_) set_tracing(false);
  audit_.begin(session);
  constexpr int64_t kOwnBytes = BufferPool::kResidentBuffers * BufferPool::kBufferBytes;
  session.control->cupti_bytes = std::max<int64_t>(resident_bytes() - before_bytes - kOwnBytes, 0);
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
  if (version_ >= cupti::kVersion12_3)
    set(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, uint8_t{0});
  if (cupti::needs_pinned_buffers(version_)) {
    set(CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED, uint8_t{1});
  }
}

}  // namespace jetprof::agent

// The CUDA driver calls this while it starts. Whatever happens, the program is to go on.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  namespace agent = jetprof::agent;
  agent::Session* session = agent::open_session();
  if (session == nullptr) return 1;
  if (session->settings.level != jetprof::CollectLevel::kLight) {
    agent::Tracer::start(*session);
  } else if (!agent::driver_is_wrapped) {
    session->publish(jetprof::GpuStatus::kNotPreloaded, "");
  }
  return 1;
}
