#pragma once

// The agent's one thread. It flushes CUPTI or reads events, follows `jetprof ctl`, and hands the
// segment to a daemon that starts late or restarts. A program that only uses NVTX under `run` needs
// none.

#include "agent/session.h"

namespace jetprof::agent {

// Does nothing the second time. False if there is no such thread.
bool start_keeper(Session& session);
// Makes it look for work now. Safe in a signal handler.
void wake_keeper(Session& session);

}  // namespace jetprof::agent
