#pragma once

#include <string_view>

namespace jetprof::agent {

// Sends `line`, and `fd` unless it is negative, to the collector without ever waiting for it.
// Returns 0 or an errno.
int hand_over(const char* socket_name, std::string_view line, int fd);

}  // namespace jetprof::agent
