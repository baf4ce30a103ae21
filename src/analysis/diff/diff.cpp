#include "analysis/diff/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "analysis/coverage.h"
#include "analysis/diff/diff_caveats.h"
#include "analysis/diff/row_pairs.h"
#include "analysis/frame_work.h"
#include "analysis/frames.h"
#include "analysis/sampling.h"
#include "analysis/statistics.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

// Like runs differ by this much even when each is steady in itself.
constexpr double kLeastNoise = 0.02;
constexpr double kCallsTolerance = 0.1;
constexpr double kOutsideNoise = 0.1;  // Start-up varies more than frames do.

// `error` is the standard error of b / a.
Change change_of(double a, double b, std::optional<double> error) {
  Change change{a, b};
  if (error) change.noise = std::max(kLeastNoise, 2 * *error);
  if (a > 0) change.share = b / a - 1;
  const bool same =
      change.share ? std::abs(*change.share) <= change.noise.value_or(kLeastNoise) : b == 0;
  change.verdict = same ? Verdict::kSame : b > a ? Verdict::kIncrease : Verdict::kDecrease;
  return change;
}

// Adds the error of the sides' estimates to the noise.
Change allowing_for(Change change, Doubt a, Doubt b) {
  if ((a | b).trust > Trust::kEstimated) {
    if (a.trust == Trust::kUnknown) change.a.reset();
    if (b.trust == Trust::kUnknown) change.b.reset();
    return {change.a, change.b};
  }
  if (!change.share || (a | b).trust == Trust::kExact) return change;
  change.noise = change.noise.value_or(kLeastNoise) + a.error_share + b.error_share;
  if (std::abs(*change.share) <= *change.noise) change.verdict = Verdict::kSame;
  return change;
}

void allow_for_estimates(std::vector<RowChange>& changes, const std::vector<ProfileRow>& a,
                         const std::vector<ProfileRow>& b) {
  std::unordered_map<Name, std::pair<Doubt, Doubt>, NameHash> doubts;
  for (const auto* side : {&a, &b}) {
    for (const ProfileRow& row : *side) {
      if (!timed_calls(row.metrics)) continue;
      (side == &a ? doubts[row.name].first : doubts[row.name].second) = sampling_doubt(row);
    }
  }
  for (RowChange& change : changes) {
    const auto found = doubts.find(change.name);
    if (found == doubts.end()) continue;
    static_cast<Change&>(change) = allowing_for(change, found->second.first, found->second.second);
  }
}

// Whether the totals stand for the same amount of work. Kernels that one side adds to an otherwise
// equal run are a change to report, not a reason to refuse.
bool like_amounts(const std::vector<RowPair>& pairs) {
  std::array<double, 2> all{};
  std::array<double, 2> shared{};
  for (const RowPair& pair : pairs) {
    const std::array calls = {static_cast<double>(pair.a.totals.calls),
                              static_cast<double>(pair.b.totals.calls)};
    for (size_t side = 0; side < 2; ++side) {
      all[side] += calls[side];
      if (nearly_equal(calls[0], calls[1], kLeastNoise)) shared[side] += calls[side];
    }
  }
  return nearly_equal(all[0], all[1], kCallsTolerance) || shared[0] >= all[0] / 2 ||
         shared[1] >= all[1] / 2;
}

// The ranges of both sides, with the GPU time launched inside them in place of their own.
std::vector<RowPair> gpu_inside(const std::vector<RowPair>& ranges) {
  const auto timing = [](uint64_t calls, int64_t gpu_ns) { return Timing{{calls, gpu_ns}}; };
  std::vector<RowPair> pairs;
  for (const RowPair& range : ranges) {
    const uint64_t calls_a = range.a.totals.calls;
    const uint64_t calls_b = range.b.totals.calls;
    if (calls_a == 0 || calls_b == 0 || (range.gpu_a_ns == 0 && range.gpu_b_ns == 0)) continue;
    pairs.push_back({range.row, timing(calls_a, range.gpu_a_ns), timing(calls_b, range.gpu_b_ns)});
  }
  return pairs;
}

