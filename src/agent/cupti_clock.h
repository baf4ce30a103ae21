#pragma once

// CUPTI stamps records with wall time, which steps when NTP arrives. This moves their starts to
// CLOCK_MONOTONIC and leaves their durations alone.

#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <optional>

#include "model/units.h"

namespace jetprof::agent {

// Lives in zeroed memory.
class CuptiClock {
 public:
  // Gives CUPTI's time less the monotonic time, known to within `error_ns`. The offset in use
  // changes only at a step, so that records keep their exact distances from each other.
  void observe(int64_t offset_ns, int64_t error_ns) {
    if (known_ && std::abs(offset_ns - offset_ns_) <= kStepNs + error_ns + error_ns_) return;
    previous_offset_ns_ = known_ ? offset_ns_ : offset_ns;
    offset_ns_ = offset_ns;
    error_ns_ = error_ns;
    known_ = true;
  }

  // The record's buffer was out from `lent_ns` to `now_ns`, which tells on which side of a step it
  // was stamped. Nothing if it was stamped across one, so that its duration is wrong.
  std::optional<int64_t> start_ns(int64_t stamp_ns, int64_t duration_ns, int64_t lent_ns,
                                  int64_t now_ns) const {
    const int64_t start = stamp_ns - offset_ns_;
    if (offset_ns_ == previous_offset_ns_) return start;
    const auto fits = [&](int64_t start_ns, int64_t slack_ns) {
      return start_ns >= lent_ns - slack_ns && start_ns + duration_ns <= now_ns + slack_ns;
    };
    const int64_t earlier_start = stamp_ns - previous_offset_ns_;
    for (const int64_t slack_ns : {kStepNs, kSecondNs}) {
      if (fits(start, slack_ns)) return start;
      if (fits(earlier_start, slack_ns)) return earlier_start;
    }
    // From before an earlier step: the duration holds, and the start is known only roughly.
    if (fits(lent_ns, kSecondNs)) return lent_ns;
    return std::nullopt;
  }

 private:
  static constexpr int64_t kStepNs = 2 * kMillisecondNs;

  bool known_;
  int64_t offset_ns_;
  int64_t error_ns_;
  int64_t previous_offset_ns_;
};

}  // namespace jetprof::agent
