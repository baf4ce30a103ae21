#include "store/stored_runs.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "capture/capture_file.h"
#include "model/error.h"
#include "os/clock.h"
#include "os/folders.h"
#include "text/text.h"

namespace jetprof {
namespace {

namespace fs = std::filesystem;

// A scan's result is used for this many times as long as the scan took.
constexpr int64_t kFreshFactor = 10;

}  // namespace

struct RunIndex::Scan {
  std::map<fs::path, Presence> presence;
  std::map<std::string, Head> heads;
  std::map<std::string, StoredRun> runs;
};

uint64_t StoredRun::bytes() const {
  uint64_t sum = 0;
  for (const auto& [number, part] : parts) sum += part.bytes;
  return sum;
}

void RunIndex::add_file(Scan& scan, const std::string& folder_name, const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  Head head = std::move(heads_[path]);
  const int64_t modified_ns = status.st_mtim.tv_sec * kSecondNs + status.st_mtim.tv_nsec;
  const auto live = scan.presence.find(fs::path(path).lexically_normal());
  const bool receiving = live != scan.presence.end() && live->second.online;
  // The receiver only appends, but `cp` puts another run under the same inode.
  const bool rewritten =
      !receiving && (head.modified_ns != modified_ns || head.bytes != status.st_size);
  if (head.inode != status.st_ino || head.info.id.empty() || rewritten) {
    try {
      CaptureHead read = read_capture_head(path);
      head = {status.st_ino, modified_ns, status.st_size, read.part, std::move(read.run)};
    } catch (const Error&) {
      return;  // It is no capture, or has no block yet.
    }
  }
  std::string stem = fs::path(path).stem();
  if (const std::string ending = fmt::format(".part{:04}", head.part); stem.ends_with(ending)) {
    stem.resize(stem.size() - ending.size());
  }
  const std::string key = printable(folder_name.empty() ? stem : folder_name + "/" + stem);
  StoredRun& run = scan.runs[key];
  if (run.info.id.empty()) {
    const std::string& name = head.info.device.name;
    run.key = key;
    run.device = printable(!name.empty() ? name : !folder_name.empty() ? folder_name : stem);
    run.info = head.info;
  }
  run.parts[head.part] = {path, static_cast<uint64_t>(status.st_size)};
  int64_t seen_ns = modified_ns;
  if (live != scan.presence.end()) {
    run.online = receiving;
    seen_ns = std::max(seen_ns, live->second.last_heard_wall_ns);
  }
  run.last_seen_wall_ns = std::max(run.last_seen_wall_ns, seen_ns);
  scan.heads[path] = std::move(head);
}

RunIndex::Runs RunIndex::runs() {
  const std::lock_guard lock(mutex_);
  const int64_t start_ns = monotonic_ns();
  if (start_ns < fresh_until_ns_) return runs_;
  const int64_t cpu_before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  Scan scan;
  for (const Presence& each : presence_()) {
    scan.presence[fs::path(each.path).lexically_normal()] = each;
  }
  for (const std::string& name : names_in(folder_)) {
    const fs::path entry = fs::path(folder_) / name;
    if (entry.extension() == ".jprof") add_file(scan, "", entry);
    for (const std::string& inner : names_in(entry)) {
      const fs::path file = entry / inner;
      if (file.extension() == ".jprof") add_file(scan, name, file);
    }
  }
  std::vector<StoredRun> runs;
  for (auto& [key, run] : scan.runs) {
    // An earlier part is whole, even if the receiver was still writing it when it was asked.
    StoredPart& newest = run.parts.rbegin()->second;
    const auto live = scan.presence.find(fs::path(newest.path).lexically_normal());
    if (live != scan.presence.end() && live->second.online) {
      newest.bytes = std::min(newest.bytes, live->second.stored_bytes);
    }
    runs.push_back(std::move(run));
  }
  // Runs that are online keep their places from one scan to the next.
  std::ranges::stable_sort(runs, std::greater(), [](const StoredRun& run) {
    return run.online ? INT64_MAX : run.last_seen_wall_ns;
  });
  heads_ = std::move(scan.heads);
  runs_ = std::make_shared<const std::vector<StoredRun>>(std::move(runs));
  fresh_until_ns_ = start_ns + kFreshFactor * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns);
  return runs_;
}

std::optional<StoredRun> RunIndex::find(const std::string& key) {
  const Runs all = runs();
  const auto found = std::ranges::find(*all, key, &StoredRun::key);
  return found == all->end() ? std::nullopt : std::optional(*found);
}

}  // namespace jetprof
