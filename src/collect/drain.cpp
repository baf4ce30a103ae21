// Reads a process's rings. The program can have written anything there.

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "collect/attached_process.h"

namespace jetprof {
namespace {

constexpr double kFutureSlackNs = 60e9;

}  // namespace

// Checks each record of one drain and passes it on.
class AttachedProcess::Visitor {
 public:
  Visitor(AttachedProcess& process, int64_t now_ns)
      : process_(process),
        run_(process.run_),
        clock_(process.clock_),
        names_(process.names_),
        frames_(process.frames_),
        id_(process.info_.id),
        now_ns_(now_ns),
        latest_ns_(static_cast<double>(now_ns) + kFutureSlackNs) {}

  void operator()(const ring::RangeRecord& record) {
    const NameId parent = range_or_none(record.head.detail());
    const ProcessNames::Entry& name = names_.resolve(record.head.name(), NameKind::kRange);
    RangeEvent event{0, 0, id_, name.id, record.head.thread(), parent};
    if (!place(event, name.kind == NameKind::kRange || name.kind == NameKind::kMark,
               clock_.time_ns(record.start_ticks), clock_.duration_ns(record.duration_ticks))) {
      return;
    }
    run_.aggregator.add(event);
    run_.recorder.add(event);
    if (event.duration_ns > name.deadline_ns) [[unlikely]] {
      process_.miss_deadline(event, event.duration_ns, name.deadline_ns);
    }
    if (names_.has_frames()) frames_.add_range(event);
  }

  void operator()(ring::Head head, const ring::HeldRangeRecord& record, std::span<ring::NameRef>) {
    const NameId parent = range_or_none(record.parent);
    const ProcessNames::Entry& name = names_.resolve(record.name, NameKind::kRange);
    RangeEvent event{0, 0, id_, name.id, head.thread(), parent};
    if (!place(event, name.kind == NameKind::kRange, clock_.time_ns(record.start_ticks),
               clock_.duration_ns(record.duration_ticks))) {
      return;
    }
    run_.aggregator.add(event, std::min(record.held_us * kMicrosecondNs, event.duration_ns));
    run_.recorder.add(event);
  }

  void operator()(ring::Head head, const ring::ApiRecord& record, std::span<ring::NameRef> ranges) {
    const auto tokens = to_ids(ranges);
    const ProcessNames::Entry& name = names_.resolve(head.name(), NameKind::kApi);
    if (name.is_launch) {
      for (const ring::NameRef token : tokens) frames_.add_launch(token);
    }
    ApiEvent event{0, 0, id_, name.id, head.thread(), record.correlation};
    if (!place(event, name.kind == NameKind::kApi, clock_.time_ns(record.start_ticks),
               clock_.duration_ns(record.duration_ticks))) {
      return;
    }
    run_.aggregator.add(event, ranges);
    run_.recorder.add(event);
  }

  void operator()(ring::Head head, const ring::GpuRecord& record, std::span<ring::NameRef> ranges) {
    const auto tokens = to_ids(ranges);
    const ProcessNames::Entry& name = names_.resolve(head.name(), NameKind::kKernel);
    GpuEvent event{.process = id_,
                   .name = name.id,
                   .correlation = record.correlation,
                   .stream = record.stream,
                   .context = record.context,
                   .kind = name.kind,
                   .device = process_.index_of(record.device),
                   .source = known(record.source),
                   .destination = known(record.destination),
                   .bytes = record.bytes,
                   .shape = record.shape};
    const auto start_ns = static_cast<int64_t>(static_cast<uint64_t>(record.start_ns) -
                                               static_cast<uint64_t>(run_.origin_ns));
    if (!place(event, is_gpu(name.kind), start_ns, record.duration_ns)) return;
    if (event.kind == NameKind::kGraph) [[unlikely]] {
      add_graph(event, ranges);
    }
    run_.aggregator.add(
        event,
        head.detail() == ring::kLaunchUnknown ? std::nullopt : std::optional<OpenRanges>(ranges),
        record.range_source);
    run_.recorder.add(event);
    for (const ring::NameRef token : tokens) frames_.add_work(token, event);
  }

