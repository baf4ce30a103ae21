#include "ring/ticks.h"

#include <fcntl.h>

#include <array>
#include <string_view>

#include "os/fd.h"

namespace jetprof::ring {

TickSource best_tick_source() {
  if (kCpuCounter != TickSource::kX86Counter) return kCpuCounter;
  // The kernel offers the TSC only while its own checks of it pass.
  const Fd file(open("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                     O_RDONLY | O_CLOEXEC));
  std::array<char, 256> text{};
  if (!file || read(file.get(), text.data(), text.size() - 1) < 0) return TickSource::kMonotonic;
  const std::string_view sources(text.data());
  const bool offered = sources.starts_with("tsc ") || sources.find(" tsc ") != sources.npos;
  return offered ? kCpuCounter : TickSource::kMonotonic;
}

}  // namespace jetprof::ring
