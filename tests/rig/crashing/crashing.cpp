// A library that ends whoever loads it, as a libcupti of the wrong release can.

#include <sys/resource.h>

#include <cstdlib>

namespace {

[[gnu::constructor]] void crash() {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::abort();
}

}  // namespace
