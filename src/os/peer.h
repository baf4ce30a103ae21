#pragma once

#include <sys/socket.h>

#include <optional>

#include "os/fd.h"

namespace jetprof {

// The process at the other end of a Unix socket, as it was when it connected or began to listen.
inline std::optional<ucred> peer_of(const Fd& connection) {
  ucred peer{};
  socklen_t length = sizeof(peer);
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0) {
    return std::nullopt;
  }
  return peer;
}

}  // namespace jetprof
