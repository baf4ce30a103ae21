#pragma once

#include <cerrno>
#include <optional>
#include <string>
#include <string_view>

namespace jetprof {

// "No such file or directory"
std::string errno_text(int error = errno);

// The file's first `max_bytes`; nothing, with errno set, if it cannot be read.
std::optional<std::string> read_file(const std::string& path, size_t max_bytes = size_t{1} << 20);

// The same for an open file, up to its end.
std::optional<std::string> read_all(int fd, size_t max_bytes = size_t{1} << 20);

// False, with errno set, if some of it could not be written.
bool write_all(int fd, std::string_view bytes);

}  // namespace jetprof
