#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "capture/capture_file.h"
#include "capture/frame.h"
#include "support/files.h"
#include "support/record_log.h"
#include "tests/capture/made_up_run.h"

namespace jetprof::test {
namespace {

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

  TempDir dir;
  std::string path = dir / "a.jprof";
};

TEST_F(Capture, GivesBackWhatWasWritten) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    RecordLog written;
    written.records = MadeUpRun(seed).records(20);
    EXPECT_TRUE(looks_like_capture(store(written.records)));
    const RecordLog log = read();
    EXPECT_EQ(log.records.front(), written.records.front());
    EXPECT_EQ(log.all<ProcessInfo>(), written.all<ProcessInfo>());
    EXPECT_EQ(log.all<Summary>(), written.all<Summary>());
    EXPECT_EQ(log.all<Trace>(), written.all<Trace>());
    EXPECT_EQ(log.records.back(), written.records.back());
    EXPECT_TRUE(log.all<Damage>().empty());
    for (const NameList& list : log.all<NameList>()) {
      EXPECT_THAT(list.defined, testing::IsSubsetOf(MadeUpRun::names().defined));
    }
  }
}

}  // namespace
}  // namespace jetprof::test
