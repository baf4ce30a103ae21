#include "agent/range_lists.h"

#include <algorithm>

#include "agent/guest.h"

namespace jetprof::agent {
namespace {

constexpr size_t kListWords = 32768;
constexpr size_t kMostLists = 4096;
constexpr RangeListId kUnknownList = 1;
constexpr uint32_t kFirstFreeWord = 3;

// A list is its length, then its names. Its id is the place of the length.
struct Lists {
  pthread_mutex_t lock;
  std::atomic<uint32_t> added_words;
  uint32_t count;
  std::array<RangeListId, 2 * kMostLists> by_hash;
  std::array<ring::NameRef, kListWords> words;
} lists;

}  // namespace

RangeListId unknown_ranges(Session& session) {
  const Locked locked(lists.lock);
  if (lists.words[kUnknownList] == 0) {
    lists.words[kUnknownList + 1] = session.names.other(NameKind::kRange);
    lists.words[kUnknownList] = 1;
  }
  return kUnknownList;
}

RangeListId keep_ranges(std::span<const ring::NameRef> ranges, Session& session) {
  ranges = {ranges.begin(), std::ranges::find_if(ranges, ring::is_frame_token)};
  if (ranges.empty()) return 0;
  uint64_t hash = 0;
  for (const ring::NameRef range : ranges) hash = ring::mix(hash, range);
  {
    const Locked locked(lists.lock);
    RangeListId* id = nullptr;
    while (*(id = &lists.by_hash[hash++ % lists.by_hash.size()]) != 0) {
      if (std::ranges::equal(kept_ranges(*id), ranges)) return *id;
    }
    const uint32_t at = kFirstFreeWord + lists.added_words;
    if (lists.count < kMostLists && at + ranges.size() < kListWords) {
      ++lists.count;
      lists.words[at] = static_cast<uint32_t>(ranges.size());
      std::ranges::copy(ranges, &lists.words[at + 1]);
      lists.added_words += lists.words[at] + 1;
      return *id = static_cast<RangeListId>(at);
    }
  }
  return unknown_ranges(session);
}

std::span<const ring::NameRef> kept_ranges(RangeListId id) {
  return {&lists.words[id + 1], lists.words[id]};
}

void touch_kept_ranges(ring::NameStore& names) {
  const uint32_t end = kFirstFreeWord + lists.added_words;
  for (uint32_t at = kFirstFreeWord; at < end; at += lists.words[at] + 1) {
    for (const ring::NameRef name : kept_ranges(static_cast<RangeListId>(at))) names.touch(name);
  }
}

}  // namespace jetprof::agent
