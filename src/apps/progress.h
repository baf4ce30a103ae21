#pragma once

#include <cstdint>
#include <string>

namespace jetprof {

// A line on stderr, if that is a terminal, that says how far a long job is. It is erased at the
// end.
class Progress {
 public:
  explicit Progress(std::string job);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // `done` is in 0..1. Cheap enough to call often.
  void show(double done);

 private:
  std::string job_;
  bool on_terminal_;
  int64_t next_ns_ = 0;
};

}  // namespace jetprof
