#include "ring/writer.h"

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "os/fd.h"
#include "ring/futex.h"
#include "ring/memfd.h"

namespace jetprof::ring {
namespace {

void raise_to(std::atomic<uint64_t>& cell, uint64_t value) {
  uint64_t seen = cell.load(std::memory_order_relaxed);
  while (value > seen && !cell.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
  }
}

// A program that was started with a closed stdin or stdout must not find us in its place.
Fd clear_of_standard_streams(Fd fd) {
  return fd && fd.get() <= STDERR_FILENO ? Fd(fcntl(fd.get(), F_DUPFD_CLOEXEC, 3)) : std::move(fd);
}

}  // namespace

NewSegment create_segment(uint64_t ring_bytes, TickSource ticks, bool forked) {
  const uint64_t bytes = segment_bytes(ring_bytes);
  // Past `ulimit -f`, sizing the file would kill the program with SIGXFSZ.
  rlimit file_size{};
  if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && file_size.rlim_cur < bytes) {
    errno = EFBIG;
    return {};
  }
  Fd fd = clear_of_standard_streams(Fd(static_cast<int>(
      syscall(SYS_memfd_create, "jetprof", kMemfdCloseOnExec | kMemfdAllowSealing))));
  if (!fd) return {};
  // Allocating now turns a lack of memory into an error here, not a SIGBUS in the program later.
  int error = EINTR;
  while (error == EINTR) error = posix_fallocate(fd.get(), 0, static_cast<off_t>(bytes));
  errno = error;
  if (error != 0 || fcntl(fd.get(), kAddSeals, kSealShrink | kSealGrow | kSealSeals) != 0 ||
      flock(fd.get(), LOCK_SH) != 0) {
    return {};
  }
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd.get(), 0);
  if (memory == MAP_FAILED) return {};

  // MAP_POPULATE only reads a shared page. Its first write would still fault on a core that keeps
  // no dirty bit in hardware, as the TX2's do not.
  for (uint64_t at = 0; at < bytes; at += static_cast<uint64_t>(getpagesize())) {
    static_cast<volatile char*>(memory)[at] = 0;
  }

  auto* segment = static_cast<Segment*>(memory);
  Identity& identity = segment->identity;
  identity = {kMagic,
              kLayoutVersion,
              static_cast<uint32_t>(ticks),
              ring_bytes,
              static_cast<uint32_t>(getpid()),
              forked};
  std::strncpy(identity.name.data(), program_invocation_short_name, identity.name.size() - 1);
  return {segment, fd.release()};
}

void RingWriter::attach(Segment& segment, uint32_t ring) {
  const RingPlace place = ring_place(ring, segment.identity.ring_bytes);
  *this = {};
  mask_ = place.words - 1;
  words_ = reinterpret_cast<uint64_t*>(&segment) + place.offset_bytes / 8;
  ends_ = &segment.ends[ring];
  control_ = &segment.control;
  shed_ = segment.shed[ring % kShedStripes].data();
}

bool RingWriter::has_room(uint64_t count) {
  const uint64_t tail = ends_->tail.load(std::memory_order_acquire);
  const uint64_t capacity = mask_ + 1;
  const uint64_t quarter = capacity / 4;
  const uint64_t used = head_ + count - tail;
  // The collector sleeps for long; this wakes it while three quarters of the ring are still free.
  if (used > quarter && rung_for_tail_ != tail) {
    rung_for_tail_ = tail;
    if (control_->collector_bell.exchange(0) != 0) futex_wake(control_->collector_bell);
  }
  if (used > capacity) return false;
  look_again_at_ = used <= quarter ? tail + quarter : std::min(head_ + quarter, tail + capacity);
  return true;
}

void RingWriter::write_region(bool open, uint64_t ticks) {
  constexpr uint64_t kWords = sizeof(RegionRecord) / 8;
  if (uint64_t* words = reserve(kWords)) {
    const RegionRecord record{{kRegionRecord, 0, open, 0}, ticks};
    std::memcpy(words, &record, sizeof(record));
    commit(kWords);
  }
}

void RingWriter::shed(NameRef name, uint64_t duration) const {
  ShedCell& cell = shed_[slot_of(name)];
  raise_to(cell.inverted_min, ~duration);
  raise_to(cell.max, duration);
  cell.total.fetch_add(duration, std::memory_order_relaxed);
  // Only the first call since the reader took the cell needs to tell it.
  if (cell.calls.fetch_add(1, std::memory_order_release) == 0) {
    control_->any_shed.store(1, std::memory_order_release);
  }
}

}  // namespace jetprof::ring
