#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "aggregate/aggregator.h"
#include "apps/commands/commands.h"
#include "apps/options/settings.h"
#include "apps/result_file.h"
#include "apps/run/socket_choice.h"
#include "capture/block.h"
#include "collect/control_client.h"
#include "model/error.h"
#include "os/clock.h"
#include "platform/sampler.h"
#include "report/text/text_report.h"
#include "top/full_screen.h"
#include "top/top_screen.h"

namespace jetprof {
namespace {

constexpr int64_t kSamplePeriodNs = 500 * kMillisecondNs;
constexpr int64_t kSearchPeriodNs = 2 * kSecondNs;

// The board's sensors, for when no collector reads them.
class OwnSensors {
 public:
  OwnSensors(const Settings& settings, RecordSink& sink)
      : sampler_(settings.sensors, kSamplePeriodNs), aggregator_({}, sink) {
    sink.write(RunInfo{.device = device_info(settings), .limits = sampler_.limits()});
  }

  int ms_to_next_window() const {
    return static_cast<int>(std::max<int64_t>(0, next_ns_ - now_ns()) / kMillisecondNs) + 1;
  }

  // True if a window closed.
  bool advance() {
    const int64_t time_ns = now_ns();
    if (time_ns < next_ns_) return false;
    const auto take = [&](Sample sample, const std::vector<SensorInfo>& sensors) {
      sample.time_ns = std::max<int64_t>(0, sample.time_ns - start_ns_);
      aggregator_.add(sample, sensors);
    };
    sampler_.drain(take, [](const Note&) {});
    aggregator_.close_windows({.time_ns = time_ns / kSecondNs * kSecondNs});
    next_ns_ = aggregator_.window_end_ns(time_ns);
    return true;
  }

 private:
  int64_t now_ns() const { return monotonic_ns() - start_ns_; }

  const int64_t start_ns_ = monotonic_ns();
  int64_t next_ns_ = kSecondNs;
  Sampler sampler_;
  Aggregator aggregator_;
};

// A collector's stream while there is a collector, and sensors of its own in between.
class TopSource {
 public:
  explicit TopSource(Settings settings) : settings_(std::move(settings)) {
    if (!attach()) fall_back();
  }

  bool attached() const { return !sensors_; }
  // Why the collector that was found or named cannot be watched.
  const std::string& refusal() const { return refusal_; }
  int fd() const { return stream_.get(); }
  int timeout_ms() const { return sensors_ ? sensors_->ms_to_next_window() : -1; }
  RecentView view() const { return RecentView(recent_); }

  // True if there is something new to show.
  bool advance() {
    if (!sensors_) return read_stream();
    return (monotonic_ns() >= next_search_ns_ && attach()) || sensors_->advance();
  }

 private:
  bool attach() {
    next_search_ns_ = monotonic_ns() + kSearchPeriodNs;
    refusal_.clear();
    try {
      const std::optional<std::string> socket = choose_collector(settings_.socket);
      if (!socket) return false;
      stream_ = open_watch(*socket);
    } catch (const Error& error) {
      refusal_ = error.what();
      return false;
    }
    sensors_.reset();
    scanner_ = BlockScanner();
    recent_ = RecentRecords(kTopSpanNs, settings_.frames.last, settings_.frames.more);
    return true;
  }

  void fall_back() {
    stream_.reset();
    recent_ = RecentRecords(kTopSpanNs);
    sensors_.emplace(settings_, recent_);
  }

  bool read_stream() {
    std::array<char, 65536> bytes;
    const ssize_t count = recv(stream_.get(), bytes.data(), sizeof(bytes), MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
    if (count <= 0) {
      fall_back();
      return true;
    }
    scanner_.feed({bytes.data(), static_cast<size_t>(count)});
    bool news = false;
    while (const std::optional<std::string_view> whole = scanner_.next()) {
      const Block block = parse_block(*whole);
      if (block.kind == BlockKind::kHeader) recent_.retire_names();
      if (!holds_record(block.kind) || block.kind == BlockKind::kRollup) continue;
      recent_.write(decode_record(block));
      news = news || block.kind == BlockKind::kSummary || block.kind == BlockKind::kRun;
    }
    return news;
  }

  Settings settings_;
  RecentRecords recent_{kTopSpanNs};
  Fd stream_;
  BlockScanner scanner_;
  std::optional<OwnSensors> sensors_;
  int64_t next_search_ns_ = 0;
  std::string refusal_;
};

void print_once(TopSource& source, TopState state) {
  RecentView view;
  while (!view.report.has_times()) {
    pollfd watched{source.fd(), POLLIN, 0};
    poll(&watched, 1, source.timeout_ms());
    if (source.advance()) view = source.view();
  }
  state.attached = source.attached();
  state.refusal = source.refusal();
  std::string text;
  for (const std::string& line : top_screen(view, state, {100, 40, false, false}))
    text += line + "\n";
  text.erase(text.find_last_not_of('\n') + 2);
  print_result(text);
}

void watch(TopSource& source, TopState state) {
  const bool styled = text_options_for(STDOUT_FILENO).color;
  FullScreen screen;
  RecentView view = source.view();
  bool stale = true;
  while (!state.quit) {
    stale = source.advance() || stale;
    if (stale && !state.paused) {
      view = source.view();
      state.attached = source.attached();
      state.refusal = source.refusal();
      stale = false;
    }
    screen.draw(top_screen(view, state, {screen.columns(), screen.rows(), styled}));
    const FullScreen::Input input = screen.wait(source.fd(), source.timeout_ms());
    if (input.end) return;
    state.press(input.keys);
  }
}

}  // namespace

int top_command(const Arguments& arguments) {
  bool once = false;
  TopState state;
  Flags flags("jetprof top",
              "Shows the board's sensors live, and the kernels, ranges and processes of a running "
              "collector.");
  SettingFlags settings(flags, {"socket", "frame", "sysroot", "board-file", "device"});
  flags.text("--filter", "TEXT", state.filter, "Show only the names that hold this");
  flags.flag("--once", once, "Print one screen and end, as it does when there is no terminal");
  if (!flags.parse(arguments)) return 0;
  TopSource source(settings.read());
  once = once || !FullScreen::possible();
  if (once && settings.given("socket") && !source.attached()) throw Error(source.refusal());
  (once ? print_once : watch)(source, state);
  return 0;
}

}  // namespace jetprof
