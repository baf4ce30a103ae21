#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace jetprof {

// A retired id is used again only after all 2^32 have been. The same name can come back under a new
// id after it was retired, so readers merge rows by Name, not by id.
using NameId = uint32_t;
inline constexpr NameId kNoName = 0;

// The values are stored in captures.
enum class NameKind : uint8_t {
  kKernel = 1,
  kMemcpy = 2,
  kMemset = 3,
  kGraph = 4,
  kApi = 5,
  kRange = 6,
  kMark = 7,
  kSensor = 8,
};

// A later version may have more kinds. Readers leave out their rows, and a receiver stores them.
constexpr bool is_known(NameKind kind) {
  return kind >= NameKind::kKernel && kind <= NameKind::kSensor;
}
constexpr bool is_gpu(NameKind kind) { return kind <= NameKind::kGraph; }
// A graph launch counts as a kernel.
constexpr bool is_compute(NameKind kind) {
  return kind == NameKind::kKernel || kind == NameKind::kGraph;
}

struct Name {
  NameKind kind = NameKind::kKernel;
  std::string text;    // Raw bytes from the program. Kernels are mangled where the source has that.
  std::string domain;  // A range's or mark's NVTX domain, empty for the default; a sensor's unit.

  bool operator==(const Name&) const = default;
};

struct NameHash {
  size_t operator()(const Name& name) const;
};

inline constexpr std::string_view kOtherName = "[other]";       // What did not fit a name quota.
inline constexpr std::string_view kNoRangeName = "[no range]";  // Work launched outside any range.
inline constexpr std::string_view kMemsetName = "[CUDA memset]";
inline constexpr std::string_view kGraphName = "[CUDA graph]";

// nvprof's spelling, such as "[CUDA memcpy HtoD]", for a CUpti_ActivityMemcpyKind.
std::string_view memcpy_name(uint32_t cupti_copy_kind);

// "cudaMalloc_v3020" and "cuMemAlloc_v2" become "cudaMalloc" and "cuMemAlloc", as in nvprof.
std::string_view api_name_without_version(std::string_view name);

// "kernel", "memcpy", "memset", "graph", "api", "range", "mark" or "sensor".
std::string_view to_string(NameKind kind);

}  // namespace jetprof
