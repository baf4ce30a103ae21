// What the receiver does with names, bytes and connections that it cannot trust.

#include <sys/socket.h>

#include <array>

#include "capture/block.h"
#include "capture/encoder.h"
#include "link/device/probe.h"
#include "link/host/intake.h"
#include "support/record_log.h"
#include "tests/link/link_case.h"

namespace jetprof::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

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

TEST_F(Link, StoresWhatALaterVersionSendsAndReadersSkipIt) {
  listen({.idle_ns = 200 * kMillisecondNs});
  const auto later_kind = static_cast<NameKind>(40);
  const std::string later_field = "\xf2\x06\x05later";
  const std::string run =
      make_block(BlockKind::kRun,
                 std::string(parse_block(make_block(MadeUpRun::run_info())).body) + later_field);
  const Totals once{1, 5, 5, 5};
  const MetricRow later_metric{static_cast<Metric>(900), 1, kNoName, MetricSum::of(3)};
  const Summary summary{
      .time_ns = kSecondNs,
      .windows = {{0,
                   kSecondNs,
                   {{.process = 1, .rows = {{1, once}, {2, once}}, .metrics = {later_metric}}}}}};
  const std::vector<std::string> sent = {
      run, make_blocks(NameList{{{1, {NameKind::kKernel, "known"}}, {2, {later_kind, "unknown"}}}}),
      make_block(BlockKind::kSummary, summary, {0, 1, 0, 1, 0, kSecondNs},
                 [&](NameId id) { return id == 1 ? NameKind::kKernel : later_kind; })
          .value(),
      make_block(static_cast<BlockKind>(90), "numbered", {1, 1, 1, 0, kSecondNs, kSecondNs}),
      make_block(static_cast<BlockKind>(91), "with no number")};
  std::string bytes = kGreeting + make_block(Header{.key = 1});
  for (const std::string& block : sent) bytes += block;
  const Fd link = connect_to_loopback(receiver->port());
  send(link.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  answer_until_closed(link);

  const std::string path = captures_under(out).at(0);
  for (const std::string& block : sent) EXPECT_THAT(contents(path), HasSubstr(block));
  RecordLog read;
  read_capture(path, read);
  EXPECT_TRUE(read.all<Damage>().empty());
  EXPECT_EQ(read.all<NameList>().at(0).defined.size(), 1U);
  EXPECT_EQ(read.all<Summary>().at(0).windows.at(0).processes.at(0).rows,
            (std::vector<Row>{{1, once}}));
}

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
  EXPECT_THAT(answer_to(enveloped(std::string(2000, 'x'))), HasSubstr("does not speak"));
  EXPECT_THAT(
      answer_to(kGreeting + enveloped(std::string(kMaxPayloadBytes + 1, 'x')).substr(0, 20)),
      HasSubstr("larger than 1 MiB"));
  EXPECT_THAT(answer_to(kGreeting + make_block(Header{.version = 2})),
              HasSubstr("upgrade jetprof"));
  EXPECT_TRUE(fs::is_empty(out));
  listen({.max_connections = 1});
  Device first(sending());
  first.run_for(1);
  ASSERT_TRUE(hears(first.covered_ns()));
  EXPECT_THAT(answer_to(kGreeting), HasSubstr("limit of 1 connections"));
}

TEST_F(Link, SilentPeersGiveWayToADevice) {
  listen({.max_connections = 2, .max_strangers = 4, .handshake_ns = kAmpleNs * 10});
  std::vector<Fd> peers;
  for (const std::string& bytes : {kGreeting, kGreeting.substr(0, 9), std::string()}) {
    for (int i = 0; i < 10; ++i) {
      const Fd& peer = peers.emplace_back(connect_to_loopback(receiver->port()));
      send(peer.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    }
  }
  Device device(sending());
  device.run_for(3);
  ASSERT_TRUE(device.catches_up());
  EXPECT_EQ(device.end().error, "");
  expect_whole(tally_of(out), device.written);
  EXPECT_EQ(answer_until_closed(peers[10]), "");
}

TEST_F(Link, ADeviceThatHasLeftWithoutAWordGivesWay) {
  listen({.max_connections = 1, .idle_ns = kAmpleNs * 10, .give_way_ns = 50 * kMillisecondNs});
  Device gone(sending());
  gone.run_for(1);
  ASSERT_TRUE(hears(gone.covered_ns()));
  proxy.stalled = true;
  EXPECT_TRUE(eventually([&] { return probe_receiver(receiver->address(), "", false).accepted; }));
}

TEST_F(Link, AnInvalidBlockIsAcknowledgedSoThatItIsNotSentForEver) {
  const ReceiverOptions options{.out_dir = out};
  RunTable runs;
  Intake intake(options, runs, "peer");
  intake.take(kGreeting);
  const std::string segment = make_block(Header{.key = 1}) + make_block(MadeUpRun::run_info()) +
                              make_block(BlockKind::kSummary, "\xff", {0, 1, 0, 1}) +
                              make_block(RunEnd{}, {1, 1, 1, 0});
  EXPECT_EQ(parse_control(intake.take(segment)).stored_bytes, segment.size());
  EXPECT_EQ(tally_of(out).missing_windows, 1U);
  EXPECT_TRUE(tally_of(out).ended);
}

TEST_F(Link, AnInvalidFileInARunsPlaceTurnsItsDeviceAway) {
  write_file(out + "/robot/run-1.jprof", enveloped("\xff"));
  const ReceiverOptions options{.out_dir = out};
  RunTable runs;
  Intake intake(options, runs, "peer");
  intake.take(kGreeting);
  EXPECT_THAT(intake.take(make_block(Header{.key = 1}) + make_block(MadeUpRun::run_info())),
              HasSubstr("move it away"));
  EXPECT_TRUE(intake.refused());
}

}  // namespace
}  // namespace jetprof::test
