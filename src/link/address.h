#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace jetprof {

inline constexpr uint16_t kDefaultPort = 7470;

struct Address {
  std::string host;
  uint16_t port = kDefaultPort;

  std::string text() const;  // "host:7470" or "[::1]:7470"
};

// "HOST", "HOST:PORT", "[IPV6]:PORT" or a bare IPv6 address. Throws Error.
Address parse_host_address(std::string_view text);

// The same, and also "PORT" or ":PORT" for loopback. Port 0 means any free port.
Address parse_listen_address(std::string_view text, uint16_t default_port = kDefaultPort);

}  // namespace jetprof
