#include "e2e/rig_run.h"

#include <unistd.h>

#include "model/error.h"
#include "support/deps.h"

namespace jetprof::test {

std::string real_cupti(const std::string& release) {
  return deps_path("cupti/" + release + "/libcupti.so");
}

std::vector<std::string> rig_command(const std::vector<std::string>& flags,
                                     const std::vector<std::string>& program) {
  std::vector<std::string> command = {built_path("bin/jetprof"), "run", "--cupti",
                                      built_path("rig/libcupti.so")};
  command.insert(command.end(), flags.begin(), flags.end());
  command.insert(command.end(), {"--", built_path("rig/" + program.at(0))});
  command.insert(command.end(), program.begin() + 1, program.end());
  return command;
}

std::string socket_of_run(pid_t pid) {
  const std::string sockets = contents("/proc/net/unix");
  const size_t at =
      sockets.find("@jetprof-run-" + std::to_string(geteuid()) + "-" + std::to_string(pid) + "-");
  if (at == std::string::npos) throw Error("that run has no socket");
  return sockets.substr(at, sockets.find('\n', at) - at);
}

RunningReceiver::RunningReceiver(const ChildOptions& options)
    : child_({built_path("bin/jetprof-recv"), "--listen", "127.0.0.1:0", "--out", folder_.path()},
             options) {
  // The first address that it prints is the one for devices.
  const auto find_address = [this] {
    const std::string text = child_.out() + child_.err();
    const size_t from = text.find("127.0.0.1:");
    const size_t to = text.find_first_not_of("0123456789", from + 10);
    if (from == std::string::npos || to == std::string::npos) return false;
    address_ = text.substr(from, to - from);
    return true;
  };
  if (!eventually(find_address)) throw Error("jetprof-recv did not start: " + child_.err());
}

}  // namespace jetprof::test
