#pragma once

// What `jetprof top` shows and what its keys do, as calculations that need no terminal.

#include <string>
#include <string_view>
#include <vector>

#include "terminal/recent_records.h"

namespace jetprof {

enum class TopSort : uint8_t { kTime, kCalls, kP99, kMax, kName };
enum class TopTable : uint8_t { kAll, kGpu, kRanges, kApi, kProcesses };

struct TopState {
  TopSort sort = TopSort::kTime;
  TopTable table = TopTable::kAll;
  std::string filter;
  bool typing = false;  // The filter.
  bool paused = false;
  bool quit = false;
  bool attached = false;  // To a collector.
  std::string refusal;    // Why not, if there is one.

  // `bytes` are one read from the terminal.
  void press(std::string_view bytes);
};

struct TopLook {
  size_t columns = 80;
  size_t rows = 24;
  bool styled = false;
  bool keys = true;  // The last line lists them.
};

// Exactly `look.rows` lines, none wider than `look.columns`, all safe to print.
std::vector<std::string> top_screen(const RecentView& view, const TopState& state,
                                    const TopLook& look);

}  // namespace jetprof
