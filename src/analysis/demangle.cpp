#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <optional>

#include "analysis/names.h"

#ifdef JETPROF_STREAMING_DEMANGLER
// What __cxa_demangle is built on. No header declares it; CMakeLists.txt links it.
extern "C" int __gcclibcxx_demangle_callback(const char* mangled,
                                             void (*take)(const char*, size_t, void*), void* state);
#endif

namespace jetprof {
namespace {

#ifdef JETPROF_STREAMING_DEMANGLER

std::optional<std::string> expand_within_limit(const std::string& mangled) {
  struct TooLong {};
  // The demangler cannot be told to stop, but it owns only stack, so unwinding it leaks nothing.
  const auto take = [](const char* piece, size_t bytes, void* state) {
    std::string& so_far = *static_cast<std::string*>(state);
    if (so_far.size() + bytes > kMaxDemangledBytes) throw TooLong();
    so_far.append(piece, bytes);
  };
  try {
    std::string plain;
    if (__gcclibcxx_demangle_callback(mangled.c_str(), take, &plain) != 0) return std::nullopt;
    return plain;
  } catch (const TooLong&) {
    return std::nullopt;
  }
}

#else

// The same result, but only after the whole name was built.
std::optional<std::string> expand_within_limit(const std::string& mangled) {
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), &std::free);
  if (!plain || std::string_view(plain.get()).size() > kMaxDemangledBytes) return std::nullopt;
  return plain.get();
}

#endif

}  // namespace

std::string demangle(std::string_view text) {
  std::string mangled(text);
  // Without the prefix, a kernel called "f" would come back as "float".
  if (!text.starts_with("_Z") || text.find('\0') != std::string_view::npos) return mangled;
  return expand_within_limit(mangled).value_or(mangled);
}

}  // namespace jetprof
