// With LD_PRELOAD, adds to CLOCK_REALTIME the nanoseconds in the first 8 bytes of $RIG_CLOCK_FILE.
// Writing that file steps the clock of a test's processes together, and not the machine's.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstdlib>

#include "os/clock.h"
#include "os/fd.h"

namespace {

const int64_t* step_ns = nullptr;

[[gnu::constructor]] void map_step() {
  const char* path = std::getenv("RIG_CLOCK_FILE");
  if (path == nullptr) return;
  const jetprof::Fd file(open(path, O_RDONLY | O_CLOEXEC));
  void* memory = mmap(nullptr, sizeof *step_ns, PROT_READ, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) std::abort();
  step_ns = static_cast<const int64_t*>(memory);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int clock_gettime(clockid_t clock,
                                                            timespec* time) noexcept {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (result == 0 && clock == CLOCK_REALTIME && step_ns != nullptr) {
    *time = jetprof::to_timespec(time->tv_sec * jetprof::kSecondNs + time->tv_nsec +
                                 __atomic_load_n(step_ns, __ATOMIC_RELAXED));
  }
  return result;
}
