#pragma once

// The CUDA events with which the light level measures. The program's threads record them, and the
// keeper reads them once they have run. Nobody waits for one.
//
//   free --take()--> held --submit()--> pending --read_finished()--> free
//
// An event dies with its context, and which call ends one is the driver's secret. So all events are
// destroyed before any call that might, and a ticket from before that is void.

#include <pthread.h>

#include "agent/session.h"
#include "driver/functions.h"
#include "driver/gate.h"

namespace jetprof::driver {

// Lives in zeroed memory.
class EventPool {
 public:
  struct Slot {
    std::atomic<uint32_t> state;
    CUcontext context;
    std::array<CUevent, 3> events;  // Before the work, after it, and right after that.
    uint8_t recorded;               // How many of them. One alone marks the end of a frame.
    bool sets_clock;
    int64_t recorded_ns;    // CLOCK_MONOTONIC
    int64_t not_before_ns;  // The first event had not run by then.
    ring::TimingRecord timing;
  };
  struct Ticket {
    Slot* slot = nullptr;
    uint32_t held_state = 0;

    explicit operator bool() const { return slot != nullptr && slot->state == held_state; }
  };

  // Whoever calls the next three, or uses a ticket's slot, holds a pass of this gate.
  Gate gate;
  // `context` is current. Void if every slot is in use.
  Ticket take(CUcontext context);
  // Records the slot's next event.
  static bool record(Slot& slot, CUstream stream);
  static void submit(Ticket& ticket);
  // Whether so many are in use that the keeper, which may be asleep, should read some.
  bool is_filling(const Ticket& ticket) const { return ticket.slot == &slots_[kSlots / 4]; }
  // At any time, and with any ticket.
  static void give_back(Ticket& ticket);

  // These two write what has been measured to the GPU's ring. False if no event was pending.
  bool read_finished(agent::Session& session);
  // The gate is shut.
  void destroy_all(agent::Session& session);

 private:
  static constexpr size_t kSlots = 512;
  static constexpr size_t kClocks = 8;

  // Events tell only their distance from each other. None runs before it is recorded or after it is
  // seen to be done, and those bounds place one of them, and so all, on the CPU's clock.
  struct Clock {
    CUcontext context;
    CUevent event;
    int64_t time_ns;
  };

  bool lock();
  bool read_all(agent::Session& session, bool last);
  bool read(Slot& slot, agent::Session& session, bool last);
  int64_t place_in_time(Slot& slot);
  static void destroy_events(Slot& slot);

  pthread_mutex_t reader_lock_;
  std::atomic<uint32_t> generation_;
  std::atomic<size_t> used_slots_;
  std::array<Clock, kClocks> clocks_;
  std::array<Slot, kSlots> slots_;
};

}  // namespace jetprof::driver
