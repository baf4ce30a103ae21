#pragma once

#include <map>
#include <string>

#include "aggregate/aggregator.h"

namespace jetprof {

// Names one process's graphs after the ranges that launch them: "infer", "infer #2".
class GraphNames {
 public:
  explicit GraphNames(Aggregator& aggregator) : aggregator_(aggregator) {}
  GraphNames(const GraphNames&) = delete;
  GraphNames& operator=(const GraphNames&) = delete;
  ~GraphNames();

  // `range` is the innermost one, or kNoName.
  NameId of(uint64_t graph, NameId range);
  NameId of(uint64_t graph, OpenRanges ranges) {
    return of(graph, ranges.empty() ? kNoName : ranges.back());
  }

 private:
  struct Graph {
    uint64_t id;
    NameId name;
  };

  Aggregator& aggregator_;
  std::map<std::string, std::vector<Graph>, std::less<>> by_range_;
};

}  // namespace jetprof
