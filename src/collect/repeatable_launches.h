#pragma once

#include <span>
#include <utility>

#include "aggregate/keyed_rows.h"
#include "ring/records.h"

namespace jetprof {

// The launches that a process's RepeatRecords refer to. The agent writes each anew in every epoch,
// so the older half can go when the table is full.
class RepeatableLaunches {
 public:
  struct Entry {
    ring::LaunchRecord record;
    std::vector<ring::NameRef> ranges;
  };

  void add(const ring::LaunchRecord& record, std::span<const ring::NameRef> ranges) {
    const uint64_t key = ring::RepeatRecord::key_of(record.site, record.call, record.work) | kUsed;
    Entry* entry = newer_.find(key);
    if (entry == nullptr) {
      if (newer_.size() == kMostInHalf) older_ = std::exchange(newer_, {});
      entry = &newer_.insert(key, {});
    }
    entry->record = record;
    entry->ranges.assign(ranges.begin(), ranges.end());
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
