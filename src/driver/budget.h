#pragma once

// Decides which of one thread's launches and frames are timed, so that the light level's own time
// stays under its share of the thread's working time.
//
// Working time earns credit. Counting is paid first, then frames, and samples get the rest. The
// chance of a sample doubles with every few samples' worth of credit, so spending settles at
// income without a pattern that a periodic program could fall in step with. It also falls with the
// root of how often the launch's site has come lately, so that rare sites are timed too.

#include <array>
#include <atomic>
#include <bitset>

#include "ring/layout.h"

namespace jetprof::driver {

// Lives in zeroed memory.
class Budget {
 public:
  // What the threads of a process share.
  struct Terms {
    float share;
    float ticks_per_us;
    std::atomic<int32_t> first_samples;  // Free of charge, so that a short run has estimates.
    std::atomic<uint64_t> keeper_ticks;  // Spent on reading events, and not yet charged.
    ring::Trailer* trailer;
  };

  void begin(Terms& terms, uint64_t seed);

  bool wants_sample(uint64_t site);
  bool has_had_first_samples(uint64_t site) const { return seen_[site % kSites] >= kFirstSamples; }
  // Whether this repeat is one of the few that are put to wants_sample().
  bool looks_at_repeat() const { return (random_ >> 24 & (repeats_per_look_ - 1)) == 0; }
  void never_sample(uint64_t site) { untimed_[site % kSites] = true; }
  bool may_sample(uint64_t site) const { return !untimed_[site % kSites]; }
  // When credit runs short, a frame's end is measured for longer than where its time went.
  bool can_pay_for_frame_end() const { return frame_credit_us_ > 0; }
  bool can_pay_for_frame_times() const;

  // Whether reading the clock around each call would take much of the budget.
  bool is_tight() const { return is_tight_; }
  // Whether this call's own cost is to be measured.
  bool clocks_call() const { return (random_ >> 32 & (calls_per_clocked_ - 1)) == 0; }
  uint32_t calls_per_clocked() const { return calls_per_clocked_; }
  // `ticks` hold one reading of the clock and lack the thunk, which about cancel out.
  void note_call_cost(uint64_t ticks);
  void next_call() {
    random_ = random_ * 6364136223846793005U + 1442695040888963407U;
    ++unsettled_calls_;
  }

  void earn(uint64_t working_ticks) { working_ticks_ += working_ticks; }
  void charge_sample(uint64_t ticks);
  void charge_frame(uint64_t ticks) { frame_ticks_ += without_preemption(ticks); }
  void settle();

 private:
  static constexpr size_t kSites = 8192;
  static constexpr uint32_t kLaunchesToHalve = 32767;
  static constexpr uint32_t kFirstSamples = 2;

  bool draws(uint32_t seen) const {
    const float draw = static_cast<float>(static_cast<uint32_t>(random_ >> 40)) * 0x1p-24F;
    return draw * draw * static_cast<float>(seen + 1) < boldness_squared_;
  }
  uint64_t without_preemption(uint64_t ticks) const;
  bool wants_first_sample(size_t index);

  Terms* terms_;
  uint64_t random_;
  uint32_t launches_, unsettled_calls_;
  uint32_t repeats_per_look_, calls_per_clocked_;  // Powers of two.
  float boldness_squared_;  // A site that was seen n times has the chance boldness / sqrt(n).
  float call_ticks_;
  float recent_allowed_us_, recent_calls_;
  bool is_tight_;
  float sample_credit_us_, frame_credit_us_;
  uint64_t working_ticks_, sample_ticks_, frame_ticks_, free_ticks_;  // Since the last settle().
  bool sample_is_free_;
  std::array<uint16_t, kSites> seen_;
  std::bitset<kSites> untimed_;
};

}  // namespace jetprof::driver
