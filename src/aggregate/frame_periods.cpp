#include "aggregate/frame_periods.h"

#include <algorithm>

namespace jetprof {
namespace {

constexpr size_t kMaxWaiting = 16384;

}  // namespace

void FramePeriods::add(int64_t start_ns, ProcessId process, NameId name) {
  waiting_.push_back({start_ns, {process, name}});
  if (waiting_.size() >= kMaxWaiting) sweep_until(INT64_MAX);
}

void FramePeriods::sweep_until(int64_t time_ns, NameId only) {
  const auto is_swept = [&](const Source& each) { return only == kNoName || each.second == only; };
  std::sort(waiting_.begin(), waiting_.end());
  for (const auto& [start_ns, source] : waiting_) {
    if (start_ns >= time_ns) break;
    if (source.second == kNoName) {
      const ProcessId process = source.first;
      std::erase_if(last_start_ns_, [&](const auto& each) {
        return is_swept(each.first) && (process == 0 || each.first.first == process);
      });
    } else if (is_swept(source)) {
      const auto [last, is_first] = last_start_ns_.try_emplace(source, start_ns);
      if (is_first || start_ns < last->second) continue;
      windows_.at(start_ns, source.first).add_frame_period(source.second, start_ns - last->second);
      last->second = start_ns;
    }
  }
  std::erase_if(waiting_,
                [&](const auto& start) { return start.first < time_ns && is_swept(start.second); });
}

// Its own starts become periods first. Those of other names go on waiting for earlier ones.
void FramePeriods::forget(NameId name) {
  sweep_until(INT64_MAX, name);
  std::erase_if(last_start_ns_, [&](const auto& last) { return last.first.second == name; });
}

}  // namespace jetprof
