#pragma once

#include <cstdint>
#include <string_view>

namespace jetprof {

// CRC-32C (Castagnoli), by the processor's own instruction where it has one.
uint32_t crc32c(std::string_view bytes);

// The same by table, for processors that have none.
uint32_t crc32c_portable(std::string_view bytes);

}  // namespace jetprof
