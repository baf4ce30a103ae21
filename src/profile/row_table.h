#pragma once

// The rows of a ProfileBuilder, keyed by content and bounded. Not for use outside profile/.

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "model/api_calls.h"
#include "profile/profile.h"
#include "text/names.h"

namespace jetprof {

class RowTable {
 public:
  struct Entry;

  struct Tally : RowSums {
    uint64_t born = 0;                              // How many rows of its group came before it.
    std::vector<std::pair<Entry*, Totals>> inside;  // By pointer.

    ProcessShare& share(ProcessId process);
    void add(OnGpu<ShapeRow> shape);
  };

  // A name, for as long as an id or a row needs it.
  struct Entry {
    const Name* name = nullptr;
    std::unique_ptr<Tally> tally;
    uint32_t ids = 0;
    uint32_t index = 0;  // In its vector of the profile; set by fill().
    CallClass call = CallClass::kOther;
    bool followed = false;  // The timeline has a series for it, so it keeps its row.
    uint32_t series = 0;    // That series.
    std::optional<uint32_t> frame_choices;  // A bit for each --frame that it is, once known.
  };

  explicit RowTable(const ProfileOptions& options);

  void define(NameId id, const Name& name);
  void retire(NameId id);
  // Ids mean nothing in the next run.
  void retire_all();
  // Null if the id is not defined.
  Entry* find(NameId id) const {
    if (id < low_ids_.size()) return low_ids_[id];
    const auto found = high_ids_.find(id);
    return found == high_ids_.end() ? nullptr : found->second;
  }

  // The entry's row, which is now seen in `window`.
  Tally& touch(Entry& entry, TimeSpan window) {
    if (!entry.tally) open_row(entry);
    TimeSpan& seen = entry.tally->seen;
    seen = {std::min(seen.from_ns, window.from_ns), std::max(seen.to_ns, window.to_ns)};
    return *entry.tally;
  }
  // `range` is null for work outside every range.
  void add_inside(Entry* range, Entry& child, const Totals& totals, TimeSpan window);

  // Folds what is over a quota into [other]. Entries without an id may go.
  void enforce_quotas(int64_t window_ns);

  // Sets the profile's rows. With `take`, the table is left unusable.
  void fill(Profile& profile, bool take);

 private:
  struct Group {
    size_t quota = 0;
    size_t rows = 0;
    uint64_t births = 0;
  };

  Entry& intern(const Name& name);
  Entry& other(NameKind kind);
  void open_row(Entry& entry);
  void release(Entry& entry);
  void add_inside(Tally& range, Entry& child, const Totals& totals);
  std::vector<Entry*> coldest_first(size_t group, int64_t window_ns);
  void fold_coldest(size_t group, int64_t window_ns);
  void fold_numbered(int64_t window_ns);
  void fold_rows(const std::vector<Entry*>& folded);
  void fold_row(Entry& entry);
  template <typename Predicate>
  void fold_inside(Tally& range, Predicate should_fold);

  std::unordered_map<Name, Entry, NameHash> entries_;
  std::vector<Entry*> low_ids_;  // Most runs use only these, and an index is faster than a hash.
  std::unordered_map<NameId, Entry*> high_ids_;
  std::array<Group, 4> groups_;  // GPU, API, ranges, marks.
  Tally no_range_;
  size_t inside_count_ = 0;
  size_t inside_quota_;
  size_t numbered_quota_;
  uint64_t next_numbered_check_;  // In births of ranges.
};

}  // namespace jetprof
