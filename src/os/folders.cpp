#include "os/folders.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <memory>
#include <string_view>

#include "os/fd.h"

namespace jetprof {
namespace {

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/', path.find_last_not_of('/'));
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

}  // namespace

bool make_folders(const std::string& path) {
  struct stat info {};
  if (stat(path.c_str(), &info) == 0) {
    errno = ENOTDIR;
    // Whoever made it may have been killed before the sync, or seen that fail.
    return S_ISDIR(info.st_mode) && sync_entry(path);
  }
  if (errno != ENOENT || folder_of(path) == path || !make_folders(folder_of(path))) return false;
  return (mkdir(path.c_str(), 0777) == 0 || errno == EEXIST) && sync_entry(path);
}

bool sync_entry(const std::string& path) {
  const Fd folder(open(folder_of(path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Some folders may be written but not read, and some file systems cannot sync one.
  return folder ? fsync(folder.get()) == 0 || errno == EINVAL || errno == EROFS : errno == EACCES;
}

std::vector<std::string> names_in(const std::string& folder) {
  const auto close = [](DIR* open) { closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> entries(opendir(folder.c_str()), close);
  std::vector<std::string> names;
  while (const dirent* entry = entries ? readdir(entries.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

bool try_lock(int fd) {
  // Where the file system has no locks, all files count as free.
  if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  struct stat info {};
  return fstat(fd, &info) == 0 && info.st_nlink > 0;
}

}  // namespace jetprof
