#include "driver/budget.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace jetprof::driver {
namespace {

// About eight samples' worth.
constexpr float kCreditPerDoublingUs = 80;
// With no credit the boldness is 1/128, and with the most it is 256, which times every launch.
constexpr float kDoublingsToOne = 7;
constexpr float kMostCreditUs = 15 * kCreditPerDoublingUs;
// No one step of ours takes longer, unless the thread lost its CPU meanwhile.
constexpr float kLongestChargeUs = 200;
constexpr float kMostDebtUs = 2000;
// Where counting alone uses up the budget, this much of it is spent on top.
constexpr float kLeastShareForTiming = 0.2F;
constexpr float kRoomyUsPerCall = 1;
constexpr float kLeastCallsToJudge = 256;
// The long path takes a microsecond or two, so this keeps it to a small part of the budget.
constexpr float kAllowedUsPerLook = 12;
constexpr uint32_t kLeastCallsPerClocked = 32, kMostCallsPerClocked = 256;
constexpr float kFading = 63.0F / 64;
constexpr float kMostShareForFrames = 0.75F;

// Within 6%, with no libm.
float power_of_two(float exponent) {
  return std::bit_cast<float>(static_cast<uint32_t>((exponent + 127) * 0x1p23F));
}

}  // namespace

void Budget::begin(Terms& terms, uint64_t seed) {
  terms_ = &terms;
  random_ = seed;
  sample_credit_us_ = kDoublingsToOne * kCreditPerDoublingUs;
  frame_credit_us_ = kMostCreditUs;
  unsettled_calls_ = 0;
  settle();
}

bool Budget::can_pay_for_frame_times() const { return frame_credit_us_ > kMostCreditUs / 4; }

uint64_t Budget::without_preemption(uint64_t ticks) const {
  return std::min(ticks, static_cast<uint64_t>(kLongestChargeUs * terms_->ticks_per_us));
}

bool Budget::wants_first_sample(size_t index) {
  if (untimed_[index]) return false;
  sample_is_free_ = terms_->first_samples.load(std::memory_order_relaxed) > 0;
  if (sample_is_free_) --terms_->first_samples;
  return sample_is_free_ || sample_credit_us_ > 2 * kCreditPerDoublingUs;
}

bool Budget::wants_sample(uint64_t site) {
  if (launches_++ == kLaunchesToHalve) {
    launches_ = 0;
    for (uint16_t& count : seen_) count /= 2;
  }
  const size_t index = site % kSites;
  const uint32_t seen = seen_[index]++;
  return (seen < kFirstSamples && wants_first_sample(index)) || (draws(seen) && !untimed_[index]);
}

void Budget::note_call_cost(uint64_t ticks) {
  // The thread may have lost its CPU meanwhile, which would count once for each call.
  const float cost = std::min(static_cast<float>(ticks), 3 * terms_->ticks_per_us);
  call_ticks_ += (cost - call_ticks_) / (call_ticks_ == 0 ? 2 : 16);
  settle();
}

void Budget::charge_sample(uint64_t ticks) {
  (std::exchange(sample_is_free_, false) ? free_ticks_ : sample_ticks_) +=
      without_preemption(ticks);
  std::atomic<uint64_t>& keeper_ticks = terms_->keeper_ticks;
  if (keeper_ticks.load(std::memory_order_relaxed) != 0) sample_ticks_ += keeper_ticks.exchange(0);
  settle();
}

void Budget::settle() {
  const auto in_us = [&](auto ticks) { return static_cast<float>(ticks) / terms_->ticks_per_us; };
  const float counting_ticks = call_ticks_ * static_cast<float>(unsettled_calls_);
  const float allowed_us = terms_->share * in_us(working_ticks_);
  const float income_us =
      std::max(allowed_us - in_us(counting_ticks), allowed_us * kLeastShareForTiming);

  recent_allowed_us_ = recent_allowed_us_ * kFading + allowed_us;
  recent_calls_ = recent_calls_ * kFading + static_cast<float>(unsettled_calls_);
  is_tight_ =
      recent_calls_ > kLeastCallsToJudge && recent_allowed_us_ < recent_calls_ * kRoomyUsPerCall;
  const float repeats = kAllowedUsPerLook * recent_calls_ / std::max(recent_allowed_us_, 1e-3F);
  repeats_per_look_ = std::bit_ceil(static_cast<uint32_t>(std::clamp(repeats, 1.0F, 256.0F)));
  calls_per_clocked_ =
      is_tight_ ? std::clamp(2 * repeats_per_look_, kLeastCallsPerClocked, kMostCallsPerClocked)
                : kLeastCallsPerClocked;

  frame_credit_us_ = std::max(frame_credit_us_ - in_us(frame_ticks_), -kMostDebtUs);
  const float for_frames_us =
      std::min(income_us * kMostShareForFrames, kMostCreditUs - frame_credit_us_);
  frame_credit_us_ += for_frames_us;
  sample_credit_us_ =
      std::clamp(sample_credit_us_ + income_us - for_frames_us - in_us(sample_ticks_), -kMostDebtUs,
                 kMostCreditUs);
  const float boldness =
      power_of_two(std::max(sample_credit_us_, 0.0F) / kCreditPerDoublingUs - kDoublingsToOne);
  boldness_squared_ = sample_credit_us_ > 0 ? boldness * boldness : 0;

  ring::Trailer& trailer = *terms_->trailer;
  trailer.own_ticks.fetch_add(
      static_cast<uint64_t>(counting_ticks) + frame_ticks_ + sample_ticks_ + free_ticks_,
      std::memory_order_relaxed);
  trailer.working_ticks.fetch_add(working_ticks_, std::memory_order_relaxed);
  working_ticks_ = sample_ticks_ = frame_ticks_ = free_ticks_ = unsettled_calls_ = 0;
}

}  // namespace jetprof::driver
