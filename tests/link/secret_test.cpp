#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "link/secret.h"
#include "support/files.h"
#include "tests/link/error_of.h"

namespace jetprof::test {
namespace {

using testing::HasSubstr;

TEST(Secret, IsTheSameHoweverItWasSaved) {
  const TempDir dir;
  for (const char* text : {"a b", "a b\n",
                           "\xEF\xBB\xBF"
                           "a b\r\n",
                           "\n  a b \t\n\n"}) {
    write_file(dir / "token", text);
    EXPECT_EQ(read_token(dir / "token"), "a b");
  }
  write_file(dir / "token", std::string("\xFF\xFE"
                                        "a\0",
                                        4));
  EXPECT_THAT(error_of([&] { read_token(dir / "token"); }), HasSubstr("UTF-16"));
  write_file(dir / "token", "\n");
  EXPECT_THAT(error_of([&] { read_token(dir / "token"); }), HasSubstr("is empty"));
  EXPECT_THAT(error_of([&] { read_token(dir / "none"); }), HasSubstr("No such file"));
}

}  // namespace
}  // namespace jetprof::test
