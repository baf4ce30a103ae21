#include "ring/writer.h"

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "os/fd.h"
#include "ring/futex.h"
#include "ring/memfd.h"
#include "ring/pages.h"
#include "ring/program_name.h"

namespace jetprof::ring {
namespace {

// A ring gets its pages in steps that double, so that a short program pays for few. The longest
// takes about 0.2 ms.
constexpr uint64_t kFirstStepWords = 2048;
constexpr uint64_t kLongestStepWords = kDefaultRingBytes / 8;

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
  if (!fd || ftruncate(fd.get(), static_cast<off_t>(bytes)) != 0 ||
      fcntl(fd.get(), kAddSeals, kSealShrink | kSealGrow | kSealSeals) != 0 ||
      flock(fd.get(), LOCK_SH) != 0) {
    return {};
  }
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd.get(), 0);
  if (memory == MAP_FAILED) return {};
  if (!allocate_pages(memory, offsetof(Segment, names.chunks)) ||
      !allocate_pages(&trailer_of(*static_cast<Segment*>(memory), ring_bytes),
                      offsetof(Trailer, accounts))) {
    munmap(memory, bytes);
    errno = ENOMEM;
    return {};
  }

  auto* segment = static_cast<Segment*>(memory);
  Identity& identity = segment->identity;
  identity = {kMagic,
              kLayoutVersion,
              static_cast<uint32_t>(ticks),
              ring_bytes,
              static_cast<uint32_t>(getpid()),
              forked};
  name_this_program(identity.name);
  return {segment, fd.release()};
}

void RingWriter::attach(Segment& segment, uint32_t ring) {
  const RingPlace place = ring_place(ring, segment.identity.ring_bytes);
  *this = {};
  mask_ = place.words - 1;
  words_ = reinterpret_cast<uint64_t*>(&segment) + place.offset_bytes / 8;
  ends_ = &segment.ends[ring];
  segment_ = &segment;
  shed_ = segment.shed[ring % kShedStripes].data();
}

// A failure shows later, in allocate_more().
void RingWriter::allocate_ahead() const {
  constexpr uint64_t kMostWords = ring_place(kGpuRing, kDefaultRingBytes).words;
  allocate_pages(words_, std::min(mask_ + 1, kMostWords) * 8);
}

// On the first lap only. The spare words cover a record that starts just before the step's end.
bool RingWriter::allocate_more() {
  const uint64_t step =
      std::min(std::clamp(allocated_until_, kFirstStepWords, kLongestStepWords), mask_ + 1);
  if (!allocate_pages(words_ + allocated_until_, (step + kMaxRecordWords) * 8)) return false;
  allocated_until_ = allocated_until_ + step > mask_ ? UINT64_MAX : allocated_until_ + step;
  return true;
}

bool RingWriter::has_room(uint64_t count) {
  const uint64_t tail = ends_->tail.load(std::memory_order_acquire);
  const uint64_t capacity = mask_ + 1;
  const uint64_t quarter = capacity / 4;
  const uint64_t used = head_ + count - tail;
  // The collector sleeps for long; this wakes it while three quarters of the ring are still free.
  if (used > quarter && rung_for_tail_ != tail) {
    rung_for_tail_ = tail;
    std::atomic<uint32_t>& bell = segment_->control.collector_bell;
    if (bell.exchange(0) != 0) futex_wake(bell);
  }
  if (used > capacity || (head_ + count > allocated_until_ && !allocate_more())) return false;
  look_again_at_ = used <= quarter ? tail + quarter : std::min(head_ + quarter, tail + capacity);
  look_again_at_ = std::min(look_again_at_, allocated_until_);
  return true;
}

void RingWriter::write_region(bool open, uint64_t ticks) {
  constexpr uint64_t kWords = sizeof(RegionRecord) / 8;
  if (uint64_t* words = reserve(kWords)) {
    const RegionRecord record{{kOtherRecord, kRegionType, open, 0}, ticks};
    std::memcpy(words, &record, sizeof(record));
    commit(kWords);
  }
}

void RingWriter::shed(NameRef name, uint64_t duration) const {
  Control& control = segment_->control;
  if (control.shed_has_pages.load(std::memory_order_relaxed) == 0) [[unlikely]] {
    if (!allocate_pages(&segment_->shed, sizeof(segment_->shed))) {
      control.dropped.fetch_add(1, std::memory_order_relaxed);
      return;
    }
    control.shed_has_pages.store(1, std::memory_order_relaxed);
  }
  ShedCell& cell = shed_[slot_of(name)];
  raise_to(cell.inverted_min, ~duration);
  raise_to(cell.max, duration);
  cell.total.fetch_add(duration, std::memory_order_relaxed);
  // Only the first call since the reader took the cell needs to tell it.
  if (cell.calls.fetch_add(1, std::memory_order_release) == 0) {
    control.any_shed.store(1, std::memory_order_release);
  }
}

}  // namespace jetprof::ring
