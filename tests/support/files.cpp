#include "support/files.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "model/error.h"
#include "os/file.h"

namespace jetprof::test {

namespace fs = std::filesystem;

TempDir::TempDir() : path_(fs::temp_directory_path() / "jetprof-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw Error("mkdtemp: " + errno_text());
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void write_file(const std::string& path, std::string_view bytes) {
  fs::create_directories(fs::path(path).parent_path());
  if (!(std::ofstream(path, std::ios::binary) << bytes)) throw Error("cannot write " + path);
}

std::string contents(const std::string& path) { return read_file(path, SIZE_MAX).value_or(""); }

std::string source_path(std::string_view relative) {
  return fs::path(JETPROF_SOURCE_DIR) / relative;
}

std::string built_path(std::string_view relative) { return fs::path(JETPROF_BUILD_DIR) / relative; }

std::string data_path(std::string_view relative) {
  const char* folder = std::getenv("JETPROF_TEST_DATA");
  return fs::path(folder != nullptr ? folder : source_path("../shared/data")) / relative;
}

bool available(const std::string& path) {
  if (fs::exists(path)) return true;
  if (std::getenv("CI") != nullptr) ADD_FAILURE() << path << " is missing, and CI needs it";
  return false;
}

}  // namespace jetprof::test
