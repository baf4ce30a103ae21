#include "capture/crc32c.h"

#include <gtest/gtest.h>

#include <numeric>
#include <string>

namespace jetprof::test {
namespace {

TEST(Crc32c, GivesThePublishedValues) {
  // The catalogue's check value, and RFC 3720, B.4.
  std::string rising(32, 0);
  std::iota(rising.begin(), rising.end(), 0);
  for (const auto crc : {crc32c, crc32c_portable}) {
    EXPECT_EQ(crc("123456789"), 0xe3069283);
    EXPECT_EQ(crc(std::string(32, '\0')), 0x8a9136aa);
    EXPECT_EQ(crc(std::string(32, '\xff')), 0x62a8ab43U);
    EXPECT_EQ(crc(rising), 0x46dd794eU);
  }
}

}  // namespace
}  // namespace jetprof::test
