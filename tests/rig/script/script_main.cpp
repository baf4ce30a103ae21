// rig-script SCRIPT: a CUDA and NVTX program that does what its argument says, so that a test can
// show the program beside what it expects. For example:
//
//   rig-script 'threads 4 { repeat 100 { push step kernel a 5000 pop } } sync'
//
//   kernel NAME NS, copy NS, memset NS, graph NAME NODES NS    on the thread's own stream
//   held NAME NS, release     a kernel that does not start until it is released
//   call NAME, sync, reset, unload                             see rig_cuda.h
//   push NAME, pop            an NVTX range
//   repeat N { }, threads N { }, fork { }    the parent waits; the child then exits as usual
//   exec PROGRAM, quit        the second is _exit(0), which skips the exit handlers
//   say WORD, pid             print a line
//   await FILE                waits until the file exists
//   step-clock NS             sets the offset of librig-clock.so
//   sigwait                   takes a SIGUSR1, and dies if another thread does not block it

#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <functional>
#include <map>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "os/fd.h"
#include "rig/cuda/tools.h"

namespace jetprof::rig {
namespace {

using Action = std::function<void()>;

thread_local uint32_t stream = 7;
int64_t gate_ns = 0;

[[noreturn]] void fail(const std::string& reason) {
  std::fprintf(stderr, "rig-script: %s.\n", reason.c_str());
  _exit(2);
}

void launch_held(const std::string& name, int64_t duration_ns) {
  const RigWork work = {
      .kind = kRigKernel, .name = name.c_str(), .duration_ns = duration_ns, .gate_ns = &gate_ns};
  rig_begin_call("cudaLaunchKernel", &work, 1);
  rig_end_call();
}

void on_threads(int64_t count, const Action& body) {
  std::vector<std::thread> threads;
  for (uint32_t i = 0; i < count; ++i) {
    threads.emplace_back([&body, i] {
      stream = 13 + i;
      body();
    });
  }
  for (std::thread& thread : threads) thread.join();
}

void in_child(const Action& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // So that a hang fails the test.
    body();
    std::exit(0);
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) fail("the forked child failed");
}

void step_clock(int64_t step_ns) {
  const char* path = std::getenv("RIG_CLOCK_FILE");
  const Fd file(open(path != nullptr ? path : "", O_WRONLY | O_CLOEXEC));
  if (write(file.get(), &step_ns, sizeof step_ns) < 0) fail("cannot write RIG_CLOCK_FILE");
}

void take_signal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  kill(getpid(), SIGUSR1);
  int taken = 0;
  sigwait(&signals, &taken);
}

class Parser {
 public:
  explicit Parser(const char* script) : in_(script) {}

  // Up to "}" or the end.
  Action sequence() {
    std::vector<Action> actions;
    for (std::string verb; in_ >> verb && verb != "}";) actions.push_back(action(verb));
    return [actions] {
      for (const Action& each : actions) each();
    };
  }

 private:
  template <typename Value>
  Value next() {
    Value value{};
    if (!(in_ >> value)) fail("a word or number is missing");
    return value;
  }
  std::string word() { return next<std::string>(); }
  int64_t number() { return next<int64_t>(); }
  Action block() {
    if (word() != "{") fail("a { is missing");
    return sequence();
  }

  Action action(const std::string& verb) {
    static const std::map<std::string, Action> plain = {
        {"sync", rig_synchronize},
        {"reset", rig_device_reset},
        {"unload", rig_unload_modules},
        {"release", [] { __atomic_store_n(&gate_ns, monotonic_ns(), __ATOMIC_RELEASE); }},
        {"pop", [] { nvtxRangePop(); }},
        {"pid", [] { dprintf(STDOUT_FILENO, "%d\n", getpid()); }},
        {"quit", [] { _exit(0); }},
        {"sigwait", take_signal}};
    if (const auto found = plain.find(verb); found != plain.end()) return found->second;
    if (verb == "fork") return [body = block()] { in_child(body); };
    for (const char* numbered : {"copy", "memset", "step-clock", "repeat", "threads"}) {
      if (verb == numbered) return with_number(verb, number());
    }
    return with_name(verb, word());
  }

  Action with_number(const std::string& verb, int64_t n) {
    if (verb == "copy") return [n] { rig_memcpy(1, 4096, n, stream); };
    if (verb == "memset") return [n] { rig_memset(4096, n, stream); };
    if (verb == "step-clock") return [n] { step_clock(n); };
    if (verb == "threads") return [n, body = block()] { on_threads(n, body); };
    return [n, body = block()] {
      for (int64_t i = 0; i < n; ++i) body();
    };
  }

  Action with_name(const std::string& verb, const std::string& name) {
    if (verb == "kernel") {
      return [name, ns = number()] { rig_launch_kernel(name.c_str(), ns, stream); };
    }
    if (verb == "graph") {
      const auto nodes = next<uint32_t>();
      return [name, nodes, ns = number()] { rig_launch_graph(name.c_str(), nodes, ns, stream); };
    }
    if (verb == "held") return [name, ns = number()] { launch_held(name, ns); };
    if (verb == "call") return [name] { rig_call(name.c_str(), kMicrosecondNs); };
    if (verb == "push") return [name] { nvtxRangePushA(name.c_str()); };
    if (verb == "say") return [name] { dprintf(STDOUT_FILENO, "%s\n", name.c_str()); };
    if (verb == "exec") {
      return [name] {
        execlp(name.c_str(), name.c_str(), nullptr);
        fail("cannot start " + name);
      };
    }
    if (verb != "await") fail("there is no verb '" + verb + "'");
    return [name] {
      while (access(name.c_str(), F_OK) != 0) usleep(5000);
    };
  }

  std::istringstream in_;
};

}  // namespace
}  // namespace jetprof::rig

int main(int argc, char** argv) {
  if (argc != 2) jetprof::rig::fail("give one script, in quotes");
  jetprof::rig::Parser(argv[1]).sequence()();
}
