#pragma once

// Which collector a command talks to. Anyone can listen on a name in /tmp or on an abstract one, so
// a socket that the user did not name must prove to be the user's own or root's.

#include <optional>
#include <string>

namespace jetprof {

// Whether root or this user listens on `socket`.
bool has_trusted_listener(const std::string& socket);

// usual_daemon_socket(), unless another user holds that place: then root's daemon if it runs.
// Else it throws Error.
std::string trusted_daemon_socket();

// `chosen`, the socket setting, if there is one; else this user's `jetprof run`, else a daemon.
// Nothing if none is running. Throws Error if there are several runs to choose from.
std::optional<std::string> choose_collector(const std::string& chosen);

}  // namespace jetprof
