#pragma once

#include <string_view>

namespace jetprof {

std::string_view version();

}  // namespace jetprof
