#pragma once

#include <optional>
#include <string>

#include "analysis/diff.h"
#include "terminal/text_report.h"

namespace jetprof {

std::string text_diff(const Diff& diff, const std::optional<Gate>& gate = {},
                      const TextOptions& options = {});

}  // namespace jetprof
