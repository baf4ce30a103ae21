#include "tests/link/faulty_host.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <list>
#include <map>
#include <set>
#include <sstream>

#include "capture/envelope.h"
#include "model/error.h"
#include "model/units.h"
#include "os/file.h"

namespace jetprof::test {
namespace {

namespace fs = std::filesystem;

sockaddr_in loopback(uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}; }

void require(bool condition, const std::string& what) {
  if (!condition) throw Error("The test's host failed: " + what);
}

}  // namespace

FaultyDisk::FaultyDisk() {
  fs::create_directories(root_ / "disk");
  fs::create_directories(root_ / "faults");
}

void FaultyDisk::set(const std::string& fault, bool on) const {
  if (on) return write_file(root_ / "faults/" + fault, "");
  fs::remove(root_ / "faults/" + fault);
}

bool FaultyDisk::has(const std::string& fault) const {
  return fs::exists(root_ / "faults/" + fault);
}

uint64_t FaultyDisk::lose_power(std::mt19937_64& random) const {
  std::set<std::string> entries;
  std::map<std::string, size_t> synced_bytes;
  std::istringstream log(contents(root_ / "faults/synced"));
  int64_t size = 0;
  for (std::string path; log >> size >> path;) {
    if (size < 0) entries.insert(path);
    if (size >= 0) synced_bytes[path] = static_cast<size_t>(size);
  }
  uint64_t lost_bytes = 0;
  std::vector<fs::path> paths(fs::recursive_directory_iterator(fs::canonical(root_ / "disk")), {});
  for (const fs::path& path : paths) {
    if (!entries.contains(path) && random() % 2 == 0) fs::remove_all(path);
    if (!fs::is_regular_file(path) || fs::file_size(path) <= synced_bytes[path]) continue;
    // Blocks reach the disk in any order, so there may be a hole before what did.
    std::string bytes = contents(path);
    const size_t safe = synced_bytes[path];
    lost_bytes += bytes.size() - safe;
    const size_t hole = random() % 4 == 0 ? safe : safe + random() % (bytes.size() - safe);
    const size_t hole_bytes = std::min<size_t>(1 + random() % 512, bytes.size() - hole);
    bytes.replace(hole, hole_bytes, hole_bytes, '\0');
    // No disk tears a file's first word, which tells a torn capture from someone else's file.
    const size_t word_bytes = std::min(kSyncMarker.size(), bytes.size());
    if (hole < word_bytes) bytes.replace(0, word_bytes, word_bytes, '\0');
    if (random() % 2 == 0) bytes.resize(safe + random() % (bytes.size() - safe));
    write_file(path, bytes);
  }
  return lost_bytes;
}

LoopbackSocket::LoopbackSocket() : fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  auto* general = reinterpret_cast<sockaddr*>(&address);
  require(bind(fd.get(), general, size) == 0 && getsockname(fd.get(), general, &size) == 0, "bind");
  port = ntohs(address.sin_port);
}

