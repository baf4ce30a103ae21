#include "agent/offer.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <optional>

#include "agent/hand_over.h"
#include "agent/session.h"
#include "os/fd.h"

namespace jetprof::agent {
namespace {

using ring::Obstacle;

constexpr int64_t kSilenceNs = kSecondNs;
// Repeats would fill the queue of a stalled collector, and keep new programs out.
constexpr int64_t kRepeatOfferNs = 60 * kSecondNs;

// Differs from one daemon to the next, and is 0 while there is none.
uint64_t collector_identity(const Settings& settings) {
  if (!settings.for_daemon()) return 1;
  struct stat status {};
  if (stat(settings.socket.data(), &status) != 0) return errno == EACCES ? 1 : 0;
  return status.st_ino + static_cast<uint64_t>(status.st_mtim.tv_sec * kSecondNs) +
         static_cast<uint64_t>(status.st_mtim.tv_nsec);
}

// Nothing if there is simply no collector.
std::optional<Obstacle> obstacle_of(const Settings& settings, int error) {
  if (error == EACCES) return Obstacle::kUser;
  if (error == EMFILE || error == ENFILE || error == ETOOMANYREFS) return Obstacle::kNoFd;
  if (error == EAGAIN) return Obstacle::kQueueFull;
  if (error == ENOMEM || error == ENOBUFS) return Obstacle::kNoMemory;
  struct stat network {};
  const bool has_own_network = error == ECONNREFUSED && settings.run_network != 0 &&
                               stat("/proc/self/ns/net", &network) == 0 &&
                               network.st_ino != settings.run_network;
  return has_own_network ? std::optional(Obstacle::kOwnNetwork) : std::nullopt;
}

bool leave_note(const Settings& settings, Obstacle obstacle, const char* label) {
  const char* socket = settings.for_daemon() ? settings.socket.data() : settings.run_socket.data();
  std::array<char, 192> path{};
  std::snprintf(path.data(), path.size(), "%s%s/%c%d", socket, ring::kNotesSuffix,
                'a' + static_cast<int>(obstacle), getpid() % ring::kNoteSlots);
  return *socket != '\0' && symlink(label, path.data()) == 0;
}

// Only root may, which a program that traces with CUPTI usually is.
Fd reopen_segment(const Session& session) {
  const auto start = reinterpret_cast<uintptr_t>(session.segment);
  const auto page_bytes = static_cast<uintptr_t>(getpagesize());
  const uintptr_t end = start + ring::segment_bytes(session.settings.ring_bytes);
  std::array<char, 64> path{};
  std::snprintf(path.data(), path.size(), "/proc/self/map_files/%zx-%zx", start,
                (end + page_bytes - 1) / page_bytes * page_bytes);
  return Fd(open(path.data(), O_RDWR | O_CLOEXEC));
}

// Returns 0 or an errno.
int send_segment(Session& session, int fd, uint64_t collector) {
  Offer& offer = session.offer;
  // A collector that lets go of the segment, or has no room for it, sets the heartbeat to 0.
  int64_t wanted = 0;
  const bool was_wanted = session.control->heartbeat_ns.compare_exchange_strong(wanted, 1);
  const int error = hand_over(session.settings, ring::kAttachRequest, fd);
  if (error == 0) {
    offer.collector = collector;
    offer.sent_ns = monotonic_ns();
    offer.has_told = false;
    return 0;
  }
  if (was_wanted) session.control->heartbeat_ns = 0;
  const std::optional<Obstacle> obstacle = obstacle_of(session.settings, error);
  if (obstacle && collector != offer.collector && !offer.has_told.exchange(true)) {
    tell_unprofiled(session.settings, *obstacle);
  }
  return error;
}

}  // namespace

void tell_unprofiled(const Settings& settings, Obstacle obstacle) {
  if (collector_identity(settings) == 0) return;
  std::array<char, 96> label{};
  std::snprintf(label.data(), label.size(), "%.63s (pid %d)", program_invocation_short_name,
                getpid());
  std::array<char, 256> line{};
  std::snprintf(line.data(), line.size(), "%s %s is not profiled: %s", ring::kFailedRequest.data(),
                label.data(), ring::kObstacleReasons[static_cast<size_t>(obstacle)]);
  const bool is_told =
      hand_over(settings, line.data(), -1) == 0 || leave_note(settings, obstacle, label.data());
  // A user who may not attach may not read the capture either.
  if (!is_told || obstacle == Obstacle::kUser) {
    dprintf(STDERR_FILENO, "jetprof:%s.\n", line.data() + ring::kFailedRequest.size());
  }
}

bool collector_is_silent(const Session& session) {
  return monotonic_ns() - session.control->heartbeat_ns.load() > kSilenceNs;
}

bool holds_segment_fd(const Session& session) {
  struct stat status {};
  return session.offer.segment_fd >= 0 && fstat(session.offer.segment_fd, &status) == 0 &&
         status.st_ino == session.offer.segment_inode && status.st_nlink == 0 &&
         static_cast<uint64_t>(status.st_size) == ring::segment_bytes(session.settings.ring_bytes);
}

bool make_first_offer(Session& session, int fd) {
  const bool for_daemon = session.settings.for_daemon();
  const int error = send_segment(session, fd, collector_identity(session.settings));
  if (error == ECONNREFUSED && !for_daemon) return false;
  if (error == 0 && !for_daemon) {
    close(fd);
    session.offer.segment_fd = -1;
    return true;
  }
  struct stat status {};
  fstat(fd, &status);
  session.offer.segment_fd = fd;
  session.offer.segment_inode = status.st_ino;
  return true;
}

void offer_again(Session& session) {
  Offer& offer = session.offer;
  if (offer.segment_fd < 0 || !collector_is_silent(session)) return;
  const uint64_t collector = collector_identity(session.settings);
  const int64_t heartbeat_ns = session.control->heartbeat_ns.load();
  const bool is_due =
      collector != offer.collector || heartbeat_ns == 0 ||
      monotonic_ns() - std::max(heartbeat_ns, offer.sent_ns.load()) > kRepeatOfferNs;
  if (collector == 0 || !is_due) return;
  if (holds_segment_fd(session)) {
    send_segment(session, offer.segment_fd, collector);
  } else if (const Fd reopened = reopen_segment(session)) {
    send_segment(session, reopened.get(), collector);
  } else if (offer.collector.exchange(collector) != collector) {
    tell_unprofiled(session.settings, Obstacle::kClosedFd);
  }
}

}  // namespace jetprof::agent
