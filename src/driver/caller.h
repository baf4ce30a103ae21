#pragma once

// One of the program's threads, as it calls the driver.

#include "agent/thread.h"
#include "driver/kernel_names.h"
#include "driver/light.h"
#include "driver/repeats.h"
#include "driver/work.h"

namespace jetprof::driver {

// Lives in zeroed memory, and passes to the next thread with its agent::Thread.
class Caller {
 public:
  // Null if there is no memory.
  static Caller* of(agent::Thread& thread, Light& light) {
    auto* caller = static_cast<Caller*>(thread.light_state);
    return caller != nullptr ? caller : create(thread, light);
  }

  // Takes the short path where it can.
  CUresult call_shortly(const Invocation& invocation);
  CUresult call_slowly(const Invocation& invocation) { return call(invocation, 0); }

  // Call it before Thread::open_ranges(), after which a series cannot tell that they have changed.
  void end_series();

  bool open_frame(uint32_t place, ring::NameRef name);
  uint8_t close_frame(uint32_t place, ring::NameRef token);

 private:
  // An operation with all that the call does not say of it.
  struct Placed {
    Work work;
    FrameEnd::Queue queue;
    std::span<const ring::NameRef> ranges;
    RangeSource source;
    uint32_t stream;
    uint64_t surroundings;  // A hash of the three before.
    uint64_t site;
  };
  struct Passed {
    CUresult result;
    uint64_t start_ticks, end_ticks;
  };

  // Launches on one stream and in the same ranges, with no other call between them.
  struct Series {
    FrameEnd::Queue queue;  // With no stream if there is no series.
    std::span<const ring::NameRef> ranges;
    uint64_t surroundings;
    uint32_t launches;  // After the first.
  };

  [[gnu::noinline]] static Caller* create(agent::Thread& thread, Light& light);

  // `entry_ticks` is 0 unless this call's own cost is to be measured.
  [[gnu::noinline]] CUresult call(const Invocation& invocation, uint64_t entry_ticks);
  [[gnu::noinline]] void earn(const Passed& passed, uint32_t like_calls);
  bool continues_series(const Work& work) const;
  [[gnu::noinline]] void end_clocked_repeat(const Invocation& invocation, const Passed& passed,
                                            uint64_t entry_ticks);
  // With no key for a launch that failed.
  [[gnu::noinline]] void shed_repeat(const Hook& hook, uint64_t key);
  bool begin_series(const Placed& placed);

  // One kernel serves layers of all sizes, which its neighbours tell apart better than its grid.
  uint64_t site_of(uint64_t work_hash, uint64_t surroundings) const {
    return ring::mix(work_hash + 3 * predecessors_[0] + 5 * predecessors_[1], surroundings);
  }
  void forget_predecessors() {
    predecessors_ = {};
    repeats_.begin_frame();
  }
  void advance(uint64_t work_hash) {
    predecessors_ = {work_hash, predecessors_[0]};
    std::atomic<uint64_t>& launches = thread_->awaited_launches;
    launches.store(launches.load(agent::kRelaxed) + 1, agent::kRelaxed);
  }

  [[gnu::noinline]] Passed pass(const Invocation& invocation);
  Passed pass_work(const Invocation& invocation);
  Passed pass_timed(const Invocation& invocation, const Placed& placed, bool sets_clock);
  Passed pass_untimed(const Invocation& invocation);
  void mark(FrameEnd& frame, const Placed& placed);
  Passed pass_other(const Invocation& invocation);

  CUcontext current_context();
  bool place(Placed& placed);
  ring::NameRef name_of(Hook& hook);
  ring::NameRef name_of(const Work& work, uint64_t* size = nullptr);
  [[gnu::noinline]] void write_call(Hook& hook, const Passed& passed);
  void write_work(ring::NameRef call, const Passed& passed, const Placed& placed,
                  uint8_t flags = 0);
  void note_wait(FrameEnd::Queue queue);
  void take_lent_launches();
  template <typename Visit>
  void for_each_frame(Visit visit) {
    for (uint32_t left = open_places_; left != 0; left &= left - 1) {
      visit(frames_[static_cast<size_t>(std::countr_zero(left))]);
    }
  }

  Light* light_;
  agent::Thread* thread_;
  agent::Session* session_;
  const void* outer_call_;  // On the stack. The driver may call its own wrapped functions.
  uint64_t foreign_ticks_;  // Of this call: what is not the cost of counting.
  uint64_t last_ticks_;     // When the clock was last read.
  Series series_;
  uint32_t repeats_epoch_, repeats_unloads_, repeats_generation_;

  CUcontext context_;
  uint32_t context_unloads_;
  CUdevice device_;
  FrameEnd::Queue last_queue_;
  uint32_t last_stream_;
  std::array<uint64_t, 2> predecessors_;
  uint64_t last_site_;
  std::array<uint32_t, 2> samples_;  // Behind other work, and on an idle stream.

  uint32_t open_places_;  // A bit for each of `frames_`.
  uint32_t lent_launches_;
  uint64_t clock_set_ticks_;
  std::array<FrameEnd, agent::OpenFrames::kPlaces> frames_;

 public:
  Budget budget;

 private:
  Repeats repeats_;
  KernelCache kernels_;
};

}  // namespace jetprof::driver
