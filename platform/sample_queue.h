#pragma once

#include <vector>

#include "model/sample.h"

namespace jetprof {

// Up to 128 samples, packed into one block. Nothing is allocated after reserve(), and only as much
// of the block is touched, and so in RAM, as was ever needed. Not thread-safe.
class SampleQueue {
 public:
  void reserve(size_t readings_per_sample) {
    heads_.reserve(kCapacity);
    readings_.reserve(kCapacity * readings_per_sample);
  }

  // False if it is full.
  bool push(const Sample& sample) {
    if (heads_.size() == kCapacity) return false;
    heads_.push_back({sample.time_ns, static_cast<std::ptrdiff_t>(sample.readings.size())});
    readings_.insert(readings_.end(), sample.readings.begin(), sample.readings.end());
    return true;
  }

  // Calls `take()` with each sample in `sample`, oldest first.
  template <typename Take>
  void for_each(Sample& sample, Take take) const {
    auto next = readings_.begin();
    for (const Head& head : heads_) {
      sample.time_ns = head.time_ns;
      sample.readings.assign(next, next + head.readings);
      next += head.readings;
      take();
    }
  }

  bool empty() const { return heads_.empty(); }
  void clear() {
    heads_.clear();
    readings_.clear();
  }

 private:
  static constexpr size_t kCapacity = 128;

  struct Head {
    int64_t time_ns;
    std::ptrdiff_t readings;
  };

  std::vector<Head> heads_;
  std::vector<Reading> readings_;
};

}  // namespace jetprof
