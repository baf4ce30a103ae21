#pragma once

#include <gmock/gmock.h>

#include <cstring>

#include "capture/block.h"
#include "capture/capture_file.h"
#include "support/files.h"
#include "support/record_log.h"
#include "tests/capture/made_up_run.h"

namespace jetprof::test {

inline const ReadOptions kCoarse = {.coarse = [](int64_t, int64_t) { return true; }};

struct StoredBlock {
  size_t begin, end;
  BlockKind kind;
};

// By the lengths alone, as docs/format.md gives them.
inline std::vector<StoredBlock> blocks_of(std::string_view bytes) {
  std::vector<StoredBlock> blocks;
  for (size_t at = 0; at < bytes.size(); at = blocks.back().end) {
    uint32_t length = 0;
    std::memcpy(&length, &bytes[at + 8], sizeof length);
    blocks.push_back({at, at + 12 + length, parse_block(bytes.substr(at, 12 + length)).kind});
  }
  return blocks;
}

inline Tally tally_of(const std::vector<Record>& records) {
  Tally tally;
  for (const Record& record : records) tally.write(record);
  return tally;
}

inline Summary summary_of(ProcessWindow process, int64_t second = 0) {
  return {(second + 1) * kSecondNs, {}, {{second * kSecondNs, kSecondNs, {std::move(process)}}}};
}

class Capture : public testing::Test {
 protected:
  std::string store(const std::vector<Record>& records) {
    CaptureWriter writer(path);
    for (const Record& record : records) writer.write(record);
    writer.close();
    return contents(path);
  }

  template <typename Sink = RecordLog>
  Sink read(const ReadOptions& options = {}) {
    Sink sink;
    read_capture(path, sink, options);
    return sink;
  }

  std::string refusal_of(std::string_view bytes) {
    write_file(path, bytes);
    try {
      read();
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  }

  TempDir dir;
  std::string path = dir / "a.jprof";
};

}  // namespace jetprof::test
