#pragma once

#include <span>

#include "agent/inheritance.h"
#include "agent/launch_table.h"
#include "agent/nvtx_names.h"
#include "agent/open_frames.h"
#include "agent/session.h"

namespace jetprof::agent {

inline constexpr auto kRelaxed = std::memory_order_relaxed;

// The name of a range that is about to open.
struct RangeName {
  ring::NameRef ref;
  bool opens_region;
};

// The outermost CUDA call that a thread is in.
struct OpenCall {
  std::atomic<uint32_t> id = 0;  // Domain and callback id; 0 outside any call. Others read it.
  uint32_t correlation = 0;
  bool recorded = false;
  bool awaited = false;  // LaunchTable::Origin
  bool waits = false;    // In a frame, for the GPU.
  bool held_up = false;  // By a reading of counters, so its duration is not the program's.
  uint64_t start_ticks = 0;
};

// One of the program's threads: its open ranges, its open CUDA call and its ring. Taken at the
// thread's first call; after that nothing here locks, allocates or waits. When the thread ends the
// next one gets the object, which is never freed, so any thread may walk them all without a lock.
class Thread {
 public:
  // Null if the process is not profiled.
  static Thread* current() {
    Thread* thread = current_;
    if (thread != nullptr) [[likely]] {
      return thread;
    }
    return create();
  }
  // Null if this thread has made no call. Safe in a signal handler.
  static const Thread* current_if_any();
  static void forget_after_fork();
  // Keeps the names of all open ranges from being recycled.
  static void touch_open(Session& session);

  Session& session() const { return session_; }
  uint32_t id() const { return id_; }

  // Any thread may call these.
  const Thread* next() const { return next_; }
  uint32_t number() const { return number_; }  // Under LaunchTable::kThreadNumbers.
  bool has_open_ranges() const;
  // Writes the distinct ranges that are open, then their frames' tokens. Returns the count.
  uint32_t copy_open_ranges(RangeList& out) const;

  // As NVTX's own: the depth within the domain, counted from 0, or negative on error.
  [[gnu::always_inline]] int push(RangeName name, const Domain& domain) {
    uint32_t depth = depth_.load(std::memory_order_relaxed);
    if (depth == kMaxDepth) [[unlikely]] {
      give_up_old_range();
      --depth;
    }
    pushed_names_[depth].store(name.ref, std::memory_order_relaxed);
    open(pushed_[depth], name, domain);
    depth_.store(depth + 1, std::memory_order_release);
    return static_cast<int>(domain_depths_[domain.index]++);
  }

  int pop(const Domain& domain) {
    const uint64_t end_ticks = session_.now_ticks();
    const uint32_t depth = depth_.load(std::memory_order_relaxed);
    if (depth <= given_up_at_ || pushed_[depth - 1].domain != domain.index) [[unlikely]] {
      return pop_out_of_order(domain, end_ticks);
    }
    close(pushed_[depth - 1], end_ticks);
    depth_.store(depth - 1, std::memory_order_release);
    return static_cast<int>(--domain_depths_[domain.index]);
  }

  uint64_t start(RangeName name, const Domain& domain);
  void end(uint64_t id);
  void mark(ring::NameRef name);

  // The distinct ranges open now.
  std::span<const ring::NameRef> open_ranges() {
    if (ranges_changed_ || started_count() != 0) list_open_ranges();
    return {open_ranges_.data(), open_range_count_};
  }

  // Tells one call of a range from the next. 0 if it is not on the stack.
  uint64_t pushed_at_ticks(ring::NameRef name) const;

  // Since open_ranges() was last called.
  // It does not notice the end of a started range, which may come from any thread.
  bool has_same_ranges() const { return !ranges_changed_; }
  bool has_started_ranges() const { return started_count() != 0; }
  // False if no other thread can have a range open.
  bool may_borrow() const {
    return session_.has_ranges.load(kRelaxed) &&
           (next_ != nullptr || session_.threads.load(kRelaxed) != this);
  }

  // The profiler held this thread up, which is no part of its open ranges' time.
  void leave_out(uint32_t held_us);

  void set_region(bool open);
  // At the end of the thread or the process: one name that is open many times lacks its pops.
  void report_unpopped_range() const;

  // Calls `write(RingWriter&)`, or sheds the event if this thread has no ring to write to now.
  template <typename Write>
  void write(ring::NameRef name, uint64_t duration_ticks, Write write) {
    if (ring_ != ring::kSharedRing) [[likely]] {
      write(*writer_);
    } else if (!session_.ring_held[ring_].exchange(true, std::memory_order_acquire)) {
      write(*writer_);
      session_.ring_held[ring_].store(false, std::memory_order_release);
    } else if (name != 0) {
      writer_->shed(name, duration_ticks);
    }
  }

