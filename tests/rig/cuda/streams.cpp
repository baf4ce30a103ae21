#include "rig/cuda/streams.h"

#include <cstdio>
#include <list>
#include <mutex>
#include <optional>
#include <utility>

#include "rig/cuda/driver.h"

// None of these is ever freed, so that a use after its end can be told.
struct CUctx_st {
  bool has_ended = false;
};
struct CUstream_st {
  uint32_t id = 0;
  CUcontext context = nullptr;
  bool has_ended = false;
  std::optional<std::vector<RigWork>> capture;
};
struct CUevent_st {
  CUcontext context = nullptr;
  int64_t time_ns = 0;
};
struct CUgraph_st {
  std::vector<RigWork> nodes;
};

namespace jetprof::rig {
namespace {

constexpr uint32_t kLegacyStream = 7;
// As on an H100: two events alone lie this far apart, and around a kernel they add twice that.
constexpr int64_t kEventNs = 1400;

struct State {
  std::recursive_mutex mutex;
  std::list<CUctx_st> contexts;
  std::list<CUstream_st> streams;
  std::list<CUevent_st> events;
  std::list<CUgraph_st> graphs;
  int global_captures = 0;
  bool capture_is_spoilt = false;
  CUresult error = CUDA_SUCCESS;
  std::map<uint32_t, bool> event_came_last, dependent_came_last;
};
State& state = *new State;

thread_local CUcontext current = nullptr;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
thread_local CUstream own_stream = nullptr;

CUstream new_stream() {
  const std::lock_guard lock(state.mutex);
  const auto id = static_cast<uint32_t>(kLegacyStream + 1 + state.streams.size());
  return &state.streams.emplace_back(CUstream_st{id, current});
}

// Null for the legacy stream.
CUstream object_of(CUstream stream) {
  if (stream == nullptr || stream == CU_STREAM_LEGACY) return nullptr;
  if (stream == CU_STREAM_PER_THREAD)
    return own_stream = own_stream != nullptr ? own_stream : new_stream();
  if (stream->has_ended || stream->context->has_ended) misuse("a stream was used after its end");
  return stream;
}

bool is_capturing(CUstream stream) {
  return object_of(stream) != nullptr && object_of(stream)->capture;
}

void check(CUevent event) {
  if (event->context == nullptr || event->context->has_ended)
    misuse("an event was used after its end");
}

CUresult query(int64_t time_ns) {
  if (state.global_captures != 0 && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) {
    state.capture_is_spoilt = true;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
  if (state.error != CUDA_SUCCESS) return state.error;
  return monotonic_ns() >= time_ns ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

}  // namespace

void misuse(const char* what) {
  std::fprintf(stderr, "RIG: %s\n", what);
  std::abort();
}

CUcontext new_context() {
  const std::lock_guard lock(state.mutex);
  own_stream = nullptr;
  return current = &state.contexts.emplace_back();
}

void end_context(CUcontext context) {
  const std::lock_guard lock(state.mutex);
  context->has_ended = true;
  if (current == context) current = nullptr;
}

CUresult& sticky_error() { return state.error; }

CUstream own_stream_if_null(CUstream stream) {
  return stream != nullptr ? stream : CU_STREAM_PER_THREAD;
}

uint32_t id_of(CUstream stream) {
  const std::lock_guard lock(state.mutex);
  return object_of(stream) != nullptr ? object_of(stream)->id : kLegacyStream;
}

CUresult queue(const char* call, CUstream stream, std::vector<RigWork> work, bool dependent) {
  const uint32_t id = id_of(stream);
  {
    const std::lock_guard lock(state.mutex);
    if (state.error != CUDA_SUCCESS) return state.error;
    if (is_capturing(stream)) {
      std::vector<RigWork>& captured = object_of(stream)->capture.value();
      captured.insert(captured.end(), work.begin(), work.end());
      return CUDA_SUCCESS;
    }
    const bool follows_event = std::exchange(state.event_came_last[id], false);
    // Nobody can know beforehand that a launch will be followed by a dependent one.
    if (std::exchange(state.dependent_came_last[id], dependent) && dependent && follows_event) {
      misuse("an event parts two dependent launches");
    }
    if (follows_event) Driver::get().occupy(id, kEventNs);
  }
  for (RigWork& item : work) item.stream = id;
  Driver::get().call(call, work);
  return CUDA_SUCCESS;
}

}  // namespace jetprof::rig

using namespace jetprof::rig;

#pragma GCC visibility push(default)
extern "C" {

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = current;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  const std::lock_guard lock(state.mutex);
  if (context != nullptr && context->has_ended) misuse("a context was used after its end");
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = 0;
  return current != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  *stream = new_stream();
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  const std::lock_guard lock(state.mutex);
  object_of(stream)->has_ended = true;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  const std::lock_guard lock(state.mutex);
  *context = object_of(stream) != nullptr ? object_of(stream)->context : current;
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
  const std::lock_guard lock(state.mutex);
  if (is_capturing(stream)) misuse("a capturing stream was queried");
  return query(Driver::get().busy_until_ns(id_of(stream)));
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  const std::lock_guard lock(state.mutex);
  *status = is_capturing(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  const std::lock_guard lock(state.mutex);
  object_of(stream)->capture.emplace();
  ++state.global_captures;
  return CUDA_SUCCESS;
}

// The graph also serves as its own instance.
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  const std::lock_guard lock(state.mutex);
  *graph =
      &state.graphs.emplace_back(CUgraph_st{std::exchange(object_of(stream)->capture, {}).value()});
  for (RigWork& node : (*graph)->nodes) node.in_graph = static_cast<uint32_t>(state.graphs.size());
  --state.global_captures;
  return std::exchange(state.capture_is_spoilt, false) ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                                                       : CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  return queue("cuGraphLaunch", stream, reinterpret_cast<CUgraph>(graph)->nodes);
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  const std::lock_guard lock(state.mutex);
  if (current == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  *event = &state.events.emplace_back(CUevent_st{current});
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  const std::lock_guard lock(state.mutex);
  check(event);
  event->context = nullptr;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const std::lock_guard lock(state.mutex);
  check(event);
  if (is_capturing(stream)) misuse("an event was recorded into a capture");
  if (id_of(stream) == kLegacyStream && std::getenv("RIG_AT_POP") != nullptr) {
    misuse("an event on the legacy stream stands beside no launch");
  }
  state.event_came_last[id_of(stream)] = true;
  event->time_ns = Driver::get().occupy(id_of(stream), kEventNs);
  return state.error;
}

CUresult cuEventQuery(CUevent event) {
  const std::lock_guard lock(state.mutex);
  check(event);
  return query(event->time_ns);
}

CUresult cuEventElapsedTime(float* ms, CUevent from, CUevent to) {
  const std::lock_guard lock(state.mutex);
  check(from);
  check(to);
  *ms = static_cast<float>(static_cast<double>(to->time_ns - from->time_ns) / 1e6);
  return query(std::max(from->time_ns, to->time_ns));
}

}  // extern "C"
#pragma GCC visibility pop
