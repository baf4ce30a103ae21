#include "agent/thread.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <utility>

#include "agent/guest.h"

namespace jetprof::agent {
namespace {

pthread_once_t key_once = PTHREAD_ONCE_INIT;
pthread_key_t exit_key;
bool has_exit_key = false;
// An allocator that is itself annotated calls NVTX from inside open_session().
thread_local bool creating = false;

}  // namespace

Thread::Thread(Session& session)
    : session_(session),
      id_(static_cast<uint32_t>(syscall(SYS_gettid))),
      started_hint_(id_ * 2654435761U) {
  for (uint32_t i = ring::kFirstThreadRing; i < ring::kRings && ring_ == ring::kSharedRing; ++i) {
    if (!session.ring_held[i].exchange(true, std::memory_order_acquire)) ring_ = i;
  }
  writer_ = &session.writers[ring_];
}

Thread* Thread::create() {
  if (creating) return nullptr;
  const KeepErrno keep_errno;
  creating = true;
  Session* session = open_session();
  // Not from the program's heap, where its leak checker would find it lost in a child of fork.
  void* memory = session != nullptr ? map_zeroed<Thread>(true) : nullptr;
  if (memory != nullptr) {
    auto* thread = new (memory) Thread(*session);
    pthread_once(&key_once, [] { has_exit_key = pthread_key_create(&exit_key, destroy) == 0; });
    if (has_exit_key) pthread_setspecific(exit_key, thread);
    const Locked locked(session->threads_lock);
    thread->next_ = std::exchange(session->threads, thread);
    if (thread->next_ != nullptr) thread->next_->previous_ = thread;
    current_ = thread;
  } else if (session != nullptr) {
    session->count_dropped(1);
  }
  creating = false;
  return current_;
}

void Thread::destroy(void* thread) {
  auto& self = *static_cast<Thread*>(thread);
  Session& session = self.session_;
  current_ = nullptr;
  {
    const Locked locked(session.threads_lock);
    (self.previous_ != nullptr ? self.previous_->next_ : session.threads) = self.next_;
    if (self.next_ != nullptr) self.next_->previous_ = self.previous_;
  }
  if (self.ring_ != ring::kSharedRing) {
    session.ring_held[self.ring_].store(false, std::memory_order_release);
  }
  munmap(thread, sizeof(Thread));
}

void Thread::forget_after_fork() {
  current_ = nullptr;
  if (has_exit_key) pthread_setspecific(exit_key, nullptr);
}

void Thread::touch_open(Session& session) {
  session.started.touch_names(session.names);
  const Locked locked(session.threads_lock);
  for (const Thread* thread = session.threads; thread != nullptr; thread = thread->next_) {
    for (uint32_t i = thread->depth_.load(std::memory_order_acquire); i > 0; --i) {
      session.names.touch(thread->pushed_names_[i - 1].load(std::memory_order_relaxed));
    }
  }
}

int Thread::push_too_deep(const Domain& domain) {
  ++too_deep_;
  if (session_.is_recording()) session_.count_dropped(1);
  return domain_depths_[domain.index]++;
}

// Each domain has a stack of its own, so the range to pop need not be the last one pushed.
int Thread::pop_out_of_order(const Domain& domain, uint64_t end_ticks) {
  int& domain_depth = domain_depths_[domain.index];
  if (domain_depth == 0) return -1;
  const uint32_t depth = depth_.load(std::memory_order_relaxed);
  int kept = 0;
  uint32_t last = 0;
  for (uint32_t i = 0; i < depth; ++i) {
    if (pushed_[i].domain != domain.index) continue;
    ++kept;
    last = i;
  }
  if (domain_depth > kept) {
    --too_deep_;
    return --domain_depth;
  }
  close(pushed_[last], end_ticks);
  for (uint32_t i = last; i + 1 < depth; ++i) {
    pushed_[i] = pushed_[i + 1];
    pushed_names_[i].store(pushed_[i].name, std::memory_order_relaxed);
  }
  depth_.store(depth - 1, std::memory_order_release);
  return --domain_depth;
}

uint64_t Thread::start(RangeName name, const Domain& domain) {
  OpenRange range;
  open(range, name, domain);
  const uint64_t id = session_.started.start(range, started_hint_, session_.control->dropped);
  if (started_count_ == kMaxStarted) forget_ended();
  if (started_count_ == kMaxStarted) {
    // The oldest is still timed, but no longer covers this thread's launches.
    std::copy(started_.begin() + 1, started_.end(), started_.begin());
    --started_count_;
  }
  started_[started_count_++] = id;
  return id;
}

void Thread::end(uint64_t id) {
  const uint64_t end_ticks = session_.now_ticks();
  if (const std::optional<OpenRange> range = session_.started.end(id)) close(*range, end_ticks);
  if (started_count_ != 0 && started_[started_count_ - 1] == id) --started_count_;
}

void Thread::mark(ring::NameRef name) {
  if (!session_.is_recording()) return;
  write(name, 0, [&](ring::RingWriter& writer) {
    writer.write_range(name, innermost(), id_, session_.now_ticks(), 0);
  });
}

ring::NameRef Thread::innermost_with_started() {
  const uint32_t depth = depth_.load(std::memory_order_relaxed);
  const OpenRange pushed = depth == 0 ? OpenRange{} : pushed_[depth - 1];
  for (; started_count_ != 0; --started_count_) {
    if (const auto started = session_.started.find(started_[started_count_ - 1])) {
      return started->start_ticks >= pushed.start_ticks ? started->name : pushed.name;
    }
  }
  return pushed.name;
}

void Thread::forget_ended() {
  const auto ended = [&](uint64_t id) { return !session_.started.find(id); };
  uint64_t* end = std::remove_if(started_.data(), started_.data() + started_count_, ended);
  started_count_ = static_cast<uint32_t>(end - started_.data());
}

void Thread::list_open_ranges() {
  uint32_t count = 0;
  bool differs = false;
  const auto add = [&](ring::NameRef name) {
    for (uint32_t i = 0; i < count; ++i) {
      if (open_ranges_[i] == name) return;
    }
    differs |= std::exchange(open_ranges_[count++], name) != name;
  };
  const uint32_t depth = depth_.load(std::memory_order_relaxed);
  for (uint32_t i = 0; i < depth; ++i) add(pushed_[i].name);
  uint32_t still_open = 0;
  for (uint32_t i = 0; i < started_count_; ++i) {
    if (const auto started = session_.started.find(started_[i])) {
      add(started->name);
      started_[still_open++] = started_[i];
    }
  }
  started_count_ = still_open;
  if (differs || count != open_range_count_) launches.ranges_logged = false;
  open_range_count_ = count;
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
