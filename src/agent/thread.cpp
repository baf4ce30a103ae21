#include "agent/thread.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <utility>

#include "agent/guest.h"
#include "agent/range_lists.h"

namespace jetprof::agent {
namespace {

pthread_once_t key_once = PTHREAD_ONCE_INIT;
pthread_key_t exit_key;
bool has_exit_key = false;
// An allocator that is itself annotated calls NVTX from inside open_session().
thread_local bool creating = false;

constexpr int kSuspiciousRepeats = 4;

}  // namespace

Thread* Thread::take_or_make(Session& session) {
  Thread* first = session.threads.load(std::memory_order_acquire);
  for (Thread* thread = first; thread != nullptr; thread = thread->next_) {
    if (!thread->taken_.load(kRelaxed) && !thread->taken_.exchange(true)) return thread;
  }
  // Not from the program's heap, where its leak checker would find it lost in a child of fork.
  void* memory = map_zeroed<Thread>(true);
  if (memory == nullptr) return nullptr;
  auto* thread = new (memory) Thread(session);
  do {
    thread->next_ = first;
    thread->number_ = first == nullptr ? 0 : (first->number_ + 1) % LaunchTable::kThreadNumbers;
  } while (!session.threads.compare_exchange_weak(first, thread));
  return thread;
}

void Thread::begin() {
  id_ = static_cast<uint32_t>(syscall(SYS_gettid));
  started_hint_ = id_ * 2654435761U;
  ring_ = ring::kSharedRing;
  for (uint32_t i = ring::kFirstThreadRing; i < ring::kRings && ring_ == ring::kSharedRing; ++i) {
    if (!session_.ring_held[i].exchange(true, std::memory_order_acquire)) ring_ = i;
  }
  writer_ = &session_.writers[ring_];
}

Thread* Thread::create() {
  if (creating) return nullptr;
  const KeepErrno keep_errno;
  creating = true;
  Session* session = open_session();
  Thread* thread = session != nullptr ? take_or_make(*session) : nullptr;
  if (thread != nullptr) {
    thread->begin();
    pthread_once(&key_once, [] { has_exit_key = pthread_key_create(&exit_key, destroy) == 0; });
    if (has_exit_key) pthread_setspecific(exit_key, thread);
    current_ = thread;
  } else if (session != nullptr) {
    session->count_dropped(1);
  }
  creating = false;
  return thread;
}

void Thread::destroy(void* thread) {
  auto& self = *static_cast<Thread*>(thread);
  current_ = nullptr;
  self.report_unpopped_range();
  self.depth_.store(0, kRelaxed);
  self.started_count_.store(0, kRelaxed);
  self.given_up_ = self.given_up_at_ = 0;
  self.domain_depths_ = {};
  self.ranges_changed_ = true;
  self.call.id.store(0, kRelaxed);
  self.borrower.reset();
  self.frames.give_up_all(self);
  if (self.ring_ != ring::kSharedRing) {
    self.session_.ring_held[self.ring_].store(false, std::memory_order_release);
  }
  self.taken_.store(false);
}

// The first use of a thread_local in a library may allocate.
const Thread* Thread::current_if_any() {
  return has_exit_key ? static_cast<const Thread*>(pthread_getspecific(exit_key)) : nullptr;
}

void Thread::forget_after_fork() {
  current_ = nullptr;
  if (has_exit_key) pthread_setspecific(exit_key, nullptr);
}

void Thread::touch_open(Session& session) {
  session.started.touch_names(session.names);
  touch_kept_ranges(session.names);
  for (const Thread* thread = session.threads; thread != nullptr; thread = thread->next_) {
    for (uint32_t i = thread->depth_.load(std::memory_order_acquire); i > 0; --i) {
      session.names.touch(thread->pushed_names_[i - 1].load(kRelaxed));
    }
  }
}

bool Thread::has_open_ranges() const {
  if (depth_.load(kRelaxed) != 0) return true;
  for (uint32_t i = started_count(); i > 0; --i) {
    if (session_.started.find(started_[i - 1].load(kRelaxed))) return true;
  }
  return false;
}

uint32_t Thread::copy_open_ranges(RangeList& out) const {
  uint32_t count = 0;
  const auto add = [&](ring::NameRef name) {
    if (std::find(out.data(), out.data() + count, name) == out.data() + count) out[count++] = name;
  };
  const uint32_t depth = depth_.load(std::memory_order_acquire);
  for (uint32_t i = 0; i < depth; ++i) add(pushed_names_[i].load(kRelaxed));
  for (uint32_t i = 0, end = started_count(); i < end; ++i) {
    if (const auto started = session_.started.find(started_[i].load(kRelaxed))) add(started->name);
  }
  return frames.places() == 0 ? count : frames.append_tokens(out, count);
}

uint64_t Thread::pushed_at_ticks(ring::NameRef name) const {
  const std::span open(pushed_.data(), depth_.load(kRelaxed));
  const auto found = std::ranges::find(open, name, &OpenRange::name);
  return found != open.end() ? found->start_ticks : 0;
}

void Thread::leave_out(uint32_t held_us) {
  for (uint32_t i = 0; i < depth_.load(kRelaxed); ++i) pushed_[i].held_us += held_us;
  for (uint32_t i = 0; i < started_count(); ++i) {
    session_.started.add_held(started_[i].load(kRelaxed), held_us);
  }
}

void Thread::write_held(const OpenRange& range, uint64_t duration_ticks) {
  const ring::HeldRangeRecord record{range.start_ticks, duration_ticks, range.held_us, range.name,
                                     range.parent};
  bool is_written = false;
  write(0, 0,
        [&](ring::RingWriter& writer) { is_written = writer.write_other(record, range.thread); });
  if (!is_written) session_.count_dropped(1);
}

void Thread::remove_pushed(uint32_t index) {
  const uint32_t depth = depth_.load(kRelaxed) - 1;
  for (uint32_t i = index; i < depth; ++i) {
    pushed_[i] = pushed_[i + 1];
    pushed_names_[i].store(pushed_[i].name, kRelaxed);
  }
  depth_.store(depth, std::memory_order_release);
}

// A full stack nearly always means forgotten pops, and then it is the old ranges that never close.
void Thread::give_up_old_range() {
  if (given_up_++ == 0) given_up_at_ = kOuterRangesKept;
  const OpenRange& old = pushed_[given_up_at_];
  session_.names.touch(old.name);
  session_.control->unpopped_range.store(old.name, kRelaxed);
  if (old.opens_region) count_region_range(false);
  remove_pushed(given_up_at_);
}

void Thread::report_unpopped_range() const {
  const std::span open = std::span(pushed_).first(depth_.load(kRelaxed));
  for (const OpenRange& range : open) {
    if (std::ranges::count(open, range.name, &OpenRange::name) >= kSuspiciousRepeats) {
      session_.control->unpopped_range.store(range.name, kRelaxed);
    }
  }
}

// Each domain has a stack of its own, so the range to pop need not be the last one pushed.
int Thread::pop_out_of_order(const Domain& domain, uint64_t end_ticks) {
  uint32_t& domain_depth = domain_depths_[domain.index];
  if (domain_depth == 0) return -1;
  uint32_t kept = 0;
  uint32_t last = 0;
  for (uint32_t i = 0, depth = depth_.load(kRelaxed); i < depth; ++i) {
    if (pushed_[i].domain != domain.index) continue;
    ++kept;
    last = i;
  }
  if (domain_depth > kept && (kept == 0 || last < given_up_at_)) {
    if (session_.is_recording()) session_.count_dropped(1);
    if (--given_up_ == 0) given_up_at_ = 0;
  } else {
    close(pushed_[last], end_ticks);
    remove_pushed(last);
    if (last < given_up_at_) --given_up_at_;
  }
  return static_cast<int>(--domain_depth);
}

uint64_t Thread::start(RangeName name, const Domain& domain) {
  OpenRange range;
  open(range, name, domain);
  const uint64_t id = session_.started.start(range, started_hint_, session_.control->dropped);
  if (started_count() == kMaxStarted) forget_ended();
  uint32_t count = started_count();
  if (count == kMaxStarted) {
    // The oldest is still timed, but no longer covers this thread's launches.
    --count;
    for (uint32_t i = 0; i < count; ++i)
      started_[i].store(started_[i + 1].load(kRelaxed), kRelaxed);
  }
  started_[count].store(id, kRelaxed);
  started_count_.store(count + 1, kRelaxed);
  return id;
}

void Thread::end(uint64_t id) {
  const uint64_t end_ticks = session_.now_ticks();
  if (const std::optional<OpenRange> range = session_.started.end(id)) close(*range, end_ticks);
  if (const uint32_t count = started_count();
      count != 0 && started_[count - 1].load(kRelaxed) == id) {
    started_count_.store(count - 1, kRelaxed);
  }
}

void Thread::mark(ring::NameRef name) {
  if (!session_.is_recording()) return;
  write(name, 0, [&](ring::RingWriter& writer) {
    writer.write_range(name, innermost(), id_, session_.now_ticks(), 0);
  });
}

ring::NameRef Thread::innermost_with_started() {
  const uint32_t depth = depth_.load(kRelaxed);
  const OpenRange pushed = depth == 0 ? OpenRange{} : pushed_[depth - 1];
  for (uint32_t count = started_count(); count != 0; started_count_.store(--count, kRelaxed)) {
    if (const auto started = session_.started.find(started_[count - 1].load(kRelaxed))) {
      return started->start_ticks >= pushed.start_ticks ? started->name : pushed.name;
    }
  }
  return pushed.name;
}

void Thread::forget_ended() {
  uint32_t still_open = 0;
  for (uint32_t i = 0, count = started_count(); i < count; ++i) {
    const uint64_t id = started_[i].load(kRelaxed);
    if (session_.started.find(id)) started_[still_open++].store(id, kRelaxed);
  }
  started_count_.store(still_open, kRelaxed);
}

void Thread::list_open_ranges() {
  if (started_count() != 0) forget_ended();
  RangeList now;
  const uint32_t count = copy_open_ranges(now);
  if (replace_ranges(open_ranges_, open_range_count_, {now.data(), count})) {
    launches.ranges_logged = false;
  }
  ranges_changed_ = false;
}

void Thread::set_region(bool open) {
  std::atomic<uint32_t>& gate = session_.control->gate;
  const uint32_t before =
      open ? gate.fetch_and(~ring::kOutsideRegion) : gate.fetch_or(ring::kOutsideRegion);
  if (((before & ring::kOutsideRegion) != 0) != open) return;
  write(0, 0, [&](ring::RingWriter& writer) { writer.write_region(open, session_.now_ticks()); });
}

void Thread::count_region_range(bool opened) {
  std::atomic<uint32_t>& count = session_.open_region_ranges;
  if (opened) {
    ++count;
    set_region(true);
  } else if (--count == 0) {
    set_region(false);
    if (count.load() != 0) set_region(true);  // Another thread opened one in between.
  }
}

}  // namespace jetprof::agent
