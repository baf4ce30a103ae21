#include "apps/version.h"

namespace jetprof {

std::string_view version() { return JETPROF_VERSION; }

}  // namespace jetprof
