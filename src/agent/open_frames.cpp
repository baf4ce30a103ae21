#include "agent/open_frames.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "agent/guest.h"
#include "agent/light_level.h"
#include "agent/thread.h"

namespace jetprof::agent {
namespace {

// A thread that was off the CPU for less cannot have waited longer for one, so it reads no file.
constexpr int64_t kNoticeableOffCpuNs = 200 * kMicrosecondNs;
// Measuring takes system calls, which a range that comes by the million cannot afford.
constexpr uint32_t kMostFramesInLimit = 40;
constexpr int64_t kLimitNs = 10 * kMillisecondNs;

// Negative if the kernel does not tell. No descriptor is kept, since the program may close it, and
// these calls are no cancellation points.
int64_t read_run_queue_ns() {
  const KeepErrno keep_errno;
  const long fd =
      syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return -1;
  std::array<char, 80> text{};
  syscall(SYS_read, fd, text.data(), text.size() - 1);
  syscall(SYS_close, fd);
  // A kernel that does not count prints "0 0 0".
  return std::strcmp(text.data(), "0 0 0\n") == 0 ? -1 : second_number(text.data());
}

// Charges the light level's budget for its lifetime.
class Charged {
 public:
  explicit Charged(Thread& thread) : thread_(thread), from_ticks_(thread.session().now_ticks()) {}
  ~Charged() {
    const Session& session = thread_.session();
    if (LightLevel* light = session.light.load(std::memory_order_acquire)) {
      light->charge_frame(thread_, session.now_ticks() - from_ticks_);
    }
  }

 private:
  Thread& thread_;
  uint64_t from_ticks_;
};

}  // namespace

OpenFrames::Times OpenFrames::read_times(Thread& thread) {
  const Charged charged(thread);
  const int64_t running_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  const int64_t off_cpu_ns = monotonic_ns() - running_ns;
  if (preempted_ns_ >= 0 && std::abs(off_cpu_ns - off_cpu_ns_) > kNoticeableOffCpuNs) {
    off_cpu_ns_ = off_cpu_ns;
    preempted_ns_ = read_run_queue_ns();
  }
  return {in_cuda_ns_, running_ns - running_in_cuda_ns_, preempted_ns_};
}

void OpenFrames::begin_wait(Thread& thread) {
  const Charged charged(thread);
  running_in_cuda_ns_ -= clock_ns(CLOCK_THREAD_CPUTIME_ID);
  in_cuda_ns_ -= monotonic_ns();
}

void OpenFrames::end_wait(Thread& thread) {
  const Charged charged(thread);
  in_cuda_ns_ += monotonic_ns();
  running_in_cuda_ns_ += clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

bool OpenFrames::is_within_rate_limit() {
  if (++frames_in_limit_ <= kMostFramesInLimit) return true;
  const int64_t now_ns = monotonic_ns();
  if (now_ns - limit_from_ns_ < kLimitNs) return false;
  limit_from_ns_ = now_ns;
  frames_in_limit_ = 0;
  return true;
}

uint8_t OpenFrames::leave(Thread& thread, uint32_t place, ring::NameRef token) {
  LightLevel* light = thread.session().light.load(std::memory_order_acquire);
  const uint8_t ends = light != nullptr ? light->close_frame(thread, place, token) : 0;
  places_.store(places() & ~(1U << place), kRelaxed);
  measured_ &= ~(1U << place);
  return ends;
}

// An open frame of the same name was ended by another thread, or overlaps the new one.
uint32_t OpenFrames::free_place(Thread& thread, ring::NameRef name) {
  for (uint32_t place = 0; place < kPlaces; ++place) {
    if ((places() >> place & 1) != 0 && frames_[place].name.load(kRelaxed) == name) {
      leave(thread, place, 0);
    }
  }
  if (places() == (1U << kPlaces) - 1) leave(thread, kPlaces - 1, 0);
  return static_cast<uint32_t>(std::countr_one(places()));
}

ring::NameRef OpenFrames::open(Thread& thread, ring::NameRef name) {
  Session& session = thread.session();
  const uint32_t place = free_place(thread, name);
  Frame& frame = frames_[place];
  const ring::NameRef token = ring::frame_token(session.frames_begun.fetch_add(1, kRelaxed));
  frame.name.store(name, kRelaxed);
  frame.token.store(token, kRelaxed);
  LightLevel* light = session.light.load(std::memory_order_acquire);
  if ((light == nullptr || light->open_frame(thread, place, name)) && is_within_rate_limit()) {
    measured_ |= 1U << place;
    frame.at_start = read_times(thread);
  }
  places_.store(places() | 1U << place, std::memory_order_release);
  return token;
}

void OpenFrames::close(Thread& thread, const OpenRange& range, uint64_t duration_ticks) {
  ring::FrameRecord record{range.start_ticks,
                           duration_ticks,
                           -1,
                           -1,
                           -1,
                           range.name,
                           range.frame_token,
                           ring::FrameRecord::kEndUnknown};
  for (uint32_t place = 0; place < kPlaces; ++place) {
    const Frame& frame = frames_[place];
    if ((places() >> place & 1) == 0 || frame.token.load(kRelaxed) != range.frame_token) continue;
    if ((measured_ >> place & 1) != 0) {
      const Times now = read_times(thread);
      record.in_cuda_ns = now.in_cuda_ns - frame.at_start.in_cuda_ns;
      record.running_ns = now.running_ns - frame.at_start.running_ns;
      if (now.preempted_ns >= 0)
        record.preempted_ns = now.preempted_ns - frame.at_start.preempted_ns;
    }
    record.ends = leave(thread, place, range.frame_token);
  }
  // Its work ran one kernel at a time, so its latency says nothing.
  if (range.held_us != 0) return;
  thread.write(0, 0, [&](ring::RingWriter& writer) { writer.write_other(record, range.thread); });
}

void OpenFrames::give_up_all(Thread& thread) {
  while (places() != 0) leave(thread, static_cast<uint32_t>(std::countr_zero(places())), 0);
  preempted_ns_ = off_cpu_ns_ = 0;
}

uint32_t OpenFrames::append_tokens(std::span<ring::NameRef> ranges, uint32_t count) const {
  const std::span names = ranges.first(count);
  for (uint32_t left = places_.load(std::memory_order_acquire); left != 0; left &= left - 1) {
    const Frame& frame = frames_[static_cast<size_t>(std::countr_zero(left))];
    if (count < ranges.size() && std::ranges::count(names, frame.name.load(kRelaxed)) != 0) {
      ranges[count++] = frame.token.load(kRelaxed);
    }
  }
  return count;
}

}  // namespace jetprof::agent
