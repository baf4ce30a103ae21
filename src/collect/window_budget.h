#pragma once

#include <algorithm>
#include <cstdint>

#include "model/units.h"

namespace jetprof {

// Chooses the windows' length so that summaries keep to a byte rate. A program that repeats itself
// fills a long window with about as many bytes as a short one, so the length follows the bytes.
class WindowBudget {
 public:
  WindowBudget(int64_t base_ns, uint64_t bytes_per_s)
      : base_ns_(base_ns),
        bytes_per_s_(static_cast<double>(bytes_per_s)),
        credit_bytes_(bytes_per_s_ * kBurstS) {}

  // `bytes` were written over the last `elapsed_ns`. Returns the length for the next windows.
  int64_t next_window_ns(uint64_t bytes, int64_t elapsed_ns) {
    const auto spent = static_cast<double>(bytes);
    credit_bytes_ = std::min(credit_bytes_ + bytes_per_s_ * static_cast<double>(elapsed_ns) / 1e9,
                             bytes_per_s_ * kBurstS) -
                    spent;
    // A burst, such as a program's first names, does not coarsen the run.
    if (multiple_ == 1 && credit_bytes_ >= 0) return base_ns_;
    // Debt is paid back by aiming well under the budget.
    const double aim = bytes_per_s_ * (credit_bytes_ < 0 ? 0.5 : 0.8);
    const double needed = spent / aim * 1e9 / static_cast<double>(base_ns_);
    const int64_t most = std::max<int64_t>(kLongestNs / base_ns_, 1);
    multiple_ = needed >= static_cast<double>(most) ? most : static_cast<int64_t>(needed) + 1;
    return base_ns_ * multiple_;
  }

 private:
  static constexpr double kBurstS = 10;
  static constexpr int64_t kLongestNs = 60 * kSecondNs;

  int64_t base_ns_;
  double bytes_per_s_;
  double credit_bytes_;
  int64_t multiple_ = 1;
};

}  // namespace jetprof
