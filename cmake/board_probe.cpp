// Never run: BoardCheck.cmake reads these strings, and the symbol versions, out of the binary.

#include <features.h>

#include <cstdio>
#include <filesystem>
#include <latch>
#include <thread>

#define TEXT_OF(value) #value
#define TEXT(macro) TEXT_OF(macro)

int main() {
  std::puts("probe:GLIBC_2." TEXT(__GLIBC_MINOR__));
#ifdef __aarch64__
  std::puts("probe:aarch64");
#endif
#if defined(__ARM_FEATURE_ATOMICS) || defined(__ARM_FEATURE_QRDMX)
  std::puts("probe:past-armv8.0");
#endif
#if defined(__ARM_FEATURE_JCVT) || defined(__ARM_FEATURE_SVE)
  std::puts("probe:past-armv8.2");
#endif
  std::thread([] { std::puts(std::filesystem::current_path().c_str()); }).join();
}
