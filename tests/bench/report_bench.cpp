// `jetprof report` on 2.4 and on 24 hours of the TX2 MXNet table's mix, beside reading the bytes,
// and on a folder of short runs.
//
//   report_bench [FOLDER]   The two captures take 0.5 GB. They are kept, and used again, in FOLDER.
//
// The captures are simulated: a minute of mxnet_mix.h at 30,000 events a second, repeated.

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "bench/mxnet_mix.h"
#include "capture/capture_file.h"
#include "model/error.h"
#include "os/clock.h"
#include "support/files.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

constexpr int kEventsPerSecond = 30'000;
constexpr int kRounds = 5;

void write_capture(int64_t seconds, const std::string& path) {
  const bench::Minute minute(kEventsPerSecond);
  CaptureWriter writer(path + ".new");
  minute.begin(writer, "tx2");
  writer.write(ProcessInfo{.id = 1, .name = "mxnet", .gpu_status = GpuStatus::kTracing});
  for (int64_t second = 0; second < seconds; ++second) writer.write(minute.at(second));
  writer.write(RunEnd{seconds * kSecondNs});
  writer.close();
  std::filesystem::rename(path + ".new", path);
}

struct Cost {
  double wall_s = 0, cpu_s = 0, peak_mb = 0;
};

Cost measure(std::vector<std::string> command, const std::string& output) {
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  const int64_t start_ns = monotonic_ns();
  pid_t pid = 0;
  int status = posix_spawnp(&pid, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  rusage usage{};
  if (status != 0 || wait4(pid, &status, 0, &usage) != pid || status != 0)
    throw Error(command[0] + " failed.");
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  return {ratio(monotonic_ns() - start_ns, kSecondNs),
          seconds(usage.ru_utime) + seconds(usage.ru_stime),
          static_cast<double>(usage.ru_maxrss) * 1.024e-3};
}

void print_median(const std::string& label, std::vector<Cost> costs) {
  const auto middle = [&](double Cost::*figure) {
    std::ranges::sort(costs, {}, figure);
    return costs[costs.size() / 2].*figure;
  };
  const double wall_s = middle(&Cost::wall_s);
  const double cpu_s = middle(&Cost::cpu_s);
  fmt::print("  {:<28} {:6.2f} s wall {:6.2f} s CPU {:6.1f} MB\n", label, wall_s, cpu_s,
             middle(&Cost::peak_mb));
}

void expect_events(const std::string& report, int64_t expected) {
  const nlohmann::json json = nlohmann::json::parse(test::contents(report));
  int64_t calls = 0;
  for (const char* table : {"gpu", "api"}) {
    for (const auto& row : json.at(table)) calls += row.at("calls").get<int64_t>();
  }
  if (calls != expected)
    throw Error(fmt::format("The report has {} events, not {}.", calls, expected));
}

// In a process of its own, since a child's peak memory starts at its parent's.
void make_capture(int64_t seconds, const std::string& path) {
  if (std::filesystem::exists(path)) return;
  bench::MxnetTable();  // Throws here, and not in the child, if the table is missing.
  const pid_t pid = fork();
  if (pid == 0) {
    write_capture(seconds, path);
    _exit(0);
  }
  if (int status = 0; waitpid(pid, &status, 0) != pid || status != 0)
    throw Error("Cannot make " + path + ".");
}

void measure_short_runs() {
  constexpr int64_t kRuns = 3000;
  const test::TempDir runs;
  const bench::Minute minute(kEventsPerSecond);
  for (int64_t run = 0; run < kRuns; ++run) {
    CaptureWriter writer(runs / fmt::format("{}.jprof", run));
    minute.begin(writer, "tx2");
    writer.write(minute.at(0));
    writer.write(RunEnd{kSecondNs});
    writer.close();
  }
  fmt::print("{} runs of a second; the page should take at most 5 times the text's time\n", kRuns);
  for (const std::string format : {"text", "json", "html"}) {
    const std::vector<std::string> command = {test::built_path("bin/jetprof"), "report", "--format",
                                              format, runs.path()};
    print_median("jetprof report --format " + format, {measure(command, runs / format)});
  }
  expect_events(runs / "json", kRuns * kEventsPerSecond);
}

void measure_all(const std::string& folder) {
  const std::string jetprof = test::built_path("bin/jetprof");
  const std::string report = folder + "/report.json";
  for (const int64_t seconds : {8640, 86400}) {
    const std::string capture = fmt::format("{}/mxnet-{}s.jprof", folder, seconds);
    make_capture(seconds, capture);
    std::vector<Cost> floor, whole, last;
    for (int round = 0; round < kRounds; ++round) {
      floor.push_back(measure({"cat", capture}, "/dev/null"));
      whole.push_back(measure({jetprof, "report", "--format", "json", capture}, report));
      expect_events(report, seconds * kEventsPerSecond);
      last.push_back(
          measure({jetprof, "report", "--format", "json", "--from", "-10m", capture}, report));
      expect_events(report, int64_t{600} * kEventsPerSecond);
    }
    fmt::print("{:g} hours, {}; medians of {}, counts exact\n", ratio(seconds, 3600),
               format_bytes(static_cast<double>(std::filesystem::file_size(capture))), kRounds);
    print_median("cat (the floor)", floor);
    print_median("jetprof report", whole);
    print_median("jetprof report --from -10m", last);
  }
}

}  // namespace
}  // namespace jetprof

int main(int argc, char** argv) {
  try {
    const jetprof::test::TempDir folder;
    jetprof::measure_all(argc > 1 ? argv[1] : folder.path());
    jetprof::measure_short_runs();
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "report_bench: {}\n", error.what());
    return 1;
  }
}
