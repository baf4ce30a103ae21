#include "collect/control_socket.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>
#include <random>

#include "model/error.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/peer.h"
#include "os/process.h"
#include "ring/handover.h"

namespace jetprof {
namespace {

constexpr size_t kMaxLineBytes = 4096;
constexpr size_t kMaxPending = 64;
constexpr int64_t kPatienceNs = 10 * kSecondNs;
// Each program in the queue keeps its shared memory, even after it has ended.
constexpr int kMaxQueued = 256;

Fd listen_on(const std::string& name) {
  sockaddr_un address{};
  const socklen_t length = ring::unix_address(name, address);
  if (length == 0) {
    throw Error(fmt::format("The socket's path '{}' is longer than {} bytes; choose a shorter one.",
                            name, sizeof(address.sun_path) - 1));
  }
  Fd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // The file takes the socket's mode, so it is never open to others, not even for a moment.
  if (!listener || (fchmod(listener.get(), 0600) != 0 && name[0] != '@') ||
      bind(listener.get(), reinterpret_cast<sockaddr*>(&address), length) != 0 ||
      listen(listener.get(), kMaxQueued) != 0) {
    throw Error(fmt::format("Cannot listen on {}: {}.", name, errno_text()));
  }
  return listener;
}

}  // namespace

void answer(const Request& request, bool ok, const std::string& text) {
  const std::string bytes = (ok ? "ok " : "error ") + text;
  send(request.connection.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void ControlSocket::listen_on_run_file() {
  std::string folder = "/tmp/jetprof-run-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return;
  // Bound under another name, since /proc/net/unix shows that one to all.
  const std::string bound = folder + "/socket";
  std::random_device random;
  const std::string path = fmt::format("{}/{:08x}{:08x}", folder, random(), random());
  try {
    run_file_listener_ = listen_on(bound);
  } catch (const Error&) {
    rmdir(folder.c_str());
    return;
  }
  run_file_ = rename(bound.c_str(), path.c_str()) == 0 ? path : bound;
  notes_ = NoteFolder(run_file_);
  if (run_file_ == path && chmod(path.c_str(), 0666) == 0) chmod(folder.c_str(), 0711);
}

ControlSocket ControlSocket::at_path(const std::string& path, std::optional<gid_t> group) {
  ControlSocket result(path);
  const std::string lock_path = path + ".lock";
  result.lock_ = Fd(open(lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!result.lock_) {
    throw Error(
        fmt::format("Cannot use the socket {}: {}; run as its owner, or choose another "
                    "with --socket.",
                    path, errno_text()));
  }
  if (flock(result.lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    throw Error(
        fmt::format("Another jetprof already collects on {}; see it with `jetprof top`, "
                    "or choose another with --socket.",
                    path));
  }
  if (struct stat old{}; lstat(path.c_str(), &old) == 0) {
    if (!S_ISSOCK(old.st_mode)) {
      throw Error(
          fmt::format("{} exists and is not a socket; choose another with --socket.", path));
    }
    unlink(path.c_str());
  }
  result.listener_ = listen_on(path);
  result.notes_ = NoteFolder(path);
  if (group && (lchown(path.c_str(), static_cast<uid_t>(-1), *group) != 0 ||
                chmod(path.c_str(), 0660) != 0)) {
    throw Error(fmt::format("Cannot give {} to group {}: {}; name a group that you are in.", path,
                            *group, errno_text()));
  }
  return result;
}

ControlSocket ControlSocket::for_run(uid_t user) {
  // The random part keeps another user from taking the name first.
  ControlSocket result(
      fmt::format("{}{}-{}-{:08x}", kRunSocketPrefix, user, getpid(), std::random_device()()));
  result.user_ = user;
  result.listener_ = listen_on(result.name_);
  result.listen_on_run_file();
  return result;
}

ControlSocket::~ControlSocket() {
  if (listener_ && lock_) unlink(name_.c_str());
  if (std::error_code ignored; run_file_listener_) {
    std::filesystem::remove_all(std::filesystem::path(run_file_).parent_path(), ignored);
  }
}

void ControlSocket::add_to(std::vector<pollfd>& fds) const {
  fds.push_back({listener_.get(), POLLIN, 0});
  fds.push_back({run_file_listener_.get(), POLLIN, 0});
  for (const Pending& pending : pending_)
    fds.push_back({pending.request.connection.get(), POLLIN, 0});
}

ControlSocket::Progress ControlSocket::read_more(Pending& pending) {
  std::array<char, kMaxLineBytes> bytes;
  iovec part{bytes.data(), bytes.size()};
  // Alignment leaves room for two descriptors; the kernel closes any beyond those.
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> rights;
  msghdr message{};
  message.msg_iov = &part;
  message.msg_iovlen = 1;
  message.msg_control = rights.data();
  message.msg_controllen = rights.size();
  const ssize_t got =
      recvmsg(pending.request.connection.get(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) {
    return monotonic_ns() - pending.since_ns > kPatienceNs ? Progress::kClosed : Progress::kWaiting;
  }
  if (got <= 0) return Progress::kClosed;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message); header && header->cmsg_type == SCM_RIGHTS) {
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= header->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(header) + at, sizeof(fd));
      pending.request.attachment = Fd(fd);
    }
  }
  pending.line.append(bytes.data(), static_cast<size_t>(got));
  const size_t end = pending.line.find('\n');
  if (end == std::string::npos) {
    return pending.line.size() < kMaxLineBytes ? Progress::kWaiting : Progress::kClosed;
  }
  const size_t space = std::min(pending.line.find(' '), end);
  pending.request.verb = pending.line.substr(0, space);
  if (space < end) pending.request.argument = pending.line.substr(space + 1, end - space - 1);
  return end == 0 ? Progress::kClosed : Progress::kComplete;
}

bool ControlSocket::permits(const Pending& pending) const {
  const Request& request = pending.request;
  // For a file, the kernel has checked its mode.
  if (!user_ || request.uid == 0 || request.uid == *user_) return true;
  return (request.verb == ring::kAttachRequest || request.verb == ring::kFailedRequest) &&
         (pending.by_run_file || is_our_descendant(request.pid));
}

std::vector<Request> ControlSocket::take_requests() {
  std::vector<Request> complete;
  const auto is_done = [&](Pending& pending) {
    const Progress progress = read_more(pending);
    if (progress == Progress::kComplete) {
      pending.request.permitted = permits(pending);
      complete.push_back(std::move(pending.request));
    }
    return progress != Progress::kWaiting;
  };
  std::vector<Pending> waiting;
  for (Pending& pending : pending_) {
    if (!is_done(pending)) waiting.push_back(std::move(pending));
  }
  for (size_t accepted = 0; accepted < kMaxPending; ++accepted) {
    Pending pending{.since_ns = monotonic_ns()};
    Fd& connection = pending.request.connection;
    connection = Fd(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    pending.by_run_file = !connection && run_file_listener_;
    if (pending.by_run_file) {
      connection = Fd(accept4(run_file_listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    }
    if (!connection) break;
    const std::optional<ucred> peer = peer_of(connection);
    if (!peer) continue;
    pending.request.pid = peer->pid;
    pending.request.uid = peer->uid;
    if (is_done(pending)) continue;
    // Silent peers must not be able to keep others out.
    if (waiting.size() == kMaxPending) waiting.erase(waiting.begin());
    waiting.push_back(std::move(pending));
  }
  pending_ = std::move(waiting);
  return complete;
}

}  // namespace jetprof
