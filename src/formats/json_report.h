#pragma once

#include <string>

#include "analysis/profile.h"

namespace jetprof {

// The keys are listed in docs/reports.md. They are only ever added to.
std::string json_report(const Profile& profile);

}  // namespace jetprof
