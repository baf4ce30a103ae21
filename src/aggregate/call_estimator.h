#pragma once

// Estimates the CPU time of launch calls that the light level did not clock. Each counts as long as
// the last one of its name that was drawn at random to be clocked.

#include <algorithm>
#include <array>
#include <utility>

#include "aggregate/aggregator.h"

namespace jetprof {

class CallEstimator {
 public:
  explicit CallEstimator(Aggregator& aggregator) : aggregator_(aggregator) {}

  // One that was not drawn. The shortest such serves until there is a draw: the first loads code.
  void note_measured(const ApiEvent& call) {
    Model& model = model_of(call.name);
    if (!model.is_drawn && (model.ns == 0 || call.duration_ns < model.ns))
      model.ns = call.duration_ns;
  }
  void note_drawn(const ApiEvent& call) {
    const Model last = std::exchange(model_of(call.name), {call.name, call.duration_ns, 0, true});
    // The square of two draws' difference is twice the variance of one.
    const double off_ns =
        static_cast<double>(last.stood_for) * static_cast<double>(call.duration_ns - last.ns);
    aggregator_.add_drawn_call(call, off_ns * off_ns / 2);
  }
  void add_unclocked(ApiEvent call, OpenRanges ranges, uint64_t calls = 1) {
    Model& model = model_of(call.name);
    call.duration_ns = std::max<int64_t>(model.ns, 1);
    model.stood_for += calls;
    aggregator_.add_estimated(call, ranges, calls);
  }

 private:
  struct Model {
    NameId name = kNoName;
    int64_t ns = 0;
    uint64_t stood_for = 0;
    bool is_drawn = false;
  };

  Model& model_of(NameId name) {
    auto* model = std::ranges::find(models_, name, &Model::name);
    return model != models_.end() ? *model : models_[made_++ % models_.size()] = {name};
  }

  Aggregator& aggregator_;
  std::array<Model, 8> models_;
  size_t made_ = 0;
};

}  // namespace jetprof
