#include <gmock/gmock.h>

#include "support/child.h"

namespace jetprof::test {
namespace {

TEST(EnvTest, AFramesNameNeverMakesDockersFlagsNeedEval) {
  const TempDir folder;
  const auto flags_for = [&](const std::string& frame) {
    return jetprof({"env", "--format", "docker", "--socket", folder / "socket", "--frame", frame})
        .out;
  };
  EXPECT_THAT(flags_for("infer"), testing::HasSubstr(" -e JETPROF_FRAME_RANGES=infer, "));
  EXPECT_THAT(flags_for("camera frame"),
              testing::AllOf(testing::StartsWith("-v "), testing::Not(testing::HasSubstr("'"))));
}

}  // namespace
}  // namespace jetprof::test
