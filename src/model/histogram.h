#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace jetprof {

// Counts of durations in log-linear buckets: values under 64 have a bucket each, and every
// doubling above that has 32. A bucket's middle is within 1/64 (1.6%) of any value in it.
// Histograms merge by addition with no further error. The bucket numbers are stored in captures.
class Histogram {
 public:
  static constexpr uint32_t kBuckets = 59 * 32;  // Covers every non-negative int64_t.

  Histogram() = default;
  // As first_bucket() and counts() gave them.
  Histogram(uint32_t first_bucket, std::vector<uint64_t> counts)
      : first_bucket_(first_bucket), counts_(std::move(counts)) {}

  static uint32_t bucket_of(int64_t value) {
    const auto bits = static_cast<uint64_t>(value);
    const auto shift = static_cast<uint32_t>(58 - std::countl_zero(bits | 32));
    return shift * 32 + static_cast<uint32_t>(bits >> shift);
  }
  static int64_t lowest_of(uint32_t bucket);
  static int64_t middle_of(uint32_t bucket);

  // `value` is not negative, and `bucket` is under kBuckets.
  void add(int64_t value) { add_to_bucket(bucket_of(value), 1); }
  void add_to_bucket(uint32_t bucket, uint64_t count) {
    if (bucket - first_bucket_ >= counts_.size()) cover(bucket);
    counts_[bucket - first_bucket_] += count;
  }
  void merge(const Histogram& other);

  uint64_t count() const;
  // The nearest-rank quantile, for `fraction` in 0..1; nothing if the histogram is empty.
  std::optional<int64_t> quantile(double fraction) const;

  // counts()[i] belongs to bucket first_bucket() + i. Entries may be zero, but not the two ends.
  uint32_t first_bucket() const { return first_bucket_; }
  std::span<const uint64_t> counts() const { return counts_; }

  bool operator==(const Histogram&) const = default;

 private:
  void cover(uint32_t bucket);

  uint32_t first_bucket_ = 0;
  std::vector<uint64_t> counts_;
};

}  // namespace jetprof
