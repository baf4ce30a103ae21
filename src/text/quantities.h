#pragma once

// Numbers with their units, for people.

#include <cstdint>
#include <string>
#include <string_view>

#include "model/time_span.h"

namespace jetprof {

std::string format_duration(double ns);  // "468 ns", "17.2 us", "4.76 ms", "5m 07s", "2h 05m"
inline std::string format_duration(int64_t ns) { return format_duration(static_cast<double>(ns)); }
// A time of the run, as --from takes it: "0s", "12.5s", "7m30s", "2h05m00s".
std::string format_time(int64_t ns);
std::string format_span(TimeSpan span);    // "12s to 7m30s"
std::string format_wall_time(int64_t ns);  // "2026-03-01 12:00:05 UTC"
std::string format_count(uint64_t count);  // "162,567"
std::string format_bytes(double bytes);    // "30.9 MB", in powers of 1000
std::string format_percent(double share);  // "43.5%" for 0.4346
std::string format_energy(double mj);      // "412 mJ", "1.25 J", "3.1 Wh"
std::string format_number(double value);   // Three figures, or all before the point.
std::string format_reading(double value, std::string_view unit);  // "7.74 W" for 7737 mW
std::string plural(uint64_t count, std::string_view noun);        // "1 call", "1,200 calls"

// 0 when `whole` is.
template <typename Part, typename Whole>
double ratio(Part part, Whole whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace jetprof
