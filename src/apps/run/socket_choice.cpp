#include "apps/run/socket_choice.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <set>
#include <sstream>

#include "collect/control_client.h"
#include "collect/control_socket.h"
#include "model/error.h"
#include "os/file.h"
#include "os/peer.h"
#include "ring/handover.h"

namespace jetprof {
namespace {

bool is_trusted(uid_t user) { return user == 0 || user == geteuid(); }

// Nothing, with errno set, if it cannot be reached. It does not wait for one whose queue is full.
std::optional<uid_t> listener_of(const std::string& name) {
  sockaddr_un address{};
  const socklen_t length = ring::unix_address(name, address);
  const Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (connect(connection.get(), reinterpret_cast<sockaddr*>(&address), length) != 0) {
    return std::nullopt;
  }
  const std::optional<ucred> peer = peer_of(connection);
  return peer ? std::optional(peer->uid) : std::nullopt;
}

bool has_listener(const std::string& name) {
  return listener_of(name) || errno == EACCES || errno == EAGAIN;
}

std::set<std::string> runs_of_this_user() {
  const std::string own = fmt::format("{}{}-", kRunSocketPrefix, geteuid());
  // `run --sudo` listens as root, under the name of the user who called it.
  const char* caller = geteuid() == 0 ? std::getenv("SUDO_UID") : nullptr;
  const std::string elevated =
      caller != nullptr ? fmt::format("{}{}-", kRunSocketPrefix, caller) : own;
  std::set<std::string> names;
  std::istringstream table(read_file("/proc/net/unix", size_t{16} << 20).value_or(""));
  for (std::string word; table >> word;) {
    if (word.starts_with(own) || word.starts_with(elevated)) names.insert(word);
  }
  std::erase_if(names, [](const std::string& name) { return !has_trusted_listener(name); });
  return names;
}

}  // namespace

bool has_trusted_listener(const std::string& socket) {
  const std::optional<uid_t> user = listener_of(socket);
  return user && is_trusted(*user);
}

std::string trusted_daemon_socket() {
  std::string socket = usual_daemon_socket();
  if (socket == kRootsSocket) return socket;  // Only root can make that folder.
  const std::string folder = socket.substr(0, socket.rfind('/'));
  // Made now, or another user could make it later and be sent this user's programs.
  if (mkdir(folder.c_str(), 0755) == 0) chmod(folder.c_str(), 0755);
  struct stat status {};
  const bool is_foreign = lstat(folder.c_str(), &status) == 0 && !is_trusted(status.st_uid);
  if (!is_foreign && is_trusted(listener_of(socket).value_or(0))) return socket;
  if (has_listener(kRootsSocket)) return kRootsSocket;
  throw Error(fmt::format(
      "Another user holds {}; have it removed, or choose another place with --socket.", folder));
}

std::optional<std::string> choose_collector(const std::string& chosen) {
  if (!chosen.empty()) return chosen;
  const std::set<std::string> runs = runs_of_this_user();
  if (runs.size() > 1) {
    throw Error(fmt::format("Several runs are going on; choose one with --socket: {}.",
                            fmt::join(runs, ", ")));
  }
  if (!runs.empty()) return *runs.begin();
  if (std::string daemon = trusted_daemon_socket(); has_listener(daemon)) return daemon;
  return std::nullopt;
}

}  // namespace jetprof
