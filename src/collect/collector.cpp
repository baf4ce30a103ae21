#include "collect/collector.h"

#include <algorithm>

#include "model/overlap_lag.h"
#include "os/file.h"

namespace jetprof {
namespace {

constexpr int64_t kCheckPeriodNs = 250 * kMillisecondNs;
// The agents flush CUPTI as a window ends; this leaves time for those records to join it.
constexpr int64_t kMaxGraceNs = 100 * kMillisecondNs;
// With nothing attached and nobody watching, windows leave in batches, to let the board sleep.
constexpr int64_t kIdleBatchNs = 4 * kSecondNs;
constexpr int64_t kClockStepNs = 100 * kMillisecondNs;
constexpr int64_t kBusySensorPeriodNs = 100 * kMillisecondNs;

// Not getrusage: its figure starts from that of the process that started this one.
uint64_t peak_rss_bytes() {
  const std::string status = read_file("/proc/self/status").value_or("");
  const size_t at = status.find("VmHWM:");
  return at == std::string::npos ? 0 : static_cast<uint64_t>(std::atoll(&status[at + 6])) * 1024;
}

AggregatorOptions with_sensor_gap(const CollectorOptions& options) {
  AggregatorOptions chosen = options.aggregator;
  chosen.sensor_gap_ns =
      std::max(chosen.sensor_gap_ns, options.sensor_period_ns.value_or(0) * 5 / 2);
  return chosen;
}

}  // namespace

Collector::Collector(CollectorOptions options, ControlSocket& socket, Sampler& sampler,
                     CollectorSink& output)
    : options_(std::move(options)),
      socket_(socket),
      sampler_(sampler),
      output_(output),
      aggregator_(with_sensor_gap(options_), output),
      recorder_(options_.recorder_bytes, aggregator_),
      processes_({aggregator_, recorder_, output, options_.run.deadlines_ns, origin_ns_,
                  options_.run.collect}),
      budget_(options_.aggregator.window_ns, options_.budget_bytes_per_s) {
  options_.run.start_wall_ns = origin_ns_ + wall_offset_ns_;
  output_.write(options_.run);
  if (options_.delay_ns > 0) {
    set_paused(true, false);
    resume_at_ns_ = options_.delay_ns;
  }
  // So that even the shortest run has a reading.
  sampler_.wait_for_sample(kMaxGraceNs);
  take_samples();
}

int64_t Collector::next_close_ns() const {
  const bool idle = processes_.empty() && !options_.owns_a_program && !output_.is_watched() &&
                    !recorder_.is_following() && closed_until_ns_ >= kIdleBatchNs;
  return aggregator_.window_end_ns(closed_until_ns_ + (idle ? kIdleBatchNs - 1 : 0)) +
         std::min(kMaxGraceNs, options_.aggregator.window_ns / 10);
}

bool Collector::serve(std::span<const int> fds, int64_t until_ns) {
  std::vector<pollfd> polled;
  for (;;) {
    polled.clear();
    for (const int fd : fds) polled.push_back({fd, POLLIN, 0});
    polled.push_back({processes_.bell_fd(), POLLIN, 0});
    socket_.add_to(polled);
    // With nothing attached, only the sampler's queue needs looking after.
    const int64_t check_ns = next_check_ns_ + (processes_.empty() ? sensor_period_ns_ * 32 : 0);
    const int64_t wake_ns =
        std::min({until_ns, next_close_ns(), check_ns, resume_at_ns_.value_or(INT64_MAX)});
    const timespec timeout = to_timespec(std::max<int64_t>(wake_ns - now_ns(), 0));
    ppoll(polled.data(), polled.size(), &timeout, nullptr);

    const auto is_ready = [](const pollfd& fd) { return fd.revents != 0; };
    const auto own = polled.begin() + static_cast<ptrdiff_t>(fds.size());
    if (std::any_of(own + 1, polled.end(), is_ready)) take_requests();
    const int64_t time_ns = now_ns();
    if (resume_at_ns_ && time_ns >= *resume_at_ns_) set_paused(false, false);
    processes_.drain(time_ns);
    recorder_.follow(time_ns);
    const bool closing = time_ns >= next_close_ns();
    if (closing || time_ns >= next_check_ns_) check(time_ns);
    if (closing) take_notes();
    if (closing) close_windows(time_ns);
    if (std::any_of(polled.begin(), own, is_ready)) return true;
    if (time_ns >= until_ns) return false;
  }
}

void Collector::check(int64_t now_ns) {
  next_check_ns_ = now_ns + kCheckPeriodNs;
  processes_.check(now_ns, aggregator_.window_end_ns(now_ns + kMaxGraceNs), expect_deaths_);
  take_samples();
  notice_clock_step(now_ns);
}

void Collector::take_samples() {
  sampler_.drain(
      [&](const Sample& sample, const std::vector<SensorInfo>& sensors) {
        // The first is taken just before the run begins.
        const int64_t time_ns = std::max<int64_t>(sample.time_ns - origin_ns_, 0);
        aggregator_.add(Sample{time_ns, sample.readings}, sensors);
        if (const std::optional<std::string> sensor = throttling_.started(sample, sensors)) {
          recorder_.trigger(FlightRecorder::Cause::kThrottling, "throttling began: " + *sensor,
                            time_ns);
        }
      },
      [&](const Note& note) {
        aggregator_.add(
            Note{std::max<int64_t>(note.time_ns - origin_ns_, 0), note.kind, note.text});
      });
  const bool busy = options_.owns_a_program || (!processes_.empty() && !processes_.paused());
  const int64_t period_ns =
      options_.sensor_period_ns.value_or(busy ? kBusySensorPeriodNs : kSecondNs);
  if (period_ns != sensor_period_ns_) sampler_.set_period_ns(sensor_period_ns_ = period_ns);
}

void Collector::notice_clock_step(int64_t now_ns) {
  const int64_t before_ns = monotonic_ns();
  const int64_t step_ns = wall_ns() - before_ns - wall_offset_ns_;
  if (std::abs(step_ns) < kClockStepNs || monotonic_ns() - before_ns > kMillisecondNs) return;
  wall_offset_ns_ += step_ns;
  aggregator_.add(Note{now_ns, NoteKind::kClockStep, std::to_string(step_ns)});
}

Summary Collector::summary_at(int64_t time_ns) const {
  return {.time_ns = time_ns,
          .gpu_watermark_ns = processes_.gpu_watermark_ns(),
          .cost = OwnCost{clock_ns(CLOCK_PROCESS_CPUTIME_ID), peak_rss_bytes(),
                          output_.bytes_written()}};
}

void Collector::close_windows(int64_t now_ns) {
  const int64_t from_ns = closed_until_ns_;
  while (aggregator_.window_end_ns(closed_until_ns_) <= now_ns) {
    closed_until_ns_ = aggregator_.window_end_ns(closed_until_ns_);
  }
  aggregator_.sweep_gpu_until(processes_.gpu_watermark_ns().value_or(now_ns) - kOverlapLagNs);
  aggregator_.close_windows(summary_at(closed_until_ns_));
  processes_.next_epoch();
  attached_since_last_close_ = 0;

  // The budget is for summaries: raw events were asked for, and longer windows would not shrink
  // them.
  const uint64_t bytes = output_.bytes_written();
  const bool has_raw_events = options_.aggregator.trace_events > 0 ||
                              snapshot_open_at_last_close_ ||
                              recorder_.snapshots() != snapshots_at_last_close_;
  if (!has_raw_events) {
    aggregator_.set_window_ns(
        budget_.next_window_ns(bytes - bytes_at_last_close_, closed_until_ns_ - from_ns));
  }
  bytes_at_last_close_ = bytes;
  snapshots_at_last_close_ = recorder_.snapshots();
  snapshot_open_at_last_close_ = recorder_.is_following();
}

void Collector::warn(const std::string& sentence) {
  aggregator_.add(Note{now_ns(), NoteKind::kWarning, sentence});
}

void Collector::describe_untraced(ProcessInfo process) {
  process.id = processes_.next_id();
  process.revision = 1;
  process.state = ProcessState::kExited;
  output_.write(process);
}

void Collector::finish(std::optional<int32_t> exit_status, bool switch_off) {
  // A short program's segment may still be waiting in the socket.
  for (int rounds = 0; rounds < 16 && take_requests(); ++rounds) check(now_ns());
  take_notes();
  if (switch_off) processes_.set_paused(true);
  processes_.drain(now_ns());
  check(now_ns());
  processes_.detach_all(now_ns());
  take_samples();
  const int64_t end_ns = now_ns();
  recorder_.follow(end_ns, true);
  aggregator_.finish(summary_at(end_ns));
  // Once more, with nothing in it but a cost that includes the last windows' bytes.
  aggregator_.finish(summary_at(end_ns));
  output_.write(RunEnd{end_ns, exit_status});
}

}  // namespace jetprof
