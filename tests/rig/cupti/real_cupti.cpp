#include "rig/cupti/real_cupti.h"

#include <dlfcn.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "support/deps.h"

namespace jetprof::rig {
namespace {

template <typename Function>
Function find(void* library, const char* name) {
  void* symbol = dlsym(library, name);
  if (symbol == nullptr) give_up(std::string("the real libcupti has no ") + name);
  return reinterpret_cast<Function>(symbol);
}

RealCupti load() {
  const char* chosen = std::getenv("RIG_REAL_CUPTI");
  const std::string path = chosen != nullptr ? chosen : test::deps_path("cupti/13.0/libcupti.so");
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    give_up(std::string(dlerror()) + "; run `scripts/deps demo`, or set RIG_REAL_CUPTI");
  }
  RealCupti real;
  find<decltype(&cuptiGetVersion)>(library, "cuptiGetVersion")(&real.version);
  real.result_string = find<decltype(real.result_string)>(library, "cuptiGetResultString");
  real.timestamp = find<decltype(real.timestamp)>(library, "cuptiGetTimestamp");
  real.callback_name = find<decltype(real.callback_name)>(library, "cuptiGetCallbackName");
  real.next_record = find<decltype(real.next_record)>(library, "cuptiActivityGetNextRecord");
  return real;
}

}  // namespace

const RealCupti& RealCupti::get() {
  static const RealCupti real = load();
  return real;
}

void log(const std::string& line) {
  static const char* const path = std::getenv("RIG_LOG");
  std::FILE* file = path != nullptr ? std::fopen(path, "ae") : nullptr;
  if (file == nullptr) return;
  std::fprintf(file, "%s\n", line.c_str());
  std::fclose(file);
}

void give_up(const std::string& reason) {
  std::fprintf(stderr, "stand-in libcupti: %s.\n", reason.c_str());
  std::abort();
}

void crash(const std::string& reason) {
  std::fprintf(stderr, "stand-in libcupti: crashing like the real one: %s.\n", reason.c_str());
  std::raise(SIGSEGV);
  std::abort();
}

}  // namespace jetprof::rig
