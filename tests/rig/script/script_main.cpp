// rig-script SCRIPT: a CUDA and NVTX program that does what its argument says, so that a test can
// show the program beside what it expects. For example:
//
//   rig-script 'threads 4 { repeat 100 { push step kernel a 5000 pop } } sync'
//
//   kernel NAME NS, copy NS, memset NS, graph NAME NODES NS    on the thread's own stream
//   instantiate NAME NODES NS COPY_NS, launch-graphs, destroy-graphs    graphs that are kept
//   node NAME NS              captures one; end-capture makes a graph, update changes the latest
//   short-graph               instantiates, launches and destroys one
//   stream N                  the thread's stream from now on
//   helper { }                a thread on the same stream, which is waited for
//   spawn { }, join           the same, but it runs free until the join and repeats
//   fault                     an illegal address
//   cupti-disable, cupti-finalize, cupti-subscribe    as another profiler would; the last prints
//   chain, until-handled      handles SIGINT as rclcpp does: it calls the handler that it replaced
//   held NAME NS, release     a kernel that does not start until it is released
//   call NAME, sync, reset, unload                             see rig_cuda.h
//   push NAME, pop, range NAME, start NAME, end, mark NAME     NVTX; # is the repeat's count
//   old-nvtx LIBRARY          a range through libnvToolsExt.so
//   every N { }               in every Nth turn of a repeat
//   until FILE { }            repeats until the file exists, then prints how often
//   sleep MS, ignore SIGNAL, raise SIGNAL, exit STATUS, pthread-exit
//   reopen FILE               closes every descriptor past 2, and opens the file on the first 16
//   free-descriptors N        lowers the limit, so that only N more can be opened
//   user N                    becomes that user
//   unshare-user              prints the errno of unshare(CLONE_NEWUSER), or 0
//   dlclose                   of the library in NVTX_INJECTION64_PATH
//   repeat N { }, threads N { }, fork { }    the parent waits; the child then exits as usual
//   exec PROGRAM, quit        the second is _exit(0), which skips the exit handlers
//   say WORD, pid             print a line
//   await FILE                waits until the file exists
//   step-clock NS             sets the offset of librig-clock.so
//   sigwait                   takes a SIGUSR1, and dies if another thread does not block it

#include <dlfcn.h>
#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <functional>
#include <map>
#include <sstream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "os/fd.h"
#include "rig/cuda/tools.h"

namespace jetprof::rig {
namespace {

using Action = std::function<void()>;

thread_local uint32_t stream = 7;
thread_local int64_t repeat_count = 0;
thread_local std::vector<nvtxRangeId_t> started;
int64_t gate_ns = 0;
std::vector<RigGraph*>& graphs = *new std::vector<RigGraph*>;
std::jthread& spawned = *new std::jthread;
struct sigaction replaced;
std::atomic<bool> handled;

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

void spawn(const Action& body) {
  spawned = std::jthread([body, own = stream](const std::stop_token& stop) {
    for (stream = own; !stop.stop_requested();) body();
  });
}

void use_short_graph() {
  RigGraph* graph = rig_instantiate_graph("short", 2, 1000, 0);
  rig_launch_instantiated(graph, stream);
  rig_destroy_graph(graph);
}

void chain_handler() {
  struct sigaction ours {};
  ours.sa_flags = SA_SIGINFO;
  ours.sa_sigaction = [](int number, siginfo_t* info, void* context) {
    if ((replaced.sa_flags & SA_SIGINFO) != 0) {
      replaced.sa_sigaction(number, info, context);
    } else if (replaced.sa_handler != SIG_DFL && replaced.sa_handler != SIG_IGN) {
      replaced.sa_handler(number);
    }
    handled = true;
  };
  sigaction(SIGINT, &ours, &replaced);
}

template <typename... Values>
int call_cupti(const char* function, Values... values) {
  void* library = dlopen(std::getenv("JETPROF_CUPTI"), RTLD_NOW);
  return reinterpret_cast<int (*)(Values...)>(dlsym(library, function))(values...);
}

void subscribe_to_cupti() {
  void* handle = nullptr;
  dprintf(STDOUT_FILENO, "%d\n", call_cupti("cuptiSubscribe", &handle, &abort, handle));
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

std::string numbered(std::string name) {
  const size_t at = name.find('#');
  return at == std::string::npos ? name : name.replace(at, 1, std::to_string(repeat_count));
}

void reopen_descriptors(const char* path) {
  for (int fd = 3; fd < 1024; ++fd) close(fd);
  for (int i = 0; i < 16; ++i) open(path, O_WRONLY | O_CREAT, 0600);
}

void leave_descriptors_free(int64_t count) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = static_cast<rlim_t>(Fd(dup(STDERR_FILENO)).get() + count);
  setrlimit(RLIMIT_NOFILE, &limit);
}

void become(int64_t user) {
  if (setgid(static_cast<gid_t>(user)) != 0 || setuid(static_cast<uid_t>(user)) != 0)
    fail("cannot change the user");
}

void close_hook_library() {
  void* library = dlopen(std::getenv("NVTX_INJECTION64_PATH"), RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) fail("the hook's library is not loaded");
  for (int i = 0; i < 4; ++i) dlclose(library);
}

void range_through(const char* library) {
  void* nvtx = dlopen(library, RTLD_NOW);
  if (nvtx == nullptr) fail(dlerror());
  reinterpret_cast<int (*)(const char*)>(dlsym(nvtx, "nvtxRangePushA"))("old library");
  reinterpret_cast<int (*)()>(dlsym(nvtx, "nvtxRangePop"))();
}

void repeat_until(const std::string& path, const Action& body) {
  int count = 0;
  for (; access(path.c_str(), F_OK) != 0; ++count) body();
  dprintf(STDOUT_FILENO, "%d\n", count);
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
        {"end", [] { nvtxRangeEnd(started.back()), started.pop_back(); }},
        {"dlclose", close_hook_library},
        {"pthread-exit", [] { pthread_exit(nullptr); }},
        {"unshare-user",
         [] { dprintf(STDOUT_FILENO, "%d\n", unshare(CLONE_NEWUSER) == 0 ? 0 : errno); }},
        {"quit", [] { _exit(0); }},
        {"launch-graphs",
         [] {
           for (const RigGraph* graph : graphs) rig_launch_instantiated(graph, stream);
         }},
        {"destroy-graphs",
         [] {
           for (RigGraph* graph : std::exchange(graphs, {})) rig_destroy_graph(graph);
         }},
        {"end-capture", [] { graphs.push_back(rig_instantiate_capture()); }},
        {"update", [] { rig_update_graph(graphs.back()); }},
        {"short-graph", use_short_graph},
        {"join", [] { spawned = {}; }},
        {"fault", rig_fault},
        {"cupti-disable", [] { call_cupti("cuptiActivityDisable", 10); }},
        {"cupti-finalize", [] { call_cupti("cuptiFinalize"); }},
        {"cupti-subscribe", subscribe_to_cupti},
        {"chain", chain_handler},
        {"until-handled",
         [] {
           while (!handled) usleep(1000);
         }},
        {"sigwait", take_signal}};
    if (const auto found = plain.find(verb); found != plain.end()) return found->second;
    if (verb == "fork") return [body = block()] { in_child(body); };
    if (verb == "spawn") return [body = block()] { spawn(body); };
    if (verb == "helper") {
      return
          [body = block()] { std::thread([&body, own = stream] { stream = own, body(); }).join(); };
    }
    for (const char* counted :
         {"stream", "copy", "memset", "step-clock", "repeat", "threads", "sleep", "ignore", "raise",
          "every", "exit", "user", "free-descriptors"}) {
      if (verb == counted) return with_number(verb, number());
    }
    return with_name(verb, word());
  }

