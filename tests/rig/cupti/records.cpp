#include "rig/cupti/records.h"

#include <unistd.h>

#include <cstring>

static_assert(CUPTI_API_VERSION >= 130000, "The rig needs CUDA 13's headers: run scripts/deps.");

namespace jetprof::rig {
namespace {

constexpr uint32_t kContext = 1;

template <typename Struct>
RecordBytes bytes_of(const Struct& record) {
  RecordBytes out{record.kind, sizeof record};
  static_assert(sizeof record <= sizeof out.bytes);
  std::memcpy(out.bytes.data(), &record, sizeof record);
  if constexpr (requires { record.start; }) {
    static_assert(offsetof(Struct, end) == offsetof(Struct, start) + sizeof(uint64_t));
    out.times_at = offsetof(Struct, start);
  }
  return out;
}

template <typename Struct>
Struct launched(CUpti_ActivityKind kind, const Operation& operation) {
  Struct record{};
  record.kind = kind;
  record.contextId = kContext;
  record.streamId = operation.work.stream;
  record.correlationId = operation.correlation;
  if constexpr (requires { record.graphId; }) record.graphId = operation.work.in_graph;
  if constexpr (requires { record.graphNodeId; }) {
    record.graphNodeId = uint64_t{operation.work.in_graph} << 32 | operation.work.node;
  }
  return record;
}

template <typename Struct>
RecordBytes kernel(const Operation& operation, const char* name) {
  const RigWork& work = operation.work;
  auto record = launched<Struct>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, operation);
  record.name = name;
  record.gridX = static_cast<int32_t>(work.grid[0]);
  record.gridY = static_cast<int32_t>(work.grid[1]);
  record.gridZ = static_cast<int32_t>(work.grid[2]);
  record.blockX = static_cast<int32_t>(work.block[0]);
  record.blockY = static_cast<int32_t>(work.block[1]);
  record.blockZ = static_cast<int32_t>(work.block[2]);
  record.registersPerThread = static_cast<uint16_t>(work.registers_per_thread);
  record.staticSharedMemory = static_cast<int32_t>(work.static_shared_bytes);
  record.dynamicSharedMemory = static_cast<int32_t>(work.dynamic_shared_bytes);
  return bytes_of(record);
}

template <typename Struct>
RecordBytes copy(CUpti_ActivityKind kind, const Operation& operation) {
  auto record = launched<Struct>(kind, operation);
  record.copyKind = static_cast<uint8_t>(operation.work.copy_kind);
  record.srcKind = static_cast<uint8_t>(operation.work.source_kind);
  record.dstKind = static_cast<uint8_t>(operation.work.destination_kind);
  record.bytes = operation.work.bytes;
  if constexpr (requires { record.copyCount; }) record.copyCount = 1;
  return bytes_of(record);
}

template <typename Kernel, typename Memcpy, typename PeerMemcpy, typename Memset>
RecordBytes work(const Operation& operation, const char* name) {
  if (operation.work.kind == kRigKernel) return kernel<Kernel>(operation, name);
  if (operation.work.kind == kRigMemcpy) {
    return operation.work.copy_kind == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP
               ? copy<PeerMemcpy>(CUPTI_ACTIVITY_KIND_MEMCPY2, operation)
               : copy<Memcpy>(CUPTI_ACTIVITY_KIND_MEMCPY, operation);
  }
  auto record = launched<Memset>(CUPTI_ACTIVITY_KIND_MEMSET, operation);
  record.memoryKind = static_cast<uint16_t>(operation.work.source_kind);
  record.bytes = operation.work.bytes;
  return bytes_of(record);
}

template <typename Struct>
RecordBytes overhead(CUpti_ActivityOverheadKind kind) {
  Struct record{};
  record.kind = CUPTI_ACTIVITY_KIND_OVERHEAD;
  record.overheadKind = kind;
  record.objectKind = CUPTI_ACTIVITY_OBJECT_PROCESS;
  record.objectId.pt.processId = static_cast<uint32_t>(getpid());
  return bytes_of(record);
}

// The limits are those of an Orin Nano.
template <typename Struct>
RecordBytes device(const char* name) {
  Struct record{};
  record.kind = CUPTI_ACTIVITY_KIND_DEVICE;
  record.name = name;
  record.globalMemorySize = uint64_t{8} << 30;
  record.numThreadsPerWarp = 32;
  record.numMultiprocessors = 8;
  record.maxWarpsPerMultiprocessor = 48;
  record.maxBlocksPerMultiprocessor = 16;
  record.maxSharedMemoryPerMultiprocessor = 164 * 1024;
  record.maxRegistersPerMultiprocessor = 65536;
  record.maxRegistersPerBlock = 65536;
  record.computeCapabilityMajor = 8;
  record.computeCapabilityMinor = 7;
  return bytes_of(record);
}

uint32_t release() {
  const uint32_t version = RealCupti::get().version;
  for (const uint32_t known : {kCupti10, kCupti11_4, kCupti11_8, kCupti12_2, kCupti12_6}) {
    if (version == known) return version;
  }
  if (version / 100 == kCupti13 / 100) return kCupti13;
  give_up("the records of CUPTI version " + std::to_string(version) + " are not known");
}

}  // namespace

RecordBytes work_record(const Operation& operation, const char* name) {
  switch (release()) {
    case kCupti10:
      return work<CUpti_ActivityKernel4, CUpti_ActivityMemcpy, CUpti_ActivityMemcpyPtoP,
                  CUpti_ActivityMemset>(operation, name);
    case kCupti11_4:
      return work<CUpti_ActivityKernel6, CUpti_ActivityMemcpy4, CUpti_ActivityMemcpyPtoP3,
                  CUpti_ActivityMemset3>(operation, name);
    case kCupti11_8:
      return work<CUpti_ActivityKernel8, CUpti_ActivityMemcpy5, CUpti_ActivityMemcpyPtoP4,
                  CUpti_ActivityMemset4>(operation, name);
    case kCupti13:
      return work<CUpti_ActivityKernel10, CUpti_ActivityMemcpy6, CUpti_ActivityMemcpyPtoP4,
                  CUpti_ActivityMemset4>(operation, name);
    default:
      return work<CUpti_ActivityKernel9, CUpti_ActivityMemcpy5, CUpti_ActivityMemcpyPtoP4,
                  CUpti_ActivityMemset4>(operation, name);
  }
}

RecordBytes graph_record(const Operation& node) {
  constexpr CUpti_ActivityKind kKind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE;
  return release() < kCupti12_6 ? bytes_of(launched<CUpti_ActivityGraphTrace>(kKind, node))
                                : bytes_of(launched<CUpti_ActivityGraphTrace2>(kKind, node));
}

RecordBytes overhead_record(CUpti_ActivityOverheadKind kind) {
  return release() < kCupti12_6 ? overhead<CUpti_ActivityOverhead>(kind)
                                : overhead<CUpti_ActivityOverhead3>(kind);
}

RecordBytes device_record() {
  if (release() < kCupti11_8) return device<CUpti_ActivityDevice2>(kGpuName);
  if (release() == kCupti11_8) return device<CUpti_ActivityDevice4>(kGpuName);
  if (release() < kCupti13) return device<CUpti_ActivityDevice5>(kGpuName);
  // From 13.0 the client may free the name. One that plays safe is not to be told of a leak.
  static char* volatile name = nullptr;
  name = strdup(kGpuName);
  return device<CUpti_ActivityDevice5>(name);
}

}  // namespace jetprof::rig
