#include "rig/player/replay.h"

#include <nvtx3/nvToolsExt.h>
#include <sys/prctl.h>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "rig/cuda/tools.h"
#include "rig/player/gpu_plan.h"

namespace jetprof::rig {
namespace {

constexpr uint32_t kNoCall = UINT32_MAX;  // For GPU work whose launch is not in the recording.

struct Step : CpuStep {
  uint64_t thread = 0;
  std::vector<uint32_t> work;  // Indexes into Recording::gpu.
};

uint64_t thread_of(const Recording& recording, const CpuStep& step) {
  if (step.kind == CpuStep::Kind::kCall) {
    return in_process(recording.api[step.index].process, recording.api[step.index].thread);
  }
  const RecordedRange& range = recording.ranges[step.index];
  const bool elsewhere = step.kind == CpuStep::Kind::kClose && !range.pushed;
  return in_process(range.event.process, elsewhere ? range.end_thread : range.event.thread);
}

// A call that was recorded inside another is left to the driver, which nests calls by itself.
std::vector<Step> plan_steps(const Recording& recording) {
  struct Outermost {
    size_t step = 0;
    int64_t end_ns = 0;
  };
  std::vector<Step> steps;
  std::unordered_map<uint64_t, Outermost> last_calls;
  std::unordered_map<uint64_t, size_t> launches;
  for (const CpuStep& step : cpu_steps(recording)) {
    const uint64_t thread = thread_of(recording, step);
    if (step.kind != CpuStep::Kind::kCall) {
      steps.push_back({step, thread});
      continue;
    }
    const ApiEvent& call = recording.api[step.index];
    Outermost& last = last_calls[thread];
    if (call.start_ns >= last.end_ns) {
      last = {steps.size(), call.start_ns + call.duration_ns};
      steps.push_back({step, thread});
    }
    if (call.correlation != 0)
      launches.emplace(in_process(call.process, call.correlation), last.step);
  }
  for (uint32_t i = 0; i < recording.gpu.size(); ++i) {
    const GpuEvent& event = recording.gpu[i];
    const auto launch = launches.find(in_process(event.process, event.correlation));
    if (launch != launches.end()) {
      steps[launch->second].work.push_back(i);
    } else {
      steps.push_back({{event.start_ns, CpuStep::Kind::kCall, kNoCall}, 0, {i}});
    }
  }
  std::stable_sort(steps.begin(), steps.end(),
                   [](const Step& a, const Step& b) { return a.time_ns < b.time_ns; });
  return steps;
}

class Replay {
 public:
  Replay(const Recording& recording, GpuPlan& gpu)
      : recording_(recording),
        gpu_(gpu),
        steps_(plan_steps(recording)),
        range_ids_(recording.ranges.size()) {}

  void run() {
    std::map<uint64_t, std::vector<size_t>> turns;
    for (size_t i = 0; i < steps_.size(); ++i) turns[steps_[i].thread].push_back(i);
    std::vector<std::thread> threads;
    threads.reserve(turns.size());
    for (const auto& entry : turns) {
      threads.emplace_back([this, &own = entry.second] {
        for (const size_t turn : own) take_turn(turn);
      });
    }
    for (std::thread& thread : threads) thread.join();
    wait_until(gpu_.idle_from_ns());
  }

 private:
  // Being a little early costs nothing, and a sleep for each step would cost seconds.
  static void pace(int64_t due_ns) {
    if (due_ns - monotonic_ns() > 100 * kMicrosecondNs) wait_until(due_ns);
  }

  // Steps begin in the recorded order, but a call lets the next step begin while it lasts.
  void take_turn(size_t turn) {
    std::unique_lock lock(mutex_);
    turn_changed_.wait(lock, [&] { return turn_ == turn; });
    const Step& step = steps_[turn];
    pace(gpu_.due_ns(step.time_ns));
    std::optional<int64_t> call_end_ns;
    if (step.kind == CpuStep::Kind::kCall) {
      call_end_ns = begin_call(step);
    } else {
      annotate(step);
    }
    ++turn_;
    lock.unlock();
    turn_changed_.notify_all();
    if (!call_end_ns) return;
    wait_until(monotonic_ns() + kMicrosecondNs);
    pace(*call_end_ns);
    rig_end_call();
  }

  // Returns when the call is due to end.
  int64_t begin_call(const Step& step) {
    const ApiEvent* call = step.index == kNoCall ? nullptr : &recording_.api[step.index];
    const std::string* name = call != nullptr ? &recording_.names[call->name].text : nullptr;
    if (name != nullptr && *name == "cudaDeviceReset") wait_until(gpu_.idle_from_ns());
    std::vector<RigWork> work;
    for (const uint32_t index : step.work) gpu_.add_work(index, work);
    rig_begin_call(name != nullptr ? name->c_str() : nullptr, work.data(),
                   static_cast<uint32_t>(work.size()));
    for (const uint32_t index : step.work) gpu_.launched(index);
    return gpu_.due_ns(step.time_ns + (call != nullptr ? call->duration_ns : 0));
  }

  nvtxDomainHandle_t domain_of(const Name& name) {
    if (name.domain.empty()) return nullptr;
    const auto [entry, added] = domains_.try_emplace(name.domain);
    if (added) entry->second = nvtxDomainCreateA(name.domain.c_str());
    return entry->second;
  }

  // As TensorRT does, a pushed range in a domain uses a registered string.
  nvtxEventAttributes_t attributes_of(const RecordedRange& range) {
    const Name& name = recording_.names[range.event.name];
    nvtxEventAttributes_t attributes{.version = NVTX_VERSION,
                                     .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    if (range.pushed && !name.domain.empty()) {
      const auto [entry, added] = strings_.try_emplace(range.event.name);
      if (added) entry->second = nvtxDomainRegisterStringA(domain_of(name), name.text.c_str());
      attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
      attributes.message.registered = entry->second;
    } else {
      attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
      attributes.message.ascii = name.text.c_str();
    }
    return attributes;
  }

  void annotate(const Step& step) {
    const RecordedRange& range = recording_.ranges[step.index];
    nvtxDomainHandle_t domain = domain_of(recording_.names[range.event.name]);
    const nvtxEventAttributes_t attributes = attributes_of(range);
    if (step.kind == CpuStep::Kind::kMark) {
      nvtxDomainMarkEx(domain, &attributes);
    } else if (step.kind == CpuStep::Kind::kOpen && range.pushed) {
      nvtxDomainRangePushEx(domain, &attributes);
    } else if (step.kind == CpuStep::Kind::kOpen) {
      range_ids_[step.index] = nvtxDomainRangeStartEx(domain, &attributes);
    } else if (range.pushed) {
      nvtxDomainRangePop(domain);
    } else {
      nvtxDomainRangeEnd(domain, range_ids_[step.index]);
    }
  }

  const Recording& recording_;
  GpuPlan& gpu_;
  const std::vector<Step> steps_;

  std::mutex mutex_;  // For the plan too.
  std::condition_variable turn_changed_;
  size_t turn_ = 0;
  std::vector<nvtxRangeId_t> range_ids_;
  std::unordered_map<std::string, nvtxDomainHandle_t> domains_;
  std::unordered_map<NameId, nvtxStringHandle_t> strings_;
};

}  // namespace

void replay(const Recording& recording, int64_t max_idle_ns) {
  prctl(PR_SET_TIMERSLACK, kMicrosecondNs);
  static auto* const plans = new std::list<GpuPlan>;
  Replay(recording, plans->emplace_back(recording, max_idle_ns)).run();
}

}  // namespace jetprof::rig