bool has_gpu_by_range(const Profile& profile) {
  return profile.loss.shed == 0 && range_gpu_doubt(profile).trust != Trust::kUnknown;
}

class Comparison {
 public:
  Comparison(const Profile& a, const Profile& b, const DiffOptions& options)
      : a_(a), b_(b), frames_a_(frame_cost(a)), frames_b_(frame_cost(b)) {
    const bool loosely = a.run.source == kNvprofTableSource || b.run.source == kNvprofTableSource;
    const bool own = !options.iterations && can_tell_work_of_frames();
    const FrameWork own_a = own ? work_of_frames(a) : FrameWork();
    const FrameWork own_b = own ? work_of_frames(b) : FrameWork();
    const std::vector<RowPair> gpu =
        pair_rows(own ? own_a.gpu : a.gpu, own ? own_b.gpu : b.gpu, loosely);
    const std::vector<RowPair> ranges =
        pair_rows(own ? own_a.ranges : a.ranges, own ? own_b.ranges : b.ranges, false);
    const std::vector<RowPair> api =
        pair_rows(own ? own_a.api : a.api, own ? own_b.api : b.api, false);
    diff_.a = {options.label_a, a.run, a.span, a.gpu_totals().calls};
    diff_.b = {options.label_b, b.run, b.span, b.gpu_totals().calls};
    const bool both_gpu = !a.gpu.empty() && !b.gpu.empty();
    choose_basis(options, both_gpu ? gpu : ranges, both_gpu ? "GPU operations" : "ranges");

    const bool gpu_whole = !lacks_gpu_work(a, diff_.basis) && !lacks_gpu_work(b, diff_.basis);
    add_time_measures();
    if (!gpu_whole) {
      add("gpu_time", "GPU time", "ns", {});
    } else if (both_gpu) {
      add_gpu_time(gpu, own);
    }
    if (!a.api.empty() && !b.api.empty()) add_sum("api_time", "API time", api);
    add_energy_measures();
    if (gpu_whole && own_a.names_all_gpu_work && own_b.names_all_gpu_work)
      diff_.gpu = changes_of(gpu);
    // trtexec gives a layer's time on the GPU, and a program's range its time on the CPU.
    if ((a.run.source == kTrtexecSource) == (b.run.source == kTrtexecSource))
      diff_.ranges = changes_of(ranges);
    if (both_gpu && gpu_whole && has_gpu_by_range(a) && has_gpu_by_range(b))
      diff_.range_gpu = changes_of(gpu_inside(ranges), kErrorOfOneCall);
    diff_.api = changes_of(api);
    allow_for_estimates(diff_.gpu, a.gpu, b.gpu);
    allow_for_estimates(diff_.range_gpu, a.ranges, b.ranges);
    allow_for_estimates(diff_.api, a.api, b.api);
    for (Measure& measure : diff_.measures) {
      if (!measure.key.starts_with("gpu_")) continue;
      const bool of_frames = measure.key == "gpu_time" && diff_.basis == DiffBasis::kFrame &&
                             !diff_.gpu_time_exceeds_frames;
      static_cast<Change&>(measure) =
          of_frames ? allowing_for(measure, frame_sampling_doubt(a), frame_sampling_doubt(b))
                    : allowing_for(measure, sampling_doubt(a), sampling_doubt(b));
    }
    withdraw_miscounted(a);
    withdraw_miscounted(b);
    for (std::string& sentence : diff_caveats(a, b, diff_.basis)) warn(std::move(sentence));
  }

  Diff take() { return std::move(diff_); }

 private:
  bool can_tell_work_of_frames() const {
    const auto can_tell = [](const Profile& profile, const std::optional<FrameCost>& frames) {
      return frames && frames->is_range && profile.loss.shed == 0 &&
             (profile.gpu.empty() || profile.frame->gpu_ns > 0);
    };
    return can_tell(a_, frames_a_) && can_tell(b_, frames_b_);
  }

