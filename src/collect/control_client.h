#pragma once

// Finding a running collector and talking to it (collect/control_socket.h).

#include <optional>
#include <string>

#include "os/fd.h"

namespace jetprof {

// Not under /run, which is mounted noexec: containers load the agent from its folder.
inline constexpr const char* kRootsSocket = "/var/lib/jetprof-attach/jetprof.sock";

// Where a daemon started by this user listens: the system's folder for root, else the user's.
std::string own_daemon_socket();
// Where this user's programs should look: the user's own daemon if it runs, else the system's if
// its folder exists, else the user's own.
std::string usual_daemon_socket();

// The collector's answer to one request. Throws Error if it refuses or cannot be reached.
std::string ask_collector(const std::string& socket, const std::string& request);

// A stream on which the collector writes the bytes of a capture, live. Throws Error.
Fd open_watch(const std::string& socket);

}  // namespace jetprof
