#pragma once

// The state of every device, for the fleet list and for /metrics.

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "report/report.h"
#include "store/stored_runs.h"

namespace jetprof {

// The little that is kept of a run.
struct RunFigures {
  static constexpr size_t kListedRows = 20;

  // From the start of the run, with only the largest rows and the findings that still last.
  Report whole;
  std::vector<FrameReport> frames_now;  // Of the last kPresentNs, the main one first.
};

struct RunStatus {
  StoredRun run;
  std::shared_ptr<const RunFigures> figures;  // Null while it is being read, or if it cannot be.
};

struct DeviceStatus {
  std::string name;
  size_t stored_runs = 0;
  // Those that are online, or else the latest. The first speaks for the device.
  std::vector<RunStatus> runs;
};

// It reads only when asked, so a receiver that nobody watches spends nothing here. Thread-safe.
class Fleet {
 public:
  Fleet();
  ~Fleet();

  // By name. It reads for a few seconds at most, and goes on from there at the next call.
  std::vector<DeviceStatus> devices(const std::vector<StoredRun>& runs);

 private:
  class Watch;
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Watch>> watches_;
  size_t next_to_read_ = 0;
};

// docs/api.md and docs/metrics.md describe these.
std::string devices_json(const std::vector<DeviceStatus>& devices, int64_t now_wall_ns);
std::string runs_json(const std::vector<const StoredRun*>& runs, size_t total);
std::string metrics_text(const std::vector<DeviceStatus>& devices);

}  // namespace jetprof
