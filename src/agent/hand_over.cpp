#include "agent/hand_over.h"

#include <array>
#include <cerrno>

#include "os/fd.h"
#include "ring/handover.h"

namespace jetprof::agent {

int hand_over(const char* socket_name, std::string_view line, int fd) {
  sockaddr_un address{};
  const socklen_t address_bytes = ring::unix_address(socket_name, address);
  if (address_bytes == 0) return ENAMETOOLONG;
  const Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!connection ||
      connect(connection.get(), reinterpret_cast<sockaddr*>(&address), address_bytes) != 0) {
    return errno;
  }
  std::array<iovec, 2> parts = {
      {{const_cast<char*>(line.data()), line.size()}, {const_cast<char*>("\n"), 1}}};
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = parts.size();
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> rights{};
  if (fd >= 0) {
    message.msg_control = rights.data();
    message.msg_controllen = rights.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof(int));
    std::memcpy(CMSG_DATA(header), &fd, sizeof(int));
  }
  return sendmsg(connection.get(), &message, MSG_NOSIGNAL) < 0 ? errno : 0;
}

int hand_over(const Settings& settings, std::string_view line, int fd) {
  const int error = hand_over(settings.run_socket.data(), line, fd);
  return error == 0 || error == EAGAIN ? error : hand_over(settings.socket.data(), line, fd);
}

}  // namespace jetprof::agent
