#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "capture/bucket_code.h"
#include "capture/columns.h"
#include "model/units.h"

namespace jetprof {

// The rows of a summary, in either direction: Columns is a ColumnsWriter or a ColumnsReader, and
// the rows are const for the first.
template <typename Columns, typename Bits>
class SummaryColumns {
 public:
  SummaryColumns(Columns& columns, Bits& buckets, const std::vector<UsedName>& names)
      : columns_(columns), buckets_(buckets), names_(names), latest_(names_.size()) {}

  void code_process(auto& process) {
    code_rows(process.frame_periods);
    code_rows(process.rows);
    code_inside(process.inside);
    uint32_t stream = 0;
    for (auto& row : process.streams) {
      columns_.near(kStream, row.stream, stream);
      columns_.near(kStreamKind, row.kind, NameKind::kKernel);
      code_totals(row.totals);
      stream = row.stream;
    }
    uint32_t name = 0;
    ShapeRow previous;
    for (auto& row : process.shapes) {
      name = names_.code(columns_, kShapeName, row.name, name + 1);
      columns_.near(kShapeThreads, row.threads_per_block, previous.threads_per_block);
      columns_.above(kShapeRegisters, row.registers_per_thread);
      columns_.above(kShapeShared, row.shared_bytes);
      columns_.near(kShapeCalls, row.calls, latest_[name].calls);
      previous = row;
    }
  }

  void code_sensors(auto& sensors) {
    uint32_t name = 0;
    SensorRow previous;
    for (auto& row : sensors) {
      name = names_.code(columns_, kSensorName, row.name, name + 1);
      columns_.near(kSamples, row.samples, previous.samples);
      code_duration(kCovered, row.covered_ns, previous.covered_ns);
      code_readings(row);
      previous = row;
    }
  }

 private:
  // The fields of SummaryColumns in jetprof.proto.
  enum Column : ColumnNumber {
    kRowName = 1,
    kCalls,
    kMin,
    kSpread,
    kTotal,
    kImplied,  // Differences from what the other columns imply: zeros, for sound data.
    kUnbinned,
    kBucketEdge,
    kBytes,
    kPageable,
    kInsideRange,
    kInsideName,
    kRepeated,
    kStream,
    kStreamKind,
    kShapeName,
    kShapeThreads,
    kShapeRegisters,
    kShapeShared,
    kShapeCalls,
    kSensorName,
    kSamples,
    kCovered,
    kDecimals,
    kSensorMin,
    kSensorSpread,
    kSensorSum,
    kSensorRest,
    kIntegralRest,
  };

  static constexpr bool kReads = Columns::kReads;

  static uint64_t wide(int64_t value) { return static_cast<uint64_t>(value); }

  static void require(bool condition) {
    if (!condition) throw BadBlock("a row is out of range");
  }

  // Returns the value as it is stored.
  int64_t code_duration(Column column, auto& value_ns, uint64_t expected) {
    int64_t stored = std::max<int64_t>(value_ns, 0);
    columns_.near(column, stored, expected);
    if constexpr (kReads) {
      require(stored >= 0);
      value_ns = stored;
    }
    return stored;
  }

  Totals code_totals(auto& totals) {
    columns_.above(kCalls, totals.calls);
    Totals stored{.calls = totals.calls};
    if (stored.calls == 0) return stored;
    stored.min_ns = std::max<int64_t>(totals.min_ns, 0);
    stored.max_ns = std::max(totals.max_ns, stored.min_ns);
    stored.total_ns = std::max<int64_t>(totals.total_ns, 0);
    columns_.above(kMin, stored.min_ns);
    columns_.above(stored.calls > 1 ? kSpread : kImplied, stored.max_ns, stored.min_ns);
    columns_.above(stored.calls > 2 ? kTotal : kImplied, stored.total_ns,
                   wide(stored.max_ns) + wide(stored.min_ns) * (stored.calls - 1));
    if constexpr (kReads) {
      require(stored.min_ns >= 0 && stored.max_ns >= stored.min_ns && stored.total_ns >= 0);
      totals = stored;
    }
    return stored;
  }

