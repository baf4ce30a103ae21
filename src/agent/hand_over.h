#pragma once

#include <string_view>

#include "agent/settings.h"

namespace jetprof::agent {

// Sends `line`, and `fd` unless it is negative, to the collector without ever waiting for it.
// Returns 0 or an errno.
int hand_over(const char* socket_name, std::string_view line, int fd);
// The same, by either of a run's sockets.
int hand_over(const Settings& settings, std::string_view line, int fd);

}  // namespace jetprof::agent