  Action with_number(const std::string& verb, int64_t n) {
    if (verb == "copy") return [n] { rig_memcpy(1, 4096, n, stream); };
    if (verb == "stream") return [n] { stream = static_cast<uint32_t>(n); };
    if (verb == "memset") return [n] { rig_memset(4096, n, stream); };
    if (verb == "step-clock") return [n] { step_clock(n); };
    if (verb == "every") return [n, body = block()] { repeat_count % n == 0 ? body() : void(); };
    if (verb == "sleep") return [n] { usleep(static_cast<useconds_t>(n * 1000)); };
    if (verb == "ignore") return [n] { std::signal(static_cast<int>(n), SIG_IGN); };
    if (verb == "raise") return [n] { std::raise(static_cast<int>(n)); };
    if (verb == "user") return [n] { become(n); };
    if (verb == "free-descriptors") return [n] { leave_descriptors_free(n); };
    if (verb == "exit") return [n] { std::exit(static_cast<int>(n)); };
    if (verb == "threads") return [n, body = block()] { on_threads(n, body); };
    return [n, body = block()] {
      for (int64_t i = 0; i < n; ++i) {
        repeat_count = i;
        body();
      }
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
    if (verb == "instantiate") {
      const auto nodes = next<uint32_t>();
      const int64_t ns = number();
      return [name, nodes, ns, copy_ns = number()] {
        graphs.push_back(rig_instantiate_graph(name.c_str(), nodes, ns, copy_ns));
      };
    }
    if (verb == "node") return [name, ns = number()] { rig_capture_kernel(name.c_str(), ns); };
    if (verb == "held") return [name, ns = number()] { launch_held(name, ns); };
    if (verb == "call") return [name] { rig_call(name.c_str(), kMicrosecondNs); };
    static const std::map<std::string, void (*)(const char*)> named = {
        {"push", [](const char* text) { nvtxRangePushA(text); }},
        {"range", [](const char* text) { nvtxRangePushA(text), nvtxRangePop(); }},
        {"start", [](const char* text) { started.push_back(nvtxRangeStartA(text)); }},
        {"mark", [](const char* text) { nvtxMarkA(text); }},
        {"old-nvtx", range_through},
        {"reopen", reopen_descriptors}};
    if (const auto found = named.find(verb); found != named.end()) {
      return [name, act = found->second] { act(numbered(name).c_str()); };
    }
    if (verb == "until") return [name, body = block()] { repeat_until(name, body); };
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
