#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "aggregate/aggregator.h"
#include "ring/reader.h"

namespace jetprof {

// Turns one process's NameRefs into the run's NameIds, and lets go of those no longer in use.
class ProcessNames {
 public:
  struct Entry {
    ring::NameRef ref = kNoRef;
    NameId id = kNoName;
    int64_t deadline_ns = INT64_MAX;
    NameKind kind = NameKind::kRange;
    uint16_t used_epoch = 0;
    bool is_launch = false;
  };

  ProcessNames(const ring::SegmentReader& segment, Aggregator& aggregator,
               const std::map<std::string, int64_t>& deadlines_ns);
  ProcessNames(const ProcessNames&) = delete;
  ProcessNames& operator=(const ProcessNames&) = delete;
  ~ProcessNames();

  // A name that cannot be read is the "[other]" of the `expected` kind. Valid until the next call.
  const Entry& resolve(ring::NameRef ref, NameKind expected) {
    ref %= 1U << ring::kRefBits;  // A forged one must not pass for kNoRef.
    Entry& entry = slots_[ring::slot_of(ref)];
    if (entry.ref != ref) [[unlikely]] {
      return resolve_slowly(ref, expected);
    }
    entry.used_epoch = epoch_;
    return entry;
  }

  void next_epoch();
  bool has_frames() const { return has_frames_; }

 private:
  static constexpr ring::NameRef kNoRef = UINT32_MAX;

  const Entry& resolve_slowly(ring::NameRef ref, NameKind expected);

  const ring::SegmentReader& segment_;
  Aggregator& aggregator_;
  const std::map<std::string, int64_t>& deadlines_ns_;
  std::vector<Entry> slots_;
  // Names whose slot was recycled. GPU work launched under them may still be on its way.
  std::unordered_map<ring::NameRef, Entry> displaced_;
  std::map<NameKind, Entry> others_;
  bool has_frames_ = false;
  uint16_t epoch_ = 0;
  size_t bytes_this_epoch_ = 0;
};

}  // namespace jetprof
