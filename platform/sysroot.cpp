#include "platform/sysroot.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <functional>

#include "os/clock.h"
#include "text/words.h"

namespace jetprof {
namespace {

Fd open_sensor(const std::string& located) {
  return Fd(open(located.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

constexpr int64_t kLongestRetryNs = 60 * kSecondNs;

// As I2C and the BPMP coprocessor fail.
bool is_bus_error(int error) {
  return error == EIO || error == EREMOTEIO || error == ENXIO || error == ETIMEDOUT ||
         error == EINVAL;
}

uint64_t file_state(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return static_cast<uint64_t>(errno);
  return (status.st_ino << 16) ^ status.st_mode;
}

template <typename Visit>
void for_each_entry(DIR* folder, Visit visit) {
  rewinddir(folder);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no two threads share a DIR.
  while (const dirent* entry = readdir(folder)) {
    if (entry->d_name[0] != '.') visit(std::string_view(entry->d_name));
  }
}

uint64_t folder_state(DIR* folder) {
  uint64_t state = 0;
  for_each_entry(folder, [&](auto name) { state += std::hash<std::string_view>()(name); });
  return state;
}

}  // namespace

std::optional<size_t> SensorFile::read_at(std::span<char> buffer, size_t offset, Fd& reopened) {
  if (failing_since_ns_ != 0 && monotonic_ns() < next_read_ns_) return std::nullopt;
  ssize_t got = -1;
  if (!reopened) {
    got = pread(fd_.get(), buffer.data(), buffer.size(), static_cast<off_t>(offset));
    if (got < 0 && errno == ESPIPE) reopened = open_sensor(located_);
  }
  if (reopened) got = read(reopened.get(), buffer.data(), buffer.size());
  error_.store(got < 0 ? errno : 0, std::memory_order_relaxed);
  if (is_bus_error(error())) {
    const int64_t now_ns = monotonic_ns();
    if (failing_since_ns_ == 0) failing_since_ns_ = now_ns;
    next_read_ns_ = now_ns + std::min((now_ns - failing_since_ns_) / 2, kLongestRetryNs);
  } else if (failing_since_ns_ != 0) {
    failing_since_ns_ = 0;
  }
  if (got < 0) return std::nullopt;
  return static_cast<size_t>(got);
}

std::optional<std::string_view> SensorFile::text(std::span<char> buffer) {
  Fd reopened;
  const auto got = read_at(buffer, 0, reopened);
  if (!got) return std::nullopt;
  return std::string_view(buffer.data(), *got);
}

std::optional<std::string_view> SensorFile::table(std::span<char> buffer) {
  Fd reopened;
  size_t size = 0;
  while (size < buffer.size()) {
    const auto got = read_at(buffer.subspan(size), size, reopened);
    if (!got) return std::nullopt;
    if (*got == 0) return std::string_view(buffer.data(), size);
    size += *got;
  }
  const std::string_view cut(buffer.data(), size);
  return cut.substr(0, cut.rfind('\n') + 1);
}

std::optional<double> SensorFile::number() {
  std::array<char, 64> buffer;
  auto rest = text(buffer);
  if (!rest) return std::nullopt;
  const std::string_view word = next_word(*rest);
  const auto value = word.starts_with("0x") ? whole_number(word.substr(2), 16) : whole_number(word);
  if (!value) {
    error_.store(EBADMSG, std::memory_order_relaxed);
    return std::nullopt;
  }
  return static_cast<double>(*value);
}

std::optional<double> number_in(const File& file) {
  if (!file) return std::nullopt;
  return file->number();
}

Sysroot::Sysroot(std::string root) : root_(std::move(root)) {
  while (root_.ends_with('/')) root_.pop_back();
}

std::string Sysroot::locate(const std::string& path) const {
  std::string located = root_ + path;
  if (is_host()) return located;
  std::array<char, PATH_MAX> target;
  const ssize_t size = readlink(located.c_str(), target.data(), target.size());
  if (size <= 0 || target[0] != '/') return located;
  std::string inside = root_ + std::string(target.data(), static_cast<size_t>(size));
  return access(inside.c_str(), F_OK) == 0 ? inside : located;
}

std::string Sysroot::canonical(const std::string& path) const {
  std::array<char, PATH_MAX> resolved;
  const std::string located = locate(path);
  return realpath(located.c_str(), resolved.data()) != nullptr ? resolved.data() : located;
}

bool Sysroot::exists(const std::string& path) const {
  return access(locate(path).c_str(), F_OK) == 0;
}

std::optional<std::string> Sysroot::text(const std::string& path) const {
  const File file = open(path);
  if (!file) return std::nullopt;
  // Nearly all are a few bytes; the largest, nvpmodel.conf, is some tens of kilobytes.
  for (const size_t size : {size_t{512}, size_t{256} << 10}) {
    std::string buffer(size, '\0');
    const auto got = file->text(buffer);
    if (!got) break;
    if (got->size() < size) return std::string(trimmed(*got));
  }
  errno = file->error() != 0 ? file->error() : EFBIG;
  return std::nullopt;
}

std::optional<int64_t> Sysroot::number(const std::string& path) const {
  return whole_number(text(path).value_or(""));
}

std::vector<std::string> Sysroot::list(const std::string& folder, std::string_view prefix) const {
  std::vector<std::string> paths;
  DIR* entries = opendir(locate(folder).c_str());
  if (entries == nullptr) return paths;
  for_each_entry(entries, [&](std::string_view name) {
    if (name.starts_with(prefix)) paths.push_back(folder + "/" + std::string(name));
  });
  closedir(entries);
  std::sort(paths.begin(), paths.end(), [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
  return paths;
}

File Sysroot::open(const std::string& path) const {
  std::string located = locate(path);
  Fd fd = open_sensor(located);
  return fd ? std::make_shared<SensorFile>(std::move(fd), std::move(located)) : nullptr;
}

void TreeWatch::watch_file(const std::string& located) {
  const auto same = [&](const WatchedFile& file) { return file.path == located; };
  if (std::ranges::none_of(files_, same)) files_.push_back({located, file_state(located)});
}

void TreeWatch::watch_folder(const std::string& located) {
  watch_file(located);
  std::unique_ptr<DIR, CloseFolder> entries(opendir(located.c_str()));
  if (!entries) return;
  const uint64_t state = folder_state(entries.get());
  folders_.push_back({std::move(entries), state});
}

bool TreeWatch::changed() {
  const auto file_changed = [](const WatchedFile& f) { return file_state(f.path) != f.state; };
  const auto folder_changed = [](const WatchedFolder& f) {
    return folder_state(f.entries.get()) != f.state;
  };
  return std::ranges::any_of(files_, file_changed) || std::ranges::any_of(folders_, folder_changed);
}

}  // namespace jetprof