Fd connect_to_loopback(uint16_t port) {
  Fd fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address = loopback(port);
  if (connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return {};
  return fd;
}

Proxy::Proxy() {
  require(listen(listener_.fd.get(), 64) == 0, "listen");
  thread_ = std::thread([this] { work(); });
}

Proxy::~Proxy() {
  stopping_ = true;
  thread_.join();
}

bool Proxy::pass(int from, int to, bool to_host) {
  std::array<char, 65536> block;
  ssize_t size = recv(from, block.data(), block.size(), MSG_DONTWAIT);
  if (size <= 0) return size < 0 && errno == EAGAIN;
  if (!to_host && loses_answers) return true;
  bool cut = false;
  if (const int64_t left = cut_after_bytes; to_host && left >= 0) {
    cut = size > left;
    size = std::min<ssize_t>(size, left);
    cut_after_bytes = cut ? -1 : left - size;
  }
  if (const int64_t left = flip_after_bytes; left >= 0) {
    if (left < size) block[left] = static_cast<char>(block[left] ^ (1 << (left % 8)));
    flip_after_bytes = std::max<int64_t>(left - size, -1);
  }
  if (const std::lock_guard lock(mutex_); seen_.size() < 1'000'000) {
    seen_.append(block.data(), static_cast<size_t>(size));
  }
  const int on = 1;
  setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (to_host) passed_bytes += static_cast<uint64_t>(size);
  return send(to, block.data(), static_cast<size_t>(size), MSG_NOSIGNAL) == size && !cut;
}

std::string Proxy::seen() const {
  const std::lock_guard lock(mutex_);
  return seen_;
}

void Proxy::work() {
  std::list<std::pair<Fd, Fd>> links;  // The device's end, and the host's.
  while (!stopping_) {
    std::vector<pollfd> fds = {{listener_.fd.get(), POLLIN, 0}};
    for (const auto& [device, host] : links) {
      if (!stalled) fds.insert(fds.end(), {{device.get(), POLLIN, 0}, {host.get(), POLLIN, 0}});
    }
    poll(fds.data(), fds.size(), 10);
    if (fds[0].revents != 0) {
      Fd device(accept4(listener_.fd.get(), nullptr, nullptr, SOCK_CLOEXEC));
      const uint16_t port = target_port;
      Fd host = port == 0 ? Fd() : connect_to_loopback(port);
      if (device && host) links.emplace_back(std::move(device), std::move(host));
      ++connections;
    }
    links.remove_if([&](const auto& link) {
      const int device = link.first.get();
      const int host = link.second.get();
      return !stalled && !(pass(host, device, false) && pass(device, host, true));
    });
  }
}

uint16_t port_of(const Child& receiver) {
  std::string line;
  const bool started =
      eventually([&] { return (line = receiver.out()).find('\n') != std::string::npos; });
  require(started, "jetprof-recv did not start: " + receiver.err());
  line.resize(line.find('\n'));
  return static_cast<uint16_t>(std::stoi(line.substr(line.rfind(':') + 1)));
}

std::vector<std::string> faulty_environment(const std::string& clock_file) {
  return {"LD_PRELOAD=" + built_path("tests/link/libfaulty_system.so") + ":" +
              built_path("rig/librig-clock.so"),
          "RIG_CLOCK_FILE=" + clock_file, "ASAN_OPTIONS=verify_asan_link_order=0",
          "JETPROF_TOKEN=secret"};
}

FaultyHost::FaultyHost(uint64_t seed) : random_(seed) {
  write_file(clock_file(), std::string(sizeof(int64_t), '\0'));
  start();
}

void FaultyHost::start() {
  receiver_.emplace(
      std::vector<std::string>{built_path("bin/jetprof-recv"), "--listen", "127.0.0.1:0", "--out",
                               out_dir(), "--rotate-size", "12kB"},
      ChildOptions{.env = faulty_environment(clock_file())});
  proxy_.target_port = port_of(*receiver_);
}

void FaultyHost::kill() {
  proxy_.target_port = 0;  // Another test may get that port.
  receiver_->signal(SIGKILL);
  const Outcome outcome = receiver_->wait();
  require(outcome.status == 128 + SIGKILL, "jetprof-recv had ended by itself: " + outcome.err);
}

void FaultyHost::strike(Fault fault, const std::function<void()>& nudge) {
  const auto until = [&](const std::function<bool()>& struck) {
    nudge();
    int polls = 0;
    require(eventually([&] {
              if (++polls % 4 == 0) nudge();
              return struck();
            }),
            "fault " + std::to_string(fault) + " did not strike");
  };
  const auto until_traffic = [&] {
    until([&, before = proxy_.passed_bytes.load()] { return proxy_.passed_bytes > before + 400; });
  };
  const auto cut_link = [&] {
    proxy_.cut_after_bytes = static_cast<int64_t>(random_() % 900);
    until([&] { return proxy_.cut_after_bytes < 0; });
  };
  if (fault == kKill) {
    until_traffic();
    nudge();
    usleep(random_() % 500);
    kill();
    start();
  } else if (fault == kPowerLoss) {
    disk_.set("hold-sync", true);
    until([&] { return disk_.has("holding"); });
    kill();
    disk_.set("hold-sync", false);
    disk_.set("holding", false);
    unsynced_bytes_lost_ += disk_.lose_power(random_);
    start();
  } else if (fault == kCut) {
    cut_link();
  } else if (fault == kFlippedBit) {
    proxy_.flip_after_bytes = static_cast<int64_t>(random_() % 1500);
    until([&] { return proxy_.flip_after_bytes < 0; });
  } else if (fault == kLostAcks) {
    until_traffic();
    proxy_.loses_answers = true;
    nudge();
    cut_link();
    proxy_.loses_answers = false;
  } else if (fault == kStall) {
    // Until the device gives up on the connection, if it does so within half a second.
    proxy_.stalled = true;
    until([&, before = proxy_.connections.load(), polls = 0]() mutable {
      return proxy_.connections > before || ++polls > 40;
    });
    proxy_.stalled = false;
  } else if (fault == kClockStep) {
    const int64_t step_ns =
        (static_cast<int64_t>(random_() % 2'000'000) - 1'000'000) * 1000 * kSecondNs;
    const Fd file(open(clock_file().c_str(), O_WRONLY | O_CLOEXEC));
    require(pwrite(file.get(), &step_ns, sizeof step_ns, 0) > 0, "clock");
    until_traffic();
  } else {
    const std::string how = random_() % 2 == 0 ? "full" : "sync-fails";
    const size_t told = receiver_->err().size();
    disk_.set(how, true);
    // The receiver's log lags, but a device that it turns away comes back at once.
    until([&, before = proxy_.connections.load()] {
      return proxy_.connections > before + 2 ||
             receiver_->err().find("No space", told) != std::string::npos;
    });
    disk_.set(how, false);
  }
}

}  // namespace jetprof::test
