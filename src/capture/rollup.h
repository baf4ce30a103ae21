#pragma once

#include <map>
#include <string>
#include <vector>

#include "capture/block.h"
#include "model/units.h"

namespace jetprof {

// Adds up consecutive summaries, a minute at a time. A report on a day reads these sums instead of
// 86,400 summaries.
class Rollup {
 public:
  static constexpr int64_t kPeriodNs = kMinuteNs;

  // Whether a block with this span can be added.
  bool continues_with(const Span& span) const {
    return span_.blocks == 0 || span.first == span_.end();
  }
  // `summary` is null for a numbered block of another kind.
  void add(const Block& block, const Summary* summary);
  // Its minute is over, or it holds as much as a block can, or very many processes.
  bool due() const;
  // Its block, or nothing if that would save a reader little. It is empty afterwards.
  std::string take_block();

 private:
  void add(const Window& window);
  void add(ProcessWindow& sum, const ProcessWindow& process);
  template <typename Entry>
  void add_table(std::vector<Entry>& sums, const std::vector<Entry>& rows);

  Span span_;
  Summary scalars_;
  std::map<int64_t, Window> minutes_;  // Late data belongs to an earlier minute.
  std::map<NameId, NameKind> kinds_;
  size_t summaries_ = 0;
  size_t items_ = 0;
  size_t processes_ = 0;
  size_t buckets_ = 0;
  size_t note_bytes_ = 0;
};

}  // namespace jetprof
