#include "collect/note_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "model/unprofiled.h"
#include "os/clock.h"
#include "ring/handover.h"

namespace jetprof {

NoteFolder::NoteFolder(const std::string& socket_path) : path_(socket_path + ring::kNotesSuffix) {
  const bool is_new = mkdir(path_.c_str(), 0700) == 0;
  Fd folder(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (fstat(folder.get(), &status) != 0 || (!is_new && status.st_uid != geteuid())) return;
  if (fchmod(folder.get(), 01733) == 0) folder_ = std::move(folder);
}

NoteFolder::~NoteFolder() {
  if (folder_) rmdir(path_.c_str());
}

std::vector<NoteFolder::Unprofiled> NoteFolder::take() {
  std::vector<Unprofiled> notes;
  DIR* listing = folder_ ? fdopendir(openat(folder_.get(), ".", O_RDONLY | O_CLOEXEC)) : nullptr;
  if (listing == nullptr) return notes;
  const int64_t now_ns = monotonic_ns();
  taken_until_ns_ = std::max(taken_until_ns_, now_ns - ring::kNoteSlots * kSecondNs);
  for (int seen = 0; seen < 2 * ring::kNoteSlots && taken_until_ns_ < now_ns; ++seen) {
    const dirent* entry = readdir(listing);
    if (entry == nullptr) break;
    const char* name = entry->d_name;
    std::array<char, 96> label{};
    struct stat status {};
    const bool is_link = readlinkat(folder_.get(), name, label.data(), label.size() - 1) > 0 &&
                         fstatat(folder_.get(), name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    const auto obstacle = static_cast<size_t>(name[0] - 'a');
    if (unlinkat(folder_.get(), name, is_link || entry->d_type != DT_DIR ? 0 : AT_REMOVEDIR) != 0 ||
        !is_link || obstacle >= ring::kObstacleReasons.size()) {
      continue;
    }
    taken_until_ns_ += kSecondNs;
    // In whole seconds, rounded up, so that it seems no later than it was.
    const int64_t wall_s = wall_ns() / kSecondNs;
    const int64_t age_s = wall_s + 1 - std::clamp<int64_t>(status.st_mtime, 0, wall_s);
    notes.push_back({fmt::format("{}{}{} (user {})", label.data(), kNotProfiled,
                                 ring::kObstacleReasons[obstacle], status.st_uid),
                     age_s * kSecondNs});
  }
  closedir(listing);
  return notes;
}

}  // namespace jetprof
