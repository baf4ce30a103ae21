#pragma once

#include <cstdlib>
#include <string>
#include <string_view>

namespace jetprof::test {

// A file that scripts/deps fetched: deps_path("cupti/10.2/libcupti.so"), deps_path("bin/nvprof").
inline std::string deps_path(std::string_view relative) {
  const char* folder = std::getenv("JETPROF_DEPS");
  if (folder != nullptr && *folder != '\0') return folder + ("/" + std::string(relative));
  const char* home = std::getenv("HOME");
  return (home != nullptr ? home : "") + ("/.cache/jetprof/" + std::string(relative));
}

}  // namespace jetprof::test
