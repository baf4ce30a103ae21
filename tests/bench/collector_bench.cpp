// collector_bench [rate|steady|idle|churn|day]: the collector's figures, each with its counts
// checked. The loads and the board are simulated.

#include <fmt/core.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "agent/hand_over.h"
#include "bench/played_process.h"
#include "capture/encoder.h"
#include "collect/attached_process.h"
#include "e2e/report.h"
#include "e2e/rig_run.h"
#include "ring/handover.h"

namespace jetprof::bench {
namespace {

using Load = PlayedProcess::Load;

void require(bool condition, const std::string& what) {
  if (!condition) throw Error("The benchmark is void: " + what + ".");
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

struct EncodeAndCount : RecordSink {
  void write(const Record& record) override {
    encoder.encode(record);
    const auto* summary = std::get_if<Summary>(&record);
    for (size_t i = 0; summary != nullptr && i < summary->windows.size(); ++i) {
      for (const ProcessWindow& process : summary->windows[i].processes) {
        for (const Row& row : process.rows) events += row.histogram.count();
        loss.merge(process.loss);
      }
    }
  }

  Encoder encoder;
  uint64_t events = 0;
  Loss loss;
};

// From the rings to encoded blocks, with the flight recorder on, a million events to a window.
double events_per_second(Load load) {
  constexpr int64_t kOriginNs = 1000 * kSecondNs;
  constexpr int64_t kDrainNs = kSecondNs / 500;
  PlayedProcess played(load, ring::kDefaultRingBytes);
  EncodeAndCount sink;
  Aggregator aggregator({}, sink);
  FlightRecorder recorder(FlightRecorder::kDefaultBytes, aggregator);
  TickClock clock(ring::TickSource::kMonotonic, kOriginNs);
  const std::map<std::string, int64_t> no_deadlines;
  AttachedProcess process(std::make_unique<ring::SegmentReader>(played.fd()), 1,
                          {aggregator, recorder, sink, no_deadlines, kOriginNs}, clock, 0);
  int64_t spent_ns = 0;
  for (int64_t now_ns = 10 * kSecondNs; now_ns < 30 * kSecondNs;) {
    played.play(2000, kOriginNs + now_ns, kOriginNs + now_ns + kDrainNs);
    now_ns += kDrainNs;
    spent_ns -= clock_ns(CLOCK_THREAD_CPUTIME_ID);
    process.drain(now_ns);
    if (now_ns % kSecondNs == 0) {
      process.take_counters(now_ns);
      aggregator.sweep_gpu_until(now_ns - kSecondNs);
      aggregator.close_windows({.time_ns = now_ns});
      process.next_epoch();
    }
    spent_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID);
  }
  aggregator.finish({.time_ns = 31 * kSecondNs});
  require(sink.events == static_cast<uint64_t>(played.events()) && sink.loss == Loss{},
          "events were lost");
  return static_cast<double>(sink.events) * 1e9 / static_cast<double>(spent_ns);
}

void rate() {
  std::vector<double> mxnet;
  std::vector<double> launches;
  for (int round = 0; round < 5; ++round) {
    mxnet.push_back(events_per_second(Load::kMxnet));
    launches.push_back(events_per_second(Load::kLaunches));
  }
  fmt::print(
      "The collector on one core, nothing shed: {:.1f} million events a second on the MXNet mix "
      "(30), {:.1f} million with launches and 2,000 ranges (10)\n",
      median(mxnet) / 1e6, median(launches) / 1e6);
}

// What a process has used so far, over all its threads.
struct Use {
  explicit Use(pid_t pid) {
    const std::string folder = "/proc/" + std::to_string(pid);
    const auto field = [](const std::string& status, const std::string& name) {
      return std::atof(status.c_str() + status.find("\n" + name + ":") + name.size() + 2);
    };
    for (const auto& task : std::filesystem::directory_iterator(folder + "/task")) {
      cpu_ns += std::atof(test::contents(task.path() / "schedstat").c_str());
      wakes += field(test::contents(task.path() / "status"), "voluntary_ctxt_switches");
    }
    resident_mb = field(test::contents(folder + "/status"), "VmRSS") * 1024 / 1e6;
    own_mb = field(test::contents(folder + "/status"), "RssAnon") * 1024 / 1e6;
    peak_mb = field(test::contents(folder + "/status"), "VmHWM") * 1024 / 1e6;
  }

