#include "apps/progress.h"

#include <unistd.h>

#include <cstdio>
#include <utility>

#include "os/clock.h"

namespace jetprof {

Progress::Progress(std::string job)
    : job_(std::move(job)), on_terminal_(isatty(STDERR_FILENO) != 0) {
  show(0);
}

Progress::~Progress() {
  if (on_terminal_) std::fputs("\r\x1b[K", stderr);
}

void Progress::show(double done) {
  if (!on_terminal_ || monotonic_ns() < next_ns_) return;
  next_ns_ = monotonic_ns() + 100 * kMillisecondNs;
  std::fprintf(stderr, "\r%s: %3.0f%%", job_.c_str(), 100 * done);
}

}  // namespace jetprof
