// Stands in front of libc, and makes a disk misbehave for the files under any folder X/disk. The
// test steers it with files in X/faults:
//
//   full        A write stores half of its bytes and fails with ENOSPC.
//   sync-fails  A sync fails with ENOSPC, as where space is allotted late.
//   stalled     A write waits.
//   hold-sync   A file's sync makes X/faults/holding, and waits.
//
// Syncs do not reach the real disk. They are noted in X/faults/synced, as "SIZE PATH" for a file's
// bytes and "-1 PATH" for its entry in a folder, so that the test can discard all else.
//
// Also, looking up the host "hangs.invalid" never ends.

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>
#include <string_view>

namespace {

class Target {
 public:
  explicit Target(int fd) {
    std::array<char, 1024> link;
    const ssize_t size =
        readlink(("/proc/self/fd/" + std::to_string(fd)).c_str(), link.data(), link.size());
    if (size > 0) path_.assign(link.data(), static_cast<size_t>(size));
    const size_t disk = (path_ + "/").find("/disk/");
    if (disk != std::string::npos) faults_ = path_.substr(0, disk) + "/faults/";
  }

  bool watched() const { return has(""); }
  bool has(const char* fault) const {
    return !faults_.empty() && access((faults_ + fault).c_str(), F_OK) == 0;
  }
  void wait_out(const char* fault) const {
    while (has(fault)) usleep(2000);
  }
  void note(const char* file, const std::string& text) const {
    const int fd = open((faults_ + file).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    syscall(SYS_write, fd, text.data(), text.size());
    close(fd);
  }
  const std::string& path() const { return path_; }

 private:
  std::string path_;
  std::string faults_;
};

int no_space() {
  errno = ENOSPC;
  return -1;
}

int sync_or_fail(int fd) {
  const Target target(fd);
  if (!target.watched()) return static_cast<int>(syscall(SYS_fdatasync, fd));
  if (target.has("sync-fails")) return no_space();
  struct stat info {};
  fstat(fd, &info);
  if (S_ISDIR(info.st_mode)) {
    DIR* folder = opendir(target.path().c_str());
    if (folder == nullptr) return -1;
    while (const dirent* entry = readdir(folder)) {
      target.note("synced", "-1 " + target.path() + "/" + entry->d_name + "\n");
    }
    return closedir(folder);
  }
  if (target.has("hold-sync")) target.note("holding", "");
  target.wait_out("hold-sync");
  target.note("synced", std::to_string(info.st_size) + " " + target.path() + "\n");
  return 0;
}

}  // namespace

#pragma GCC visibility push(default)

extern "C" ssize_t write(int fd, const void* bytes, size_t size) {
  // A sanitizer's own writes to a pipe or a terminal must not come back into the allocator.
  struct stat info {};
  if (fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && fd > STDERR_FILENO) {
    const Target target(fd);
    target.wait_out("stalled");
    if (target.has("full")) {
      syscall(SYS_write, fd, bytes, size / 2);
      return no_space();
    }
  }
  return syscall(SYS_write, fd, bytes, size);
}

extern "C" int fsync(int fd) { return sync_or_fail(fd); }

extern "C" int fdatasync(int fd) { return sync_or_fail(fd); }

extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints,
                           addrinfo** found) {
  const bool asks_server = (hints->ai_flags & AI_NUMERICHOST) == 0;
  while (asks_server && std::string_view(host) == "hangs.invalid") pause();
  return reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"))(host, service,
                                                                                   hints, found);
}

#pragma GCC visibility pop
