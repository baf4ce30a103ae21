#include "apps/run/agent_variables.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "support/files.h"

namespace jetprof::test {
namespace {

TEST(AgentVariablesTest, ABareCuptiIsThisFoldersIfItHasOne) {
  const TempDir folder;
  write_file(folder / "here.so", "");
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(folder.path());
  EXPECT_EQ(chosen_cupti({.cupti = "here.so"}),
            std::filesystem::canonical(folder / "here.so").string());
  EXPECT_EQ(chosen_cupti({.cupti = "libcupti.so"}), "libcupti.so");
  EXPECT_EQ(chosen_cupti({}), "");
  std::filesystem::current_path(before);
}

}  // namespace
}  // namespace jetprof::test