  double core_percent_since(const Use& before) const {
    return (cpu_ns - before.cpu_ns) / seconds_since(before) / 1e7;
  }
  double seconds_since(const Use& before) const {
    return static_cast<double>(at_ns - before.at_ns) / 1e9;
  }

  int64_t at_ns = monotonic_ns();
  double cpu_ns = 0, wakes = 0, resident_mb = 0, own_mb = 0, peak_mb = 0;
};

// The real `jetprof daemon` on an AGX Orin's tree, sending to the real receiver.
class Daemon {
 public:
  explicit Daemon(std::vector<std::string> flags = {}) {
    test::run({test::built_path("rig/rig-board"), "make", "agx-orin-r36", folder_ / "board"});
    flags.insert(flags.begin(), {test::built_path("bin/jetprof"), "daemon", "--socket", socket(),
                                 "--sysroot", folder_ / "board", "--send", receiver_.address()});
    child_.emplace(flags);
    require(test::eventually([&] { return std::filesystem::exists(socket()); }), "no daemon");
  }

  std::string socket() const { return folder_ / "jetprof.sock"; }
  Use use() const { return Use(child_->pid()); }
  Use receivers_use() const { return Use(receiver_.pid()); }
  test::Report stop() {
    child_->signal(SIGTERM);
    child_->wait();
    return test::Report(receiver_.captures());
  }

