#include "analysis/warm_up.h"

#include <algorithm>
#include <span>

#include "analysis/statistics.h"
#include "model/units.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

// This much work with no sign of warm-up is the steady state.
constexpr int64_t kQuietNs = 3 * kSecondNs;

struct Sign {
  int64_t end_ns = 0;
  bool strong = false;  // A kernel's first launch alone is no warm-up: every run has those.
  bool once = false;    // Of a kernel with one call.
};

bool computes(const ProfileRow& row) { return is_compute(row.name.kind); }

bool works(const Slot& slot, bool has_gpu) {
  return has_gpu ? slot.kernel_ns > 0 : slot.frames.calls > 0;
}

double setup_share(const Slot& slot) { return ratio(slot.setup_ns, slot.span.duration_ns()); }
double frame_ns(const Slot& slot) { return mean_ns(slot.frames); }
double typical_frame_ns(const Slot& slot) {
  const std::optional<int64_t> ns = slot.frame_histogram.quantile(0.5);
  return ns ? static_cast<double>(*ns) : frame_ns(slot);
}

std::vector<Sign> signs_in(const Profile& profile, std::span<const Slot> slots) {
  std::vector<Sign> signs;
  for (const ProfileRow& row : profile.gpu) {
    if (!computes(row)) continue;
    const bool once = row.totals.calls == 1;
    signs.push_back({row.seen.from_ns + 1, false, once});
    signs.push_back({row.seen.to_ns, true, once});
  }
  std::vector<double> later_setup;
  std::vector<double> later_frames;
  std::vector<double> later_typical;
  for (const Slot& slot : slots.subspan(slots.size() * 2 / 3)) {
    later_setup.push_back(setup_share(slot));
    if (slot.frames.calls == 0) continue;
    later_frames.push_back(frame_ns(slot));
    later_typical.push_back(typical_frame_ns(slot));
  }
  const double setup_bar = std::max(0.05, 3 * median(later_setup));
  const double usual_ns = median(later_frames);
  const double typical_ns = median(later_typical);
  // One stall among short frames lifts their mean, so most must be slow, or much time be lost.
  const auto slow = [&](const Slot& slot) {
    if (usual_ns <= 0 || frame_ns(slot) <= 1.5 * usual_ns) return false;
    const double lost_ns = (frame_ns(slot) - usual_ns) * static_cast<double>(slot.frames.calls);
    return typical_frame_ns(slot) > 1.5 * typical_ns ||
           ratio(lost_ns, slot.span.duration_ns()) > 0.05;
  };
  for (const Slot& slot : slots) {
    if (setup_share(slot) > setup_bar || slow(slot)) {
      signs.push_back({slot.span.to_ns, true});
    }
  }
  std::ranges::sort(signs, {}, &Sign::end_ns);
  return signs;
}

struct Search {
  std::optional<int64_t> end_ns;
  bool settled = false;  // A steady state followed.
};

Search search(const Profile& profile, std::span<const Slot> slots) {
  const bool has_gpu = std::ranges::any_of(profile.gpu, computes);
  while (!slots.empty() && !works(slots.back(), has_gpu)) slots = slots.first(slots.size() - 1);
  if (slots.size() < 2) return {};
  const auto work_ns = [&](TimeSpan span) {
    int64_t sum_ns = 0;
    for (const Slot& slot : slots) {
      if (!works(slot, has_gpu) || !slot.span.overlaps(span)) continue;
      sum_ns += std::min(slot.span.to_ns, span.to_ns) - std::max(slot.span.from_ns, span.from_ns);
    }
    return sum_ns;
  };
  // What happens near the end is shutting down.
  const int64_t limit_ns = slots[slots.size() - 1 - slots.size() / 7].span.from_ns;
  int64_t end_ns = slots.front().span.from_ns;
  bool strong = false;
  for (const Sign& sign : signs_in(profile, slots)) {
    const auto slot = std::ranges::lower_bound(slots, sign.end_ns, {},
                                               [](const Slot& each) { return each.span.to_ns; });
    if (slot == slots.end() || slot->span.to_ns > limit_ns) break;
    const int64_t quiet_ns =
        slot->span.from_ns > end_ns ? work_ns({end_ns, slot->span.from_ns}) : 0;
    if (quiet_ns >= kQuietNs) break;
    // After steady work, a single call is a rare path, and may be why a frame is late.
    if (sign.once && quiet_ns > 0) continue;
    end_ns = std::max(end_ns, slot->span.to_ns);
    strong = strong || sign.strong;
  }
  return {strong ? std::optional(end_ns) : std::nullopt, work_ns({end_ns, limit_ns}) >= kQuietNs};
}

}  // namespace

std::optional<WarmUp> find_warm_up(const Profile& profile) {
  if (!profile.starts_with_run() || profile.opening.empty()) return std::nullopt;
  const std::vector<Slot>* slots = &profile.opening;
  Search found = search(profile, *slots);
  // Building a TensorRT engine can outlast the opening.
  if (!found.settled && profile.opening.back().span.to_ns < profile.span.to_ns - kQuietNs) {
    slots = &profile.timeline.slots;
    found = search(profile, *slots);
  }
  if (!found.end_ns) return std::nullopt;

  WarmUp warm_up{{profile.opening.front().span.from_ns, *found.end_ns}};
  for (const Slot& slot : *slots) {
    if (slot.span.to_ns > *found.end_ns) break;
    warm_up.setup_ns += slot.setup_ns;
    warm_up.gpu.merge(slot.gpu);
    warm_up.frames += slot.frames.calls;
  }
  for (const ProfileRow& row : profile.gpu) {
    if (!computes(row) || row.seen.to_ns > *found.end_ns) continue;
    ++warm_up.passing_kernels;
    warm_up.passing.merge(row.totals);
  }
  return warm_up;
}

}  // namespace jetprof
