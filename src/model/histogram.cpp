#include "model/histogram.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace jetprof {
namespace {

uint32_t shift_of(uint32_t bucket) { return bucket < 64 ? 0 : bucket / 32 - 1; }

}  // namespace

int64_t Histogram::lowest_of(uint32_t bucket) {
  const uint32_t shift = shift_of(bucket);
  return static_cast<int64_t>(bucket - shift * 32) << shift;
}

int64_t Histogram::middle_of(uint32_t bucket) {
  return lowest_of(bucket) + ((int64_t{1} << shift_of(bucket)) >> 1);
}

void Histogram::cover(uint32_t bucket) {
  if (counts_.empty()) first_bucket_ = bucket;
  if (bucket < first_bucket_) {
    counts_.insert(counts_.begin(), first_bucket_ - bucket, 0);
    first_bucket_ = bucket;
  } else if (bucket - first_bucket_ >= counts_.size()) {
    counts_.resize(bucket - first_bucket_ + 1);
  }
}

void Histogram::merge(const Histogram& other) {
  if (other.counts_.empty()) return;
  cover(other.first_bucket_);
  cover(other.first_bucket_ + static_cast<uint32_t>(other.counts_.size()) - 1);
  uint64_t* into = &counts_[other.first_bucket_ - first_bucket_];
  for (const uint64_t count : other.counts_) *into++ += count;
}

uint64_t Histogram::count() const {
  return std::accumulate(counts_.begin(), counts_.end(), uint64_t{0});
}

std::optional<int64_t> Histogram::quantile(double fraction) const {
  // The margin keeps 0.99 * 100, which a double may put just above 99, at rank 99.
  const double rank = std::max(1.0, std::ceil(fraction * static_cast<double>(count()) - 1e-9));
  uint64_t seen = 0;
  for (uint32_t i = 0; i < counts_.size(); ++i) {
    seen += counts_[i];
    if (static_cast<double>(seen) >= rank) return middle_of(first_bucket_ + i);
  }
  return std::nullopt;
}

}  // namespace jetprof
