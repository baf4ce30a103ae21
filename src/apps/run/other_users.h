#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/record.h"
#include "model/units.h"

namespace jetprof {

// Finds the program's descendants that run as another user and never attach. sudo and su drop the
// variables that load the agent, so no agent is there to tell.
class OtherUsers : public RecordSink {
 public:
  void write(const Record& record) override;

  // It reads all of /proc, so it looks ever less often.
  int64_t next_look_ns() const { return next_look_ns_; }
  void look(int64_t now_ns);
  std::vector<std::string> warnings() const;

 private:
  int64_t next_look_ns_ = kSecondNs / 2;
  std::set<uint32_t> attached_;
  std::map<uint32_t, std::string> silent_;
};

}  // namespace jetprof
