#include "input/input_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdlib>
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
  if (!copy_.file) return;
  if (head_.starts_with(kSqliteMagic)) copied_database_ = std::make_shared<Database>(database());
  copy_.drop_name();
}

Database InputFile::database() const {
  return copied_database_ ? *copied_database_ : Database(path(), label_);
}

void InputFile::Temporary::drop_name() {
  const std::string link = fmt::format("/proc/self/fd/{}", file.get());
  if (!has_name || access(link.c_str(), R_OK) != 0) return;
  unlink(std::exchange(path, link).c_str());
  has_name = false;
}

InputFile::Temporary::~Temporary() {
  if (has_name && !path.empty()) unlink(path.c_str());
}

void InputFile::copy_from(int fd) {
  const char* chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  const auto cannot_copy = [&] {
    return Error(fmt::format("Cannot copy {} to {}: {}; set TMPDIR to a folder with room.", label_,
                             folder, errno_text()));
  };
  std::string name = folder + "/jetprof-input-XXXXXX";
  copy_.file = Fd(mkostemp(name.data(), O_CLOEXEC));
  if (!copy_.file) throw cannot_copy();
  copy_.path = name;

  std::string chunk(kHeadBytes, '\0');
  for (bool is_first = true;;) {
    const ssize_t size = read(fd, chunk.data(), chunk.size());
    if (size == 0) return;
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) cannot_read(label_);
    const std::string_view bytes(chunk.data(), static_cast<size_t>(size));
    if (std::exchange(is_first, false) &&
        !kSqliteMagic.starts_with(bytes.substr(0, kSqliteMagic.size()))) {
      copy_.drop_name();
    }
    if (!write_all(copy_.file.get(), bytes)) throw cannot_copy();
  }
}

}  // namespace jetprof
