#include "rig/cupti/stand_in.h"

#include <dlfcn.h>
#include <unistd.h>

#include <bit>
#include <utility>

#include "model/name.h"
#include "rig/cupti/profiler.h"

namespace jetprof::rig {
namespace {

constexpr size_t kNameBytes = 256;
constexpr int64_t kUntimedGraphEvery = 150;
constexpr int64_t kLongRunOfGraphs = 1000;
constexpr int64_t kNodeCostNs = kMicrosecondNs;

enum InstantiatedWith : uint32_t { kKernelTracing = 1, kGraphTracing = 2 };

// A call whose entry was reported and whose exit was not leaves its id to the thread's next call.
thread_local int unmatched_entries = 0;
thread_local const char* kernel_being_launched = nullptr;

uint32_t version() { return RealCupti::get().version; }

bool every(int64_t period, int64_t count) { return period > 0 && count % period == 0; }

}  // namespace

StandIn* StandIn::get() {
  // Never freed: the worker and exit handlers outlive static objects.
  static StandIn* const instance = []() -> StandIn* {
    void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
    void* attach = driver != nullptr ? dlsym(driver, kAttachTools) : nullptr;
    if (attach == nullptr) return nullptr;
    auto* made = new StandIn;
    reinterpret_cast<AttachTools>(attach)(made);
    return made;
  }();
  return instance;
}

StandIn::StandIn() {
  for (const auto domain : {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API}) {
    for (uint32_t id = 1; id < kMaxCallbackId; ++id) {
      const char* name = nullptr;
      if (RealCupti::get().callback_name(domain, id, &name) != CUPTI_SUCCESS) break;
      // The newest version of a call wins. Only the driver's function names keep their suffix.
      const std::string_view plain = api_name_without_version(name);
      callbacks_.insert_or_assign(
          plain,
          Callback{domain, id, std::string(domain == CUPTI_CB_DOMAIN_DRIVER_API ? name : plain)});
    }
  }
}

CUptiResult StandIn::subscribe(CUpti_CallbackFunc callback, void* user_data) {
  if (subscriber_ != nullptr) {
    return RealCupti::get().version == kCupti10 ? CUPTI_ERROR_MAX_LIMIT_REACHED
                                                : CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  }
  user_data_ = user_data;
  subscriber_ = callback;
  return CUPTI_SUCCESS;
}

void StandIn::unsubscribe() {
  enable_callback(false, CUPTI_CB_DOMAIN_DRIVER_API, std::nullopt);
  enable_callback(false, CUPTI_CB_DOMAIN_RUNTIME_API, std::nullopt);
  subscriber_ = nullptr;
}

CUptiResult StandIn::enable_callback(bool on, CUpti_CallbackDomain domain,
                                     std::optional<uint32_t> id) {
  if (subscriber_ == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  if (domain == CUPTI_CB_DOMAIN_STATE) {
    hears_fatal_errors_ = on && version() >= kCupti12_2;
    return version() >= kCupti12_2 ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
  }
  if (domain >= listening_.size()) return CUPTI_SUCCESS;  // These never fire.
  if (!id) {
    for (std::atomic<bool>& listening : listening_[domain]) listening = on;
    return CUPTI_SUCCESS;
  }
  const char* name = nullptr;
  const CUptiResult known = domain == CUPTI_CB_DOMAIN_RESOURCE
                                ? CUPTI_SUCCESS
                                : RealCupti::get().callback_name(domain, *id, &name);
  if (known == CUPTI_SUCCESS) listening_[domain].at(*id) = on;
  return known;
}

CUptiResult StandIn::callback_state(CUpti_CallbackDomain domain, uint32_t id, uint32_t& on) const {
  if (subscriber_ == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  on = listening_.at(domain).at(id) ? 1 : 0;
  return CUPTI_SUCCESS;
}

void StandIn::finalize() {
  if (subscriber_ == nullptr) crash("cuptiFinalize as the first call");
  for (std::atomic<bool>& kind : kinds_) kind = false;
  buffers_.flush(true);
  unsubscribe();
}

void StandIn::fail_fatally() {
  const CUpti_StateData state = {{{CUPTI_ERROR_OUT_OF_MEMORY, nullptr}}};
  if (hears_fatal_errors_) {
    subscriber_.load()(user_data_, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &state);
  }
  finalize();
}

CUptiResult StandIn::enable_kind(bool on, CUpti_ActivityKind kind) {
  if (kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) {
    return CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED;
  }
  if (kind >= kinds_.size() ||
      (kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE && RealCupti::get().version < kCupti11_8)) {
    return CUPTI_ERROR_INVALID_KIND;
  }
  while (!on && kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && version() == kCupti13) pause();
  const bool was_on = kinds_[kind].exchange(on);
  if (on) buffers_.start_worker();
  if (on && !was_on && kind == CUPTI_ACTIVITY_KIND_DEVICE && has_context_) {
    buffers_.add(device_record(), {});
  }
  return CUPTI_SUCCESS;
}

void StandIn::launching(const char* kernel) { kernel_being_launched = kernel; }

void StandIn::call(std::string_view call, uint32_t correlation, bool entering,
                   const void* arguments) {
  if (!entering) profiler::call_ended(call);
  const auto found = callbacks_.find(call);
  const CUpti_CallbackFunc subscriber = subscriber_;
  if (found == callbacks_.end() || subscriber == nullptr) return;
  const Callback& callback = found->second;
  if (!listening_[callback.domain][callback.id]) return;
  unmatched_entries += entering ? 1 : -1;

  thread_local std::array<uint64_t, 3> correlation_data{};
  int result = 0;
  const CUpti_CallbackData data = {.callbackSite = entering ? CUPTI_API_ENTER : CUPTI_API_EXIT,
                                   .functionName = callback.function.c_str(),
                                   .functionParams = arguments,
                                   .functionReturnValue = entering ? nullptr : &result,
                                   // CUDA 11 leaves this invalid for some calls.
                                   .symbolName = version() >= kCupti12_2
                                                     ? kernel_being_launched
                                                     : reinterpret_cast<const char*>(8),
                                   .context = reinterpret_cast<CUcontext>(this),
                                   .contextUid = 1,
                                   .correlationData = &correlation_data[callback.domain],
                                   .correlationId = correlation};
  subscriber(user_data_, callback.domain, callback.id, &data);
}

void StandIn::tell_of_resource(CUpti_CallbackIdResource id, CUpti_GraphData* graph) {
  const CUpti_CallbackFunc subscriber = subscriber_;
  if (subscriber == nullptr || !listening_[CUPTI_CB_DOMAIN_RESOURCE][id]) return;
  const CUpti_ResourceData data = {.context = reinterpret_cast<CUcontext>(this),
                                   .resourceDescriptor = graph};
  subscriber(user_data_, CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

void StandIn::node_created(uint64_t node, uint64_t original) {
  CUpti_GraphData data = {.node = std::bit_cast<CUgraphNode>(node),
                          .originalNode = std::bit_cast<CUgraphNode>(original)};
  tell_of_resource(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &data);
  if (original != 0) tell_of_resource(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, &data);
}

bool StandIn::repeats_correlation() {
  return (std::exchange(unmatched_entries, 0) > 0 && version() >= kCupti13) ||
         (runtime_is_newer_ && version() <= kCupti11_8);
}

uint32_t StandIn::graph_instantiated() {
  return (enabled(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) ? kKernelTracing : 0U) |
         (enabled(CUPTI_ACTIVITY_KIND_GRAPH_TRACE) ? kGraphTracing : 0U);
}

bool StandIn::graph_launching(uint32_t instantiated_with) {
  if (!enabled(CUPTI_ACTIVITY_KIND_GRAPH_TRACE)) {
    return (instantiated_with & kKernelTracing) != 0 || version() >= kCupti12_2;
  }
  if ((instantiated_with & kGraphTracing) == 0) crash("a graph instantiated with its tracing off");
  return true;
}

void StandIn::graph_destroyed(uint32_t instantiated_with) {
  if ((instantiated_with & kGraphTracing) != 0 && whole_graphs_ != 0 && version() < kCupti12_9) {
    crash("destroying a graph that was traced whole");
  }
}

// Measured anew each time, but changed only by a step: jitter would move records against each
// other.
int64_t StandIn::clock_offset_ns() {
  for (;;) {
    int64_t known_ns = clock_offset_ns_;
    const int64_t before_ns = monotonic_ns();
    const int64_t offset_ns = wall_ns() - before_ns;
    if (std::abs(offset_ns - known_ns) < 100 * kMillisecondNs) return known_ns;
    const bool undisturbed = monotonic_ns() - before_ns < 100 * kMicrosecondNs;
    if (undisturbed) clock_offset_ns_.compare_exchange_strong(known_ns, offset_ns);
  }
}

const char* StandIn::kernel_name(const char* name) {
  const std::lock_guard lock(names_mutex_);
  if (const auto found = names_.find(name); found != names_.end()) return found->second;
  if (names_.size() == name_memory_.size()) name_memory_.emplace_back().reserve(kNameBytes);
  const std::string& memory = name_memory_[names_.size()].assign(name);
  names_.emplace(memory, memory.c_str());
  return memory.c_str();
}

void StandIn::add_work(Buffers::Records& records, const RecordBytes& record, Span span) {
  if (!enabled(record.kind)) return;
  const int64_t count = ++work_count_;
  if (every(drop_every_, count)) {
    buffers_.drop();
    return;
  }
  span.clock_offset_ns = clock_offset_ns() + (count > skew_after_ ? skew_ns_ : 0);
  span.collected = span.collected && !every(zero_times_every_, count);
  records.emplace_back(record, span);
}

void StandIn::add_whole_graph(Buffers::Records& records, std::span<const Operation> nodes) {
  const int64_t count = ++whole_graphs_;
  if (version() == kCupti13 && !pinned_ && count > kLongRunOfGraphs) crash("a long run of graphs");
  const bool is_old = version() < kCupti12_9;
  if (!is_old && nodes[0].work.in_graph == traced_by_nodes_)
    crash("a graph traced whole after its nodes");
  if (is_old && nodes.size() > 1 && nodes[0].work.kind == kRigMemcpy) nodes = nodes.subspan(1);
  const bool untimed = is_old && version() >= kCupti12_2 && every(kUntimedGraphEvery, count);
  add_work(records, graph_record(nodes[0]), {nodes.front(), nodes.back(), 0, !untimed});
}

void StandIn::launched(std::span<const Operation> operations) {
  Buffers::Records records;
  std::vector<Operation> nodes;
  for (const Operation& operation : operations) {
    if (operation.work.in_graph != 0 && enabled(CUPTI_ACTIVITY_KIND_GRAPH_TRACE)) {
      nodes.push_back(operation);
      continue;
    }
    if (operation.work.in_graph != 0) {
      wait_until(monotonic_ns() + kNodeCostNs);
      traced_by_nodes_ = operation.work.in_graph;
    }
    const bool named = operation.work.kind == kRigKernel && operation.work.name != nullptr;
    add_work(records, work_record(operation, named ? kernel_name(operation.work.name) : nullptr),
             {operation, operation});
  }
  if (const std::optional<Operation> own = profiler::launched(operations)) {
    add_work(records, work_record(*own, kernel_name(own->work.name)), {*own, *own});
  }
  if (!nodes.empty()) add_whole_graph(records, nodes);
  buffers_.add(records);
  if (!records.empty() && work_count_ == fatal_after_) fail_fatally();
}

void StandIn::context_created() {
  log("context");
  Operation set_up{.ungated_start_ns = monotonic_ns()};
  has_context_ = true;
  if (enabled(CUPTI_ACTIVITY_KIND_DEVICE)) buffers_.add(device_record(), {});
  if (enabled(CUPTI_ACTIVITY_KIND_OVERHEAD)) {
    set_up.work.duration_ns = monotonic_ns() - set_up.ungated_start_ns;
    buffers_.add(overhead_record(CUPTI_ACTIVITY_OVERHEAD_CUPTI_RESOURCE),
                 {set_up, set_up, clock_offset_ns()});
  }
}

void StandIn::modules_unloaded() {
  buffers_.flush(false);  // The driver has waited for the work, so no record keeps an old name.
  const std::lock_guard lock(names_mutex_);
  names_.clear();
}

}  // namespace jetprof::rig
