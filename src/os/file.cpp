#include "os/file.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "os/fd.h"

namespace jetprof {

std::string errno_text(int error) { return std::generic_category().message(error); }

std::optional<std::string> read_file(const std::string& path, size_t max_bytes) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? read_all(file.get(), max_bytes) : std::nullopt;
}

std::optional<std::string> read_all(int fd, size_t max_bytes) {
  std::string bytes;
  std::array<char, 16384> buffer;
  while (bytes.size() < max_bytes) {
    const size_t wanted = std::min(buffer.size(), max_bytes - bytes.size());
    const ssize_t got = read(fd, buffer.data(), wanted);
    if (got == 0) break;
    if (got > 0) bytes.append(buffer.data(), static_cast<size_t>(got));
    if (got < 0 && errno != EINTR) return std::nullopt;
  }
  return bytes;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

}  // namespace jetprof
