#include "web/fleet.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "input/recent_records.h"
#include "input/run_follower.h"
#include "model/error.h"
#include "os/clock.h"
#include "text/names.h"

namespace jetprof {
namespace {

constexpr int64_t kReadingNs = 3 * kSecondNs;  // Prometheus gives a scrape ten seconds.
// Under a megabyte for a usual run, since there is one for each device that is online.
const ProfileOptions kLeanProfile{.max_slots = 128, .max_rows = 4096, .max_inside = 1024};

// Keeps the present of a run, but only its frames: there is one of these for each device.
class RecentFrames : public RecordSink {
 public:
  void write(const Record& record) override {
    if (const auto* run = std::get_if<RunInfo>(&record); run != nullptr && !run->frame.empty()) {
      matches_ = name_matcher(run->frame, run->more_frames);
      recent_.write(record);
    } else if (const auto* list = std::get_if<NameList>(&record); list != nullptr && matches_) {
      NameList own;
      for (const auto& each : list->defined) {
        if (matches_(each.second)) ids_.insert(own.defined.emplace_back(each).first);
      }
      for (const NameId id : list->retired) {
        if (ids_.erase(id) != 0) own.retired.push_back(id);
      }
      recent_.write(own);
    } else if (const auto* summary = std::get_if<Summary>(&record);
               summary != nullptr && matches_) {
      recent_.write(frames_of(*summary));
    } else if (std::holds_alternative<ProcessInfo>(record) && matches_) {
      recent_.write(record);
    }
  }

  std::vector<FrameReport> frames() const {
    if (!matches_) return {};
    Report report = make_report(recent_.profile());
    if (report.frame) report.other_frames.insert(report.other_frames.begin(), *report.frame);
    return std::move(report.other_frames);
  }

 private:
  Summary frames_of(const Summary& summary) const {
    const auto is_frame = [&](const Row& row) { return ids_.contains(row.name); };
    Summary kept{summary.time_ns};
    for (const Window& window : summary.windows) {
      Window& own = kept.windows.emplace_back(Window{
          .start_ns = window.start_ns, .duration_ns = window.duration_ns, .pauses = window.pauses});
      for (const ProcessWindow& process : window.processes) {
        ProcessWindow& rows =
            own.processes.emplace_back(ProcessWindow{.process = process.process,
                                                     .frame_periods = process.frame_periods,
                                                     .loss = process.loss});
        std::ranges::copy_if(process.rows, std::back_inserter(rows.rows), is_frame);
      }
    }
    return kept;
  }

  NameMatcher matches_;
  std::unordered_set<NameId> ids_;
  RecentRecords recent_{kPresentNs};
};

void keep_largest(std::vector<ReportRow>& rows) {
  // A program that numbers its ranges would make a new label for each.
  std::erase_if(rows, [](const ReportRow& row) {
    return row.name.kind == NameKind::kRange && row.calls < 2;
  });
  rows.resize(std::min(rows.size(), RunFigures::kListedRows));
  rows.shrink_to_fit();
  for (ReportRow& row : rows) {
    row.histogram = {};
    row.inside = std::vector<InsideShare>();
  }
}

Report trimmed(Report report) {
  keep_largest(report.gpu);
  keep_largest(report.ranges);
  report.api = report.marks = std::vector<ReportRow>();
  report.timeline = {};
  std::map<FindingKind, Finding> latest;
  for (Finding& finding : std::exchange(report.findings.found, {})) {
    if (finding.lasts) latest[finding.kind] = std::move(finding);
  }
  for (auto& [kind, finding] : latest) report.findings.found.push_back(std::move(finding));
  return report;
}

}  // namespace

class Fleet::Watch {
 public:
  explicit Watch(std::string run_id) : id(std::move(run_id)) {}

  // False if the deadline came first.
  bool update(const StoredRun& run, int64_t deadline_ns) {
    if (read_bytes_ != run.bytes()) {
      if (monotonic_ns() > deadline_ns) return false;
      try {
        if (!reading_) reading_ = std::make_unique<Reading>(run);
        if (!reading_->follower.catch_up(run, deadline_ns)) return false;
        figures = std::make_shared<RunFigures>(RunFigures{
            trimmed(make_report(reading_->follower.profile())), reading_->frames.frames()});
        // One that has only lost its link for a while need not be read from its start again.
        ended_ = figures->whole.runs.back().end.has_value();
      } catch (const Error&) {
        reading_.reset();  // The run's own page says what is wrong.
      }
      read_bytes_ = run.bytes();
    }
    const bool long_gone = wall_ns() - run.last_seen_wall_ns > 3600 * kSecondNs;
    if (!run.online && (ended_ || long_gone)) reading_.reset();
    return true;
  }

  const std::string id;
  std::shared_ptr<const RunFigures> figures;

 private:
  struct Reading {
    explicit Reading(const StoredRun& run) : follower(run, kLeanProfile, &frames) {}
    RecentFrames frames;
    RunFollower follower;
  };

  std::unique_ptr<Reading> reading_;
  std::optional<uint64_t> read_bytes_;
  bool ended_ = false;
};

Fleet::Fleet() = default;
Fleet::~Fleet() = default;

std::vector<DeviceStatus> Fleet::devices(const std::vector<StoredRun>& runs) {
  const int64_t deadline_ns = monotonic_ns() + kReadingNs;
  const std::lock_guard lock(mutex_);
  std::map<std::string, DeviceStatus> by_name;
  std::map<std::string, std::unique_ptr<Watch>> watches;
  std::vector<const StoredRun*> watched;
  for (const StoredRun& run : runs) {
    DeviceStatus& device = by_name[run.device];
    if (device.stored_runs++ > 0 && !run.online) continue;
    device.runs.push_back({run});
    watched.push_back(&run);
    std::unique_ptr<Watch>& watch = watches[run.key] = std::move(watches_[run.key]);
    // A file may be replaced by that of another run.
    if (!watch || watch->id != run.info.id) watch = std::make_unique<Watch>(run.info.id);
  }
  watches_ = std::move(watches);
  // In turns, so that long runs that are not yet read cannot starve the others.
  for (size_t i = 0; i < watched.size(); ++i) {
    const StoredRun& run = *watched[next_to_read_++ % watched.size()];
    if (!watches_[run.key]->update(run, deadline_ns)) break;
  }
  std::vector<DeviceStatus> devices;
  for (auto& [name, device] : by_name) {
    device.name = name;
    for (RunStatus& status : device.runs) status.figures = watches_[status.run.key]->figures;
    // Beside a daemon that only reads sensors, the run with the program says more.
    std::ranges::stable_sort(device.runs, std::greater(), [](const RunStatus& status) {
      const RunFigures* figures = status.figures.get();
      if (figures == nullptr) return 0;
      const Report& report = figures->whole;
      return !report.frames().empty() ? 3 : report.gpu_total.known() ? 2 : 1;
    });
    devices.push_back(std::move(device));
  }
  return devices;
}

}  // namespace jetprof
