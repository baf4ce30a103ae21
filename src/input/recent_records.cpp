#include "input/recent_records.h"

#include <algorithm>
#include <cmath>

#include "model/unprofiled.h"

namespace jetprof {
namespace {

// The tables end where the GPU's data ends, unless that is further back than this.
constexpr int64_t kLongestLagNs = 5 * kSecondNs;

}  // namespace

void RecentRecords::write(const Record& record) {
  if (const auto* run = std::get_if<RunInfo>(&record)) {
    run_ = *run;
  } else if (const auto* list = std::get_if<NameList>(&record)) {
    for (const auto& [id, name] : list->defined) names_[id] = {name};
    for (const NameId id : list->retired) names_[id].retired_ns = time_ns_;
  } else if (const auto* process = std::get_if<ProcessInfo>(&record)) {
    processes_[process->id] = *process;
  } else if (const auto* summary = std::get_if<Summary>(&record)) {
    add(*summary);
  } else if (const auto* gap = std::get_if<Damage>(&record)) {
    gaps_.push_back(*gap);
  }
}

void RecentRecords::retire_names() {
  for (auto& [id, known] : names_) known.retired_ns = known.retired_ns.value_or(time_ns_);
}

void RecentRecords::add(const Summary& summary) {
  time_ns_ = std::max(time_ns_, summary.time_ns);
  summaries_.push_back(summary);
  for (const Window& window : summary.windows) add_sensors(window);
  const auto old = [&](std::optional<int64_t> ns) {
    return ns && *ns < time_ns_ - span_ns_ - kLongestLagNs;
  };
  std::erase_if(summaries_, [&](const Summary& each) { return old(each.time_ns); });
  std::erase_if(gaps_, [&](const Damage& each) { return old(each.to_ns); });
  std::erase_if(names_, [&](const auto& entry) { return old(entry.second.retired_ns); });
  std::erase_if(processes_, [&](const auto& entry) {
    const ProcessInfo& process = entry.second;
    return old(is_unprofiled(process) ? process.start_ns : process.end_ns);  // It has no end.
  });
  size_t live = 0;
  for (auto each = processes_.end(); each != processes_.begin();) {
    if ((--each)->second.state == ProcessState::kRunning && !is_unprofiled(each->second) &&
        ++live > kMostLiveProcesses) {
      each = processes_.erase(each);
    }
  }
}

void RecentRecords::add_sensors(const Window& window) {
  if (window.start_ns < history_end_ns_) return;  // A late addition to an earlier window.
  history_end_ns_ = window.start_ns + window.duration_ns;
  history_windows_ = std::min(history_windows_ + 1, kHistoryWindows);
  for (auto& [name, history] : sensors_) {
    history.means.emplace_back();
    if (history.means.size() > history_windows_) history.means.pop_front();
  }
  for (const SensorRow& row : window.sensors) {
    const auto known = names_.find(row.name);
    if (known == names_.end() || row.samples == 0 || !std::isfinite(row.sum)) continue;
    SensorHistory& history = sensors_[known->second.name.text];
    history.unit = known->second.name.domain;
    history.means.resize(history_windows_);
    history.means.back() = row.sum / row.samples;
  }
}

Profile RecentRecords::profile() const {
  TimeSpan span{kForeverNs, time_ns_};
  const int64_t watermark_ns =
      summaries_.empty() ? INT64_MAX : summaries_.back().gpu_watermark_ns.value_or(INT64_MAX);
  const bool far_behind = watermark_ns < time_ns_ - kLongestLagNs;
  for (const Summary& summary : summaries_) {
    int64_t start_ns = 0;  // Of the summary's own window: those before it are late additions.
    for (const Window& window : summary.windows) {
      start_ns = window.start_ns;
      if (!far_behind && window.start_ns + window.duration_ns > watermark_ns) {
        span.to_ns = std::min(span.to_ns, window.start_ns);
      }
    }
    if (!summary.windows.empty()) span.from_ns = std::min(span.from_ns, start_ns);
  }
  span.from_ns = std::min(span.to_ns, std::max(span.from_ns, span.to_ns - span_ns_));

  ProfileBuilder builder(
      {.span = span, .frame = frame_, .more_frames = more_frames_, .max_slots = 16});
  builder.write(run_);
  NameList names;
  for (const auto& [id, known] : names_) names.defined.emplace_back(id, known.name);
  builder.write(names);
  for (const auto& [id, process] : processes_) builder.write(process);
  for (const Summary& summary : summaries_) builder.write(summary);
  for (const Damage& gap : gaps_) builder.write(gap);
  // Up to the watermark only the overlap is pending, which no live view shows.
  if (!far_behind) builder.write(RunEnd{time_ns_});
  return builder.finish();
}

}  // namespace jetprof
