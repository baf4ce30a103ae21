#include "capture/rollup.h"

#include <algorithm>
#include <utility>

#include "capture/encoder.h"

namespace jetprof {
namespace {

constexpr size_t kFewestSummaries = 5;
// Programs that come and go have rows of their own, which take memory and add up to no fewer.
constexpr size_t kMostProcesses = 1024;
constexpr size_t kPausesPerRollup = 256;
constexpr size_t kWorstFramesPerRollup = 10;  // As many as a report shows.

}  // namespace

// New rows are appended and sorted in once, which keeps a large table from taking square time.
template <typename Entry>
void Rollup::add_table(std::vector<Entry>& sums, const std::vector<Entry>& rows) {
  const auto known = static_cast<ptrdiff_t>(sums.size());
  for (const Entry& row : rows) {
    auto sum =
        std::ranges::lower_bound(sums.begin(), sums.begin() + known, row.key(), {}, &Entry::key);
    const bool found = sum != sums.begin() + known && sum->key() == row.key();
    if constexpr (requires { row.histogram; })
      buckets_ -= found ? sum->histogram.counts().size() : 0;
    found ? sum->merge(row) : void(sum = sums.insert(sums.end(), row));
    if constexpr (requires { row.histogram; }) buckets_ += sum->histogram.counts().size();
  }
  if (std::ssize(sums) == known) return;
  items_ += sums.size() - static_cast<size_t>(known);
  std::ranges::sort(sums, {}, &Entry::key);
}

void Rollup::add(ProcessWindow& sum, const ProcessWindow& process) {
  sum.loss.merge(process.loss);
  sum.cupti_overhead_ns = wrapping_sum(sum.cupti_overhead_ns, process.cupti_overhead_ns);
  ProcessWindow::for_each_table([&](auto table) { add_table(sum.*table, process.*table); });
  sum.keep_worst_frames(kWorstFramesPerRollup);
}

void Rollup::add(const Window& window) {
  const auto [place, first] =
      minutes_.try_emplace(window.start_ns / kPeriodNs, Window{window.start_ns});
  Window& sum = place->second;
  items_ += first ? 1 : 0;
  const int64_t end_ns =
      std::max(sum.start_ns + sum.duration_ns, window.start_ns + window.duration_ns);
  sum.start_ns = std::min(sum.start_ns, window.start_ns);
  sum.duration_ns = std::min(end_ns, kMaxTimeNs) - sum.start_ns;
  if (!sum.gpu_overlaps.empty() || !window.gpu_overlaps.empty()) {
    sum.gpu_overlaps = sum.overlap_by_gpu();
    add_table(sum.gpu_overlaps, window.overlap_by_gpu());
  }
  sum.overlap.merge(window.overlap);
  if (window.pauses) {
    if (!sum.pauses) sum.pauses.emplace();
    sum.pauses->merge(*window.pauses, kPausesPerRollup);
  }
  add_table(sum.sensors, window.sensors);
  for (const auto list : {&Window::processes, &Window::derived}) {
    std::vector<ProcessWindow>& sums = sum.*list;
    for (const ProcessWindow& process : window.*list) {
      auto same = std::ranges::lower_bound(sums, process.key(), {}, &ProcessWindow::key);
      if (same == sums.end() || same->key() != process.key()) {
        same = sums.insert(
            same, {.process = process.process, .gpu = process.gpu, .content = process.content});
        ++items_;
        ++processes_;
      }
      add(*same, process);
    }
  }
}

void Rollup::add(const Block& block, const Summary* summary) {
  if (span_.blocks == 0) span_ = block.span;
  span_.extend_to(block.span);
  if (summary == nullptr) return;
  ++summaries_;
  for (const UsedName& name : used_names(block))
    items_ += kinds_.emplace(name.id, name.kind).second ? 1 : 0;
  scalars_.time_ns = summary->time_ns;
  scalars_.gpu_watermark_ns = summary->gpu_watermark_ns;
  if (summary->cost) scalars_.cost = summary->cost;
  for (const Note& note : summary->notes) {
    scalars_.notes.push_back(note);
    note_bytes_ += sizeof note + note.text.size();
  }
  for (const Window& window : summary->windows) add(window);
}

bool Rollup::due() const {
  return span_.to_ns / kPeriodNs != span_.from_ns / kPeriodNs || items_ > kMaxBlockItems * 3 / 4 ||
         buckets_ > kMaxBlockBuckets / 2 || note_bytes_ > kMaxPayloadBytes / 4 ||
         processes_ > kMostProcesses;
}

std::string Rollup::take_block() {
  Rollup all = std::exchange(*this, {});
  if (all.summaries_ < kFewestSummaries) return {};
  for (auto& [minute, sum] : all.minutes_) all.scalars_.windows.push_back(std::move(sum));
  const auto kind_of = [&](NameId id) { return all.kinds_[id]; };
  return make_block(BlockKind::kRollup, all.scalars_, all.span_, kind_of).value_or("");
}

}  // namespace jetprof