  void code_histogram(auto& histogram, const Totals& totals) {
    uint64_t sum = histogram.count();
    columns_.near(kUnbinned, sum, totals.calls);
    if (sum == 0) return;
    uint32_t first = histogram.first_bucket();
    auto last = static_cast<uint32_t>(first + histogram.counts().size() - 1);
    columns_.near(kBucketEdge, first, Histogram::bucket_of(totals.min_ns));
    columns_.near(kBucketEdge, last, Histogram::bucket_of(totals.max_ns));
    if constexpr (kReads) {
      require(first <= last && last < Histogram::kBuckets);
      bucket_count_ += last - first + 1;
      if (bucket_count_ > kMaxBlockBuckets) throw BadBlock("its histograms are too large");
      std::vector<uint64_t> counts(last - first + 1);
      get_bucket_counts(buckets_, counts, first, sum);
      histogram = Histogram(first, std::move(counts));
    } else {
      put_bucket_counts(buckets_, histogram.counts(), first, sum);
    }
  }

  void code_rows(auto& rows) {
    uint32_t name = 0;
    for (auto& row : rows) {
      name = names_.code(columns_, kRowName, row.name, name + 1);
      latest_[name] = code_totals(row.totals);
      code_histogram(row.histogram, latest_[name]);
      columns_.above(kBytes, row.bytes);
      columns_.above(kPageable, row.pageable_calls);
      columns_.above(kPageable, row.pageable_bytes);
    }
  }

  // A kernel that runs in one place has the same totals in its row and in each range around it.
  void code_inside(auto& rows) {
    uint32_t range = 0;
    uint32_t name = 0;
    for (auto& row : rows) {
      range = names_.code(columns_, kInsideRange, row.range, range);
      name = names_.code(columns_, kInsideName, row.name, name + 1);
      bool repeated = row.totals == latest_[name];
      columns_.above(kRepeated, repeated);
      if (!repeated) latest_[name] = code_totals(row.totals);
      if constexpr (kReads) row.totals = latest_[name];
    }
  }

  // Nothing is rounded: after the estimate comes the distance from its bits to the value's.
  double code_exactly(Column column, auto& value, double estimate) {
    auto bits = std::bit_cast<uint64_t>(std::isfinite(value) ? value : 0.0);
    columns_.near(column, bits, std::bit_cast<uint64_t>(estimate));
    if constexpr (kReads) {
      value = std::bit_cast<double>(bits);
      require(std::isfinite(value));
    }
    return std::bit_cast<double>(bits);
  }

  // Sensors give whole numbers or a few decimals, which are far shorter than doubles.
  void code_readings(auto& row) {
    static constexpr std::array<double, 4> kScales = {1, 10, 100, 1000};
    uint32_t decimals = 0;
    const auto scaled = [&](double value) -> int64_t {
      return std::abs(value) < 1e15 ? std::llround(value * kScales[decimals]) : 0;
    };
    const auto unscaled = [&](int64_t whole) {
      return static_cast<double>(whole) / kScales[decimals];
    };
    const auto fits = [&](double value) { return unscaled(scaled(value)) == value; };
    while (decimals + 1 < kScales.size() && !(fits(row.min) && fits(row.max) && fits(row.last))) {
      ++decimals;
    }
    columns_.above(kDecimals, decimals);
    require(decimals < kScales.size());

    int64_t min = scaled(row.min), max = scaled(row.max);
    int64_t last = scaled(row.last), sum = scaled(row.sum);
    columns_.near(kSensorMin, min, 0);
    columns_.above(kSensorSpread, max, min);
    columns_.above(max > min ? kSensorSpread : kImplied, last, min);
    columns_.above(max > min ? kSensorSum : kImplied, sum, wide(min) * row.samples);
    code_exactly(kSensorRest, row.min, unscaled(min));
    code_exactly(kSensorRest, row.max, unscaled(max));
    code_exactly(kSensorRest, row.last, unscaled(last));
    const double exact_sum = code_exactly(kSensorRest, row.sum, unscaled(sum));
    const double covered_s = static_cast<double>(std::max<int64_t>(row.covered_ns, 0)) / kSecondNs;
    code_exactly(kIntegralRest, row.integral_value_s,
                 exact_sum / std::max(row.samples, 1U) * covered_s);
  }

  Columns& columns_;
  Bits& buckets_;
  NamePositions names_;
  std::vector<Totals> latest_;  // By name position: the totals that were last coded for it.
  size_t bucket_count_ = 0;
};

}  // namespace jetprof
