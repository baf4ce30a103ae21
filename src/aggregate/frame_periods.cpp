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

void FramePeriods::sweep_until(int64_t time_ns) {
  std::sort(waiting_.begin(), waiting_.end());
  auto next = waiting_.begin();
  for (; next != waiting_.end() && next->first < time_ns; ++next) {
    const auto& [start_ns, source] = *next;
    if (source.second == kNoName) {
      const ProcessId ended = source.first;
      std::erase_if(last_start_ns_,
                    [ended](const auto& each) { return ended == 0 || each.first.first == ended; });
      continue;
    }
    const auto [last, is_first] = last_start_ns_.try_emplace(source, start_ns);
    if (is_first || start_ns < last->second) continue;
    windows_.at(start_ns, source.first).add_frame_period(source.second, start_ns - last->second);
    last->second = start_ns;
  }
  waiting_.erase(waiting_.begin(), next);
}

// Its own starts become periods first. Those of other names go on waiting for earlier ones.
void FramePeriods::forget(NameId name) {
  auto others = waiting_;
  auto others_last_ns = last_start_ns_;
  std::erase_if(waiting_, [&](const auto& start) {
    return start.second.second != name && start.second.second != kNoName;
  });
  sweep_until(INT64_MAX);
  std::erase_if(others, [&](const auto& start) { return start.second.second == name; });
  std::erase_if(others_last_ns, [&](const auto& last) { return last.first.second == name; });
  waiting_ = std::move(others);
  last_start_ns_ = std::move(others_last_ns);
}

}  // namespace jetprof
