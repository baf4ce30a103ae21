// `jetprof report` on 2.4 and on 24 hours of the TX2 MXNet table's mix, beside reading the bytes.
//
//   report_bench [FOLDER]   The two captures take 0.5 GB. They are kept, and used again, in FOLDER.
//
// The captures are simulated: 30,000 events a second in the table's proportions, with log-normal
// durations fitted to each row, and 60 sensors at 10 Hz. A minute of that goes through the
// aggregator and is then repeated.

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <random>

#include "aggregate/aggregator.h"
#include "analysis/quantities.h"
#include "capture/capture_file.h"
#include "formats/profile_loader.h"
#include "model/error.h"
#include "os/clock.h"
#include "support/files.h"
#include "support/record_log.h"

namespace jetprof {
namespace {

constexpr int64_t kLoopSeconds = 60;
constexpr int kEventsPerSecond = 30'000;
constexpr int kRounds = 5;

test::RecordLog one_minute(const Profile& table) {
  struct Kind {
    NameId name;
    NameKind kind;
    std::lognormal_distribution<double> duration_ns;
  };
  test::RecordLog log;
  Aggregator aggregator({}, log);
  std::vector<Kind> kinds;
  std::vector<double> weights;
  for (const auto* rows : {&table.gpu, &table.api}) {
    for (const ProfileRow& row : *rows) {
      // The row's minimum and maximum are taken as three deviations to each side.
      const double sigma =
          std::max(0.01, std::log(ratio(row.totals.max_ns, row.totals.min_ns)) / 6);
      const double mu = std::log(ratio(row.totals.total_ns, row.totals.calls)) - sigma * sigma / 2;
      kinds.push_back({aggregator.name(row.name.kind, row.name.text), row.name.kind,
                       std::lognormal_distribution(mu, sigma)});
      weights.push_back(static_cast<double>(row.totals.calls));
    }
  }
  std::vector<SensorInfo> sensors = {{"power.total", "mW"}, {"ram.used", "MB"}};
  while (sensors.size() < 60) sensors.push_back({fmt::format("temp.zone{}", sensors.size()), "°C"});

  std::mt19937_64 random(1);
  std::discrete_distribution<size_t> pick(weights.begin(), weights.end());
  for (int64_t second = 0; second < kLoopSeconds; ++second) {
    for (int i = 0; i < kEventsPerSecond; ++i) {
      Kind& kind = kinds[pick(random)];
      // Each event stays within its second, so that the minute can be repeated.
      const auto duration_ns =
          std::min<int64_t>(std::llround(kind.duration_ns(random)), kSecondNs / 2);
      const int64_t start_ns = second * kSecondNs + i * (kSecondNs / 2 / kEventsPerSecond);
      if (kind.kind == NameKind::kApi) {
        aggregator.add(ApiEvent{start_ns, duration_ns, 1, kind.name}, {});
      } else {
        aggregator.add(GpuEvent{.start_ns = start_ns,
                                .duration_ns = duration_ns,
                                .process = 1,
                                .name = kind.name,
                                .kind = kind.kind,
                                .shape = {1, 1, 1, 128, 1, 1, 32}},
                       OpenRanges());
      }
    }
    for (int64_t tenth = 0; tenth < 10; ++tenth) {
      Sample sample{second * kSecondNs + tenth * kSecondNs / 10};
      for (uint32_t i = 0; i < sensors.size(); ++i)
        sample.readings.push_back({i, static_cast<double>(40 + random() % 8)});
      aggregator.add(sample, sensors);
    }
    aggregator.sweep_gpu_until((second + 1) * kSecondNs);
    aggregator.close_windows({.time_ns = (second + 1) * kSecondNs});
  }
  return log;
}

void write_capture(const test::RecordLog& minute, int64_t seconds, const std::string& path) {
  CaptureWriter writer(path + ".new");
  writer.write(RunInfo{.id = "simulated", .source = "daemon", .collect = CollectLevel::kApi});
  writer.write(ProcessInfo{.id = 1, .name = "mxnet", .gpu_status = GpuStatus::kTracing});
  for (const NameList& names : minute.all<NameList>()) writer.write(names);
  std::vector<Record> summaries;
  for (const Summary& summary : minute.all<Summary>()) summaries.emplace_back(summary);
  for (int64_t second = 0; second < seconds; ++second) {
    Record& record = summaries.at(second % kLoopSeconds);
    writer.write(record);
    Summary& summary = std::get<Summary>(record);
    summary.time_ns += kLoopSeconds * kSecondNs;
    for (Window& window : summary.windows) window.start_ns += kLoopSeconds * kSecondNs;
    if (second + 1 == seconds) writer.write(RunEnd{seconds * kSecondNs});
  }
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
  const std::vector<InputRun> table =
      find_sources({test::data_path("nvprof/tx2_mxnet.summary.txt")});
  const Profile profile = load_profile(table, {}, {});
  const pid_t pid = fork();
  if (pid == 0) {
    write_capture(one_minute(profile), seconds, path);
    _exit(0);
  }
  if (int status = 0; waitpid(pid, &status, 0) != pid || status != 0)
    throw Error("Cannot make " + path + ".");
}

void bench(const std::string& folder) {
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
    jetprof::bench(argc > 1 ? argv[1] : folder.path());
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "report_bench: {}\n", error.what());
    return 1;
  }
}