  void choose_basis(const DiffOptions& options, const std::vector<RowPair>& work,
                    std::string_view noun) {
    if (options.iterations) {
      diff_.basis = DiffBasis::kIteration;
      std::tie(diff_.a.divisor, diff_.b.divisor) = *options.iterations;
    } else if (frames_a_ && frames_b_) {
      diff_.basis = DiffBasis::kFrame;
      diff_.a.divisor = static_cast<double>(frames_a_->count);
      diff_.b.divisor = static_cast<double>(frames_b_->count);
    } else if (!like_amounts(work)) {
      diff_.basis = DiffBasis::kCall;
      RowPair sum;
      for (const RowPair& pair : work) {
        sum.a.totals.merge(pair.a.totals);
        sum.b.totals.merge(pair.b.totals);
      }
      warn(fmt::format(
          "The call counts differ too much for the totals to be compared ({} and {} {}), so "
          "rows are compared per call. --frame NAME or --iterations A,B gives a common basis.",
          format_count(sum.a.totals.calls), format_count(sum.b.totals.calls), noun));
    }
  }

  // Leaves out what is divided by a count of frames that is too low.
  void withdraw_miscounted(const Profile& profile) {
    if (diff_.basis != DiffBasis::kFrame) return;
    const auto withdraw = [&](std::string_view key) {
      std::erase_if(diff_.measures, [&](const Measure& measure) { return measure.key == key; });
    };
    if (!profile.pauses.spans.empty()) withdraw("wall_time");
    if (!is_gpu(profile.frame->name->kind) || gpu_work_doubt(profile).trust != Trust::kAtLeast)
      return;
    withdraw("wall_time");
    withdraw("api_time");
    diff_.ranges.clear();
    diff_.api.clear();
    // These two leave out the time with missing work, but dropped records have no time.
    if (profile.loss.dropped == 0) return;
    withdraw("frame_period");
    withdraw("energy");
  }

  void warn(std::string sentence) { diff_.warnings.push_back(std::move(sentence)); }

  void add(std::string_view key, std::string title, std::string_view unit, const Change& change) {
    diff_.measures.push_back({change, key, std::move(title), unit});
  }

  // A figure of the whole run, brought to the diff's basis.
  void add_whole(std::string_view key, std::string title, std::string_view unit, double a, double b,
                 std::optional<double> error) {
    Change change = change_of(a / diff_.a.divisor, b / diff_.b.divisor, error);
    if (diff_.basis == DiffBasis::kCall) change = {a, b};
    add(key, std::move(title), unit, change);
  }

  struct Sums {
    double a_ns = 0, b_ns = 0;
    std::optional<double> error;
  };

  static Sums sums_of(const std::vector<RowPair>& pairs) {
    double a_ns = 0;
    double b_ns = 0;
    std::optional<double> variance;
    for (const RowPair& pair : pairs) {
      const auto row_ns = static_cast<double>(pair.a.totals.total_ns);
      a_ns += row_ns;
      b_ns += static_cast<double>(pair.b.totals.total_ns);
      if (const auto error = ratio_error(pair.a, pair.b))
        variance = variance.value_or(0) + std::pow(*error * row_ns, 2);
    }
    return {a_ns, b_ns, variance ? std::optional(ratio(std::sqrt(*variance), a_ns)) : std::nullopt};
  }

  void add_sum(std::string_view key, std::string title, const std::vector<RowPair>& pairs) {
    const Sums sums = sums_of(pairs);
    add_whole(key, std::move(title), "ns", sums.a_ns, sums.b_ns, sums.error);
  }

  // `own`: the rows hold only the work of frames.
  void add_gpu_time(const std::vector<RowPair>& gpu, bool own) {
    if (diff_.basis != DiffBasis::kFrame) return add_sum("gpu_time", "GPU time", gpu);
    const auto is_whole = [](const Profile& profile, const FrameCost& frames) {
      return frames.gpu_ns > 0 && frame_gpu_doubt(profile).trust != Trust::kAtLeast;
    };
    if (!is_whole(a_, *frames_a_) || !is_whole(b_, *frames_b_)) {
      diff_.gpu_time_exceeds_frames = true;
      warn(
          "GPU time counts the work outside frames too, because a side shed events or its frames "
          "launched no GPU work.");
      return add_sum("gpu_time", "GPU time", gpu);
    }
    std::optional<double> error = sums_of(gpu).error;
    if (error) error = std::hypot(*error, frames_a_->gpu_edge_error, frames_b_->gpu_edge_error);
    add("gpu_time", "GPU time", "ns", change_of(*frames_a_->gpu_ns, *frames_b_->gpu_ns, error));
    if (own) add_gpu_outside_frames();
  }

