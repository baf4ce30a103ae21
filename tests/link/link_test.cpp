#include "tests/link/link_fixture.h"

namespace jetprof::test {
namespace {

TEST(Link, StreamsAndKeepsACapture) {
  const TempDir dir;
  const Receiver receiver({.listen = "127.0.0.1:0", .out_dir = dir / "out", .token = "s"});
  Device device({.capture_path = dir / "a.jprof",
                 .capture_dir = dir / "local",
                 .send = receiver.address(),
                 .token = "s",
                 .spool_dir = dir / "spool"});
  device.run_for(200);
  const OutputStatus status = device.end();
  EXPECT_EQ(status.error, "");
  EXPECT_EQ(status.backlog_bytes, 0U);
  expect_whole(tally_of(dir / "out"), device.written);
  expect_whole(tally_of(dir / "local"), device.written);
  EXPECT_TRUE(std::filesystem::is_empty(dir / "spool"));
}

}  // namespace
}  // namespace jetprof::test
