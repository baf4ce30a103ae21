#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "link/address.h"
#include "tests/link/error_of.h"

namespace jetprof::test {
namespace {

using testing::HasSubstr;

TEST(Address, IsReadAsPeopleWriteIt) {
  EXPECT_EQ(parse_host_address("robot-host.lan").text(), "robot-host.lan:7470");
  EXPECT_EQ(parse_host_address("10.0.0.2:81").text(), "10.0.0.2:81");
  EXPECT_EQ(parse_host_address("[fe80::1%wlan0]:81").host, "fe80::1%wlan0");
  EXPECT_EQ(parse_host_address("::1").text(), "[::1]:7470");
  EXPECT_EQ(parse_listen_address(":0").text(), "127.0.0.1:0");
  EXPECT_EQ(parse_listen_address("81").text(), "127.0.0.1:81");
  for (const char* bad : {"", "81", "host:", "host:0", "host:65536", "host:8a", "[::1", "[::1]81",
                          "http://host:81", "a b:1"}) {
    EXPECT_THAT(error_of([&] { parse_host_address(bad); }), HasSubstr("write HOST:PORT")) << bad;
  }
}

}  // namespace
}  // namespace jetprof::test
