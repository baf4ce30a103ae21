#pragma once

// Which hardware counters a chip can read in one pass, and how each metric comes from them.
// NVIDIA's planner, libnvperf_host, decides that and needs no GPU. Nothing here throws.

#include <nvperf_cuda_host.h>
#include <nvperf_host.h>

#include <array>
#include <memory>
#include <span>

#include "model/catalogue.h"

namespace jetprof::cupti {

// Bytes that one of NVIDIA's libraries fills. They are mapped, like their owner: LeakSanitizer does
// not look there for pointers, and would fail a program over memory from malloc.
class Image {
 public:
  // Null if there is no memory.
  uint8_t* resize(size_t size);
  uint8_t* data() const { return bytes_.get(); }
  size_t size() const { return bytes_.get_deleter().size; }

 private:
  struct Unmap {
    size_t size;
    void operator()(uint8_t* bytes) const;
  };
  std::unique_ptr<uint8_t, Unmap> bytes_{nullptr, Unmap{0}};
};

struct CounterValue {
  Metric metric;
  double value;
};

// What one launch gave.
struct CounterValues {
  double duration_ns = 0;
  size_t count = 0;
  std::array<CounterValue, kCounterKinds> values;
};

class CounterPlan {
 public:
  // `planner` is from dlopen. `availability` may be null. False if it does not know the chip.
  bool open(void* planner, const char* chip, const uint8_t* availability);

  // Those that the chip has, each in one pass.
  CounterSet offered() const { return offered_; }
  // `set`, and as many of `more` as fit the same pass.
  CounterSet extend(CounterSet set, CounterSet more);
  // Makes the images below. False if the set needs more than one pass.
  bool choose(CounterSet set);

  const Image& config() const { return config_; }
  const Image& data_prefix() const { return data_prefix_; }
  // Of the first range in a counter data image. It has no count if there is none.
  CounterValues evaluate(const Image& data) const;

 private:
  static constexpr size_t kMaxRawCounters = 128;

  // A metric is the sum of one or two of the planner's, times a factor.
  struct Terms {
    std::array<NVPW_MetricEvalRequest, 2> requests;
    size_t count;
    double factor;
  };
  using Requests = std::array<NVPW_MetricEvalRequest, 2 * kCounterKinds + 1>;

  template <typename Params>
  bool call(const char* function, Params& params) const;
  bool find(const char* name, NVPW_MetricEvalRequest& request) const;
  size_t list_requests(CounterSet set, Requests& requests) const;
  bool make_config(std::span<const NVPA_RawMetricRequest> raw);
  bool make_data_prefix(std::span<const NVPA_RawMetricRequest> raw);

  void* planner_ = nullptr;
  const char* chip_ = nullptr;
  const uint8_t* availability_ = nullptr;
  NVPW_MetricsEvaluator* evaluator_ = nullptr;
  Image evaluator_memory_, config_, data_prefix_;
  NVPW_MetricEvalRequest duration_{};
  std::array<Terms, kCounterKinds> terms_{};
  CounterSet offered_ = 0;
  CounterSet chosen_ = 0;
};

}  // namespace jetprof::cupti
