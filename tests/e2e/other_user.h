#pragma once

// For tests that act as a second user, or make namespaces.

#include <string>
#include <vector>

#include "support/files.h"

namespace jetprof::test {

inline constexpr unsigned kNobody = 65534;

// False unless this is root. In CI that also fails the test.
bool is_root();

// Opens `folder` to all users and puts bin/, lib/ and rig/four-threads in it, since the build
// folder may be private. Returns the path of jetprof there.
std::string share_with_all_users(const TempDir& folder);

// `group` is a further one to be in.
std::vector<std::string> as_nobody(std::vector<std::string> command, unsigned group = kNobody);

}  // namespace jetprof::test

#define REQUIRE_ROOT() \
  if (!::jetprof::test::is_root()) GTEST_SKIP() << "this needs root"
