#pragma once

// What trtexec's files have in common.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "input/input.h"
#include "input/tables/summary_table.h"
#include "input/tables/totals_run.h"
#include "profile/profile.h"

namespace jetprof {

inline constexpr std::string_view kEngineName = "[TensorRT engine]";

// All but kCompute are ranges. The first is the sum of the next three, as trtexec's Latency is.
enum Stage : uint8_t { kInference, kCopyIn, kCompute, kCopyOut, kEnqueue, kStages };
inline constexpr std::array<std::string_view, kStages> kStageNames = {
    "inference", "H2D", kEngineName, "D2H", "enqueue"};

struct StageTimes {
  std::optional<double> min_ns, max_ns, mean_ns, median_ns, p99_ns;
};

struct EngineResults {
  // Adds them to `run`, and writes that.
  void write(TotalsRun& run, const InputOptions& options, RecordSink& sink) const;

  uint64_t inferences = 0;  // 0 if there are only layers.
  std::optional<double> wall_ns;
  std::array<StageTimes, kStages> stages;
  std::vector<SummaryRow> layers;  // Timed over another number of inferences.
};

}  // namespace jetprof
