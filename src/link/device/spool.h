#pragma once

// What the receiver has not acknowledged yet, as segments that are capture files:
//
//   SPOOL/<collector>/<run's key>-<number>.jprof
//   SPOOL/<collector>/<run's key>-dropped.jprof    see remnant.h
//
// A collector holds a lock on its own folder, and takes over the segments in folders that nobody
// holds. If it encrypts, its folder's name ends in "-encrypted", and only one that also encrypts
// takes that over. What the disk does not take stays in memory, up to a limit, and is sent from
// there.

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "capture/segment.h"
#include "os/fd.h"

namespace jetprof {

struct SpoolSegment {
  uint64_t bytes() const { return file_bytes + unwritten.size(); }

  std::string name;
  uint64_t file_bytes = 0;
  std::string unwritten;      // Follows what is in the file.
  uint64_t stored_bytes = 0;  // The receiver has acknowledged this much of it.
  bool open = false;          // Blocks are still added.
  bool gone = false;          // Stored, evicted or unreadable.
  bool synced = true;
};
using SegmentRef = std::shared_ptr<SpoolSegment>;

// Not thread-safe. After the constructor no call throws: take_problem() tells what went wrong.
class Spool {
 public:
  // With no folder, all is kept in memory. Throws Error if the folder cannot be written.
  Spool(std::string folder, uint64_t cap_bytes, uint64_t key, bool sent_encrypted);
  ~Spool();

  void describe(const RunInfo& run);
  void add(const Block& block, const RunContext& context);
  void retire(const std::vector<NameId>& names);
  // Writes what was added, and evicts the oldest segments until the limits hold.
  void flush();
  void sync();
  // The next block starts a new segment.
  void seal();
  // Takes over what dead collectors left.
  void adopt();

  const std::deque<SegmentRef>& segments() const { return segments_; }  // Oldest first.
  // Empty if the file cannot be read: then the segment is gone.
  std::string read(const SegmentRef& segment, uint64_t offset, size_t max_bytes);
  void acknowledge(const SegmentRef& segment, uint64_t stored_bytes);
  void discard(const SegmentRef& segment, const std::string& why);

  uint64_t backlog_bytes() const;
  uint64_t unwritten_bytes() const;
  uint64_t evicted_bytes() const { return evicted_bytes_; }
  // The last sentence about a fault, once.
  std::string take_problem() { return std::exchange(problem_, {}); }

 private:
  bool hold_own_folder();
  std::string path_of(const SpoolSegment& segment) const {
    return own_folder_ + "/" + segment.name;
  }
  void write(SpoolSegment& segment);
  SegmentRef next_to_evict() const;
  void evict(SegmentRef segment);
  void remove(const SegmentRef& segment);
  SpoolSegment* open_segment() const;

  std::string folder_;
  std::string own_folder_;
  Fd lock_;
  uint64_t cap_bytes_;
  uint64_t key_;
  bool sent_encrypted_;
  uint32_t segments_begun_ = 0;
  uint64_t numbered_bytes_ = 0;  // In the open segment.
  SegmentWriter writer_;
  std::deque<SegmentRef> segments_;
  uint64_t evicted_bytes_ = 0;
  std::string problem_;
};

}  // namespace jetprof
