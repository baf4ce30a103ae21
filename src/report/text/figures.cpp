#include "report/text/figures.h"

#include <cmath>

#include "text/quantities.h"

namespace jetprof {

std::string format_value(double value, Unit unit) {
  switch (unit) {
    case Unit::kCount:
      return format_count(static_cast<uint64_t>(std::clamp(std::round(value), 0.0, 1.8e19)));
    case Unit::kNanoseconds:
      return format_duration(value);
    case Unit::kBytes:
      return format_bytes(value);
    case Unit::kBytesPerSecond:
      return format_bytes(value) + "/s";
    case Unit::kShare:
      return format_percent(value);
    case Unit::kHertz:
    case Unit::kNumber:
      return format_number(value);
    case Unit::kMillijoules:
      return format_energy(value);
  }
  return {};
}

std::string_view sign_of(Doubt doubt) {
  return doubt.trust == Trust::kAtLeast     ? "≥"
         : doubt.trust == Trust::kPartial   ? "~"
         : doubt.trust == Trust::kEstimated ? "≈"
                                            : "";
}

std::string error_cell(Doubt doubt) {
  if (doubt.error_share <= 0) return {};
  return "±" + format_value(std::ceil(100 * doubt.error_share), Unit::kCount) + "%";
}

std::string_view words_of(Doubt doubt) {
  return doubt.trust == Trust::kAtLeast     ? "at least "
         : doubt.trust == Trust::kEstimated ? "about "
                                            : sign_of(doubt);
}

}  // namespace jetprof
