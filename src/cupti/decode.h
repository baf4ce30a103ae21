#pragma once

// Reading activity records of any CUPTI from 10.0 on. Each new version of a record only adds
// fields at its end, so the oldest struct of each family fits them all. Their lengths differ:
// only cuptiActivityGetNextRecord can step from one to the next.

#include <cupti_activity.h>

#include <cstddef>

#include "model/events.h"

namespace jetprof::cupti {

using KernelRecord = CUpti_ActivityKernel4;
using DeviceRecord = CUpti_ActivityDevice2;

static_assert(offsetof(KernelRecord, correlationId) == 92 && offsetof(KernelRecord, name) == 104);
static_assert(offsetof(CUpti_ActivityMemcpy, correlationId) == 44);
static_assert(offsetof(CUpti_ActivityMemcpyPtoP, correlationId) == 60);
static_assert(offsetof(CUpti_ActivityMemset, memoryKind) == 50);
static_assert(offsetof(CUpti_ActivityGraphTrace, streamId) == 36);
static_assert(offsetof(CUpti_ActivityOverhead, start) == 24 && offsetof(DeviceRecord, name) == 136);

struct Operation {
  // A forced flush gives work that still runs no end.
  bool is_timed() const {
    return start_ns != 0 && end_ns >= start_ns && end_ns < uint64_t{1} << 62;
  }

  NameKind kind = NameKind::kKernel;
  const KernelRecord* kernel = nullptr;  // With its name, valid until the buffer is given back.
  uint32_t copy_kind = 0;
  uint64_t start_ns = 0, end_ns = 0;  // CUPTI's clock. 0 if it was not collected.
  uint64_t bytes = 0;
  uint32_t correlation = 0, stream = 0, context = 0, device = 0;
  uint32_t graph = 0;  // The id of a whole one.
  MemoryKind source = MemoryKind::kUnknown, destination = MemoryKind::kUnknown;
};

// As ring::GpuRecord has it.
inline LaunchShape shape_of(const Operation& operation) {
  const KernelRecord* kernel = operation.kernel;
  if (kernel == nullptr) return {operation.graph};
  return {static_cast<uint32_t>(kernel->gridX),
          static_cast<uint32_t>(kernel->gridY),
          static_cast<uint32_t>(kernel->gridZ),
          static_cast<uint16_t>(kernel->blockX),
          static_cast<uint16_t>(kernel->blockY),
          static_cast<uint16_t>(kernel->blockZ),
          kernel->registersPerThread,
          static_cast<uint32_t>(kernel->staticSharedMemory),
          static_cast<uint32_t>(kernel->dynamicSharedMemory)};
}

namespace detail {

template <typename Record>
const Record& read_common(const CUpti_Activity& activity, NameKind kind, Operation& out) {
  const auto& record = reinterpret_cast<const Record&>(activity);
  out.kind = kind;
  out.start_ns = record.start;
  out.end_ns = record.end;
  out.correlation = record.correlationId;
  out.stream = record.streamId;
  out.context = record.contextId;
  out.device = record.deviceId;
  return record;
}

template <typename Record>
void read_copy(const CUpti_Activity& activity, Operation& out) {
  const Record& record = read_common<Record>(activity, NameKind::kMemcpy, out);
  out.copy_kind = record.copyKind;
  out.bytes = record.bytes;
  out.source = static_cast<MemoryKind>(record.srcKind);
  out.destination = static_cast<MemoryKind>(record.dstKind);
}

}  // namespace detail

// False if the record is not a kernel's. `out` starts as Operation{}.
inline bool decode_kernel(const CUpti_Activity& activity, Operation& out) {
  if (activity.kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL &&
      activity.kind != CUPTI_ACTIVITY_KIND_KERNEL) {
    return false;
  }
  out.kernel = &detail::read_common<KernelRecord>(activity, NameKind::kKernel, out);
  return true;
}

// The same for a copy, a memset or a graph.
inline bool decode_other_work(const CUpti_Activity& activity, Operation& out) {
  switch (activity.kind) {
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      detail::read_copy<CUpti_ActivityMemcpy>(activity, out);
      return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      detail::read_copy<CUpti_ActivityMemcpyPtoP>(activity, out);
      return true;
    case CUPTI_ACTIVITY_KIND_MEMSET: {
      const auto& set = detail::read_common<CUpti_ActivityMemset>(activity, NameKind::kMemset, out);
      out.bytes = set.bytes;
      out.source = static_cast<MemoryKind>(set.memoryKind);
      return true;
    }
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      out.graph =
          detail::read_common<CUpti_ActivityGraphTrace>(activity, NameKind::kGraph, out).graphId;
      return true;
    default:
      return false;
  }
}

struct NodeIds {
  uint32_t graph = 0;  // 0 for work that is in none.
  uint64_t node = 0;
};

// From 11.2 only: an older record ends before these fields.
inline NodeIds node_ids_of(const CUpti_Activity& activity) {
  const auto read = [](const auto& record) { return NodeIds{record.graphId, record.graphNodeId}; };
  switch (activity.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return read(reinterpret_cast<const CUpti_ActivityKernel6&>(activity));
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return read(reinterpret_cast<const CUpti_ActivityMemcpy4&>(activity));
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return read(reinterpret_cast<const CUpti_ActivityMemcpyPtoP3&>(activity));
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return read(reinterpret_cast<const CUpti_ActivityMemset3&>(activity));
    default:
      return {};
  }
}

// The time that CUPTI says it cost the program, or 0. Module loading and the JIT compiler come as
// overhead records too, but the program pays those with or without a profiler.
inline int64_t own_overhead_ns(const CUpti_Activity& activity) {
  if (activity.kind != CUPTI_ACTIVITY_KIND_OVERHEAD) return 0;
  const auto& record = reinterpret_cast<const CUpti_ActivityOverhead&>(activity);
  constexpr uint32_t kBufferRequest = 7 << 16;
  const auto kind = static_cast<uint32_t>(record.overheadKind);
  const bool own = kind == CUPTI_ACTIVITY_OVERHEAD_CUPTI_BUFFER_FLUSH ||
                   kind == CUPTI_ACTIVITY_OVERHEAD_CUPTI_INSTRUMENTATION ||
                   kind == CUPTI_ACTIVITY_OVERHEAD_CUPTI_RESOURCE || kind == kBufferRequest;
  return own && record.start != 0 && record.end > record.start
             ? static_cast<int64_t>(record.end - record.start)
             : 0;
}

}  // namespace jetprof::cupti
