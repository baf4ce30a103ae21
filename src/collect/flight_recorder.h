#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "aggregate/aggregator.h"

namespace jetprof {

// The last few seconds of raw events, in fixed memory. A trigger saves them to the capture, and
// then those of the next moments too, since the GPU's part of the story always arrives late.
class FlightRecorder {
 public:
  enum class Cause : uint8_t { kAsked, kDeadline, kThrottling, kCrash };

  static constexpr uint64_t kDefaultBytes = uint64_t{2} << 20;

  FlightRecorder(uint64_t bytes, Aggregator& aggregator);

  // Takes the memory. Until then it has none, and add() must not be called.
  void start();
  void add(const GpuEvent& event) { gpu_.add(event); }
  void add(const ApiEvent& event) { api_.add(event); }
  void add(const RangeEvent& event) { ranges_.add(event); }

  // The snapshot's number; nothing if that cause had one too recently, or there are no events.
  std::optional<uint32_t> trigger(Cause cause, const std::string& description, int64_t time_ns);
  bool would_trigger(Cause cause, int64_t time_ns) const {
    return time_ns >= allowed_from_ns_[static_cast<size_t>(cause)];
  }
  // Whether a late frame gets a snapshot. The first miss is often a slight one, or warm-up, so one
  // that took twice as long does not wait.
  bool admit_late_frame(int64_t took_ns, int64_t time_ns);
  // Saves what has come since a trigger, if it is time to or `last`.
  void follow(int64_t now_ns, bool last = false);

  uint32_t snapshots() const { return snapshots_; }
  bool is_following() const { return following_.has_value(); }

 private:
  template <typename Event>
  struct Tape {
    void add(const Event& event) {
      events[next] = event;
      if (++next == events.size()) next = 0;
      ++added;
    }
    bool half_unsaved() const { return added - saved >= events.size() / 2; }

    std::vector<Event> events;
    size_t next = 0;
    uint64_t added = 0;
    uint64_t saved = 0;
  };

  void save();
  template <typename Event>
  void save(Tape<Event>& tape, std::vector<Event> Trace::*list);

  uint64_t bytes_;
  Aggregator& aggregator_;
  Tape<GpuEvent> gpu_;
  Tape<ApiEvent> api_;
  Tape<RangeEvent> ranges_;
  std::array<int64_t, 4> allowed_from_ns_{};
  int64_t last_late_frame_ns_ = 0;  // How long it took.
  uint32_t snapshots_ = 0;
  std::optional<Trace> following_;  // The open snapshot, without events.
  int saves_left_ = 0;
};

}  // namespace jetprof
