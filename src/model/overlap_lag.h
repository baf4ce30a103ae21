#pragma once

#include "model/units.h"

namespace jetprof {

// A live run's Overlap is summed this far behind its GPU watermark, since CUPTI does not promise
// the order on which the watermark rests.
inline constexpr int64_t kOverlapLagNs = 2 * kSecondNs;

}  // namespace jetprof
