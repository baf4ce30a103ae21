#pragma once

#include <string>
#include <vector>

#include "model/error.h"
#include "model/run.h"

namespace jetprof {

// What --frame gave. The last is the main frame, which is all that a view of one frame shows.
struct FrameNames {
  std::string last;
  std::vector<std::string> more;

  // An empty name takes back those before it.
  void add(const std::string& name) {
    if (!last.empty()) more.push_back(last);
    last = name;
    std::erase_if(more, [&](const std::string& each) { return name.empty() || each == name; });
    if (more.size() < kMaxFrameNames) return;
    throw Error("More than " + std::to_string(kMaxFrameNames) +
                " frames are named; leave some out.");
  }

  // The main frame stays, if there is one.
  void add_other(const std::string& name) {
    const std::string main = last;
    add(name);
    if (!main.empty()) add(main);
  }
};

}  // namespace jetprof
