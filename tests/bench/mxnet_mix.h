#pragma once

// A simulated load: the rows of nvprof's table of MXNet on a TX2, in their real proportions, with
// log-normal durations fitted to each row's mean and extremes, and 56 sensors at 10 Hz.

#include <cmath>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "aggregate/aggregator.h"
#include "model/error.h"
#include "model/text.h"
#include "support/files.h"

namespace jetprof::bench {

class MxnetMix {
 public:
  explicit MxnetMix(RecordSink& sink) : aggregator_({}, sink) {
    std::istringstream table(test::contents(test::data_path("nvprof/tx2_mxnet.summary.txt")));
    std::vector<double> weights;
    bool api = false;
    for (std::string line; std::getline(table, line);) {
      api = api || line.starts_with("API calls");
      std::istringstream words(line.substr(line.find('%') + 1));
      std::string total, mean, min, max, name;
      double calls = 0;
      if (!(words >> total >> calls >> mean >> min >> max >> std::ws)) continue;
      std::getline(words, name);
      add_row(api, name, calls, {nanoseconds(mean), nanoseconds(min), nanoseconds(max)});
      weights.push_back(calls);
    }
    if (rows_.empty()) throw Error("The MXNet table is missing: set JETPROF_TEST_DATA.");
    pick_ = {weights.begin(), weights.end()};
    for (int i = 0; i < 56; ++i) sensors_.push_back({"sensor" + std::to_string(i), "mW"});
  }

  // Writes one Summary.
  void play_second(int64_t events) {
    for (int64_t i = 0; i < events; ++i) {
      MixRow& row = rows_[pick_(random_)];
      const auto duration_ns =
          static_cast<int64_t>(std::clamp(row.duration(random_), row.min, row.max));
      const int64_t start_ns = std::max<int64_t>(now_ns_ + i * kSecondNs / events - duration_ns, 0);
      if (row.kind == NameKind::kApi) {
        aggregator_.add(ApiEvent{start_ns, duration_ns, 1, row.name, 1}, {});
        continue;
      }
      GpuEvent event{start_ns, duration_ns, 1, row.name, 0, 7, 1, row.kind};
      if (row.kind == NameKind::kKernel) event.shape = {64, 1, 1, 256, 1, 1, 40, row.name * 64, 0};
      if (row.kind != NameKind::kKernel) event.bytes = 4 * static_cast<uint64_t>(duration_ns);
      aggregator_.add(event, OpenRanges());
    }
    for (int tenth = 0; tenth < 10; ++tenth) sample(now_ns_ + tenth * kSecondNs / 10);
    now_ns_ += kSecondNs;
    aggregator_.sweep_gpu_until(now_ns_);
    aggregator_.close_windows({now_ns_, now_ns_, {}, {}, OwnCost{now_ns_ / 200, 1 << 23, 1 << 20}});
  }

 private:
  struct Figures {
    double mean, min, max;
  };
  struct MixRow {
    NameKind kind;
    NameId name;
    double min, max;
    std::lognormal_distribution<double> duration;
  };

  static double nanoseconds(const std::string& text) {
    return static_cast<double>(parse_duration_ns(text).value_or(1));
  }

  void add_row(bool api, const std::string& name, double calls, const Figures& figures) {
    const NameKind kind = api                                ? NameKind::kApi
                          : name.starts_with("[CUDA memcpy") ? NameKind::kMemcpy
                          : name == kMemsetName              ? NameKind::kMemset
                                                             : NameKind::kKernel;
    // The extremes of n normal values lie about sqrt(2 ln n) deviations from their mean.
    const double sigma = std::max(
        std::log(figures.max / figures.min) / (2 * std::sqrt(2 * std::log(calls + 1))), 0.001);
    rows_.push_back(
        {kind, aggregator_.name(kind, name), figures.min, figures.max,
         std::lognormal_distribution(std::log(figures.mean) - sigma * sigma / 2, sigma)});
  }

  // A quarter each: steady clocks, noisy power, temperatures, and loads that are fractions.
  void sample(int64_t time_ns) {
    Sample readings{time_ns + static_cast<int64_t>(random_() % 100'000)};
    for (uint32_t i = 0; i < sensors_.size(); ++i) {
      const auto noise = static_cast<double>(random_() % 1000);
      const double values[] = {1300, 4000 + noise, (45'000 + noise) / 1000, noise / 11};
      readings.readings.push_back({i, values[i % 4]});
    }
    aggregator_.add(readings, sensors_);
  }

  Aggregator aggregator_;
  std::vector<MixRow> rows_;
  std::vector<SensorInfo> sensors_;
  std::discrete_distribution<size_t> pick_;
  std::mt19937_64 random_{1};
  int64_t now_ns_ = 0;
};

}  // namespace jetprof::bench
