#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace jetprof {

enum class AllocationKind : uint8_t { kDevice, kPinned, kManaged, kPooled };
// They are stored in captures, as the names of a process's metrics.
inline constexpr std::array<std::string_view, 4> kAllocationKindNames = {"device", "pinned",
                                                                         "managed", "pooled"};

}  // namespace jetprof
