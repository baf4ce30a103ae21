#include "support/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "model/error.h"
#include "os/clock.h"
#include "os/file.h"

namespace jetprof::test {
namespace {

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> changed_environment(const std::vector<std::string>& changes) {
  std::vector<std::string> all;
  for (char** entry = environ; *entry != nullptr; ++entry) all.emplace_back(*entry);
  for (const std::string& change : changes) {
    const std::string prefix = change.substr(0, change.find('=')) + "=";
    std::erase_if(all, [&](const std::string& entry) { return entry.starts_with(prefix); });
    if (change.starts_with(prefix)) all.push_back(change);
  }
  return all;
}

}  // namespace

Child::Child(const std::vector<std::string>& command, const ChildOptions& options) {
  const std::string paths[] = {streams_ / "in", streams_ / "out", streams_ / "err"};
  write_file(paths[0], options.input);
  const std::string& directory = options.directory.empty() ? directory_.path() : options.directory;
  // A spool left by one test must not reach another's receiver, or the user's home.
  std::vector<std::string> changes = {"XDG_STATE_HOME=" + streams_.path()};
  changes.insert(changes.end(), options.env.begin(), options.env.end());
  const std::vector<std::string> environment = changed_environment(changes);
  const std::vector<char*> argv = c_strings(command);
  const std::vector<char*> envp = c_strings(environment);
  pid_ = fork();
  if (pid_ < 0) throw Error("fork: " + errno_text());
  setpgid(pid_, 0);
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A test runner started in the background passes these on as ignored.
  for (const int number : {SIGINT, SIGQUIT, SIGHUP, SIGPIPE}) std::signal(number, SIG_DFL);
  for (int fd = 0; fd < 3; ++fd) {
    const int mode = fd == 0 ? O_RDONLY : O_WRONLY | O_CREAT | O_APPEND;
    dup2(open(paths[fd].c_str(), mode | O_CLOEXEC, 0600), fd);
  }
  if (chdir(directory.c_str()) == 0) execvpe(argv[0], argv.data(), envp.data());
  _exit(127);
}

Child::~Child() {
  kill(-pid_, SIGKILL);
  if (!reaped_) waitpid(pid_, nullptr, 0);
}

void Child::signal(int number) const {
  if (!reaped_) kill(pid_, number);
}

Outcome Child::wait() {
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  reaped_ = true;
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), out(), err()};
}

Outcome run(const std::vector<std::string>& command, const ChildOptions& options) {
  return Child(command, options).wait();
}

Outcome jetprof(std::vector<std::string> arguments, const ChildOptions& options) {
  arguments.insert(arguments.begin(), built_path("bin/jetprof"));
  return run(arguments, options);
}

bool eventually(const std::function<bool()>& condition) {
  const int64_t deadline_ns = monotonic_ns() + 60 * kSecondNs;
  while (!condition()) {
    if (monotonic_ns() > deadline_ns) return false;
    usleep(10'000);
  }
  return true;
}

}  // namespace jetprof::test
