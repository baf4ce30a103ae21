#pragma once

#include <stdexcept>

namespace jetprof {

// Bad input or a fault of the environment. The message is one sentence that names the cause and
// the fix; the programs print it and exit with status 2.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace jetprof
