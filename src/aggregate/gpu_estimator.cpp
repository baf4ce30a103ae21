#include "aggregate/gpu_estimator.h"

#include <cmath>
#include <utility>

namespace jetprof {
namespace {

constexpr size_t kMostCells = 16384;
constexpr size_t kMostOpenWindows = 64;
constexpr size_t kMostWaitingCells = 1024;
constexpr size_t kMostHistories = 8192;
constexpr size_t kMostUnclaimedSamples = 65536;
constexpr int64_t kLongestWaitNs = 10 * kSecondNs;
constexpr int64_t kIdleHistoryNs = 30 * kSecondNs;
// A few samples can agree by chance. They are taken to scatter as if one more lay this far off.
constexpr double kAssumedScatter = 0.2;
// Events keep a kernel from starting while the one before it drains, and such.
constexpr double kBiasShare = 0.01;
// Another site of the same kernel may work on another size altogether.
constexpr double kOtherSitesBiasShare = 1;

}  // namespace

void GpuEstimator::History::add(const Sample& sample) {
  if (!latest.empty() && sample.work.is_poor != latest.front().work.is_poor) {
    if (sample.work.is_poor) return;
    latest.clear();
  }
  if (latest.size() == kLatestSamples) latest.erase(latest.begin());
  latest.push_back(sample);
}

GpuEstimator::Cell& GpuEstimator::cell_of(uint64_t site, const Launch& launch, OpenRanges ranges) {
  if (last_ == nullptr || launch.time_ns < last_->from_ns || launch.time_ns >= last_end_ns_) {
    if (windows_.size() >= kMostOpenWindows) flush_first_window();
    last_end_ns_ = aggregator_.window_end_ns(launch.time_ns);
    last_ = &windows_[last_end_ns_];
    last_->from_ns = std::min(last_->from_ns, launch.time_ns);
  }
  const uint64_t key = (site + launch.name) | uint64_t{1} << 63;
  if (Cell* cell = last_->cells.find(key)) [[likely]] {
    return *cell;
  }
  if (last_->cells.size() >= kMostCells) {
    while (windows_.contains(last_end_ns_)) flush_first_window();
    return cell_of(site, launch, ranges);
  }
  aggregator_.hold(launch.name);
  for (const NameId range : ranges) aggregator_.hold(range);
  Cell cell{site, {launch}, {ranges.begin(), ranges.end()}};
  cell.sums.bytes = 0;
  return last_->cells.insert(key, std::move(cell));
}

void GpuEstimator::add_launch(uint64_t site, const Launch& launch, OpenRanges ranges) {
  LaunchSums& sums = cell_of(site, launch, ranges).sums;
  ++sums.calls;
  sums.bytes += launch.bytes;
}

void GpuEstimator::add_shed(int64_t time_ns, NameId name, NameKind kind, uint64_t calls) {
  Cell& cell = cell_of(0, {.time_ns = time_ns, .name = name, .kind = kind}, {});
  cell.is_shed = true;
  cell.sums.calls += calls;
}

GpuEstimator::History* GpuEstimator::history_of(uint64_t key, int64_t time_ns) {
  if (histories_.size() >= kMostHistories && !histories_.contains(key)) return nullptr;
  History& history = histories_[key];
  history.used_ns = time_ns;
  return &history;
}

double GpuEstimator::add_sample(uint64_t site, int64_t time_ns, NameId name,
                                const TimedWork& work) {
  const Sample sample{time_ns, work, 1};
  if (History* of_name = history_of(name, time_ns)) of_name->add(sample);
  History* history = history_of(site, time_ns);
  if (history == nullptr || history->unclaimed.size() >= kMostUnclaimedSamples) return 0;
  const std::vector<Sample>& earlier =
      history->unclaimed.empty() ? history->latest : history->unclaimed;
  const double excess_ns =
      work.duration_ns - (earlier.empty() ? 0 : earlier.back().work.duration_ns);
  history->unclaimed.push_back(sample);
  return work.is_poor ? 0 : excess_ns;
}

// False if it is to wait for a sample.
bool GpuEstimator::estimate(Cell& cell, int64_t end_ns, bool is_last_chance) {
  LaunchSums& sums = cell.sums;
  const auto find = [&](uint64_t key) {
    const auto found = histories_.find(key);
    if (found != histories_.end()) found->second.used_ns = std::max(found->second.used_ns, end_ns);
    return found == histories_.end() ? nullptr : &found->second;
  };
  std::vector<Sample> own;
  History* history = cell.is_shed ? nullptr : find(cell.site);
  if (history != nullptr) {
    std::vector<Sample> later;
    for (const Sample& sample : history->unclaimed) {
      (sample.time_ns < end_ns ? own : later).push_back(sample);
    }
    history->unclaimed = std::move(later);
    for (const Sample& sample : own) history->add(sample);
    const auto is_poor = [](const Sample& sample) { return sample.work.is_poor; };
    if (!history->latest.empty() && !is_poor(history->latest.front())) std::erase_if(own, is_poor);
    if (own.size() > sums.calls) own.resize(sums.calls);
    if (history->latest.empty() && !history->unclaimed.empty()) history->add(history->unclaimed[0]);
  }
  const bool has_own_samples = history != nullptr && !history->latest.empty();
  if (!has_own_samples) history = find(sums.name);

  Estimate estimate{.timed_calls = own.size()};
  const auto count = [&](double duration_ns, uint64_t calls) {
    if (calls == 0) return;
    const int64_t ns = std::llround(duration_ns);
    estimate.totals.merge(
        {calls, static_cast<int64_t>(std::min(duration_ns * static_cast<double>(calls), 1e18)), ns,
         ns});
    estimate.histogram.add_to_bucket(Histogram::bucket_of(ns), calls);
  };
  for (const Sample& sample : own) {
    count(sample.work.duration_ns, 1);
    estimate.bias_ns += sample.work.doubt_ns;
  }
  const uint64_t rest = sums.calls - own.size();
  if (rest != 0 && (history == nullptr || history->latest.empty())) {
    if (!is_last_chance) return false;
  } else if (rest != 0) {
    std::vector<Sample>& models = own.size() > kLatestSamples ? own : history->latest;
    const auto n = static_cast<double>(models.size());
    const double share = static_cast<double>(rest) / n;
    double mean_ns = 0;
    for (const Sample& sample : models) mean_ns += sample.work.duration_ns / n;
    double variance = std::pow(kAssumedScatter * mean_ns, 2);
    // The launches that were not timed scatter too.
    auto squared_weights = static_cast<double>(rest);
    for (Sample& sample : models) {
      variance += std::pow(sample.work.duration_ns - mean_ns, 2);
      squared_weights += share * (2 * (sample.weight - 1) + share);
      sample.weight += share;
      estimate.bias_ns += share * sample.work.doubt_ns;
      count(sample.work.duration_ns, rest / models.size());
    }
    count(mean_ns, rest % models.size());
    estimate.variance_ns2 = variance / n * squared_weights;
    if (!has_own_samples) estimate.bias_ns += kOtherSitesBiasShare * mean_ns * share * n;
  }
  estimate.bias_ns += kBiasShare * static_cast<double>(estimate.totals.total_ns);

  aggregator_.add(process_, sums, estimate,
                  cell.is_shed ? std::nullopt : std::optional<OpenRanges>(cell.ranges));
  aggregator_.release(sums.name);
  for (const NameId range : cell.ranges) aggregator_.release(range);
  return true;
}

void GpuEstimator::flush_first_window() {
  auto window = windows_.extract(windows_.begin());
  last_ = nullptr;
  for (Cell& cell : std::move(window.mapped().cells).take()) {
    if (!estimate(cell, window.key(), waiting_.size() >= kMostWaitingCells)) {
      waiting_.emplace_back(window.key(), std::move(cell));
    }
  }
}

int64_t GpuEstimator::flush(int64_t watermark_ns) {
  last_ = nullptr;  // Its window may have been cut short.
  while (!windows_.empty() && windows_.begin()->first <= watermark_ns) flush_first_window();
  if (watermark_ns >= next_sweep_ns_) {
    next_sweep_ns_ = std::min(watermark_ns, INT64_MAX - kSecondNs) + kSecondNs;
    for (auto& [end_ns, cell] : std::exchange(waiting_, {})) {
      if (estimate(cell, end_ns, watermark_ns - end_ns > kLongestWaitNs)) continue;
      waiting_.emplace_back(end_ns, std::move(cell));
    }
    const int64_t kept_from_ns = watermark_ns - kIdleHistoryNs;
    const bool is_crowded = histories_.size() > kMostHistories / 2;
    for (auto each = histories_.begin(); each != histories_.end();) {
      History& history = each->second;
      // Its launch was shed, or its window is a long one. It may still stand for others.
      const auto is_old = [&](const Sample& sample) { return sample.time_ns < kept_from_ns; };
      for (const Sample& sample : history.unclaimed) {
        if (is_old(sample)) history.add(sample);
      }
      std::erase_if(history.unclaimed, is_old);
      each = is_crowded && history.used_ns < kept_from_ns ? histories_.erase(each) : ++each;
    }
  }
  return windows_.empty() ? watermark_ns : std::min(watermark_ns, windows_.begin()->second.from_ns);
}

}  // namespace jetprof
