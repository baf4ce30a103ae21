#pragma once

// The Unix socket on which a collector meets agents and `jetprof ctl`. A peer sends one line.
// Agents then hang up; others read the answer, which starts with "ok " or "error ", to its end.

#include <poll.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collect/note_folder.h"
#include "os/fd.h"

namespace jetprof {

struct Request {
  std::string verb;
  std::string argument;
  Fd attachment;
  Fd connection;
  pid_t pid = 0;
  uid_t uid = 0;
  bool permitted = false;
};

// Sends what fits the socket's buffer and never waits.
void answer(const Request& request, bool ok, const std::string& text);

class ControlSocket {
 public:
  // A daemon's: a file that its owner may use, and `group` if there is one. Throws Error, also if
  // another daemon has it.
  static ControlSocket at_path(const std::string& path, std::optional<gid_t> group);
  // A run's: abstract, where it serves root and `user`, and lets this process's descendants attach
  // under any user. They can also attach through run_file().
  static ControlSocket for_run(uid_t user);

  ControlSocket(ControlSocket&&) = default;
  ~ControlSocket();

  const std::string& name() const { return name_; }
  // In /tmp, under a name that other users cannot find. Empty if it could not be made.
  const std::string& run_file() const { return run_file_; }
  NoteFolder& notes() { return notes_; }
  void add_to(std::vector<pollfd>& fds) const;
  // The requests that are complete now. Never waits.
  std::vector<Request> take_requests();

 private:
  struct Pending {
    Request request;
    std::string line;
    int64_t since_ns = 0;
    bool by_run_file = false;
  };
  enum class Progress : uint8_t { kWaiting, kComplete, kClosed };

  explicit ControlSocket(std::string name) : name_(std::move(name)) {}
  void listen_on_run_file();
  static Progress read_more(Pending& pending);
  bool permits(const Pending& pending) const;

  std::string name_;
  Fd lock_;
  Fd listener_;
  std::string run_file_;
  Fd run_file_listener_;
  NoteFolder notes_;
  std::optional<uid_t> user_;  // Set for a run.
  std::vector<Pending> pending_;
};

inline constexpr std::string_view kRunSocketPrefix = "@jetprof-run-";

}  // namespace jetprof
