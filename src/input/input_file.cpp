#include "input/input_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdlib>
#include <random>
#include <utility>

#include "input/events/database.h"
#include "model/error.h"
#include "os/fd.h"
#include "os/file.h"

namespace jetprof {
namespace {

constexpr size_t kHeadBytes = size_t{64} << 10;

[[noreturn]] void cannot_read(const std::string& label) {
  const char* fix = errno == EACCES ? "check its owner and mode" : "check the path";
  throw Error(fmt::format("Cannot read {}: {}; {}.", label, errno_text(), fix));
}

std::string temporary_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

[[noreturn]] void cannot_copy(const std::string& label) {
  const std::string cause = errno_text();
  throw Error(fmt::format("Cannot copy {} to {}: {}; set TMPDIR to a folder with room.", label,
                          temporary_folder(), cause));
}

std::string link_of(const Fd& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

}  // namespace

InputFile::InputFile(const std::string& path) : label_(path == "-" ? "standard input" : path) {
  if (path == "-") {
    copy_from(STDIN_FILENO);
  } else {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0) cannot_read(label_);
    if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) {
      copy_from(file.get());
    } else if (!S_ISREG(status.st_mode)) {
      throw Error(fmt::format("{} is a {}; give a capture, a database or a log.", label_,
                              S_ISDIR(status.st_mode) ? "folder" : "device"));
    }
  }
  std::optional<std::string> head = read_file(this->path(), kHeadBytes);
  if (!head) cannot_read(label_);
  if (head->empty()) {
    throw Error(
        fmt::format("There is nothing in {}: it is empty; record or copy it again.", label_));
  }
  head_ = std::move(*head);
  if (copy_.file && head_.starts_with(kSqliteMagic)) {
    if (!copy_.give_name()) cannot_copy(label_);
    copied_database_ = std::make_shared<Database>(database());
    copy_.drop_name();
  }
}

Database InputFile::database() const {
  return copied_database_ ? *copied_database_ : Database(path(), label_);
}

bool InputFile::Temporary::make() {
  std::random_device random;
  const std::string folder = temporary_folder();
  name = fmt::format("{}/jetprof-input-{:08x}{:08x}", folder, random(), random());
  file = Fd(open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
  path = link_of(file);
  if (access(path.c_str(), R_OK) == 0) return true;
  file = Fd(open(name.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
  if (file) path = name;
  return path == name;
}

bool InputFile::Temporary::give_name() {
  if (linkat(AT_FDCWD, path.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0) path = name;
  return path == name;
}

void InputFile::Temporary::drop_name() {
  if (access(link_of(file).c_str(), R_OK) == 0) unlink(std::exchange(path, link_of(file)).c_str());
}

InputFile::Temporary::~Temporary() {
  if (file && path == name) unlink(name.c_str());
}

void InputFile::copy_from(int fd) {
  if (!copy_.make()) cannot_copy(label_);
  std::string chunk(kHeadBytes, '\0');
  for (;;) {
    const ssize_t size = read(fd, chunk.data(), chunk.size());
    if (size == 0) return;
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) cannot_read(label_);
    if (!write_all(copy_.file.get(), {chunk.data(), static_cast<size_t>(size)}))
      cannot_copy(label_);
  }
}

}  // namespace jetprof
