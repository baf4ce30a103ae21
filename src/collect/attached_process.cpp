#include "collect/attached_process.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "os/clock.h"

namespace jetprof {
namespace {

constexpr uint64_t kMostAgentBytes = uint64_t{1} << 32;
constexpr size_t kMaxGpuGaps = 16;

}  // namespace

AttachedProcess::AttachedProcess(std::unique_ptr<ring::SegmentReader> segment, ProcessId id,
                                 const Run& run, TickClock& clock, int64_t now_ns, pid_t peer_pid)
    : segment_(std::move(segment)),
      run_(run),
      clock_(clock),
      names_(*segment_, run.aggregator, run.deadlines_ns),
      usage_(peer_pid),
      gpu_watermark_ns_(now_ns),
      estimator_(run.aggregator, id),
      frames_(run.aggregator, [this](const FrameTracker::Closed& frame, int64_t latency_ns) {
        miss_deadline(frame.range, latency_ns, frame.deadline_ns);
      }) {
  run_.recorder.start();
  forget_repeats();
  ProcessInfo first{.id = id,
                    .pid = segment_->identity().pid,
                    .name = segment_->identity().name.data(),
                    .start_ns = now_ns,
                    .agent_bytes = segment_->allocated_bytes()};
  read_gpu_facts(first);
  publish(first);
}

AttachedProcess::~AttachedProcess() {
  for (const NameId name : memory_kind_names_) {
    if (name != kNoName) run_.aggregator.release(name);
  }
}

void AttachedProcess::publish(const ProcessInfo& changed) {
  if (changed == info_) return;
  info_ = changed;
  ++info_.revision;
  run_.sink.write(info_);
}

GpuIndex AttachedProcess::look_up_gpu(uint8_t device) {
  const auto published = segment_->device(device);
  if (!published) return device;
  gpus_[device] = published->first;
  return gpus_[device]->index = run_.gpus->of(published->second, device);
}

void AttachedProcess::read_gpu_facts(ProcessInfo& info) {
  segment_->read_gpu_facts(info);
  info.gpus.clear();
  for (uint8_t device = 0; device < ring::kMaxDevices; ++device) {
    index_of(device);
    if (const std::optional<GpuInfo>& gpu = gpus_[device]) info.gpus.push_back(*gpu);
  }
}

void AttachedProcess::set_region(int64_t time_ns, bool open) {
  region_open_ = open;
  run_.aggregator.set_recording(time_ns, info_.id, open);
}

void AttachedProcess::follow_region() {
  const bool open = (segment_->control().gate.load() & ring::kOutsideRegion) == 0;
  if (!open || !region_open_) set_region(monotonic_ns() - run_.origin_ns, open);
}

void AttachedProcess::warn(int64_t time_ns, std::string sentence, bool momentary) {
  run_.aggregator.add(Note{time_ns, NoteKind::kWarning, std::move(sentence), momentary});
}

int64_t AttachedProcess::backlog_ns() {
  if (!std::exchange(has_backlog_, true)) {
    run_.aggregator.add(Note{info_.start_ns, NoteKind::kBacklog, label_of(info_)});
  }
  return info_.start_ns;
}

void AttachedProcess::take_shed(int64_t time_ns, ring::NameRef ref,
                                const ring::ShedCounts& counts) {
  const ProcessNames::Entry& name = names_.resolve(ref, NameKind::kRange);
  const auto to_ns = [&](uint64_t value) {
    return is_gpu(name.kind)
               ? static_cast<int64_t>(std::min(value, static_cast<uint64_t>(kLongestNs)))
               : bounded_ns(clock_.duration_ns(value));
  };
  const uint64_t mean = counts.total / std::max<uint64_t>(counts.calls, 1);
  auto& extremes = last_shed_extremes_.try_emplace(ring::slot_of(ref), mean, mean).first->second;
  if (counts.min_and_max) extremes = *counts.min_and_max;
  const uint64_t calls = std::min(counts.calls, uint64_t{1} << 48);
  if (calls == 0) return;
  if (is_gpu(name.kind) && is_sampling()) {
    estimator_.add_shed(time_ns, name.id, name.kind, calls);
  } else {
    run_.aggregator.add_totals(
        time_ns, info_.id, name.id,
        {calls, to_ns(counts.total), to_ns(extremes.first), to_ns(extremes.second)});
  }
  run_.aggregator.add_loss(time_ns, info_.id, {.shed = calls});
  events_ += calls;
}

void AttachedProcess::take_counters(int64_t time_ns, bool last) {
  clock_.update();
  // First, since it tells what the shed GPU work is.
  ProcessInfo changed = info_;
  read_gpu_facts(changed);
  if (changed.gpu_status == GpuStatus::kSampling && !is_sampling()) publish(changed);
  segment_->take_shed(last, [&](ring::NameRef ref, const ring::ShedCounts& counts) {
    take_shed(time_ns, ref, counts);
  });
  ring::Control& control = segment_->control();
  if (const uint64_t dropped = control.dropped.exchange(0); dropped != 0) {
    run_.aggregator.add_loss(time_ns, info_.id, {.dropped = std::min(dropped, uint64_t{1} << 48)});
  }
  if (const int64_t overhead_ns = control.cupti_overhead_ns.exchange(0); overhead_ns > 0) {
    run_.aggregator.add_cupti_overhead(time_ns, info_.id, std::min(overhead_ns, 3600 * kSecondNs));
  }
  usage_.read([&](Metric metric, double value) {
    run_.aggregator.add(time_ns, info_.id, {metric, kNoName, kNoName, MetricSum::of(value)});
  });
  if (!last) follow_region();
  warn_of_faults(time_ns);
  warn_of_hardware_counters(time_ns, last);
  take_light_counters(time_ns);
  take_memory(time_ns);
  changed.revision = info_.revision;
  changed.agent_bytes =
      segment_->allocated_bytes() + std::min(control.private_bytes.load(), kMostAgentBytes);
  changed.cupti_bytes = std::min(control.cupti_bytes.load(), kMostAgentBytes);
  follow_gpu_gap(time_ns, changed.gpu_gaps);
  publish(changed);
}

void AttachedProcess::take_light_counters(int64_t time_ns) {
  if (!is_sampling() || segment_->trailer() == nullptr) return;
  ring::Trailer& trailer = *segment_->trailer();
  for (const auto& [metric, counter] : {std::pair(Metric::kOwnTime, &trailer.own_ticks),
                                        std::pair(Metric::kWorkingTime, &trailer.working_ticks)}) {
    const uint64_t ticks = counter->exchange(0);
    if (ticks == 0) continue;
    run_.aggregator.add(time_ns, info_.id,
                        {metric, kNoName, kNoName, MetricSum::of(clock_.duration_ns(ticks))});
  }
  for (size_t i = 0; i < trailer.shed_unclocked_calls.size(); ++i) {
    const uint64_t shed = trailer.shed_unclocked_calls[i].exchange(0);
    if (shed == 0) continue;
    const NameId name =
        run_.aggregator.name(NameKind::kApi, i == 0 ? "cuLaunchKernel" : "cuLaunchKernelEx");
    calls_.add_unclocked({time_ns, 0, info_.id, name}, {}, std::min(shed, uint64_t{1} << 32));
    run_.aggregator.release(name);
  }
  const ring::NameRef unknown = trailer.unknown_call.load();
  if (unknown == 0 || std::exchange(warned_of_unknown_call_, true)) return;
  warn(
      time_ns,
      fmt::format(
          "--collect light cannot count the driver's {}, so work that {} queues with it is in "
          "no figure. Use --collect gpu, or a newer jetprof.",
          run_.aggregator.find(names_.resolve(unknown, NameKind::kApi).id)->text, label_of(info_)));
}

void AttachedProcess::warn_of_faults(int64_t time_ns) {
  const uint32_t faults = segment_->cupti_faults() & ~warned_faults_;
  warned_faults_ |= faults;
  for (const auto& [bit, work] :
       {std::pair(ring::kCopiesRefused, "copies"), std::pair(ring::kMemsetsRefused, "memsets")}) {
    if ((faults & bit) == 0) continue;
    warn(time_ns, fmt::format("CUPTI refused to trace the {} of {}, so they are in no figure.",
                              work, label_of(info_)));
  }
  if ((faults & ring::kIdsRepeat) != 0) {
    warn(time_ns,
         fmt::format("CUPTI cannot tell the launches of {} apart, so its GPU work is in no "
                     "range and ignores regions. Give --cupti a libcupti that is as new as "
                     "the program's CUDA runtime.",
                     label_of(info_)));
  }
  const ring::NameRef unpopped = segment_->control().unpopped_range.load();
  if (unpopped != 0 && !std::exchange(warned_of_unpopped_, true)) {
    const Name& name = *run_.aggregator.find(names_.resolve(unpopped, NameKind::kRange).id);
    warn(time_ns,
         fmt::format("{} pushes the range '{}' without a pop, or nests it very deeply. A "
                     "call with no pop is not counted, and later work counts as inside it.",
                     label_of(info_), name.text));
  }
}

void AttachedProcess::warn_of_hardware_counters(int64_t time_ns, bool last) {
  if (segment_->trailer() == nullptr || warned_of_counters_) return;
  const ring::CounterFacts& facts = segment_->trailer()->counters;
  const uint32_t state = facts.state.load();
  const ring::NameRef kernel = facts.kernel.load();
  std::string sentence;
  if (state == ring::CounterFacts::kStopped) {
    auto problem = facts.problem;
    problem.back() = '\0';
    sentence = fmt::format("--metrics stopped in {}. {}", label_of(info_), problem.data());
  } else if (last && kernel != 0) {
    sentence = fmt::format(
        "{} was still measuring {} at the end. A kernel that waits for the program hangs while it "
        "is measured; choose the others with --kernels.",
        label_of(info_), run_.aggregator.find(names_.resolve(kernel, NameKind::kKernel).id)->text);
  } else if (last && state == ring::CounterFacts::kNoneMeasured && events_ != 0) {
    sentence = fmt::format(
        "--metrics measured no launch of {}. It takes those that --kernels and the region allow, "
        "and none inside a CUDA graph.",
        label_of(info_));
  }
  warned_of_counters_ = !sentence.empty();
  if (warned_of_counters_) warn(time_ns, std::move(sentence));
}

void AttachedProcess::follow_gpu_gap(int64_t time_ns, std::vector<GpuGap>& gaps) {
  const ring::Control& control = segment_->control();
  const int64_t from_ns = control.gpu_gap_from_ns.load();
  const bool was_open = !gaps.empty() && !gaps.back().to_ns;
  if (was_open == (from_ns > 0)) return;
  if (was_open) {
    gaps.back().to_ns = time_ns;
    return;
  }
  if (gaps.size() < kMaxGpuGaps) {
    gaps.push_back({std::clamp<int64_t>(from_ns - run_.origin_ns, 0, time_ns)});
  }
  gaps.back().to_ns.reset();
  if (const uint32_t error = control.cupti_error.load(); error != 0) {
    warn(time_ns, fmt::format("CUPTI stopped with the fatal error {} in {}. Restart the program to "
                              "trace its GPU work again.",
                              error, label_of(info_)));
  }
}

void AttachedProcess::discard() {
  const auto ignore = [](auto&&...) {};
  for (uint32_t ring = 0; ring < ring::kRings; ++ring) segment_->drain(ring, ignore);
  segment_->take_shed(true, ignore);
  forget_repeats();
}

void AttachedProcess::forget_repeats() {
  if (ring::Trailer* trailer = segment_->trailer()) ++trailer->forgotten_repeats;
}

void AttachedProcess::next_epoch() {
  segment_->control().epoch.fetch_add(1);
  names_.next_epoch();
  region_notes_ = 0;
}

void AttachedProcess::detach(int64_t now_ns, bool alive) {
  const bool exited = segment_->control().exited.load() != 0;
  drain(now_ns);
  take_counters(now_ns, true);
  drain(now_ns, true);
  set_region(now_ns, true);
  run_.aggregator.end_process(info_.id);
  ProcessInfo last = info_;
  last.state = exited  ? ProcessState::kExited
               : alive ? ProcessState::kRunning
                       : ProcessState::kVanished;
  last.end_ns = now_ns;
  const bool flushed = exited || segment_->control().nothing_pending.load() != 0;
  if (is_tracing() && !is_sampling() && !flushed && gpu_watermark_ns_ < now_ns) {
    last.gpu_missing_from_ns = gpu_watermark_ns_;
  }
  publish(last);
}

}  // namespace jetprof
