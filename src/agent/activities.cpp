#include "agent/activities.h"

#include <bit>
#include <utility>

#include "agent/counters.h"
#include "agent/fatal_signals.h"
#include "agent/guest.h"

namespace jetprof::agent {

bool Activities::attach(Session& session, const cupti::Functions& cupti, uint32_t version,
                        const LaunchTable& launches, GraphDetail* graph_detail) {
  session_ = &session;
  cupti_ = &cupti;
  launches_ = &launches;
  graph_detail_ = graph_detail;
  is_flushed_ = cupti::may_flush_often(version);
  may_decline_ = cupti::may_decline_buffers(version);
  pool_ = map_zeroed<BufferPool>(false);
  if (pool_ == nullptr) return false;
  if (cupti::joins_graph_nodes(version) || graph_detail != nullptr) {
    graphs_ = map_zeroed<GraphJoiner>(false);
    if (graphs_ == nullptr) return false;
  }
  pool_->touch_resident();
  session.control->private_bytes += BufferPool::kResidentBuffers * BufferPool::kBufferBytes;
  for (uint32_t kind = 0; kind < copy_names_.size(); ++kind) {
    copy_names_[kind] = session.names.intern(NameKind::kMemcpy, memcpy_name(kind));
  }
  memset_name_ = session.names.intern(NameKind::kMemset, kMemsetName);
  graph_name_ = session.names.intern(NameKind::kGraph, kGraphName);
  const auto [offset_ns, error_ns] = measure_clock_offset();
  clock_.observe(offset_ns, error_ns);
  publish_watermark();
  return true;
}

void Activities::on_request(uint8_t** buffer, size_t* bytes) {
  const int64_t now_ns = monotonic_ns();
  if (pool_->loans() == 0) held_since_ns_.store(now_ns, std::memory_order_relaxed);
  std::span<uint8_t> lent = pool_->lend(now_ns, is_flushed_);
  if (lent.empty() && !may_decline_) lent = pool_->discard_buffer();
  *buffer = lent.data();
  *bytes = lent.size();
}

std::pair<int64_t, int64_t> Activities::measure_clock_offset() const {
  std::pair<int64_t, int64_t> best{0, INT64_MAX};
  // Again only if this thread was held up between the readings.
  for (int tries = 0; tries < 8 && best.second > 20 * kMicrosecondNs; ++tries) {
    uint64_t stamp_ns = 0;
    const int64_t before_ns = monotonic_ns();
    if (cupti_->get_timestamp(&stamp_ns) != CUPTI_SUCCESS) stamp_ns = wall_ns();
    const int64_t error_ns = monotonic_ns() - before_ns;
    if (error_ns < best.second) best = {static_cast<int64_t>(stamp_ns) - before_ns, error_ns};
  }
  return best;
}

size_t Activities::walk(uint8_t* buffer, size_t valid_bytes, CUpti_Activity*& record,
                        Offsets& offsets) const {
  size_t count = 0;
  CUptiResult result = CUPTI_SUCCESS;
  while (count < offsets.size() &&
         (result = cupti_->get_next_record(buffer, valid_bytes, &record)) == CUPTI_SUCCESS) {
    offsets[count++] = static_cast<uint32_t>(reinterpret_cast<uint8_t*>(record) - buffer);
  }
  // A record that CUPTI itself cannot read hides the rest; how many is not known.
  if (result != CUPTI_SUCCESS && result != CUPTI_ERROR_MAX_LIMIT_REACHED)
    session_->count_dropped(1);
  return count;
}

void Activities::on_complete(uint8_t* buffer, size_t valid_bytes) {
  if (buffer == nullptr) return;
  const KeepErrno keep_errno;
  const std::optional<int64_t> lent_ns = pool_->lent_at_ns(buffer);
  // Anything else belongs to a profiler that registered its callbacks before we did.
  if (!lent_ns && buffer != pool_->discard_buffer().data()) return;
  if (!lent_ns) {
    // It may be out several times at once, each loan writing over the last, so it cannot be walked.
    const size_t record_bytes = std::max(mean_record_bytes_.load(), kShortestWorkBytes);
    drop_records((valid_bytes + record_bytes - 1) / record_bytes);
    return;
  }
  const auto [offset_ns, error_ns] = measure_clock_offset();
  Loan loan;
  loan.lent_ns = *lent_ns;
  loan.returned_ns = monotonic_ns();
  Offsets offsets;
  CUpti_Activity* record = nullptr;
  size_t records = 0;
  for (size_t count = offsets.size(); count == offsets.size(); records += count) {
    count = valid_bytes == 0 ? 0 : walk(buffer, valid_bytes, record, offsets);
    const Locked locked(lock_);
    clock_.observe(offset_ns, error_ns);
    ++buffer_number_;
    take_records(buffer, {offsets.data(), count}, loan);
  }
  if (records != 0) mean_record_bytes_.store(valid_bytes / records, std::memory_order_relaxed);
  if (loan.overhead_ns != 0) session_->control->cupti_overhead_ns += loan.overhead_ns;
  accounted_ += loan.accounted;
  held_since_ns_.store(loan.returned_ns, std::memory_order_relaxed);
  pool_->take_back(buffer);
  note_flush_progress();
  count_cuptis_losses();
  publish_watermark();
}

// Only a kernel's path is inlined here, so that its fields stay in registers.
[[gnu::flatten, gnu::noinline]] void Activities::take_records(const uint8_t* buffer,
                                                              std::span<const uint32_t> offsets,
                                                              Loan& loan) {
  // Only its correlation id tells one launch's nodes from the next one's.
  const bool joins_nodes =
      graphs_ != nullptr && (session_->segment->gpu.faults.load() & ring::kIdsRepeat) == 0;
  for (const uint32_t offset : offsets) {
    const auto& activity = *reinterpret_cast<const CUpti_Activity*>(buffer + offset);
    if (counters_ != nullptr && is_work_of_counters(activity, loan)) [[unlikely]] {
      continue;
    }
    if (joins_nodes && cupti::node_ids_of(activity).graph != 0) {
      take_graph_node(activity, loan);
    } else if (cupti::Operation operation; cupti::decode_kernel(activity, operation)) [[likely]] {
      take_operation(operation, loan);
    } else {
      take_rare_record(activity, loan);
    }
  }
}

[[gnu::noinline]] bool Activities::is_work_of_counters(const CUpti_Activity& activity,
                                                       const Loan& loan) {
  cupti::Operation work;
  return (cupti::decode_kernel(activity, work) || cupti::decode_other_work(activity, work)) &&
         counters_->is_own_work(work.correlation, name_of(work), loan.lent_ns);
}

[[gnu::noinline]] void Activities::take_rare_record(const CUpti_Activity& activity, Loan& loan) {
  if (cupti::Operation operation; cupti::decode_other_work(activity, operation)) {
    take_operation(operation, loan);
  } else if (activity.kind == CUPTI_ACTIVITY_KIND_DEVICE) {
    take_device(reinterpret_cast<const cupti::DeviceRecord&>(activity));
  } else {
    loan.overhead_ns += cupti::own_overhead_ns(activity);
  }
}

[[gnu::noinline]] void Activities::take_graph_node(const CUpti_Activity& activity, Loan& loan) {
  cupti::Operation node;
  if (!cupti::decode_kernel(activity, node)) cupti::decode_other_work(activity, node);
  const cupti::NodeIds ids = cupti::node_ids_of(activity);
  node.graph = ids.graph;
  const auto take = [&](const auto& graph) { take_graph(graph); };
  const auto draw = [&] {
    return graph_detail_ != nullptr && graph_detail_->draws_launch(ids.graph);
  };
  if (!graphs_->add(node, loan.lent_ns, loan.returned_ns, take, draw).is_detailed ||
      !node.is_timed() ||
      launches_->find(node.correlation, loan.launch) != LaunchTable::Found::kWithRanges) {
    return;
  }
  ring::NodeRecord record{static_cast<int64_t>(node.end_ns - node.start_ns), ids.graph, 0,
                          name_of(node)};
  for (const ring::NameRef range : loan.launch.ranges()) {
    if (!ring::is_frame_token(range)) record.launch_range = range;
  }
  if (!session_->writers[ring::kGpuRing].write_other(record, 0,
                                                     graph_detail_->ranges_of(ids.node))) {
    session_->count_dropped(1);
  }
}

void Activities::take_graph(const GraphJoiner::Graph& graph) {
  Loan loan;
  loan.lent_ns = graph.lent_ns;
  loan.returned_ns = monotonic_ns();
  take_operation(graph.operation, loan);
  accounted_ += loan.accounted;
}

[[gnu::flatten, gnu::noinline]] ring::NameRef Activities::look_up(const char* kernel_name) {
  return session_->names.intern(NameKind::kKernel,
                                kernel_name != nullptr ? kernel_name : "[unnamed]");
}

ring::NameRef Activities::name_of(const cupti::Operation& operation) {
  if (operation.kind == NameKind::kMemset) return memset_name_;
  if (operation.kind == NameKind::kGraph) return graph_name_;
  if (operation.kind == NameKind::kMemcpy) {
    return copy_names_[operation.copy_kind < copy_names_.size() ? operation.copy_kind : 0];
  }
  const char* text = operation.kernel->name;
  CachedName& cached =
      kernel_names_[(reinterpret_cast<uintptr_t>(text) * 0x9E3779B97F4A7C15U) >> 55];
  if (cached.address != text || cached.buffer_number != buffer_number_) {
    cached = {text, buffer_number_, look_up(text)};
  }
  return cached.name;
}

void Activities::take_operation(const cupti::Operation& operation, Loan& loan) {
  using Found = LaunchTable::Found;
  const Found found = launches_->find(operation.correlation, loan.launch);
  if ((loan.launch.origin.awaited || found == Found::kNothing) &&
      std::exchange(last_accounted_correlation_, operation.correlation) != operation.correlation) {
    ++loan.accounted;
  }
  const RangeSource source =
      found == Found::kWithRanges || found == Found::kOutsideRegion
          ? stream_owners_.decide(operation.stream, loan.launch.origin, loan.launch.count != 0)
          : RangeSource::kOwnThread;
  if (found == Found::kOutsideRegion) return;
  if (found == Found::kNothing &&
      !(session_->is_recording() && launches_->is_after_all_outside(operation.correlation))) {
    return;
  }
  const auto duration_ns = static_cast<int64_t>(operation.end_ns - operation.start_ns);
  const std::optional<int64_t> start_ns =
      operation.is_timed() ? clock_.start_ns(static_cast<int64_t>(operation.start_ns), duration_ns,
                                             loan.lent_ns, loan.returned_ns)
                           : std::nullopt;
  if (!start_ns) {
    session_->count_dropped(1);
    return;
  }
  const auto make = [&]() -> ring::GpuRecord {
    return {*start_ns,
            duration_ns,
            operation.bytes,
            operation.correlation,
            operation.stream,
            operation.context,
            static_cast<uint8_t>(operation.device),
            operation.source,
            operation.destination,
            source,
            cupti::shape_of(operation)};
  };
  const auto ranges =
      loan.launch.ranges().first(source == RangeSource::kDeclined ? 0 : loan.launch.count);
  session_->writers[ring::kGpuRing].write_gpu(name_of(operation), ranges,
                                              found == Found::kWithRanges, make);
}

void Activities::take_device(const cupti::DeviceRecord& record) {
  if (record.id >= ring::kMaxDevices) return;
  ring::Trailer& trailer = *session_->trailer;
  ring::Device& device = trailer.devices[record.id];
  if (device.is_known.load() != 0) return;
  device.limits = {{},
                   record.computeCapabilityMajor,
                   record.computeCapabilityMinor,
                   record.numMultiprocessors,
                   record.maxWarpsPerMultiprocessor,
                   record.maxBlocksPerMultiprocessor,
                   record.maxRegistersPerMultiprocessor,
                   record.maxRegistersPerBlock,
                   record.maxSharedMemoryPerMultiprocessor};
  if (record.name != nullptr) {
    std::strncpy(device.limits.name.data(), record.name, device.limits.name.size() - 1);
  }
  trailer.uuids[record.id] = std::bit_cast<ring::Uuid>(record.uuid);
  device.is_known.store(1, std::memory_order_release);
}

void Activities::drop_records(uint64_t count) {
  session_->count_dropped(count);
  accounted_ += count;
}

void Activities::count_cuptis_losses() {
  size_t dropped = 0;
  if (cupti_->get_dropped_count(nullptr, 0, &dropped) == CUPTI_SUCCESS && dropped != 0) {
    drop_records(dropped);
  }
}

int64_t Activities::publish_watermark(bool after_forced_flush) {
  int64_t watermark_ns = pool_->oldest_loan_ns(monotonic_ns());
  if (graphs_ != nullptr) {
    const Locked locked(lock_);
    watermark_ns =
        std::min(watermark_ns, graphs_->take_whole(after_forced_flush ? INT64_MAX : watermark_ns,
                                                   [&](const auto& graph) { take_graph(graph); }));
  }
  session_->control->gpu_watermark_ns.store(watermark_ns, std::memory_order_release);
  return watermark_ns;
}

}  // namespace jetprof::agent
