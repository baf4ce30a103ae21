#include "collect/flight_recorder.h"

#include <algorithm>
#include <utility>

namespace jetprof {
namespace {

constexpr int64_t kBeforeNs = 5 * kSecondNs;
constexpr int64_t kAfterNs = 2 * kSecondNs;
constexpr int64_t kAskedGapNs = kSecondNs;
constexpr int64_t kAutomaticGapNs = 30 * kSecondNs;
// Each is half the recorder at most, which bounds a snapshot at any event rate.
constexpr int kSavesAfterTrigger = 4;
constexpr size_t kEventsPerTrace = 4096;

}  // namespace

FlightRecorder::FlightRecorder(uint64_t bytes, Aggregator& aggregator)
    : bytes_(bytes), aggregator_(aggregator) {}

void FlightRecorder::start() {
  // Programs make many API calls for each piece of GPU work.
  gpu_.events.resize(std::max<size_t>(bytes_ * 3 / 8 / sizeof(GpuEvent), 2));
  api_.events.resize(std::max<size_t>(bytes_ * 3 / 8 / sizeof(ApiEvent), 2));
  ranges_.events.resize(std::max<size_t>(bytes_ / 4 / sizeof(RangeEvent), 2));
}

std::optional<uint32_t> FlightRecorder::trigger(Cause cause, const std::string& description,
                                                int64_t time_ns) {
  if (!would_trigger(cause, time_ns) || gpu_.added + api_.added + ranges_.added == 0) {
    return std::nullopt;
  }
  allowed_from_ns_[static_cast<size_t>(cause)] =
      time_ns + (cause == Cause::kAsked ? kAskedGapNs : kAutomaticGapNs);
  follow(time_ns, true);
  following_ = Trace{++snapshots_, description, time_ns};
  saves_left_ = kSavesAfterTrigger;
  // Each snapshot stands alone, even if it shares events with the last.
  gpu_.saved = api_.saved = ranges_.saved = 0;
  aggregator_.write_trace(*following_);
  save();
  return snapshots_;
}

bool FlightRecorder::admit_late_frame(int64_t took_ns, int64_t time_ns) {
  int64_t& from_ns = allowed_from_ns_[static_cast<size_t>(Cause::kDeadline)];
  if (time_ns < from_ns && (following_ || took_ns / 2 < last_late_frame_ns_)) return false;
  from_ns = time_ns;
  last_late_frame_ns_ = took_ns;
  return true;
}

void FlightRecorder::follow(int64_t now_ns, bool last) {
  if (!following_) return;
  last = last || now_ns >= following_->trigger_ns + kAfterNs;
  if (!last && !gpu_.half_unsaved() && !api_.half_unsaved() && !ranges_.half_unsaved()) return;
  save();
  if (last || --saves_left_ == 0) following_.reset();
}

void FlightRecorder::save() {
  save(gpu_, &Trace::gpu);
  save(api_, &Trace::api);
  save(ranges_, &Trace::ranges);
}

template <typename Event>
void FlightRecorder::save(Tape<Event>& tape, std::vector<Event> Trace::*list) {
  const uint64_t size = tape.events.size();
  Trace part = *following_;
  for (uint64_t i = std::max(tape.saved, tape.added - std::min(tape.added, size)); i < tape.added;
       ++i) {
    Event event = tape.events[i % size];
    // The names of a process that has ended are gone, and its events with them.
    if (event.start_ns + event.duration_ns < part.trigger_ns - kBeforeNs ||
        aggregator_.find(event.name) == nullptr) {
      continue;
    }
    if constexpr (std::is_same_v<Event, RangeEvent>) {
      if (aggregator_.find(event.parent) == nullptr) event.parent = kNoName;
    }
    (part.*list).push_back(event);
    if ((part.*list).size() == kEventsPerTrace) {
      aggregator_.write_trace(std::exchange(part, *following_));
    }
  }
  if (!(part.*list).empty()) aggregator_.write_trace(std::move(part));
  tape.saved = tape.added;
}

}  // namespace jetprof
