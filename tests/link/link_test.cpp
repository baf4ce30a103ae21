#include <sys/socket.h>
#include <sys/stat.h>

#include <fcntl.h>
#include <csignal>
#include <list>
#include <set>

#include "capture/encoder.h"
#include "link/address.h"
#include "link/hmac.h"
#include "link/intake.h"
#include "link/probe.h"
#include "link/secret.h"
#include "os/clock.h"
#include "os/file.h"
#include "tests/link/faulty_host.h"
#include "tests/link/link_fixture.h"

namespace jetprof::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

uint64_t bytes_under(const std::string& folder) {
  uint64_t bytes = 0;
  std::error_code gone;
  for (const std::string& path : captures_under(folder)) {
    const uint64_t size = fs::file_size(path, gone);
    bytes += gone ? 0 : size;
  }
  return bytes;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Hmac, GivesThePublishedValues) {
  // FIPS 180-2, appendix B.
  EXPECT_EQ(to_hex(sha256("abc")),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(to_hex(sha256("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq")),
            "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
  // RFC 4231, cases 1, 2, 3 and 6.
  EXPECT_EQ(to_hex(hmac_sha256(std::string(20, '\x0b'), "Hi There")),
            "b0344c61d8db38535ca8afceaf0bf12b881dc200c9833da726e9376c2e32cff7");
  EXPECT_EQ(to_hex(hmac_sha256("Jefe", "what do ya want for nothing?")),
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
  EXPECT_EQ(to_hex(hmac_sha256(std::string(20, '\xaa'), std::string(50, '\xdd'))),
            "773ea91e36800e46854db8ebd09181a72959098b3ef8c122d9635514ced565fe");
  EXPECT_EQ(to_hex(hmac_sha256(std::string(131, '\xaa'),
                               "Test Using Larger Than Block-Size Key - Hash Key First")),
            "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54");
}

TEST(Hmac, PadsLikeSha256sumAroundABlocksEnd) {
  for (const size_t size : {0, 55, 56, 63, 64, 65, 119, 120}) {
    const std::string bytes(size, '\xe9');
    EXPECT_EQ(to_hex(sha256(bytes)), run({"sha256sum"}, {.input = bytes}).out.substr(0, 64));
  }
}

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

TEST(Secret, IsTheSameHoweverItWasSaved) {
  const TempDir dir;
  for (const char* text : {"a b", "a b\n",
                           "\xEF\xBB\xBF"
                           "a b\r\n",
                           "\n  a b \t\n\n"}) {
    write_file(dir / "token", text);
    EXPECT_EQ(read_token(dir / "token"), "a b");
  }
  write_file(dir / "token", std::string("\xFF\xFE"
                                        "a\0",
                                        4));
  EXPECT_THAT(error_of([&] { read_token(dir / "token"); }), HasSubstr("UTF-16"));
  write_file(dir / "token", "\n");
  EXPECT_THAT(error_of([&] { read_token(dir / "token"); }), HasSubstr("is empty"));
  EXPECT_THAT(error_of([&] { read_token(dir / "none"); }), HasSubstr("No such file"));
}

// A receiver in this process, behind a proxy that starts out passing everything.
class Link : public testing::Test {
 protected:
  void listen(ReceiverOptions options = {}) {
    options.listen = "127.0.0.1:0";
    options.out_dir = out;
    options.log = [this](const std::string& line, bool) {
      const std::lock_guard lock(mutex_);
      log_ += line + "\n";
    };
    proxy.target_port = receiver.emplace(options).port();
  }
  std::string log() {
    const std::lock_guard lock(mutex_);
    return log_;
  }
  OutputOptions sending() const {
    return {.send = proxy.address(), .spool_dir = spool, .max_retry_ns = 20 * kMillisecondNs};
  }
  [[nodiscard]] bool hears(int64_t covered_ns) const {
    return eventually([&] {
      const std::vector<LiveRun> runs = receiver->runs();
      return !runs.empty() && runs[0].covered_ns >= covered_ns;
    });
  }

  FaultyDisk host_disk, flash;
  std::string out = host_disk / "out";
  std::string spool = flash / "spool";

 private:
  std::mutex mutex_;
  std::string log_;

 protected:
  std::optional<Receiver> receiver;
  Proxy proxy;
};

TEST_F(Link, StreamsWhileTheRunGoesOnAndKeepsACapture) {
  listen({.token = "s"});
  OutputOptions options = sending();
  options.token = "s";
  options.capture_path = flash / "a.jprof";
  options.send = "localhost:" + std::to_string(receiver->port());
  Device device(options);
  device.run_for(3);
  ASSERT_TRUE(hears(3 * kSecondNs));
  const LiveRun live = receiver->runs().at(0);
  EXPECT_TRUE(live.connected && !live.ended);
  EXPECT_EQ(live.run, MadeUpRun::run_info());
  EXPECT_EQ(live.path, out + "/robot/run-1.jprof");
  EXPECT_EQ(live.stored_bytes, fs::file_size(live.path));
  EXPECT_LE(live.last_heard_ns, monotonic_ns());
  expect_whole(tally_of(out), device.written);

  device.run_for(200);
  const OutputStatus status = device.end();
  EXPECT_EQ(status.error + status.left_behind, "");
  EXPECT_EQ(status.capture_path, options.capture_path);
  expect_whole(tally_of(out), device.written);
  EXPECT_TRUE(fs::is_empty(spool));
  expect_whole(tally_of(flash / ""), device.written);
  EXPECT_TRUE(eventually([&] { return !receiver->runs().at(0).connected; }));
  EXPECT_TRUE(receiver->runs().at(0).ended);
}

TEST_F(Link, TakesManyDevicesAtOnceThatShareASpoolFolder) {
  listen();
  std::list<Device> devices;
  for (int i = 0; i < 20; ++i) {
    devices.emplace_back(sending(), MadeUpRun::run_info("run", "robot" + std::to_string(i)), i);
  }
  for (int second = 0; second < 5; ++second) {
    for (Device& device : devices) device.run_for(1);
  }
  int number = 0;
  for (Device& device : devices) {
    device.end();
    expect_whole(tally_of(out + "/robot" + std::to_string(number++)), device.written);
  }
}

TEST_F(Link, LiveDataGoesFirstAndTheBacklogKeepsToItsCap) {
  OutputOptions options = sending();
  options.backlog_bytes_per_s = 2000;
  Device device(options);
  device.run_for(600);
  ASSERT_TRUE(device.says("was lost"));
  ASSERT_TRUE(eventually([&] { return bytes_under(spool) > 250'000; }));
  const int64_t from_ns = monotonic_ns();
  listen();
  ASSERT_TRUE(
      eventually([&] { return device.output.status().connected && proxy.passed_bytes > 3000; }));
  device.run_for(1);
  ASSERT_TRUE(hears(601 * kSecondNs));
  EXPECT_GT(receiver->runs()[0].missing_windows, 0U);
  const uint64_t passed_bytes = proxy.passed_bytes;
  EXPECT_LT(passed_bytes, 40'000 + 2000 * (monotonic_ns() - from_ns) / kSecondNs);

  device.end();
  expect_whole(tally_of(out), device.written);
  EXPECT_EQ(receiver->runs()[0].missing_windows, 0U);
}

TEST_F(Link, WhatTheSpoolsCapEvictsIsReportedAsMissingWindows) {
  OutputOptions options = sending();
  options.spool_cap_bytes = 50'000;
  Device device(options);
  device.run_for(400);
  ASSERT_TRUE(device.says("spool is full"));
  EXPECT_GT(device.end(0).dropped_bytes, 0U);
  EXPECT_LE(bytes_under(spool), 50'000U);
  listen();
  Output(sending()).finish(kAmpleNs);
  const Tally stored = tally_of(out);
  EXPECT_GT(stored.times_ns.size(), 20U);
  EXPECT_EQ(stored.times_ns.size() + stored.missing_windows, 400U);
  EXPECT_EQ(stored.times_ns.back(), 400 * kSecondNs);
  EXPECT_THAT(stored.damage, HasSubstr("windows are missing, from 0 s to"));
}

TEST_F(Link, TheNextCollectorSendsADeadOnesSpoolEvenIfItIsTorn) {
  const LoopbackSocket nobody;
  OutputOptions options = sending();
  options.send = nobody.address();
  Device first(options, MadeUpRun::run_info("first"));
  first.run_for(10);
  const OutputStatus status = first.output.finish(kAmpleNs);
  EXPECT_THAT(status.error, HasSubstr("Cannot reach " + nobody.address()));
  EXPECT_THAT(status.left_behind, HasSubstr(spool));
  expect_whole(tally_of(spool), first.written);
  const std::string segment = captures_under(spool).at(0);
  write_file(segment, contents(segment) + make_frame(RunEnd{}, {99, 1}).substr(0, 15));
  write_file(fs::path(segment).replace_filename("0000000000000001-00000001.jprof"), "");
  write_file(spool + "/notes/keep.jprof", "mine");

  listen();
  Device second(sending(), MadeUpRun::run_info("second", "other"));
  second.run_for(2);
  EXPECT_EQ(second.end().backlog_bytes, 0U);
  expect_whole(tally_of(out + "/robot"), first.written);
  expect_whole(tally_of(out + "/other"), second.written);
  EXPECT_THAT(captures_under(spool), testing::ElementsAre(spool + "/notes/keep.jprof"));
}

TEST_F(Link, NoticesADeadPeer) {
  listen();
  OutputOptions options = sending();
  options.dead_peer_ns = 300 * kMillisecondNs;
  Device device(options);
  device.run_for(1);
  ASSERT_TRUE(hears(kSecondNs));
  proxy.stalled = true;
  device.run_for(1);
  ASSERT_TRUE(device.says("has not answered for 0.3 s"));
  proxy.stalled = false;
  EXPECT_TRUE(hears(2 * kSecondNs));
}

// Either would hang past the test's limit if finish() waited for the look-up or the peer.
TEST_F(Link, EndsWhileALookUpHangsOrTheHostIsSilent) {
  proxy.stalled = true;
  listen();
  OutputOptions options = sending();
  options.dead_peer_ns = 1000 * kSecondNs;
  for (const std::string& address : {std::string("hangs.invalid"), proxy.address()}) {
    options.send = address;
    const int64_t start_ns = monotonic_ns();
    Device device(options);
    device.run_for(1);
    const std::string early_error = device.output.status().error;
    EXPECT_TRUE(early_error.empty() || monotonic_ns() - start_ns > kSecondNs) << early_error;
    const OutputStatus status = device.end(50 * kMillisecondNs);
    EXPECT_THAT(status.error, HasSubstr("answered"));
    EXPECT_THAT(status.left_behind, HasSubstr("wait in the spool"));
  }
  EXPECT_THAT(probe_receiver("hangs.invalid", "", kMillisecondNs).sentence,
              HasSubstr("No name server"));
}

TEST_F(Link, AWrongSecretStoresNothingAndBothEndsSayWhy) {
  listen({.token = "right"});
  for (const auto& [token, why] : {std::pair("wrong", "secret is wrong"), {"", "has no secret"}}) {
    OutputOptions options = sending();
    options.token = token;
    Device device(options);
    device.run_for(2);
    EXPECT_THAT(device.end().error, HasSubstr(why));
    EXPECT_THAT(log(), HasSubstr(why));
    const ProbeResult probe = probe_receiver(proxy.address(), token, kAmpleNs);
    EXPECT_TRUE(probe.answered && !probe.accepted);
  }
  EXPECT_TRUE(probe_receiver(proxy.address(), "right", kAmpleNs).accepted);
  EXPECT_FALSE(probe_receiver(LoopbackSocket().address(), "right").answered);
  EXPECT_TRUE(fs::is_empty(out));
}

// Plays the receiver for one probe, and returns all that the device sent.
std::string probe_against(const std::string& welcome_mac_token, ProbeResult& result) {
  const LoopbackSocket host;
  EXPECT_EQ(listen(host.fd.get(), 1), 0);
  std::string heard;
  std::thread server([&] {
    const Fd link(accept(host.fd.get(), nullptr, nullptr));
    const std::string nonce(kNonceBytes, 'r');
    std::array<char, 256> block;
    const auto hear = [&] {
      const std::string bytes(block.data(),
                              std::max<ssize_t>(read(link.get(), block.data(), block.size()), 0));
      heard += bytes;
      return parse_control(bytes);
    };
    const std::string nonces = hear().nonce + nonce;
    write_all(link.get(), make_control({Control::Kind::kChallenge, 1, nonce}));
    EXPECT_EQ(hear().mac, hmac_sha256("the secret", "jetprof device" + nonces));
    write_all(link.get(),
              make_control({.kind = Control::Kind::kWelcome,
                            .mac = hmac_sha256(welcome_mac_token, "jetprof receiver" + nonces)}));
    EXPECT_LE(read(link.get(), block.data(), 1), 0);
  });
  result = probe_receiver(host.address(), "the secret", kAmpleNs);
  server.join();
  return heard;
}

TEST(Handshake, KeepsTheSecretOffTheWireAndChecksTheReceiverToo) {
  ProbeResult result;
  const std::string first = probe_against("the secret", result);
  EXPECT_TRUE(result.accepted);
  EXPECT_THAT(first, Not(HasSubstr("the secret")));
  EXPECT_NE(probe_against("another", result), first);
  EXPECT_THAT(result.sentence, HasSubstr("does not know this device's secret"));

  // What a device once sent is no good for another connection.
  const ReceiverOptions options{.token = "the secret"};
  RunTable runs;
  Intake intake(options, runs, "peer");
  EXPECT_THAT(intake.take(first), HasSubstr("secret is wrong"));
}

TEST_F(Link, ANameChoosesNoPathAndOverwritesNoRun) {
  listen();
  const std::vector<std::string> names = {"../../up",
                                          "/etc",
                                          "..",
                                          ".",
                                          "",
                                          "a/b",
                                          "a_b",
                                          ".token",
                                          "-rf",
                                          "x.part0002",
                                          "x",
                                          std::string("a\0\x1b[2J", 6),
                                          std::string(5000, 'n'),
                                          "twin",
                                          "twin"};
  uint64_t seed = 0;
  for (const std::string& name : names) {
    Device device(sending(), MadeUpRun::run_info(name, name), ++seed);
    device.run_for(1);
    EXPECT_EQ(device.end().error, "");
    const auto runs = group_by_run(captures_under(out));
    EXPECT_EQ(runs.size(), seed);
  }
  for (const std::string& path : captures_under(host_disk / "")) {
    EXPECT_THAT(path.substr(out.size()),
                testing::MatchesRegex("(/[a-z_][-+._a-zA-Z0-9]{0,120}){2}"));
    EXPECT_EQ(path.substr(0, out.size()), out);
  }
  EXPECT_EQ(captures_under(out + "/twin").size(), 2U);
  EXPECT_EQ(tally_of(out).times_ns.size(), names.size());
  EXPECT_THAT(log(), Not(HasSubstr("\x1b")));
}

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

TEST_F(Link, AFullDiskOnTheDeviceDoesNotStopTheStream) {
  listen();
  OutputOptions options = sending();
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
  OutputOptions options = sending();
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

std::string answer_until_closed(const Fd& link) {
  std::string answer;
  std::array<char, 256> block;
  for (ssize_t got = 0; (got = read(link.get(), block.data(), block.size())) > 0;) {
    answer.append(block.data(), static_cast<size_t>(got));
  }
  return answer;
}

const std::string kGreeting =
    make_control({Control::Kind::kHello, kProtocolVersion, std::string(kNonceBytes, 'n')}) +
    make_control({Control::Kind::kProof});

TEST_F(Link, HoldsConnectionsToItsLimits) {
  const auto answer_to = [&](const std::string& bytes) {
    const Fd link = connect_to_loopback(receiver->port());
    send(link.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    return answer_until_closed(link);
  };
  listen({.handshake_ns = 50 * kMillisecondNs});
  EXPECT_EQ(answer_to(""), "");
  listen({.idle_ns = 50 * kMillisecondNs});
  EXPECT_THAT(answer_to(kGreeting), Not(HasSubstr("limit")));
  listen();
  EXPECT_THAT(answer_to("GET / HTTP/1.1\r\n\r\n"), HasSubstr("does not speak jetprof's protocol"));
  EXPECT_THAT(answer_to(framed(std::string(2000, 'x'))), HasSubstr("does not speak"));
  EXPECT_THAT(answer_to(kGreeting + framed(std::string(kMaxPayloadBytes + 1, 'x')).substr(0, 20)),
              HasSubstr("larger than 1 MiB"));
  EXPECT_THAT(answer_to(kGreeting + make_frame(Header{.version = 2})),
              HasSubstr("upgrade jetprof"));
  listen({.max_connections = 1});
  const Fd first = connect_to_loopback(receiver->port());
  EXPECT_THAT(answer_to(""), HasSubstr("limit of 1 connections"));
  EXPECT_TRUE(fs::is_empty(out));
}

TEST_F(Link, AnInvalidFrameIsAcknowledgedSoThatItIsNotSentForEver) {
  const ReceiverOptions options{.out_dir = out};
  RunTable runs;
  Intake intake(options, runs, "peer");
  intake.take(kGreeting);
  const std::string segment = make_frame(Header{.key = 1}) + make_frame(MadeUpRun::run_info()) +
                              make_frame(FrameKind::kSummary, "\xff", {0, 1, 0, 1}) +
                              make_frame(RunEnd{}, {1, 1, 1, 0});
  EXPECT_EQ(parse_control(intake.take(segment)).stored_bytes, segment.size());
  EXPECT_EQ(tally_of(out).missing_windows, 1U);
  EXPECT_TRUE(tally_of(out).ended);
}

TEST_F(Link, RefusesAtOnceWhatItCannotUse) {
  write_file(flash / "file", "precious");
  const auto refusal = [](const OutputOptions& options) {
    return error_of([&] { Output output(options); });
  };
  EXPECT_THAT(refusal({.capture_path = flash / "none/a.jprof"}), HasSubstr("No such file"));
  EXPECT_THAT(refusal({.capture_dir = flash / "file"}), HasSubstr("Not a directory"));
  EXPECT_THAT(refusal({.send = proxy.address(), .spool_dir = flash / "file/spool"}),
              HasSubstr("--spool"));
  EXPECT_THAT(refusal({.capture_path = flash / "file", .send = "host:port"}),
              HasSubstr("HOST:PORT"));
  EXPECT_EQ(contents(flash / "file"), "precious");
  const Output first({.capture_path = flash / "a.jprof"});
  EXPECT_THAT(refusal({.capture_path = flash / "a.jprof"}),
              HasSubstr("Another jetprof is writing"));
}

std::set<std::string> entries_of(const std::string& folder) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.insert(entry.path().filename());
  return names;
}

uint64_t field_of(const std::string& path, const std::string& name, int base) {
  const std::string text = contents(path);
  return std::stoull(text.substr(text.find("\n" + name) + name.size() + 1), nullptr, base);
}

TEST_F(Link, ItsThreadTakesNoSignalLeaksNoDescriptorAndWakesOncePerSummary) {
  Child host({built_path("bin/jetprof-recv"), "--listen", "127.0.0.1:0", "--out", out});
  OutputOptions options = sending();
  options.send = "127.0.0.1:" + std::to_string(port_of(host));
  options.capture_path = flash / "a.jprof";
  options.sync_ns = 1000 * kSecondNs;
  const std::set<std::string> threads = entries_of("/proc/self/task");
  const std::string inherited = run({"ls", "/proc/self/fd"}).out;
  Device device(options);
  ASSERT_TRUE(device.catches_up());
  EXPECT_EQ(run({"ls", "/proc/self/fd"}).out, inherited);

  std::vector<std::string> added;
  std::ranges::set_difference(entries_of("/proc/self/task"), threads, std::back_inserter(added));
  ASSERT_EQ(added.size(), 1U);
  const std::string status = "/proc/self/task/" + added[0] + "/status";
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGPIPE}) {
    EXPECT_NE(field_of(status, "SigBlk:", 16) & uint64_t{1} << (signal - 1), 0U);
  }
  const uint64_t before = field_of(status, "voluntary_ctxt_switches:", 10);
  for (int second = 0; second < 40; ++second) {
    const uint64_t stored_bytes = bytes_under(out);
    device.run_for(1);
    ASSERT_TRUE(eventually([&] { return bytes_under(out) > stored_bytes; }));
  }
  // Waking for each acknowledgement too would make it 80.
  EXPECT_LT(field_of(status, "voluntary_ctxt_switches:", 10) - before, 60U);
}

TEST(Program, SaysWhereItListensAndWhoComesAndEndsCleanly) {
  for (const int signal : {SIGINT, SIGTERM}) {
    const TempDir dir;
    const std::string program = built_path("bin/jetprof-recv");
    Child host({program, "--listen", "127.0.0.1:0"}, {.directory = dir.path()});
    const std::string address = "127.0.0.1:" + std::to_string(port_of(host));
    Device device({.send = address});
    device.run_for(3);
    EXPECT_EQ(device.end().error, "");
    expect_whole(tally_of(dir / "captures/robot"), device.written);

    const Outcome second = run({program, "--listen", address});
    EXPECT_EQ(second.status, 2);
    EXPECT_EQ(
        second.err,
        "jetprof-recv: " + address +
            " is already in use: stop what listens there, or choose another port with --listen.\n");
    host.signal(signal);
    const Outcome outcome = host.wait();
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, HasSubstr("robot run run-1: ended at 3 s"));
  }
}

TEST(Program, ShowsAStatusLineForEachDeviceOnATerminal) {
  REQUIRE_FILE("/usr/bin/script");
  Child host({"script", "-qfc",
              "stty cols 120 rows 24; exec " + built_path("bin/jetprof-recv") + " --listen :0",
              "/dev/null"},
             {.env = {"TERM=xterm", "SHELL=/bin/sh"}});
  const std::string address = "127.0.0.1:" + std::to_string(port_of(host));
  Device first({.send = address}, MadeUpRun::run_info("a", "first"));
  Device second({.send = address}, MadeUpRun::run_info("b", "second"));
  first.run_for(65);
  second.run_for(1);
  second.end();
  const auto both = testing::ContainsRegex(
      "first +(live|quiet [0-9]+s) +0:01:05 .*events/s.*\nsecond +ended +0:00:01");
  EXPECT_TRUE(eventually([&] { return testing::Matches(both)(host.out()); })) << host.out();
}

}  // namespace
}  // namespace jetprof::test
