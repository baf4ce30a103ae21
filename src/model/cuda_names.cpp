// Apart from name.cpp because the agent links this file and has no C++ run-time library.
#include <array>

#include "model/name.h"

namespace jetprof {

std::string_view memcpy_name(uint32_t cupti_copy_kind) {
  static constexpr std::array<std::string_view, 11> kNames = {
      "[CUDA memcpy]",      "[CUDA memcpy HtoD]", "[CUDA memcpy DtoH]", "[CUDA memcpy HtoA]",
      "[CUDA memcpy AtoH]", "[CUDA memcpy AtoA]", "[CUDA memcpy AtoD]", "[CUDA memcpy DtoA]",
      "[CUDA memcpy DtoD]", "[CUDA memcpy HtoH]", "[CUDA memcpy PtoP]"};
  return kNames[cupti_copy_kind < kNames.size() ? cupti_copy_kind : 0];
}

std::string_view api_name_without_version(std::string_view name) {
  // Suffixes stack: cudaStreamGetCaptureInfo_v2_v11030.
  for (;;) {
    const size_t last = name.find_last_not_of("0123456789");
    const bool versioned = last != std::string_view::npos && last >= 2 && last + 1 < name.size() &&
                           name[last] == 'v' && name[last - 1] == '_';
    if (!versioned) return name;
    name.remove_suffix(name.size() - (last - 1));
  }
}

}  // namespace jetprof
