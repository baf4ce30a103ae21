#include "capture/crc32c.h"

#include <array>
#include <cstring>

#if defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace jetprof {
namespace {

constexpr std::array<uint32_t, 256> kTable = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0x82f63b78U : 0);
    table[byte] = crc;
  }
  return table;
}();

uint32_t extend_by_table(uint32_t crc, std::string_view bytes) {
  for (const char byte : bytes) crc = (crc >> 8) ^ kTable[static_cast<uint8_t>(crc ^ byte)];
  return crc;
}

#if defined(__x86_64__)

bool has_instruction() { return __builtin_cpu_supports("sse4.2"); }

uint32_t extend_by_word(uint32_t crc, uint64_t word) {
  uint64_t wide = crc;
  asm("crc32q %1, %0" : "+r"(wide) : "r"(word));
  return static_cast<uint32_t>(wide);
}

#elif defined(__aarch64__)

// Optional in ARMv8.0, though every Jetson has it.
bool has_instruction() { return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0; }

uint32_t extend_by_word(uint32_t crc, uint64_t word) {
  asm(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word));
  return crc;
}

#else

bool has_instruction() { return false; }
uint32_t extend_by_word(uint32_t crc, uint64_t /*word*/) { return crc; }

#endif

}  // namespace

uint32_t crc32c_portable(std::string_view bytes) { return ~extend_by_table(~0U, bytes); }

uint32_t crc32c(std::string_view bytes) {
  static const bool fast = has_instruction();
  uint32_t crc = ~0U;
  if (fast) {
    for (uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      crc = extend_by_word(crc, word);
    }
  }
  return ~extend_by_table(crc, bytes);
}

}  // namespace jetprof
