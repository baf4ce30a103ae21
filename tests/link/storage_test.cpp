// The files on both ends: full disks, rotation and retention.

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "capture/envelope.h"
#include "os/clock.h"
#include "tests/link/error_of.h"
#include "tests/link/link_case.h"

namespace jetprof::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

TEST_F(Link, AFullDiskOnTheHostStopsAcknowledgementsAndCorruptsNothing) {
  listen();
  Device device(sending());
  device.run_for(2);
  ASSERT_TRUE(hears(2 * kSecondNs));
  host_disk.set("full", true);
  device.run_for(20);
  ASSERT_TRUE(device.says("No space left on device"));
  EXPECT_THAT(log(), HasSubstr("No space left on device"));
  EXPECT_GT(device.output.status().backlog_bytes, 10'000U);
  proxy.target_port = 0;
  receiver.reset();
  EXPECT_EQ(tally_of(out).damage, "");
  EXPECT_EQ(tally_of(out).times_ns.size(), 2U);
  host_disk.set("full", false);
  listen();
  device.end();
  expect_whole(tally_of(out), device.written);
}

TEST_F(Link, AFolderWhoseFirstSyncFailedStillOutlastsALossOfPower) {
  listen();
  host_disk.set("sync-fails", true);
  Device device(sending());
  device.run_for(2);
  ASSERT_TRUE(device.says("No space left on device"));
  host_disk.set("sync-fails", false);
  device.end();
  proxy.target_port = 0;
  receiver.reset();
  std::mt19937_64 random(1);
  for (int i = 0; i < 16; ++i) host_disk.lose_power(random);
  expect_whole(tally_of(out), device.written);
}

TEST_F(Link, APartThatACrashLeftWithNoHeaderIsTakenBack) {
  const ReceiverOptions rotating{.limits = {.rotate_bytes = 1}};
  listen(rotating);
  Device device(sending());
  const std::string marker(kSyncMarker);
  const std::string zeros(40, '\0');
  for (const std::string& left : {std::string(), zeros, marker, marker.substr(0, 2) + zeros}) {
    device.run_for(1);
    ASSERT_TRUE(hears(device.covered_ns()));
    const uint32_t next_part = receiver->runs().at(0).part + 1;
    proxy.target_port = 0;
    receiver.reset();
    write_file(part_path(out + "/robot/run-1", next_part), left);
    listen(rotating);
  }
  device.run_for(1);
  ASSERT_TRUE(hears(device.covered_ns()));
  device.end();
  expect_whole(tally_of(out), device.written);
}

TEST_F(Link, AFullDiskOnTheDeviceDoesNotStopTheStream) {
  listen();
  DeliveryOptions options = sending();
  options.capture_path = flash / "a.jprof";
  Device device(options);
  flash.set("full", true);
  device.run_for(20);
  ASSERT_TRUE(hears(20 * kSecondNs));
  ASSERT_TRUE(device.says("a.jprof: No space left on device"));
  flash.set("full", false);
  device.end();
  expect_whole(tally_of(out), device.written);
  expect_whole(tally_of(flash / ""), device.written);
}

TEST_F(Link, AStalledOrFullDiskCostsWindowsAndNeverTimeOrMemory) {
  for (const char* fault : {"stalled", "full"}) {
    const std::string folder = flash / fault;
    Device device({.capture_dir = folder});
    flash.set(fault, true);
    size_t seconds = 0;
    for (; device.output.status().dropped_bytes == 0; ++seconds) {
      const auto time_ns = static_cast<int64_t>(seconds) * kSecondNs;
      device.write(Summary{
          time_ns, {}, {{time_ns, kSecondNs}}, {{0, NoteKind::kMark, std::string(50'000, 'x')}}});
      ASSERT_LT(seconds, 250U);
    }
    flash.set(fault, false);
    device.end();
    const Tally stored = tally_of(folder);
    EXPECT_GT(stored.missing_windows, 0U);
    EXPECT_EQ(stored.times_ns.size() + stored.missing_windows, seconds);
    EXPECT_TRUE(stored.ended);
  }
}

TEST_F(Link, RotatesOnBothEndsAndEachPartOpensAlone) {
  listen({.limits = {.rotate_bytes = 3000}});
  DeliveryOptions options = sending();
  options.capture_dir = flash / "captures";
  options.limits = {.rotate_ns = 1};
  Device device(options);
  for (int batch = 0; batch < 5; ++batch) {
    device.run_for(10);
    ASSERT_TRUE(hears(device.covered_ns()));
  }
  device.end();
  for (const std::string& folder : {out, options.capture_dir}) {
    expect_whole(tally_of(folder), device.written);
    const std::vector<std::string> parts = group_by_run(captures_under(folder)).at(0).paths;
    ASSERT_GE(parts.size(), 4U);
    EXPECT_EQ(parts[1], folder + "/robot/run-1.part0002.jprof");
    Tally all;
    for (const std::string& part : parts) read_capture(part, all);
    EXPECT_TRUE(all.rows == device.written.rows);
    EXPECT_EQ(all.missing_windows, 0U);
    EXPECT_THAT(all.damage, HasSubstr("is part 3 of its run"));
  }
}

TEST_F(Link, GoesOnInANewFileWhenItsFoldersAreCleared) {
  listen();
  Device device(sending());
  device.run_for(2);
  ASSERT_TRUE(hears(2 * kSecondNs));
  fs::remove_all(out);
  fs::remove_all(spool);
  device.run_for(3);
  device.end();
  EXPECT_THAT(tally_of(out).times_ns,
              testing::ElementsAre(3 * kSecondNs, 4 * kSecondNs, 5 * kSecondNs));
}

TEST_F(Link, RetentionDeletesTheOldestOfItsOwnFilesOnly) {
  const std::string folder = flash / "captures";
  const auto store = [&](const std::string& id, int64_t age_s) {
    Device device({.capture_dir = folder}, MadeUpRun::run_info(id));
    device.run_for(10);
    const std::string path = device.end().capture_path;
    const timespec time = to_timespec(wall_ns() - age_s * kSecondNs);
    EXPECT_EQ(utimensat(AT_FDCWD, path.c_str(), std::array{time, time}.data(), 0), 0);
    return path;
  };
  const std::string saved = folder + "/robot/saved.jprof";
  fs::rename(store("renamed", 9000), saved);
  store("a", 8000);
  store("b", 3000);
  const std::string c = store("c", 2000);
  const std::string from_1970 = store("d", wall_ns() / kSecondNs - 100);
  EXPECT_EQ(apply_retention(folder, {}), 0U);
  EXPECT_EQ(apply_retention(folder, {.keep_ns = 7200 * kSecondNs}), 1U);
  fs::remove(from_1970);
  EXPECT_EQ(apply_retention(folder, {.keep_bytes = fs::file_size(c) + 1000}), 1U);
  EXPECT_THAT(captures_under(folder), testing::ElementsAre(c, saved));

  Device running({.capture_dir = folder}, MadeUpRun::run_info("open"));
  running.run_for(1);
  ASSERT_TRUE(eventually([&] { return bytes_under(folder) > 2 * fs::file_size(c) + 1000; }));
  EXPECT_EQ(apply_retention(folder, {.keep_bytes = 1}), 1U);
  EXPECT_THAT(captures_under(folder), testing::ElementsAre(folder + "/robot/open.jprof", saved));
}

TEST_F(Link, ADaemonsFolderStaysWithinItsLimit) {
  const std::string folder = flash / "captures";
  Device device({.capture_dir = folder, .limits = {.keep_bytes = 100'000}});
  for (int batch = 0; batch < 30; ++batch) {
    const std::string before = device.output.status().capture_path;
    ASSERT_TRUE(eventually([&] {
      device.run_for(15);
      return device.output.status().capture_path != before;
    }));
  }
  device.end();
  EXPECT_LT(bytes_under(folder), 150'000U);
  EXPECT_TRUE(tally_of(folder).ended);
  EXPECT_EQ(tally_of(folder).missing_windows, 0U);
}

TEST_F(Link, RefusesAtOnceWhatItCannotUse) {
  write_file(flash / "file", "precious");
  const auto refusal = [](const DeliveryOptions& options) {
    return error_of([&] { Delivery output(options); });
  };
  EXPECT_THAT(refusal({.capture_path = flash / "none/a.jprof"}), HasSubstr("No such file"));
  EXPECT_THAT(refusal({.capture_dir = flash / "file"}), HasSubstr("Not a directory"));
  EXPECT_THAT(refusal({.send = proxy.address(), .spool_dir = flash / "file/spool"}),
              HasSubstr("--spool"));
  EXPECT_THAT(refusal({.capture_path = flash / "file", .send = "host:port"}),
              HasSubstr("HOST:PORT"));
  EXPECT_EQ(contents(flash / "file"), "precious");
  const Delivery first({.capture_path = flash / "a.jprof"});
  EXPECT_THAT(refusal({.capture_path = flash / "a.jprof"}),
              HasSubstr("Another jetprof is writing"));
}

}  // namespace
}  // namespace jetprof::test
