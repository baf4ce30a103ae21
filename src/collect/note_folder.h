#pragma once

// The folder in which agents that cannot connect say why; see ring/handover.h.

#include <cstdint>
#include <string>
#include <vector>

#include "os/fd.h"

namespace jetprof {

class NoteFolder {
 public:
  struct Unprofiled {
    std::string sentence;
    int64_t age_ns = 0;
  };

  NoteFolder() = default;
  // Beside the socket's file. If it cannot be made there are no notes, and agents use stderr.
  explicit NoteFolder(const std::string& socket_path);
  NoteFolder(NoteFolder&&) = default;
  NoteFolder& operator=(NoteFolder&&) = default;
  ~NoteFolder();

  // Reads and deletes them. Any user can leave one, so past a first burst it takes one a second.
  std::vector<Unprofiled> take();

 private:
  std::string path_;
  Fd folder_;
  int64_t taken_until_ns_ = INT64_MIN;
};

}  // namespace jetprof