  // Start-up is the same for any number of frames, and work between frames grows with them. So it
  // has changed only if it has both in total and per frame.
  void add_gpu_outside_frames() {
    const auto outside_ns = [](const Profile& profile) {
      return std::max(0.0, static_cast<double>(profile.gpu_totals().total_ns) -
                               static_cast<double>(profile.frame->gpu_ns));
    };
    const double a = outside_ns(a_);
    const double b = outside_ns(b_);
    if (a == 0 && b == 0) return;
    Change change = change_of(a, b, kOutsideNoise / 2);
    const Change per_frame = change_of(a / diff_.a.divisor, b / diff_.b.divisor, kOutsideNoise / 2);
    const bool matters = std::abs(b - a) > kLeastNoise * static_cast<double>(b_.frame->gpu_ns);
    if (change.verdict != per_frame.verdict || !matters) change.verdict = Verdict::kSame;
    add("gpu_outside_frames", "GPU time outside frames, in total", "ns", change);
    if (change.verdict != Verdict::kIncrease) return;
    warn(fmt::format("GPU time outside frames grew from {} to {}. No figure per frame counts it.",
                     format_duration(a), format_duration(b)));
  }

  void add_time_measures() {
    if (a_.span.duration_ns() > 0 && b_.span.duration_ns() > 0) {
      add_whole("wall_time", "Wall time", "ns", static_cast<double>(a_.span.duration_ns()),
                static_cast<double>(b_.span.duration_ns()), std::nullopt);
      // It holds start-up, which weighs more on fewer frames.
      Change& change = diff_.measures.back();
      if (diff_.basis == DiffBasis::kFrame &&
          !nearly_equal(diff_.a.divisor, diff_.b.divisor, kCallsTolerance)) {
        change = {change.a, change.b};
      }
    }
    if (!frames_a_ || !frames_b_) return;
    const FrameProfile& a = *a_.frame;
    const FrameProfile& b = *b_.frame;
    if (frames_a_->rate_hz && frames_b_->rate_hz) {
      // Counted in whole windows, a rate may be off by a frame.
      const double error =
          ratio_error(a.periods, b.periods)
              .value_or(std::hypot(ratio(0.5, frames_a_->count), ratio(0.5, frames_b_->count)));
      add("frame_period", "Frame period", "ns",
          change_of(1e9 / *frames_a_->rate_hz, 1e9 / *frames_b_->rate_hz, error));
    }
    if (!frames_a_->is_range || !frames_b_->is_range) return;
    const bool by_latency = &judged_timing(a) == &a.latencies && &judged_timing(b) == &b.latencies;
    const Timing& before = by_latency ? a.latencies : a;
    const Timing& after = by_latency ? b.latencies : b;
    add("frame_time", "Frame time", "ns",
        change_of(mean_ns(before.totals), mean_ns(after.totals), ratio_error(before, after)));
    add_p99(before, after);
  }

  void add_p99(const Timing& a, const Timing& b) {
    const auto a_ns = static_cast<double>(a.percentile_ns(0.99).value_or(0));
    const auto b_ns = static_cast<double>(b.percentile_ns(0.99).value_or(0));
    if (a.partial() || b.partial() || a_ns == 0 || b_ns == 0) return;
    const double error = std::hypot(percentile_error_ns(a, 0.99), percentile_error_ns(b, 0.99));
    add("frame_p99", "Frame p99", "ns",
        change_of(a_ns, b_ns, std::max(error / a_ns, kPercentileNoise / 2)));
  }