  void operator()(ring::Head head, const ring::LaunchRecord& record,
                  std::span<ring::NameRef> ranges) {
    if ((record.flags & ring::LaunchRecord::kRepeatable) != 0 &&
        process_.repeatable_.add(record, ranges)) {
      process_.forget_repeats();
    }
    to_ids(ranges);
    process_.last_launch_ticks_[ring] = record.start_ticks + record.duration_ticks;
    if (record.call != 0) {
      const ProcessNames::Entry& call = names_.resolve(record.call, NameKind::kApi);
      ApiEvent event{0, 0, id_, call.id, head.thread()};
      if (place(event, call.kind == NameKind::kApi, clock_.time_ns(record.start_ticks),
                clock_.duration_ns(record.duration_ticks))) {
        run_.aggregator.add(event, ranges);
        run_.recorder.add(event);
        if ((record.flags & ring::LaunchRecord::kClockedForOthers) != 0)
          process_.calls_.note_drawn(event);
        if (call.is_launch) process_.calls_.note_measured(event);
      }
    }
    add_work(record.work, record.start_ticks, &record, ranges);
  }

  void operator()(ring::Head, const ring::NodeRecord& node, std::span<ring::NameRef> ranges) {
    to_ids(ranges);
    const NameId graph = process_.graph_names_.of(node.graph, range_or_none(node.launch_range));
    const MetricSum time =
        MetricSum::of(static_cast<double>(std::max<int64_t>(node.duration_ns, 0)));
    const auto add = [&](Metric metric, NameId name) {
      run_.aggregator.add(now_ns_, id_, {metric, name, graph, time});
    };
    add(Metric::kNodeTime, names_.resolve(node.work, NameKind::kKernel).id);
    for (const NameId range : ranges) add(Metric::kCapturedRangeTime, range);
  }

  void operator()(const ring::RepeatRecord& repeat) {
    const RepeatableLaunches::Entry* first = process_.repeatable_.find(repeat.key);
    std::array<ring::NameRef, ring::kMaxOpenRanges> refs;
    std::span<ring::NameRef> ranges;
    if (first != nullptr) ranges = {refs.data(), std::ranges::copy(first->ranges, refs.data()).out};
    to_ids(ranges);
    const uint64_t ticks = process_.last_launch_ticks_[ring];
    const ProcessNames::Entry& call = names_.resolve(repeat.head.thread(), NameKind::kApi);
    if (call.kind == NameKind::kApi) {
      const int64_t time_ns = clock_.time_ns(ticks) < 0 ? process_.backlog_ns() : time_of(ticks);
      process_.calls_.add_unclocked({time_ns, 0, id_, call.id}, ranges);
    }
    add_work(repeat.kernel(), ticks, first != nullptr ? &first->record : nullptr, ranges);
  }

  void operator()(ring::Head, const ring::TimingRecord& record, std::span<ring::NameRef>) {
    if (!(record.elapsed_ns >= 0 && record.elapsed_ns < kLongestNs)) return;
    const ProcessNames::Entry& name = names_.resolve(record.work, NameKind::kKernel);
    const bool has_pair = record.empty_pair_ns >= 0 && record.empty_pair_ns < kFutureSlackNs;
    const TimedWork work = process_.event_biases_[record.device].remove_from(
        {record.elapsed_ns, clock_.duration_ns(record.cpu_ticks),
         has_pair ? std::optional<double>(record.empty_pair_ns) : std::nullopt, record.queueing,
         clock_.duration_ns(record.launch_ticks)},
        name.kind);
    const double excess_ns =
        process_.estimator_.add_sample(record.site, time_of(record.start_ticks), name.id, work);
    if (record.frame_token != 0)
      frames_.add_excess(record.frame_token, name.id, bounded_ns(excess_ns));
  }

  void operator()(ring::Head head, const ring::FrameRecord& record, std::span<ring::NameRef>) {
    const ProcessNames::Entry& name = names_.resolve(record.name, NameKind::kRange);
    const double start_ns = clock_.time_ns(record.start_ticks);
    const double duration_ns = clock_.duration_ns(record.duration_ticks);
    if (name.kind != NameKind::kRange || start_ns < 0 || start_ns + duration_ns > latest_ns_)
      return;
    const auto if_measured = [](int64_t ns) { return ns >= 0 ? std::optional(ns) : std::nullopt; };
    const bool has_ends = record.ends != ring::FrameRecord::kEndUnknown;
    frames_.close(record.token,
                  {{bounded_ns(start_ns), bounded_ns(duration_ns), id_, name.id, head.thread()},
                   if_measured(record.in_cuda_ns),
                   if_measured(record.running_ns),
                   if_measured(record.preempted_ns),
                   has_ends ? std::optional<uint32_t>(record.ends) : std::nullopt,
                   name.deadline_ns});
  }

