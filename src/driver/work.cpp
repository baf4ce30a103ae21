#include "driver/work.h"

#include "driver/functions.h"

namespace jetprof::driver {
namespace {

enum class Side : uint8_t { kPageable, kPinned, kDevice, kArray };

Side side_at(CUdeviceptr address) {
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;
  void* value = &type;
  cuda.pointer_attributes(1, &attribute, &value, address);
  return type == CU_MEMORYTYPE_DEVICE ? Side::kDevice
         : type == CU_MEMORYTYPE_HOST ? Side::kPinned
                                      : Side::kPageable;
}

Side side_of(CUmemorytype type, const void* host, CUdeviceptr device) {
  if (type == CU_MEMORYTYPE_ARRAY) return Side::kArray;
  if (type == CU_MEMORYTYPE_DEVICE) return Side::kDevice;
  return side_at(type == CU_MEMORYTYPE_HOST ? std::bit_cast<CUdeviceptr>(host) : device);
}

void set_sides(Work& work, Side from, Side to) {
  using Row = std::array<Direction, 4>;
  static constexpr Row kFromHost = {kHtoH, kHtoH, kHtoD, kHtoA};
  static constexpr std::array kTable = {kFromHost, kFromHost, Row{kDtoH, kDtoH, kDtoD, kDtoA},
                                        Row{kAtoH, kAtoH, kAtoD, kAtoA}};
  if (work.direction == kByAddress) {
    work.direction = kTable[static_cast<size_t>(from)][static_cast<size_t>(to)];
  }
  work.pageable = from == Side::kPageable || to == Side::kPageable;
}

// The 2D and 3D descriptions name these members alike.
void set_sides(Work& work, const auto& copy) {
  set_sides(work, side_of(copy.srcMemoryType, copy.srcHost, copy.srcDevice),
            side_of(copy.dstMemoryType, copy.dstHost, copy.dstDevice));
}

void describe_copy(const Invocation& call, size_t index, Work& work) {
  const Meaning& meaning = call.hook.meaning;
  work.kind = NameKind::kMemcpy;
  work.direction = meaning.direction;
  if (meaning.action == kCopyList) {
    work.size = call.pointer<const size_t*>(2)[index];
    set_sides(work, side_at(call.pointer<const CUdeviceptr*>(1)[index]),
              side_at(call.pointer<const CUdeviceptr*>(0)[index]));
  } else if (meaning.action == kCopy) {
    work.size = call.words[meaning.size];
    const Direction way = work.direction;
    const bool from_host = way == kByAddress || way == kHtoD || way == kHtoA;
    const bool to_host = way == kByAddress || way == kDtoH || way == kAtoH;
    set_sides(work, from_host ? side_at(call.words[meaning.size - 1]) : Side::kDevice,
              to_host ? side_at(call.words[0]) : Side::kDevice);
  } else if (call.words[0] != 0 && meaning.action == kCopy2D) {
    const auto& copy = *call.pointer<const CUDA_MEMCPY2D*>(0);
    work.size = copy.WidthInBytes * copy.Height;
    set_sides(work, copy);
  } else if (call.words[0] != 0) {
    const auto& copy = *call.pointer<const CUDA_MEMCPY3D*>(0);
    work.size = copy.WidthInBytes * copy.Height * copy.Depth;
    set_sides(work, copy);
  }
  const bool touches_host = work.direction <= kAtoH || work.direction == kHtoH;
  work.blocks = work.pageable || (meaning.stream == kNone && touches_host);
}

}  // namespace

bool is_pageable(uint64_t address) { return side_at(address) == Side::kPageable; }

size_t length_of(const Invocation& list) {
  return list.hook.meaning.action == kLaunchList ? list.narrow(1) : list.words[3];
}

bool describe(const Invocation& call, size_t index, Work& work) {
  const Meaning& meaning = call.hook.meaning;
  work.stream = call.stream();
  switch (meaning.action) {
    case kLaunch:
    case kLaunchCooperative:
      describe_launch(call, work);
      return true;
    case kLaunchWithoutShape:
      work.handle = call.pointer<void*>(0);
      return true;
    case kLaunchWithConfig:
      return describe_configured(call, work);
    case kLaunchList: {
      const CUDA_LAUNCH_PARAMS& launch = call.pointer<const CUDA_LAUNCH_PARAMS*>(0)[index];
      set_shape(work, launch);
      work.stream = call.resolve(launch.hStream);
      work.handle = launch.function;
      return true;
    }
    case kLaunchGraph:
      work.kind = NameKind::kGraph;
      work.handle = call.pointer<void*>(0);
      return true;
    case kMemset:
    case kMemset2D:
      work.kind = NameKind::kMemset;
      work.size = meaning.size *
                  (meaning.action == kMemset ? call.words[2] : call.words[3] * call.words[4]);
      return work.size != 0;
    default:
      describe_copy(call, index, work);
      return work.size != 0;
  }
}

}  // namespace jetprof::driver
