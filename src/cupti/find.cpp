#include "cupti/find.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <link.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

namespace jetprof::cupti {
namespace {

using Path = std::array<char, PATH_MAX>;

// The path of a loaded library whose file name starts with `prefix`, or an empty one.
Path loaded_library(const char* prefix) {
  struct Search {
    const char* prefix;
    Path found;
  } search{prefix, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        auto& wanted = *static_cast<Search*>(data);
        const char* slash = std::strrchr(info->dlpi_name, '/');
        if (slash == nullptr || std::strstr(slash + 1, wanted.prefix) != slash + 1) return 0;
        std::snprintf(wanted.found.data(), wanted.found.size(), "%s", info->dlpi_name);
        return 1;
      },
      &search);
  return search.found;
}

// Keeps the first loader error about a file that exists: it says more than "not found".
bool try_path(const char* path, OpenedLibrary& result, bool explain = true) {
  result.handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  const char* words = result.handle != nullptr ? path : dlerror();
  if (result.handle != nullptr || (explain && result.detail[0] == '\0')) {
    const size_t length = strnlen(words, result.detail.size() - 1);
    std::memcpy(result.detail.data(), words, length);
    result.detail[length] = '\0';
  }
  return result.handle != nullptr;
}

bool try_folders(const char* root, const char* below, OpenedLibrary& result) {
  std::array<char, PATH_MAX + 64> pattern{};
  std::snprintf(pattern.data(), pattern.size(), "%s/%s/libcupti.so*", root, below);
  glob_t matches{};
  if (glob(pattern.data(), 0, nullptr, &matches) == 0) {
    // Last first: that is the newest where several toolkits match.
    for (size_t i = matches.gl_pathc; i > 0 && result.handle == nullptr; --i) {
      try_path(matches.gl_pathv[i - 1], result);
    }
  }
  globfree(&matches);
  return result.handle != nullptr;
}

bool try_beside_the_runtime(OpenedLibrary& result) {
  Path folder = loaded_library("libcudart.so");
  char* slash = std::strrchr(folder.data(), '/');
  if (slash == nullptr) return false;
  *slash = '\0';
  // A toolkit's two layouts, then that of NVIDIA's Python wheels.
  for (const char* below :
       {".", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64", "../../cuda_cupti/lib"}) {
    if (try_folders(folder.data(), below, result)) return true;
  }
  return false;
}

}  // namespace

OpenedLibrary open_library(const char* wanted) {
  OpenedLibrary result;
  if (wanted != nullptr && wanted[0] != '\0') {
    try_path(wanted, result);
    return result;
  }
  // A second copy beside PyTorch's would fight it for the driver's hooks.
  const Path loaded = loaded_library("libcupti.so");
  if (loaded[0] != '\0' && try_path(loaded.data(), result)) return result;
  if (try_beside_the_runtime(result)) return result;
  for (const char* toolkit : {"/usr/local/cuda", "/usr/local/cuda-*"}) {
    for (const char* below : {"lib64", "targets/*/lib", "extras/CUPTI/lib64"}) {
      if (try_folders(toolkit, below, result)) return result;
    }
  }
  for (const char* name : {"libcupti.so", "libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8",
                           "libcupti.so.11.4", "libcupti.so.10.2", "libcupti.so.10.0"}) {
    if (try_path(name, result, false)) return result;
  }
  if (result.detail[0] == '\0') {
    std::snprintf(result.detail.data(), result.detail.size(),
                  "no libcupti.so under /usr/local/cuda or on the loader's path");
  }
  return result;
}

const char* forbidden_profiling_node() {
  for (const char* node :
       {"/dev/nvgpu/igpu0/prof", "/dev/nvgpu/igpu0/prof-dev", "/dev/nvgpu/igpu0/prof-ctx",
        "/dev/nvgpu/igpu0/dbg", "/dev/nvhost-prof-gpu", "/dev/nvhost-dbg-gpu"}) {
    if (faccessat(AT_FDCWD, node, R_OK | W_OK, AT_EACCESS) != 0 && errno == EACCES) return node;
  }
  return nullptr;
}

}  // namespace jetprof::cupti