  void operator()(ring::Head, const ring::FrameEndRecord& record, std::span<ring::NameRef>) {
    const bool is_known = record.end_ns >= run_.origin_ns &&
                          static_cast<double>(record.end_ns - run_.origin_ns) <= latest_ns_;
    frames_.add_end(record.token,
                    is_known ? std::optional(record.end_ns - run_.origin_ns) : std::nullopt);
  }

  void operator()(const ring::RegionRecord& record) {
    const bool open = record.head.detail() != 0;
    process_.set_region(time_of(record.ticks), open);
    if (process_.region_notes_++ >= kRegionNotesPerWindow) return;
    run_.aggregator.add(Note{time_of(record.ticks),
                             open ? NoteKind::kRegionStart : NoteKind::kRegionStop,
                             process_.info_.name});
  }

  void operator()(ring::Head, const ring::MetricRecord& record, std::span<ring::NameRef> ranges) {
    if (!std::isfinite(record.value)) return;
    to_ids(ranges);
    const NameId name =
        record.name == 0 ? kNoName : names_.resolve(record.name, NameKind::kKernel).id;
    const auto add = [&](NameId of_name, NameId range) {
      run_.aggregator.add(time_of(record.ticks), id_,
                          {record.metric, of_name, range, MetricSum::of(record.value)},
                          process_.index_of(record.device));
    };
    add(name, kNoName);
    for (const NameId range : ranges) add(kNoName, range);
  }

  uint32_t ring = 0;
  uint64_t events = 0;
  Loss loss;

 private:
  static MemoryKind known(MemoryKind kind) {
    return kind <= MemoryKind::kManagedStatic ? kind : MemoryKind::kUnknown;
  }

  NameId range_or_none(ring::NameRef ref) {
    return ref == 0 ? kNoName : names_.resolve(ref, NameKind::kRange).id;
  }

  int64_t time_of(uint64_t ticks) const {
    return static_cast<int64_t>(std::clamp(clock_.time_ns(ticks), 0.0, latest_ns_));
  }

  [[gnu::noinline]] void add_graph(GpuEvent& event, OpenRanges ranges) {
    const NameId graph = process_.graph_names_.of(std::exchange(event.shape, {}).grid_x, ranges);
    run_.aggregator.add(event.start_ns + event.duration_ns, id_,
                        {Metric::kGraphTime, kNoName, graph,
                         MetricSum::of(static_cast<double>(event.duration_ns))});
  }

  // With no `record`, only the name is known.
  void add_work(ring::NameRef work, uint64_t ticks, const ring::LaunchRecord* record,
                OpenRanges ranges) {
    ++events;
    const ProcessNames::Entry& name = names_.resolve(work, NameKind::kKernel);
    const bool is_backlog = clock_.time_ns(ticks) < 0;
    if (!is_gpu(name.kind)) {
      ++loss.dropped;
    } else if (is_backlog || record == nullptr) {
      ++loss.shed;
      process_.estimator_.add_shed(is_backlog ? process_.backlog_ns() : time_of(ticks), name.id,
                                   name.kind, 1);
    } else {
      const bool is_kernel = name.kind == NameKind::kKernel;
      const bool is_graph = name.kind == NameKind::kGraph;
      const auto block = std::bit_cast<ring::LaunchRecord::Block>(is_kernel ? record->size : 0);
      process_.estimator_.add_launch(
          record->site,
          {time_of(ticks), name.id, name.kind, process_.index_of(record->device),
           record->range_source, (record->flags & ring::LaunchRecord::kPageable) != 0,
           record->stream, block.threads, block.registers_per_thread, block.shared_bytes,
           is_kernel || is_graph ? 0 : record->size,
           is_graph ? process_.graph_names_.of(record->size, ranges) : kNoName},
          ranges);
    }
  }

