#pragma once

#include "capture/block.h"
#include "tests/link/faulty_host.h"
#include "tests/link/link_fixture.h"

namespace jetprof::test {

// Streams through seeded faults, and expects that nothing is lost and nothing counts twice.
inline void stream_through_faults(int rounds, bool encrypt) {
  // With --gtest_repeat and --gtest_shuffle, each repeat has a seed of its own.
  const uint64_t seed =
      4 + (testing::GTEST_FLAG(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0);
  const uint64_t kinds = encrypt ? FaultyHost::kCount : FaultyHost::kFlippedBit;
  std::mt19937_64 random(seed);
  FaultyHost host(seed);
  const FaultyDisk flash;
  Device device({.capture_dir = flash / "captures",
                 .send = host.address(),
                 .token = "secret",
                 .encrypt = encrypt,
                 .spool_dir = flash / "spool",
                 .spool_cap_bytes = 2'000'000,
                 .backlog_bytes_per_s = 0,
                 .limits = {.rotate_bytes = 50'000},
                 .dead_peer_ns = 200 * kMillisecondNs,
                 .max_retry_ns = 10 * kMillisecondNs});
  // Names come and go too, so that each reconnection and each new file needs other ones.
  NameId next_name = 100;
  const auto nudge = [&] {
    const NameId name = next_name++;
    device.write(NameList{{{name, {NameKind::kRange, "frame " + std::to_string(name % 50)}}}});
    device.run_for(1, name);
    device.write(NameList{.retired = {name}});
  };
  // How much a round stores depends on the machine's speed, so there may have to be more.
  constexpr size_t kFewFiles = 10;
  const auto has_staged_enough = [&] {
    return host.unsynced_bytes_lost() > 0 && captures_under(host.out_dir()).size() > kFewFiles;
  };
  for (int round = 0; round < rounds || (round < 2 * rounds && !has_staged_enough()); ++round) {
    flash.set("full", random() % 8 == 0);
    host.strike(static_cast<FaultyHost::Fault>(random() % kinds), nudge);
    if (random() % 16 == 0) device.run_for(50);
  }
  flash.set("full", false);
  ASSERT_TRUE(device.catches_up());
  EXPECT_EQ(device.end().dropped_bytes, 0U);
  // On a loaded machine the last attempt may time out. Then the next collector sends the rest.
  Delivery(
      {.send = host.address(), .token = "secret", .encrypt = encrypt, .spool_dir = flash / "spool"})
      .finish(kAmpleNs);

  EXPECT_GT(host.unsynced_bytes_lost(), 0U);
  EXPECT_GT(captures_under(host.out_dir()).size(), kFewFiles);
  expect_whole(tally_of(host.out_dir()), device.written);
  expect_whole(tally_of(flash / "captures"), device.written);
  const ReadOptions coarse = {.coarse = [](int64_t, int64_t) { return true; }};
  EXPECT_TRUE(tally_of(host.out_dir(), coarse).rows == device.written.rows);
  // Readers ignore repeats, so see also that none was stored.
  size_t stored_summaries = 0;
  for (const std::string& path : captures_under(host.out_dir())) {
    BlockScanner scanner;
    scanner.feed(contents(path));
    while (const auto block = scanner.next()) {
      stored_summaries += parse_block(*block).kind == BlockKind::kSummary ? 1 : 0;
    }
  }
  EXPECT_EQ(stored_summaries, device.written.times_ns.size());
}

}  // namespace jetprof::test
