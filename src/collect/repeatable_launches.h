#pragma once

#include <span>
#include <utility>

#include "aggregate/keyed_rows.h"
#include "ring/records.h"

namespace jetprof {

// The launches that a process's RepeatRecords refer to. When the newer half is full the older one
// goes, so by then the agent must have described again those that are in use.
class RepeatableLaunches {
 public:
  struct Entry {
    ring::LaunchRecord record;
    std::vector<ring::NameRef> ranges;
  };

  // True if it is time to ask for that.
  bool add(const ring::LaunchRecord& record, std::span<const ring::NameRef> ranges) {
    const uint64_t key = ring::RepeatRecord::key_of(record.site, record.call, record.work) | kUsed;
    Entry* entry = newer_.find(key);
    const bool is_full = entry == nullptr && newer_.size() == kMostInHalf;
    if (is_full) older_ = std::exchange(newer_, {});
    if (entry == nullptr) entry = &newer_.insert(key, {});
    entry->record = record;
    entry->ranges.assign(ranges.begin(), ranges.end());
    return is_full;
  }

  const Entry* find(uint64_t key) {
    const Entry* entry = newer_.find(key | kUsed);
    return entry != nullptr ? entry : older_.find(key | kUsed);
  }

 private:
  static constexpr size_t kMostInHalf = 4096;
  static constexpr uint64_t kUsed = uint64_t{1} << 63;

  KeyedRows<Entry> newer_, older_;
};

}  // namespace jetprof