  // Returns the frames' tokens, which it takes off the end.
  std::span<const ring::NameRef> to_ids(std::span<ring::NameRef>& ranges) {
    size_t count = 0;
    for (; count < ranges.size() && !ring::is_frame_token(ranges[count]); ++count) {
      ranges[count] = names_.resolve(ranges[count], NameKind::kRange).id;
    }
    return std::exchange(ranges, ranges.first(count)).subspan(count);
  }

  // Fills in the event's times. False if it has no place on the run's timeline.
  template <typename Event, typename Number>
  bool place(Event& event, bool is_right_kind, Number start_ns, Number duration_ns) {
    ++events;
    const auto duration = static_cast<double>(duration_ns);
    if (is_right_kind && start_ns >= 0 && duration_ns >= 0 &&
        static_cast<double>(start_ns) + duration <= latest_ns_) [[likely]] {
      event.start_ns = static_cast<int64_t>(start_ns);
      event.duration_ns = static_cast<int64_t>(duration_ns);
      return true;
    }
    if (!is_right_kind || duration < 0 || duration > kLongestNs) {
      ++loss.dropped;
      return false;
    }
    // Usually it began before this collector did. Its duration still holds.
    Totals totals;
    totals.add(static_cast<int64_t>(duration_ns));
    const bool ended_before = static_cast<double>(start_ns) + duration < 0;
    run_.aggregator.add_totals(ended_before ? process_.backlog_ns() : now_ns_, id_, event.name,
                               totals);
    ++loss.shed;
    return false;
  }

  AttachedProcess& process_;
  const Run& run_;
  const TickClock& clock_;
  ProcessNames& names_;
  FrameTracker& frames_;
  const ProcessId id_;
  const int64_t now_ns_;
  const double latest_ns_;
};

void AttachedProcess::miss_deadline(const RangeEvent& frame, int64_t took_ns,
                                    int64_t deadline_ns) const {
  const int64_t end_ns = frame.start_ns + took_ns;
  if (!run_.recorder.admit_late_frame(took_ns, end_ns)) return;
  run_.recorder.trigger(
      FlightRecorder::Cause::kDeadline,
      fmt::format("{} took {:.3f} ms{}, past its deadline of {:g} ms",
                  run_.aggregator.find(frame.name)->text, static_cast<double>(took_ns) / 1e6,
                  took_ns > frame.duration_ns ? " with its GPU work" : "",
                  static_cast<double>(deadline_ns) / 1e6),
      end_ns);
}

void AttachedProcess::drain(int64_t now_ns, bool last) {
  clock_.update();
  // Read first: it vouches only for records that were written before it.
  const int64_t watermark_ns = segment_->control().gpu_watermark_ns.load(std::memory_order_acquire);
  Visitor visitor(*this, now_ns);
  uint64_t skipped_words = 0;
  for (; visitor.ring < ring::kRings; ++visitor.ring) {
    skipped_words |= segment_->drain(visitor.ring, visitor);
  }
  if (watermark_ns > 0) {
    gpu_watermark_ns_ = std::clamp<int64_t>(watermark_ns - run_.origin_ns, 0, now_ns);
  }
  const int64_t counted_ns = estimator_.flush(last ? INT64_MAX : gpu_watermark_ns_);
  gpu_counted_until_ns_ = std::min(counted_ns, gpu_watermark_ns_);
  if (names_.has_frames()) {
    using Source = FrameTracker::Source;
    // CUDA may have started since the last look, and until it does no frame has GPU work.
    ProcessInfo now;
    segment_->read_gpu_facts(now);
    const bool is_idle = now.gpu_status == GpuStatus::kNoCuda && sees_gpu(run_.level);
    const Source source = now.gpu_status == GpuStatus::kSampling             ? Source::kEvents
                          : now.gpu_status == GpuStatus::kTracing || is_idle ? Source::kRecords
                                                                             : Source::kNone;
    frames_.settle(source, is_idle ? now_ns : gpu_watermark_ns_, now_ns, last);
  }
  events_ += visitor.events;
  if (skipped_words != 0) {
    ++visitor.loss.dropped;
    if (!std::exchange(warned_of_damage_, true)) {
      warn(now_ns,
           fmt::format("{} wrote over jetprof's shared memory, so an unknown number of its "
                       "events are missing.",
                       label_of(info_)),
           true);
    }
  }
  if (visitor.loss != Loss{}) run_.aggregator.add_loss(now_ns, info_.id, visitor.loss);
}

}  // namespace jetprof
