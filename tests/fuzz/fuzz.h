#pragma once

// Each NAME_fuzz.cpp defines seeds() and run(), and has a line in CMakeLists.txt.

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "os/fd.h"

namespace jetprof::fuzz {

// A few valid inputs to start from, the smaller the better.
std::vector<std::string> seeds();

// Throwing Error is a proper answer to bad input. Any other exception is a finding, as are a crash,
// a leak, a sanitizer's report and a failed require().
void run(std::string_view input);

inline void require(bool condition, const char* promise) {
  if (condition) return;
  std::fprintf(stderr, "Broken promise: %s\n", promise);
  std::abort();
}

// For code that reads from a path.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes = {}) : fd_(memfd_create("fuzz", MFD_CLOEXEC)) {
    require(write(fd_.get(), bytes.data(), bytes.size()) == std::ssize(bytes), "memory for a file");
  }
  std::string path() const { return "/proc/self/fd/" + std::to_string(fd_.get()); }

 private:
  Fd fd_;
};

}  // namespace jetprof::fuzz
