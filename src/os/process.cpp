#include "os/process.h"

#include <unistd.h>

#include <cstdlib>
#include <string>

#include "os/file.h"

namespace jetprof {

pid_t parent_of(pid_t pid) {
  const std::string status = read_file("/proc/" + std::to_string(pid) + "/status").value_or("");
  const size_t at = status.find("\nPPid:");
  return at == std::string::npos ? 0 : std::atoi(status.c_str() + at + 6);
}

bool is_our_descendant(pid_t pid) {
  for (int depth = 0; pid > 1 && depth < 64; ++depth) {
    pid = parent_of(pid);
    if (pid == getpid()) return true;
  }
  return false;
}

}  // namespace jetprof
