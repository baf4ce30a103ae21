#include "text/text.h"

#include <gtest/gtest.h>

namespace jetprof::test {
namespace {

TEST(Text, HostileBytesBecomePlain) {
  EXPECT_EQ(printable("a\x1b[2J\xc2\x9b°\xff"), "a\\x1b[2J\\xc2\\x9b°\\xff");
  EXPECT_EQ(valid_utf8("é\xc0\xaf\xe2\x82"), "é\uFFFD\uFFFD\uFFFD\uFFFD");
}

TEST(Text, QuantitiesNeedAKnownUnit) {
  EXPECT_EQ(parse_duration_ns("33.3ms"), 33'300'000);
  EXPECT_EQ(parse_duration_ns("-10m"), -600'000'000'000);
  EXPECT_EQ(parse_size_bytes("64 MiB"), 64U << 20);
  for (const char* bad : {"", "5", "ms", "1,5s", "nans", "infs", "99999999d"}) {
    EXPECT_FALSE(parse_duration_ns(bad)) << bad;
  }
  EXPECT_FALSE(parse_size_bytes("-1kB"));
}

}  // namespace
}  // namespace jetprof::test
