#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "link/host/receiver.h"

namespace jetprof {

// What jetprof-recv prints. On a terminal, each device's status line stands under the log and is
// redrawn; elsewhere the lines of connected devices are printed twice a minute.
class ReceiverConsole {
 public:
  ReceiverConsole();

  // From any thread. It only queues, so a paused terminal cannot hold up receiving.
  void log(const std::string& line, bool is_problem);
  void draw(const std::vector<LiveRun>& runs);

 private:
  struct Line {
    std::string text;
    bool is_problem;
  };

  void draw_block(const std::vector<LiveRun>& runs, int64_t now_ns);

  std::mutex mutex_;
  std::vector<Line> queued_;
  size_t left_out_ = 0;
  bool on_terminal_;
  size_t block_lines_ = 0;
  int64_t drawn_ns_;
};

}  // namespace jetprof
