#pragma once

// Getting the segment to a collector, or else telling why this process is not profiled.

#include <atomic>
#include <cstdint>

#include "agent/settings.h"
#include "ring/handover.h"

namespace jetprof::agent {

struct Session;

// Lives in zeroed memory.
struct Offer {
  // Kept for a daemon's successor, or -1. The program may have closed it: check the inode.
  int segment_fd;
  uint64_t segment_inode;
  // The last collector that was sent the segment, or told that it cannot have it, and when.
  std::atomic<uint64_t> collector;
  std::atomic<int64_t> sent_ns;
  std::atomic<bool> has_told;  // Of what has gone wrong since.
};

// Takes the descriptor, unless it returns false: then nobody will ever read the segment.
bool make_first_offer(Session& session, int fd);
// Offers the segment again if the collector is new or had no room.
void offer_again(Session& session);
bool collector_is_silent(const Session& session);
bool holds_segment_fd(const Session& session);

// Tells the collector, by its socket or by a note, and else the program's stderr.
void tell_unprofiled(const Settings& settings, ring::Obstacle obstacle);

}  // namespace jetprof::agent
