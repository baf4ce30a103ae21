#include "apps/recv/recv_console.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <tuple>
#include <utility>

#include "os/clock.h"
#include "os/file.h"

namespace jetprof {
namespace {

constexpr size_t kMaxQueuedLines = 4096;
constexpr int64_t kQuietNs = 5 * kSecondNs;
constexpr int64_t kLogStatusNs = 30 * kSecondNs;

std::string with_prefix(double value) {
  if (value >= 1e9) return fmt::format("{:.1f} G", value / 1e9);
  if (value >= 1e6) return fmt::format("{:.1f} M", value / 1e6);
  if (value >= 1e3) return fmt::format("{:.1f} k", value / 1e3);
  return fmt::format("{:.0f} ", value);
}

std::string state_of(const LiveRun& run, int64_t now_ns) {
  const int64_t silent_ns = now_ns - run.last_heard_ns;
  if (run.ended) return run.connected ? "ending" : "ended";
  if (!run.connected) return "offline";
  return silent_ns < kQuietNs ? "live" : fmt::format("quiet {}s", silent_ns / kSecondNs);
}

// Those that are connected, and for each other device its latest run.
std::vector<const LiveRun*> worth_a_line(const std::vector<LiveRun>& runs) {
  std::map<std::string_view, const LiveRun*> latest;
  std::vector<const LiveRun*> shown;
  for (const LiveRun& run : runs) {
    if (run.connected) shown.push_back(&run);
    const LiveRun*& best = latest[run.run.device.name];
    if (best == nullptr || std::tie(run.connected, run.last_heard_ns) >
                               std::tie(best->connected, best->last_heard_ns)) {
      best = &run;
    }
  }
  for (const auto& [device, run] : latest) {
    if (!run->connected) shown.push_back(run);
  }
  return shown;
}

// "robot-7  live  0:12:05  30.1 k events/s  7.74 W  2.9 MB  run 20260101-120000-ab12"
// Names appear as they do in the paths: plain ASCII of bounded length.
std::string status_line(const LiveRun& run, int64_t now_ns) {
  const int64_t seconds = run.covered_ns / kSecondNs;
  return fmt::format(
      "{:<22} {:<9} {:>3}:{:02}:{:02} {:>8}events/s {:>8} {:>8}B  {}run {}",
      safe_file_name(run.run.device.name), state_of(run, now_ns), seconds / 3600, seconds / 60 % 60,
      seconds % 60, with_prefix(run.events_per_s) + (run.events_per_s >= 1e3 ? " " : ""),
      run.power_mw ? fmt::format("{:.2f} W", *run.power_mw / 1000) : "",
      with_prefix(static_cast<double>(run.received_bytes)),
      run.missing_windows > 0 ? fmt::format("{} windows missing  ", run.missing_windows) : "",
      safe_file_name(run.run.id));
}

}  // namespace

ReceiverConsole::ReceiverConsole() : drawn_ns_(monotonic_ns()) {
  const char* terminal = std::getenv("TERM");
  on_terminal_ =
      isatty(STDOUT_FILENO) != 0 && terminal != nullptr && std::string_view(terminal) != "dumb";
}

void ReceiverConsole::log(const std::string& line, bool is_problem) {
  const std::lock_guard lock(mutex_);
  if (queued_.size() < kMaxQueuedLines) {
    queued_.push_back({line, is_problem});
  } else {
    ++left_out_;
  }
}

void ReceiverConsole::draw(const std::vector<LiveRun>& runs) {
  std::vector<Line> lines;
  {
    const std::lock_guard lock(mutex_);
    lines.swap(queued_);
    if (left_out_ > 0) {
      lines.push_back({fmt::format("{} lines were left out.", std::exchange(left_out_, 0)), true});
    }
  }
  const int64_t now_ns = monotonic_ns();
  const bool due = now_ns - drawn_ns_ >= (on_terminal_ ? kSecondNs : kLogStatusNs);
  if (!due && lines.empty()) return;
  if (block_lines_ > 0) write_all(STDOUT_FILENO, fmt::format("\r\x1b[{}A\x1b[J", block_lines_));
  for (const Line& line : lines) {
    write_all(line.is_problem ? STDERR_FILENO : STDOUT_FILENO, "jetprof-recv: " + line.text + "\n");
  }
  if (on_terminal_) return draw_block(runs, now_ns);
  if (!due) return;
  drawn_ns_ = now_ns;
  for (const LiveRun& run : runs) {
    if (run.connected) write_all(STDOUT_FILENO, status_line(run, now_ns) + "\n");
  }
}

void ReceiverConsole::draw_block(const std::vector<LiveRun>& runs, int64_t now_ns) {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) size = {24, 80};
  const std::vector<const LiveRun*> shown = worth_a_line(runs);
  const size_t room = std::max(size.ws_row - 6, 1);
  std::string block;
  block_lines_ = 0;
  for (const LiveRun* run : shown) {
    const bool overflows = ++block_lines_ == room && shown.size() > room;
    const std::string line =
        overflows ? fmt::format("and {} more", shown.size() - room + 1) : status_line(*run, now_ns);
    block += line.substr(0, size.ws_col - 1U) + "\n";
    if (overflows) break;
  }
  write_all(STDOUT_FILENO, block);
  drawn_ns_ = now_ns;
}

}  // namespace jetprof
