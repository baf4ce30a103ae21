#include "collect/control_client.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <cstring>

#include "collect/control_socket.h"
#include "model/error.h"
#include "os/file.h"
#include "ring/handover.h"

namespace jetprof {
namespace {

constexpr time_t kAnswerTimeoutS = 15;

// Empty, with errno set, on failure.
Fd try_connect(const std::string& name) {
  sockaddr_un address{};
  const socklen_t length = ring::unix_address(name, address);
  errno = ENAMETOOLONG;
  if (length == 0) return {};
  Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval timeout{kAnswerTimeoutS, 0};
  setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
  setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
  if (connect(connection.get(), reinterpret_cast<sockaddr*>(&address), length) != 0) return {};
  return connection;
}

bool is_served(const std::string& name) { return try_connect(name) || errno == EACCES; }

// Sends the request and reads the first word of the answer; throws if that is not "ok".
Fd send_request(const std::string& name, const std::string& request) {
  Fd connection = try_connect(name);
  if (!connection && errno == EACCES) {
    throw Error(
        fmt::format("This user may not open {}; join that file's group, or use sudo.", name));
  }
  if (!connection) {
    throw Error(fmt::format("No collector listens on {} ({}); start `jetprof daemon` first.", name,
                            errno_text()));
  }
  const std::string line = request + "\n";
  send(connection.get(), line.data(), line.size(), MSG_NOSIGNAL);
  std::string reply;
  for (char c = 0; reply != "ok " && reply.size() < 4096 && read(connection.get(), &c, 1) == 1;) {
    reply += c;
  }
  if (reply == "ok ") return connection;
  if (reply.starts_with("error ")) throw Error(reply.substr(6));
  throw Error(
      fmt::format("The collector on {} did not answer; check that it is not stopped.", name));
}

}  // namespace

std::string own_daemon_socket() {
  if (geteuid() == 0) return kRootsSocket;
  const char* runtime = std::getenv("XDG_RUNTIME_DIR");
  if (runtime != nullptr && runtime[0] == '/')
    return fmt::format("{}/jetprof/jetprof.sock", runtime);
  return fmt::format("/tmp/jetprof-{}/jetprof.sock", geteuid());
}

std::string usual_daemon_socket() {
  std::string own = own_daemon_socket();
  struct stat folder {};
  const std::string roots_folder(kRootsSocket, std::strrchr(kRootsSocket, '/'));
  return is_served(own) || stat(roots_folder.c_str(), &folder) != 0 ? own : kRootsSocket;
}

std::string ask_collector(const std::string& socket, const std::string& request) {
  return read_all(send_request(socket, request).get()).value_or("");
}

Fd open_watch(const std::string& socket) {
  Fd connection = send_request(socket, "watch");
  const timeval forever{};
  setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &forever, sizeof(forever));
  return connection;
}

}  // namespace jetprof
