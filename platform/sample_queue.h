#pragma once

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "model/sample.h"

namespace jetprof {

// A fixed ring of samples. They go in and out by swapping, so their buffers are reused and nothing
// is allocated. Not thread-safe.
class SampleQueue {
 public:
  void reserve(size_t readings) {
    for (Sample& sample : ring_) sample.readings.reserve(readings);
  }

  // False if it is full.
  bool push(Sample& sample) {
    if (size_ == ring_.size()) return false;
    std::swap(sample, ring_[(first_ + size_++) % ring_.size()]);
    return true;
  }

  // False if it is empty.
  bool pop(Sample& sample) {
    if (size_ == 0) return false;
    std::swap(sample, ring_[first_]);
    // Starting over when it runs empty keeps the buffers in use, and so in RAM, to a few.
    first_ = --size_ == 0 ? 0 : (first_ + 1) % ring_.size();
    return true;
  }

  size_t size() const { return size_; }

 private:
  std::array<Sample, 128> ring_;
  size_t first_ = 0;
  size_t size_ = 0;
};

}  // namespace jetprof
