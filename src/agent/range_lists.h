#pragma once

// Sets of ranges that outlive their calls: those in which memory was allocated, or a graph's node
// was captured. Each is stored once, and its names are never recycled.

#include <span>

#include "agent/session.h"

namespace jetprof::agent {

using RangeListId = uint16_t;  // 0 is the empty list.

// Frames' tokens are left out. When the store is full, the list is that of unknown_ranges().
RangeListId keep_ranges(std::span<const ring::NameRef> ranges, Session& session);
// Has only "[other]".
RangeListId unknown_ranges(Session& session);
std::span<const ring::NameRef> kept_ranges(RangeListId id);
void touch_kept_ranges(ring::NameStore& names);

}  // namespace jetprof::agent
