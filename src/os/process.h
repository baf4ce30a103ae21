#pragma once

#include <sys/types.h>

namespace jetprof {

// 0 if the process has gone.
pid_t parent_of(pid_t pid);
bool is_our_descendant(pid_t pid);

}  // namespace jetprof