 private:
  test::TempDir folder_;
  test::RunningReceiver receiver_;
  std::optional<test::Child> child_;
};

int64_t calls_in(const std::map<std::string, test::ReportRow>& rows) {
  int64_t calls = 0;
  for (const auto& [name, row] : rows) calls += row.figures.calls;
  return calls;
}

void steady() {
  PlayedProcess played(Load::kMxnet, ring::kDefaultRingBytes);
  Daemon daemon;
  agent::hand_over(daemon.socket().c_str(), ring::kAttachRequest, played.fd().get());
  sleep(6);  // The longest call of the mix must not start before the daemon did.
  const Use before = daemon.use();
  constexpr int64_t kStepNs = 10 * kMillisecondNs;
  for (int64_t now_ns = monotonic_ns(); played.events() < 30'000 * 30; now_ns += kStepNs) {
    const timespec until = to_timespec(now_ns + kStepNs);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
    played.play(300, now_ns, now_ns + kStepNs);
  }
  const Use after = daemon.use();
  played.control().exited = 1;
  const test::Report report = daemon.stop();
  require(calls_in(report.gpu) + calls_in(report.api) == played.events(), "events were lost");
  fmt::print(
      "The daemon at 30,000 events a second, sensors at 10 Hz: {:.2f}% of a core (0.5), "
      "{:.1f} MB (16), {} events shed\n",
      after.core_percent_since(before), after.peak_mb, report.integer("/loss/shed"));
}

void idle() {
  Daemon daemon;
  sleep(6);
  const Use before = daemon.use();
  sleep(40);
  const Use after = daemon.use();
  require(daemon.stop().integer("/sensors/power.total/samples") >= 45, "samples were lost");
  fmt::print("An idle daemon: {:.2f} wake-ups a second (2), {:.3f}% of a core (0.05), {:.1f} MB\n",
             (after.wakes - before.wakes) / after.seconds_since(before),
             after.core_percent_since(before), after.peak_mb);
}

// The CPU time of a command and its children.
double cpu_ms_of(const std::vector<std::string>& command, const test::ChildOptions& options) {
  const auto children_ms = [] {
    rusage use{};
    getrusage(RUSAGE_CHILDREN, &use);
    return static_cast<double>(use.ru_utime.tv_sec + use.ru_stime.tv_sec) * 1e3 +
           static_cast<double>(use.ru_utime.tv_usec + use.ru_stime.tv_usec) / 1e3;
  };
  const double before_ms = children_ms();
  require(test::run(command, options).status == 0, "the program failed");
  return children_ms() - before_ms;
}

// One short process after another, for longer than the minute of a roll-up.
void churn() {
  constexpr int kBatch = 1000;
  const test::TempDir captures;
  Daemon daemon({"--out", captures.path()});
  const std::vector<std::string> batch = {
      test::built_path("rig/rig-script"),
      fmt::format("repeat {} {{ fork {{ repeat 20 {{ range job }} quit }} }}", kBatch)};
  const test::ChildOptions hooked = {
      .env = {"JETPROF_SOCKET=" + daemon.socket(),
              "NVTX_INJECTION64_PATH=" + test::built_path("lib/jetprof/libjetprof-agent.so")}};
  const Use before = daemon.use();
  std::vector<double> added_ms;
  while (daemon.use().seconds_since(before) < 70) {
    added_ms.push_back((cpu_ms_of(batch, hooked) - cpu_ms_of(batch, {})) / kBatch);
  }
  const Use after = daemon.use();
  const int64_t processes = std::ssize(added_ms) * kBatch;
  require(daemon.stop().ranges.at("job").figures.calls == 20 * processes, "ranges were lost");
  fmt::print(
      "{} processes in {:.0f} s: each pays {:.2f} ms (2), and the daemon {:.2f} ms for it. The "
      "daemon's peak is {:.1f} MB, {:.1f} at the start; the receiver's is {:.1f} MB\n",
      processes, after.seconds_since(before), median(added_ms),
      (after.cpu_ns - before.cpu_ns) / 1e6 / static_cast<double>(processes), after.peak_mb,
      before.peak_mb, daemon.receivers_use().peak_mb);
}

// A day's frames at 30 Hz through the real agent and daemon, a second being a 10 ms window.
void day() {
  Daemon daemon({"--window", "10ms", "--budget", "1GB"});
  constexpr std::array kStopsMin = {1, 60, 360, 720, 1080, 1440};
  std::string script;
  int from_min = 0;
  for (const int until_min : kStopsMin) {
    script += fmt::format(
        "repeat {} {{ push from-{}-# push infer kernel conv 10 pop {} pop every 30 {{ sleep 9 }} "
        "}} "
        "sync say at sleep 1000 ",
        (until_min - from_min) * 60 * 30, from_min,
        from_min >= 720 ? "push late kernel late 20 pop" : "");
    from_min = until_min;
  }
  const test::ChildOptions options = {
      .env = {"JETPROF_SOCKET=" + daemon.socket(),
              "JETPROF_CUPTI=" + test::built_path("rig/libcupti.so"),
              "CUDA_INJECTION64_PATH=" + test::built_path("lib/jetprof/libjetprof-agent.so"),
              "NVTX_INJECTION64_PATH=" + test::built_path("lib/jetprof/libjetprof-agent.so"),
              "RIG_FIRST_CORRELATION=4293000000"}};
  test::Child program({test::built_path("rig/rig-script"), script}, options);
  fmt::print("A simulated day, with a new range name each frame and ids that wrap (16 MB):\n");
  std::string printed;
  for (const int minutes : kStopsMin) {
    printed += "at\n";
    while (program.out() != printed) usleep(50'000);
    const Use guest(program.pid());
    const Use host = daemon.use();
    fmt::print(
        "  after {:4} min: the program {:.1f} MB, {:.1f} its own; the daemon {:.1f} MB, {:.1f} its "
        "own\n",
        minutes, guest.resident_mb, guest.own_mb, host.resident_mb, host.own_mb);
    std::fflush(stdout);
  }
  require(program.wait().status == 0, "the program failed");
  const test::Report report = daemon.stop();
  require(report.gpu.at("conv").figures.calls == 2'592'000 &&
              report.ranges.at("infer").gpu_ns == 25'920'000,
          "work was lost");
  require(report.gpu.at("late").figures.calls == 1'296'000 &&
              report.ranges.at("late").figures.calls == 1'296'000,
          "what was first seen at hour 12 has no row of its own");
}

}  // namespace
}  // namespace jetprof::bench

int main(int argc, char** argv) {
  using namespace jetprof::bench;
  try {
    for (const auto& [name, body] : {std::pair{"rate", &rate},
                                     {"steady", &steady},
                                     {"idle", &idle},
                                     {"churn", &churn},
                                     {"day", &day}}) {
      if (argc < 2 || std::string_view(argv[1]) == name) body();
    }
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
