#pragma once

// Activity records, built from NVIDIA's structs for the release of the real library.

#include <array>
#include <cstddef>

#include "rig/cuda/tools.h"
#include "rig/cupti/real_cupti.h"

namespace jetprof::rig {

struct RecordBytes {
  CUpti_ActivityKind kind = CUPTI_ACTIVITY_KIND_INVALID;
  size_t size = 0;
  size_t times_at = 0;  // Where `start` and `end` are, still 0; 0 if it has none.
  std::array<std::byte, 256> bytes{};
};

// A kernel, a copy or a memset. `name` must live until the record is delivered.
RecordBytes work_record(const Operation& operation, const char* name);
// The launch of the graph that `node` is part of.
RecordBytes graph_record(const Operation& node);
RecordBytes overhead_record(CUpti_ActivityOverheadKind kind);
RecordBytes device_record();

}  // namespace jetprof::rig
