#pragma once

#include <functional>
#include <string>

#include "model/error.h"

namespace jetprof::test {

// Empty if it throws none.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace jetprof::test
