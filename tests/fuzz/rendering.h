#pragma once

#include "report/json/json_report.h"
#include "report/nvprof/nvprof_report.h"
#include "report/text/text_diff.h"
#include "tests/fuzz/fuzz.h"
#include "text/text.h"

namespace jetprof::fuzz {

// Every report on any profile comes out, and is plain text.
inline void render_all(const Profile& profile) {
  const Diff diff = diff_profiles(profile, profile);
  const Gate gate = check_gate(diff, 5);
  require(gate.result != Gate::Result::kFailed, "a run is no slower than itself");
  const Report report = make_report(profile);
  std::string text =
      text_report(report, {.by_process = true, .by_stream = true, .by_range = true}) +
      json_report(report, {true, true, true}) + nvprof_summary(report) +
      nvprof_summary(report, {.csv = true}) + nvprof_metrics(report) + text_diff(diff, gate) +
      json_diff(diff, gate);
  std::erase(text, '\n');
  require(printable(text) == text, "reports hold no control character");
}

}  // namespace jetprof::fuzz
