#pragma once

#pragma GCC visibility push(default)
#include <cupti_activity.h>
#include <cupti_version.h>
#pragma GCC visibility pop

#include <string>

namespace jetprof::rig {

// NVIDIA's library, $RIG_REAL_CUPTI, which does all that needs no GPU.
struct RealCupti {
  static const RealCupti& get();

  uint32_t version = 0;
  decltype(&cuptiGetResultString) result_string = nullptr;
  decltype(&cuptiGetTimestamp) timestamp = nullptr;
  decltype(&cuptiGetCallbackName) callback_name = nullptr;
  decltype(&cuptiActivityGetNextRecord) next_record = nullptr;
};

// Values of cuptiGetVersion.
inline constexpr uint32_t kCupti10 = 12, kCupti11_4 = 14, kCupti11_8 = 18, kCupti12_2 = 20,
                          kCupti12_3 = 21, kCupti12_6 = 24, kCupti12_9 = 27, kCupti13 = 130000;

// Appends a line to $RIG_LOG, if that is set.
void log(const std::string& line);
// The test is set up wrongly.
[[noreturn]] void give_up(const std::string& reason);
// What the real library does here is to crash.
[[noreturn]] void crash(const std::string& reason);

}  // namespace jetprof::rig
