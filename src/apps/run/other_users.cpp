#include "apps/run/other_users.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "os/file.h"
#include "os/folders.h"
#include "os/process.h"
#include "text/words.h"

namespace jetprof {
namespace {

constexpr size_t kMaxSilentProcesses = 4;

}  // namespace

void OtherUsers::write(const Record& record) {
  const auto* process = std::get_if<ProcessInfo>(&record);
  if (process == nullptr) return;
  silent_.erase(process->pid);
  attached_.erase(process->pid);
  if (process->state == ProcessState::kRunning) attached_.insert(process->pid);
}

void OtherUsers::look(int64_t now_ns) {
  if (now_ns < next_look_ns_) return;
  next_look_ns_ = now_ns + std::min(now_ns, kMinuteNs);
  std::map<pid_t, uid_t> users;
  std::set<pid_t> parents;
  for (const std::string& name : names_in("/proc")) {
    const auto pid = static_cast<pid_t>(whole_number(name).value_or(0));
    struct stat status {};
    if (pid > 0 && stat(("/proc/" + name).c_str(), &status) == 0 && status.st_uid != geteuid() &&
        is_our_descendant(pid)) {
      users[pid] = status.st_uid;
      parents.insert(parent_of(pid));
    }
  }
  for (const auto& [pid, user] : users) {
    const auto id = static_cast<uint32_t>(pid);
    const std::string name(trimmed(read_file(fmt::format("/proc/{}/comm", pid)).value_or("")));
    // A parent is sudo itself, or a shell.
    if (name.empty() || parents.contains(pid) || attached_.contains(id)) continue;
    if (silent_.size() == kMaxSilentProcesses) return;
    silent_[id] = fmt::format(
        "{} (pid {}) ran as user {} and never attached, so any CUDA or NVTX in it is not profiled. "
        "That user must keep jetprof's variables and be able to read its agent; in place of sudo, "
        "use `jetprof run --sudo`.",
        name, pid, user);
  }
}

std::vector<std::string> OtherUsers::warnings() const {
  std::vector<std::string> sentences;
  sentences.reserve(silent_.size());
  for (const auto& [pid, sentence] : silent_) sentences.push_back(sentence);
  return sentences;
}

}  // namespace jetprof
