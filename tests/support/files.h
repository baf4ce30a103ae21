#pragma once

#include <string>
#include <string_view>

namespace jetprof::test {

// A new folder, removed with all in it when this goes.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_;
};

// Makes the folders above it too.
void write_file(const std::string& path, std::string_view bytes);
// Empty if it cannot be read.
std::string contents(const std::string& path);

std::string source_path(std::string_view relative);  // source_path("docs/format.md")
std::string built_path(std::string_view relative);   // built_path("bin/jetprof")
// A real recording, in $JETPROF_TEST_DATA or else ../shared/data beside the checkout.
std::string data_path(std::string_view relative);

// False if `path` does not exist. In CI that also fails the test.
bool available(const std::string& path);

}  // namespace jetprof::test

// Skips the test, visibly, when a tool or recording is absent.
#define REQUIRE_FILE(path) \
  if (!::jetprof::test::available(path)) GTEST_SKIP() << (path) << " is missing"