  void add_energy_measures() {
    const SensorSummary* a = a_.sensor(a_.energy_source());
    const SensorSummary* b = b_.sensor(b_.energy_source());
    if (a == nullptr || b == nullptr) return;
    if (a_.energy_source() != b_.energy_source()) {
      return warn("Energy is not compared: one side has a module's, the other a graphics card's.");
    }
    if (a_.energy_source() == Sensor::kCardPower) warn("Energy is the graphics card's alone.");
    if (diff_.basis != DiffBasis::kFrame) {
      const double read_a = ratio(a->covered_ns, a_.span.duration_ns());
      const double read_b = ratio(b->covered_ns, b_.span.duration_ns());
      if (std::min(a->covered_ns, b->covered_ns) >= kShortestEnergyNs &&
          std::min(read_a, read_b) > 0.9) {
        // A gap in one side's readings lowers its sum, which is no change in the energy used.
        const double uneven = std::abs(read_b / read_a - 1);
        add_whole("energy", "Energy", "mJ", a->integral_value_s, b->integral_value_s,
                  uneven > kLeastNoise / 2 ? std::optional(uneven) : std::nullopt);
      }
    } else if (frames_a_->energy && frames_b_->energy) {
      const FrameEnergy& before = *frames_a_->energy;
      const FrameEnergy& after = *frames_b_->energy;
      add("energy", "Energy", "mJ",
          change_of(before.mj_per_frame, after.mj_per_frame,
                    ratio(std::hypot(before.scatter_mj, after.scatter_mj), before.mj_per_frame)));
    } else {
      warn("Energy is not compared. " +
           (frames_a_->energy ? frames_b_ : frames_a_)->energy_refusal);
    }
    add("power", "Mean power", "mW", change_of(a->mean(), b->mean(), std::nullopt));
  }

  // `assumed_error` is that of one call, for rows without a histogram.
  std::vector<RowChange> changes_of(const std::vector<RowPair>& pairs,
                                    std::optional<double> assumed_error = {}) const {
    const bool per_call = diff_.basis == DiffBasis::kCall;
    const auto figure = [&](const Totals& totals, const DiffSide& side) {
      return per_call ? mean_ns(totals) : ratio(totals.total_ns, side.divisor);
    };
    std::vector<RowChange> changes;
    for (const RowPair& pair : pairs) {
      const Timing& a = pair.a;
      const Timing& b = pair.b;
      std::optional<double> error = ratio_error(a, b);
      if (assumed_error)
        error = *assumed_error * std::sqrt(ratio(1, a.totals.calls) + ratio(1, b.totals.calls));
      Change change = change_of(figure(a.totals, diff_.a), figure(b.totals, diff_.b), error);
      if (a.totals.calls == 0) change = {.b = change.b, .verdict = Verdict::kAdded};
      if (b.totals.calls == 0) change = {.a = change.a, .verdict = Verdict::kRemoved};
      changes.push_back({change, pair.row->name, pair.row->title, a.totals, b.totals});
    }
    std::ranges::stable_sort(changes, std::greater(), [&](const RowChange& change) {
      const uint64_t calls =
          change.totals_b.calls != 0 ? change.totals_b.calls : change.totals_a.calls;
      return std::abs(change.b.value_or(0) - change.a.value_or(0)) *
             (per_call ? static_cast<double>(calls) : 1);
    });
    return changes;
  }

  const Profile& a_;
  const Profile& b_;
  const std::optional<FrameCost> frames_a_, frames_b_;
  Diff diff_;
};

}  // namespace

std::string_view to_string(Verdict verdict) {
  static constexpr std::array<std::string_view, 6> kNames = {"same",  "increase", "decrease",
                                                             "added", "removed",  "not_comparable"};
  return kNames[static_cast<size_t>(verdict)];
}

std::string_view to_string(DiffBasis basis) {
  static constexpr std::array<std::string_view, 4> kNames = {"total", "frame", "iteration", "call"};
  return kNames[static_cast<size_t>(basis)];
}

Diff diff_profiles(const Profile& a, const Profile& b, const DiffOptions& options) {
  return Comparison(a, b, options).take();
}

}  // namespace jetprof