  void shed(ring::NameRef name, uint64_t duration) const { writer_->shed(name, duration); }

  OpenCall call;
  LaunchTable::Cursor launches;
  std::atomic<uint64_t> awaited_launches = 0;  // Of all threads that have had this object.
  void* light_state = nullptr;                 // LightLevel's own.

 private:
  static constexpr uint32_t kMaxDepth = 96;
  static constexpr uint32_t kMaxStarted = ring::kMaxOpenRanges - kMaxDepth;

  // When the stack is full, the outermost ranges stay and the next one goes.
  static constexpr uint32_t kOuterRangesKept = 16;

  explicit Thread(Session& session) : session_(session) {}
  static Thread* create();
  static Thread* take_or_make(Session& session);
  void begin();
  static void destroy(void* thread);

  uint32_t started_count() const { return started_count_.load(std::memory_order_relaxed); }

  void open(OpenRange& range, RangeName name, const Domain& domain) {
    if (name.opens_region) [[unlikely]] {
      count_region_range(true);
    }
    range.name = name.ref;
    range.parent = innermost();
    range.thread = id_;
    range.domain = domain.index;
    range.recorded = session_.is_recording();
    range.opens_region = name.opens_region;
    range.frame_token = 0;
    range.held_us = 0;
    if (session_.trailer->is_frame(name.ref) && range.recorded) [[unlikely]] {
      range.frame_token = frames.open(*this, name.ref);
    }
    ranges_changed_ = true;
    range.start_ticks = session_.now_ticks();
  }

  void close(const OpenRange& range, uint64_t end_ticks) {
    ranges_changed_ = true;
    session_.names.touch(range.name);
    if (range.recorded) [[likely]] {
      // The counters of two cores can differ by a few ticks.
      const uint64_t ticks = end_ticks > range.start_ticks ? end_ticks - range.start_ticks : 0;
      if (range.held_us != 0) [[unlikely]] {
        write_held(range, ticks);
      } else {
        write(range.name, ticks, [&](ring::RingWriter& writer) {
          writer.write_range(range.name, range.parent, range.thread, range.start_ticks, ticks);
        });
      }
      if (range.frame_token != 0) [[unlikely]] {
        frames.close(*this, range, ticks);
      }
    }
    if (range.opens_region) [[unlikely]] {
      count_region_range(false);
    }
  }

  ring::NameRef innermost() {
    if (started_count() != 0) [[unlikely]] {
      return innermost_with_started();
    }
    const uint32_t depth = depth_.load(std::memory_order_relaxed);
    return depth == 0 ? 0 : pushed_[depth - 1].name;
  }

  ring::NameRef innermost_with_started();
  void write_held(const OpenRange& range, uint64_t duration_ticks);
  void give_up_old_range();
  void remove_pushed(uint32_t index);
  int pop_out_of_order(const Domain& domain, uint64_t end_ticks);
  void forget_ended();
  void list_open_ranges();
  void count_region_range(bool opened);

  static inline thread_local Thread* current_ = nullptr;

  Session& session_;
  ring::RingWriter* writer_ = nullptr;
  uint32_t ring_ = ring::kSharedRing;
  uint32_t id_ = 0;
  uint64_t given_up_ = 0;     // Ranges that are open but no longer on the stack,
  uint32_t given_up_at_ = 0;  // and how many on it are outside them.
  uint32_t started_hint_ = 0;
  uint32_t open_range_count_ = 0;
  bool ranges_changed_ = false;

 public:  // Down here, so that what each launch reads above lies together.
  Borrower borrower;
  OpenFrames frames;
  mutable std::atomic<uint32_t> lent_launches = 0;  // By other threads, in its ranges.

 private:
  std::array<OpenRange, kMaxDepth> pushed_;
  std::array<uint32_t, 256> domain_depths_{};
  RangeList open_ranges_{};

  // What other threads read. A launch writes none of it, so they do not slow a thread without NVTX.
  alignas(ring::kLineBytes) std::atomic<uint32_t> depth_ = 0;
  std::atomic<uint32_t> started_count_ = 0;
  std::atomic<bool> taken_ = true;
  uint32_t number_ = 0;
  Thread* next_ = nullptr;
  std::array<std::atomic<ring::NameRef>, kMaxDepth> pushed_names_{};
  std::array<std::atomic<uint64_t>, kMaxStarted> started_{};  // Ids; some may have been ended.
};

}  // namespace jetprof::agent
