#pragma once

// Reads the hardware counters of one launch at a time, with CUPTI's Profiling API, which 12.2 to
// 13.0 all have. There is one pass, so nothing is replayed, and no clock is set. Use it from one
// thread at a time. Nothing here throws.

#include <cuda.h>
#include <cupti_result.h>

#include "cupti/counter_plan.h"
#include "cupti/find.h"

namespace jetprof::cupti {

class CounterReader {
 public:
  // Each step that returns false leaves the cause and the fix here.
  const char* problem() const { return problem_.data(); }
  bool lacks_permission() const { return lacks_permission_; }

  // `cupti` is from dlopen. The driver must have started.
  bool load(void* cupti);
  // Plans `asked` for the GPU, and beside them whatever of a verdict's counters fits. Without a
  // context it is only a trial.
  bool plan(uint32_t device, CUcontext context, CounterSet asked);
  bool is_planned() const { return chip_ != nullptr; }
  bool is_planned_for(uint32_t device) const;
  CounterSet offered() const { return plan_.offered(); }
  // False if CUPTI does not know the context.
  bool find_device(CUcontext context, uint32_t& device) const;

  // Around one launch. The first waits for the context's earlier work, and the launch for its own.
  bool begin(CUcontext context);
  bool end(CounterValues& values);
  // Before the context is destroyed. The next begin() takes some 100 ms longer. False if there
  // was no session.
  bool release();

 private:
  template <typename Params>
  bool call(const char* function, Params& params);
  template <typename Params>
  bool call_for_context(const char* function, size_t struct_size);
  [[gnu::format(printf, 2, 3)]] bool fail(const char* format, ...);
  bool fail_with(const char* function, CUptiResult result);
  bool refuse_metrics(CounterSet metrics, const char* reason);
  const char* chip_of(uint32_t device) const;
  bool clear_data();

  void* cupti_ = nullptr;
  void* planner_ = nullptr;
  const char* chip_ = nullptr;
  CUcontext context_ = nullptr;  // The one that has the session.
  CounterPlan plan_;
  Image availability_, data_, scratch_;
  Sentence problem_{};
  bool lacks_permission_ = false;
};

}  // namespace jetprof::cupti
