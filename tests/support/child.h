#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "support/files.h"

namespace jetprof::test {

struct Outcome {
  int status = 0;  // As a shell gives it: 128 + n for signal n.
  std::string out;
  std::string err;
};

struct ChildOptions {
  std::vector<std::string> env;  // "NAME=value" adds to the test's own; "NAME" removes.
  std::string directory;         // A new empty folder unless given.
  std::string input;
};

// A program in its own process group, which is killed when this goes.
class Child {
 public:
  explicit Child(const std::vector<std::string>& command, const ChildOptions& options = {});
  ~Child();

  pid_t pid() const { return pid_; }
  void signal(int number) const;
  // What it has printed so far.
  std::string out() const { return contents(streams_ / "out"); }
  std::string err() const { return contents(streams_ / "err"); }
  Outcome wait();

 private:
  TempDir streams_;
  TempDir directory_;
  pid_t pid_ = -1;
  bool reaped_ = false;
};

Outcome run(const std::vector<std::string>& command, const ChildOptions& options = {});
// Runs the built `jetprof`.
Outcome jetprof(std::vector<std::string> arguments, const ChildOptions& options = {});

// Polls until `condition` holds; false after a minute. The limit only ends a broken test.
[[nodiscard]] bool eventually(const std::function<bool()>& condition);

}  // namespace jetprof::test
