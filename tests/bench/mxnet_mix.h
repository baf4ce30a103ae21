#pragma once

// A simulated load: events drawn from the MXNet table, and 56 sensors at 10 Hz.

#include "aggregate/aggregator.h"
#include "bench/mxnet_table.h"
#include "support/record_log.h"

namespace jetprof::bench {

class MxnetMix {
 public:
  explicit MxnetMix(RecordSink& sink) : aggregator_({}, sink) {
    for (const MxnetTable::Row& row : table_.rows) {
      names_.push_back(aggregator_.name(row.kind, row.name));
    }
    for (int i = 0; i < 14; ++i) {
      const std::string n = std::to_string(i);
      sensors_.insert(sensors_.end(), {{"cpu" + n + ".clock", "MHz"},
                                       {i == 0 ? "power.total" : "power.RAIL" + n, "mW"},
                                       {"temp.zone" + n, "°C"},
                                       {"cpu" + n + ".load", "%"}});
    }
  }

  // Writes one Summary.
  void play_second(int64_t events) {
    for (int64_t i = 0; i < events; ++i) {
      const size_t index = table_.pick(random_);
      MxnetTable::Row& row = table_.rows[index];
      const NameId name = names_[index];
      const int64_t duration_ns = row.draw_ns(random_);
      const int64_t start_ns = std::max<int64_t>(now_ns_ + i * kSecondNs / events - duration_ns, 0);
      if (row.kind == NameKind::kApi) {
        aggregator_.add(ApiEvent{start_ns, duration_ns, 1, name, 1}, {});
        continue;
      }
      GpuEvent event{start_ns, duration_ns, 1, name, 0, 7, 1, row.kind};
      if (row.kind == NameKind::kKernel) event.shape = {64, 1, 1, 256, 1, 1, 40, name * 64, 0};
      if (row.kind != NameKind::kKernel) event.bytes = 4 * static_cast<uint64_t>(duration_ns);
      aggregator_.add(event, OpenRanges());
    }
    for (int tenth = 0; tenth < 10; ++tenth) sample(now_ns_ + tenth * kSecondNs / 10);
    now_ns_ += kSecondNs;
    aggregator_.sweep_gpu_until(now_ns_);
    aggregator_.close_windows({now_ns_, now_ns_, {}, {}, OwnCost{now_ns_ / 200, 1 << 23, 1 << 20}});
  }

 private:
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
  MxnetTable table_;
  std::vector<NameId> names_;
  std::vector<SensorInfo> sensors_;
  std::mt19937_64 random_{1};
  int64_t now_ns_ = 0;
};

inline RunInfo run_of(const std::string& device) { return {.id = "run", .device = {device}}; }

// A minute of the mix, which can be played for any length of time.
class Minute {
 public:
  explicit Minute(int64_t events_per_s) {
    test::RecordLog log;
    MxnetMix mix(log);
    for (int second = 0; second < 60; ++second) mix.play_second(events_per_s);
    names_ = log.all<NameList>();
    summaries_ = log.all<Summary>();
  }

  void begin(RecordSink& sink, const std::string& device) const {
    sink.write(run_of(device));
    for (const NameList& names : names_) sink.write(names);
  }

  Summary at(int64_t second) const {
    Summary summary = summaries_[static_cast<size_t>(second) % summaries_.size()];
    const int64_t shift_ns = (second + 1) * kSecondNs - summary.time_ns;
    summary.gpu_watermark_ns = summary.time_ns += shift_ns;
    for (Window& window : summary.windows) window.start_ns += shift_ns;
    return summary;
  }

 private:
  std::vector<NameList> names_;
  std::vector<Summary> summaries_;
};

}  // namespace jetprof::bench
