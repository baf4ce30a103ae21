#include "report/slices.h"

#include <algorithm>

#include "analysis/coverage.h"
#include "model/overlap_lag.h"

namespace jetprof {
namespace {

std::optional<Ratio> busy_in(const Profile& whole, const Profile& part,
                             std::span<const Slot> slots) {
  const auto is_hit = [&](const TimeSpan& gap) { return gap.overlaps(part.span); };
  if (!whole.gpu_observed() || whole.gpu_sampled() || whole.lacks_gpu_work_in(part.span) ||
      std::ranges::any_of(whole.unread, is_hit) ||
      (!whole.pauses.exact() && whole.pauses.touch(part.span))) {
    return std::nullopt;
  }
  Ratio busy;
  for (const Slot& slot : slots) {
    if (slot.gpu_pending) continue;
    busy.part += static_cast<double>(slot.overlap.busy_ns);
    busy.whole += static_cast<double>(slot.span.duration_ns());
  }
  return busy;
}

// Gives a part what windows do not hold: its run, who its processes are, and what it lacks.
void describe_part(const Profile& whole, Profile& part) {
  part.run = whole.run;
  for (const ProcessProfile& process : whole.processes) {
    const auto place =
        std::ranges::lower_bound(part.processes, process.info.id, {},
                                 [](const ProcessProfile& each) { return each.info.id; });
    if (place != part.processes.end() && place->info.id == process.info.id) {
      place->info = process.info;
    } else if (part.was_alive(process.info)) {
      part.processes.insert(place, {process.info});
    }
  }
  std::ranges::copy_if(whole.missing, std::back_inserter(part.missing), [&](const Missing& each) {
    return each.span && each.span->overlaps(part.span);
  });
  // A gap's summaries also carried the late GPU work of the time before.
  const auto is_near = [&](const TimeSpan& gap) {
    return part.span.overlaps({gap.from_ns - kOverlapLagNs, gap.to_ns});
  };
  if (std::ranges::any_of(whole.unread, is_near)) part.missing_windows = whole.missing_windows;
}

}  // namespace

std::vector<ReportSlice> make_slices(const Profile& whole, std::vector<Profile> parts) {
  const std::vector<Ratio> rates = rate_by_slot(whole);
  const std::vector<Ratio> during_frames = busy_during_frames_by_slot(whole);
  const std::vector<Slot>& slots = whole.timeline.slots;
  std::vector<ReportSlice> slices;
  size_t first = 0;
  for (Profile& part : parts) {
    size_t count = 0;
    while (first + count < slots.size() && slots[first + count].span.to_ns <= part.span.to_ns)
      ++count;
    const auto own = [&](const auto& all) { return std::span(all).subspan(first, count); };
    const std::optional<Ratio> busy = busy_in(whole, part, own(slots));
    describe_part(whole, part);
    slices.push_back(
        {make_report(std::move(part)), sum_of(own(rates)), sum_of(own(during_frames)), busy});
    first += count;
  }
  return slices;
}

}  // namespace jetprof
