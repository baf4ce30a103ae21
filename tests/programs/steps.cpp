// Does what its arguments say, in order, so that a test can write a program in a line:
//
//   steps repeat=10 push=frame kernel=blur:5000 pop done sync
//
// In a name, # becomes the count of the innermost repeat. Blocks end at `done`.

#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "rig/cuda/rig_cuda.h"

namespace {

using Text = const std::string&;
using Body = std::function<void(long count)>;

thread_local std::vector<nvtxRangeId_t> started;

void await(Text path) {
  while (access(path.c_str(), F_OK) != 0) usleep(2000);
}

// "name:nanoseconds"
void launch(Text value) {
  const size_t colon = value.rfind(':');
  rig_launch_kernel(value.substr(0, colon).c_str(), std::stol(value.substr(colon + 1)), 7);
}

// As a daemonising program does. The new descriptors take the old numbers.
void reopen_descriptors(Text path) {
  for (int fd = 3; fd < 1024; ++fd) close(fd);
  for (int i = 0; i < 16; ++i) std::fopen(path.c_str(), "a");
}

void close_agent(Text) {
  void* agent = dlopen(std::getenv("NVTX_INJECTION64_PATH"), RTLD_NOW | RTLD_NOLOAD);
  for (int i = 0; i < 4; ++i) dlclose(agent);
}

// The agent of NVTX's old shared library gets a table of another size.
void push_and_pop_through(Text library) {
  void* nvtx = dlopen(library.c_str(), RTLD_NOW);
  reinterpret_cast<int (*)(const char*)>(dlsym(nvtx, "nvtxRangePushA"))("old library");
  reinterpret_cast<int (*)()>(dlsym(nvtx, "nvtxRangePop"))();
}

const std::map<std::string, void (*)(Text)> kActions = {
    {"push", [](Text name) { nvtxRangePushA(name.c_str()); }},
    {"pop", [](Text) { nvtxRangePop(); }},
    {"range", [](Text name) { nvtxRangePushA(name.c_str()), nvtxRangePop(); }},
    {"start", [](Text name) { started.push_back(nvtxRangeStartA(name.c_str())); }},
    {"end", [](Text) { nvtxRangeEnd(started.back()), started.pop_back(); }},
    {"mark", [](Text name) { nvtxMarkA(name.c_str()); }},
    {"old-nvtx", push_and_pop_through},
    {"kernel", launch},
    {"call", [](Text name) { rig_call(name.c_str(), 0); }},
    {"sync", [](Text) { rig_synchronize(); }},
    {"sleep", [](Text ms) { usleep(static_cast<useconds_t>(std::stod(ms) * 1000)); }},
    {"touch", [](Text path) { std::ofstream(path).flush(); }},
    {"await", await},
    {"say", [](Text text) { std::puts(text.c_str()), std::fflush(stdout); }},
    {"pid", [](Text) { std::printf("%d\n", getpid()), std::fflush(stdout); }},
    {"reopen", reopen_descriptors},
    {"dlclose", close_agent},
    {"ignore", [](Text number) { std::signal(std::stoi(number), SIG_IGN); }},
    {"raise", [](Text number) { std::raise(std::stoi(number)); }},
    {"exit", [](Text status) { std::exit(std::stoi(status)); }},
    {"_exit", [](Text status) { _exit(std::stoi(status)); }},
    {"exec", [](Text path) { execl(path.c_str(), path.c_str(), nullptr); }},
    {"pthread-exit", [](Text) { pthread_exit(nullptr); }},
};

void in_child(const Body& body) {
  const pid_t child = fork();
  if (child == 0) {
    body(0);
    std::exit(0);
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) std::exit(99);
}

const std::map<std::string, void (*)(Text, const Body&)> kBlocks = {
    {"repeat",
     [](Text times, const Body& body) {
       for (long i = 0, end = std::stol(times); i < end; ++i) body(i);
     }},
    {"until",
     [](Text path, const Body& body) {
       long i = 0;
       while (access(path.c_str(), F_OK) != 0) body(i++);
       std::printf("%ld\n", i);
     }},
    {"threads",
     [](Text count, const Body& body) {
       std::vector<std::jthread> threads;
       for (long i = 0; i < std::stol(count); ++i) threads.emplace_back(body, i);
     }},
    {"fork", [](Text, const Body& body) { in_child(body); }},
};

Body parse(char**& word) {
  std::vector<Body> steps;
  for (; *word != nullptr && std::string(*word) != "done"; word += *word != nullptr) {
    const std::string text = *word;
    const std::string verb = text.substr(0, text.find('='));
    const std::string value = text.substr(std::min(verb.size() + 1, text.size()));
    if (kBlocks.contains(verb)) {
      steps.emplace_back(
          [block = kBlocks.at(verb), value, body = parse(++word)](long) { block(value, body); });
    } else {
      steps.emplace_back([action = kActions.at(verb), value, at = value.find('#')](long count) {
        if (at == std::string::npos) return action(value);
        action(std::string(value).replace(at, 1, std::to_string(count)));
      });
    }
  }
  return [steps](long count) {
    for (const Body& step : steps) step(count);
  };
}

}  // namespace

int main(int, char** argv) {
  char** word = argv + 1;
  parse(word)(0);
}
