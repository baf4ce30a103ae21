#pragma once

// Running a program under `jetprof run` on the rig, and a receiver for it.

#include <string>
#include <vector>

#include "capture/capture_file.h"
#include "support/child.h"

namespace jetprof::test {

// The releases of the real libcupti that scripts/deps fetches.
inline const std::vector<std::string> kCuptiReleases = {"10.2", "11.4",    "11.8", "12.2",
                                                        "12.6", "13.0.48", "13.0"};
std::string real_cupti(const std::string& release);

// For --ring-size: a test's events fit even if a busy machine gives the collector no time.
inline constexpr const char* kLargeRing = "2MiB";

// `jetprof run --cupti STAND-IN FLAGS -- PROGRAM`. The program's name is a file in build/rig.
std::vector<std::string> rig_command(const std::vector<std::string>& flags,
                                     const std::vector<std::string>& program);

// The socket of the `jetprof run` with this pid, for `jetprof ctl --socket`.
std::string socket_of_run(pid_t pid);

// jetprof-recv, on ports of its own choice on loopback.
class RunningReceiver {
 public:
  explicit RunningReceiver(const ChildOptions& options = {});

  // For --send.
  const std::string& address() const { return address_; }
  pid_t pid() const { return child_.pid(); }
  std::vector<std::string> captures() const { return captures_under(folder_.path()); }

 private:
  TempDir folder_;
  Child child_;
  std::string address_;
};

}  // namespace jetprof::test
