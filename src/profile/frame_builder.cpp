#include "profile/frame_builder.h"

#include <algorithm>
#include <bit>

#include "text/deadline.h"

namespace jetprof {
namespace {

constexpr size_t kMaxOtherMatches = 4;
constexpr size_t kMaxLanes = 16;  // The last one takes all further processes.
constexpr size_t kMaxLanesInAll = 32;
constexpr size_t kMaxInLane = 512;

}  // namespace

FrameBuilder::FrameBuilder(const ProfileOptions& options, const RunLog& log, const TimeSpan& window,
                           Slot& sums)
    : options_(options), log_(log), window_(window), sums_(sums) {
  choose(options.frame, options.more_frames);
}

void FrameBuilder::choose(const std::string& frame, const std::vector<std::string>& more_frames) {
  if (!choices_.empty() || frame.empty()) return;
  const auto add = [&](const std::string& typed) {
    choices_.push_back(
        {.typed = typed, .matches = name_matcher(typed), .frames = {frames_.size()}});
    frames_.push_back({.choice = frames_.size()});
  };
  add(frame);
  for (const std::string& typed : more_frames) {
    if (!options_.counts_frames_of && choices_.size() < kMaxFrameNames) add(typed);
  }
}

// Adding up two different names would count each frame twice, so the first one seen is the frame.
uint32_t FrameBuilder::choices_of(const Name& name) {
  uint32_t bits = 0;
  for (size_t i = 0; i < choices_.size(); ++i) {
    Choice& choice = choices_[i];
    if (!choice.matches(name)) continue;
    if (!choice.name) choice.name = name;
    if (*choice.name == name || (choice.typed.ends_with('*') && choice.name->kind == name.kind)) {
      bits |= 1U << i;
    } else if (choice.others.size() < kMaxOtherMatches) {
      choice.others.push_back(unambiguous_name(name));
    }
  }
  return bits;
}

size_t FrameBuilder::lane_of(Choice& choice, ProcessId process) {
  std::vector<std::vector<ProcessId>>& lanes = choice.lanes;
  auto lane = std::ranges::find_if(lanes, [&](const std::vector<ProcessId>& each) {
    return std::find(each.rbegin(), each.rend(), process) != each.rend();
  });
  if (lane == lanes.end()) {
    lane = std::ranges::find_if(lanes, [&](const std::vector<ProcessId>& each) {
      return log_.has_ended(each.back(), window_.to_ns);
    });
    const bool has_room = lanes.size() < std::min(kMaxLanes, kMaxLanesInAll / choices_.size());
    if (lane == lanes.end()) lane = has_room ? lanes.emplace(lane) : lanes.end() - 1;
    if (lane->size() == kMaxInLane) lane->erase(lane->begin());
    lane->push_back(process);
  }
  return static_cast<size_t>(lane - lanes.begin());
}

void FrameBuilder::for_frames_of(Entry& entry, ProcessId process, const auto& add) {
  if (choices_.empty()) return;
  if (!entry.frame_choices) entry.frame_choices = choices_of(*entry.name);
  for (uint32_t bits = *entry.frame_choices; bits != 0; bits &= bits - 1) {
    const auto index = static_cast<size_t>(std::countr_zero(bits));
    Choice& choice = choices_[index];
    size_t lane = lane_of(choice, process);
    if (options_.counts_frames_of) {
      if (!options_.counts_frames_of(process)) continue;
      lane = 0;
    } else if (lane == choice.frames.size()) {
      choice.frames.push_back(frames_.size());
      frames_.push_back({.choice = index, .lane = lane});
    }
    add(frames_[choice.frames[lane]].sums, sums_.of_frame(choice.frames[lane]));
  }
}

void FrameBuilder::add_calls(Entry& entry, ProcessId process, const Row& row) {
  for_frames_of(entry, process, [&](FrameProfile& frame, FrameSums& slot) {
    frame.merge(row.totals, row.histogram);
    slot.frames.merge(row.totals);
    if (&slot == &sums_) sums_.frame_histogram.merge(row.histogram);
  });
}

void FrameBuilder::add_periods(Entry& entry, ProcessId process, const Row& row) {
  for_frames_of(entry, process, [&](FrameProfile& frame, FrameSums& slot) {
    frame.periods.merge(row.totals, row.histogram);
    slot.frame_periods.merge(row.totals);
  });
}

void FrameBuilder::add_gpu_work(Entry& entry, ProcessId process, const Totals& inside) {
  for_frames_of(entry, process, [&](FrameProfile& frame, FrameSums& slot) {
    frame.gpu_ns += inside.total_ns;
    frame.gpu_calls += inside.calls;
    slot.frame_gpu_ns += inside.total_ns;
  });
}

void FrameBuilder::add_metric(Entry& entry, ProcessId process, const MetricRow& row) {
  for_frames_of(entry, process,
                [&](FrameProfile& frame, FrameSums&) { merge_into(frame.metrics, row); });
}

void FrameBuilder::add_latencies(const ProcessWindow& window, ProcessId process, RowTable& rows) {
  const auto for_frames = [&](NameId id, const auto& add) {
    if (Entry* entry = rows.find(id)) for_frames_of(*entry, process, add);
  };
  const auto name_of = [&](NameId id) {
    const Entry* entry = rows.find(id);
    return entry != nullptr ? std::optional(*entry->name) : std::nullopt;
  };
  for (const Row& row : window.rows) {
    for_frames(row.name, [&](FrameProfile& frame, FrameSums& slot) {
      frame.latencies.merge(row.totals, row.histogram);
      slot.frame_latencies.merge(row.totals);
    });
  }
  for (const WorstFrame& one : window.worst_frames) {
    if (Entry* entry = rows.find(one.name);
        entry != nullptr && entry->tally &&
        one.times.latency_ns > entry->tally->slowest.duration_ns()) {
      const int64_t start_ns = log_.profile_ns(one.start_ns);
      entry->tally->slowest = {start_ns, start_ns + std::min(one.times.latency_ns, kForeverNs)};
    }
    for_frames(one.name, [&](FrameProfile& frame, FrameSums&) {
      std::vector<NamedWorstFrame>& worst = frame.worst;
      const auto place =
          std::ranges::upper_bound(worst, one.times.latency_ns, std::greater(),
                                   [](const WorstFrame& each) { return each.times.latency_ns; });
      if (place - worst.begin() >= std::ptrdiff_t{kMaxWorstFrames}) return;
      worst.insert(place, {one, name_of(one.where), name_of(one.kernel)})->start_ns =
          log_.profile_ns(one.start_ns);
      if (worst.size() > kMaxWorstFrames) worst.pop_back();
    });
  }
}

void FrameBuilder::end_window(RunningFrames::Part part, RunningFrames::Cuts cuts,
                              const Take& take) {
  for (size_t i = 0; i < frames_.size(); ++i) {
    const FrameSums& own = sums_.of_frame(i);
    part.sums.frames = own.frames.calls;
    part.sums.periods = own.frame_periods;
    part.sums.frame_gpu_ns = own.frame_gpu_ns;
    frames_[i].running.add(part);
    frames_[i].running.settle(
        cuts, [&](int64_t start_ns, const RunningSums& sums) { take(i, start_ns, sums); });
  }
}

void FrameBuilder::fill(Profile& profile, RunningFrames::Cuts cuts, const Take& take) const {
  for (size_t i = 0; i < frames_.size(); ++i) {
    const Frame& frame = frames_[i];
    const Choice& choice = choices_[frame.choice];
    FrameProfile& out =
        i == 0 ? profile.frame.emplace(frame.sums) : profile.other_frames.emplace_back(frame.sums);
    out.typed = choice.typed;
    if (!choice.name) continue;
    out.name = choice.name;
    if (frame.lane == 0) out.others = choice.others;
    out.uneven_roll_ups_ns = frame.running.judge_rest(
        cuts, [&](int64_t start_ns, const RunningSums& sums) { take(i, start_ns, sums); });
    out.lanes = choice.lanes;
    if (frame.lane != 0) std::swap(out.lanes[0], out.lanes[frame.lane]);
    out.counts_first_lane = !options_.counts_frames_of;
    out.idle = options_.idle;
    const auto own = options_.deadlines_ns.find(choice.typed);
    out.deadline_ns = own != options_.deadlines_ns.end() ? own->second
                      : options_.deadline_ns             ? options_.deadline_ns
                                             : deadline_of(*choice.name, log_.info().deadlines_ns);
  }
}

}  // namespace jetprof
