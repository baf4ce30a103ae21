#pragma once

// The board's files, under a root that is "/" unless the user says otherwise. Every path here is
// as the board sees it. Nothing is ever opened for writing.

#include <dirent.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "os/fd.h"

namespace jetprof {

// A file that stays open and is read again from its start. One that cannot seek, as debugfs's
// attributes cannot, is opened anew for each read. Reading does not allocate.
class SensorFile {
 public:
  SensorFile(Fd fd, std::string located) : fd_(std::move(fd)), located_(std::move(located)) {}

  // What one read gives, which for a sysfs attribute is all of it. A failure is not retried: a
  // powered-off zone answers EAGAIN for as long as it is off. Drivers log a kernel line for each
  // failure on their bus, so after one the file is left alone for half as long as it has failed.
  std::optional<std::string_view> text(std::span<char> buffer);
  // The same for a table, which the kernel hands out a page at a time. Only whole lines.
  std::optional<std::string_view> table(std::span<char> buffer);
  // The first word: decimal, or hexadecimal after "0x".
  std::optional<double> number();

  // Why the last read failed, or 0.
  int error() const { return error_.load(std::memory_order_relaxed); }

 private:
  // `reopened` is empty at offset 0, and is kept for the reads that follow.
  std::optional<size_t> read_at(std::span<char> buffer, size_t offset, Fd& reopened);

  Fd fd_;
  std::string located_;
  std::atomic<int> error_ = 0;
  std::atomic<int64_t> failing_since_ns_ = 0;
  std::atomic<int64_t> next_read_ns_ = 0;
};

using File = std::shared_ptr<SensorFile>;

// Nothing for a null file too.
std::optional<double> number_in(const File& file);

class Sysroot {
 public:
  explicit Sysroot(std::string root);

  bool is_host() const { return root_.empty(); }
  // Where this process finds `path`. A last link that is absolute stays under the root.
  std::string locate(const std::string& path) const;
  // With all links resolved, to tell whether two paths are one thing.
  std::string canonical(const std::string& path) const;
  bool exists(const std::string& path) const;
  // Trimmed. Nothing, with errno set, if it cannot be read.
  std::optional<std::string> text(const std::string& path) const;
  std::optional<int64_t> number(const std::string& path) const;
  // The entries that start with `prefix`, as paths; "hwmon2" comes before "hwmon10".
  std::vector<std::string> list(const std::string& folder, std::string_view prefix = {}) const;
  // Null, with errno set, if it cannot be opened.
  File open(const std::string& path) const;

 private:
  std::string root_;
};

// Notices files and folder entries that come, go, are replaced or change their permissions. sysfs
// sends no inotify events for these, so it compares. changed() opens and allocates nothing.
class TreeWatch {
 public:
  void watch_file(const std::string& located);
  void watch_folder(const std::string& located);
  bool changed();

 private:
  struct CloseFolder {
    void operator()(DIR* folder) const { closedir(folder); }
  };
  struct WatchedFile {
    std::string path;
    uint64_t state;
  };
  struct WatchedFolder {
    std::unique_ptr<DIR, CloseFolder> entries;
    uint64_t state;
  };

  std::vector<WatchedFile> files_;
  std::vector<WatchedFolder> folders_;
};

inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace jetprof
