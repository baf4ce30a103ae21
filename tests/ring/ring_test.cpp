// Both ends of the ring in one process, on one mapping, so that ThreadSanitizer can check them.

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <map>
#include <random>
#include <set>
#include <thread>

#include "model/error.h"
#include "model/totals.h"
#include "ring/name_store.h"
#include "ring/reader.h"
#include "ring/writer.h"

namespace jetprof::ring {
namespace {

struct Seen {
  void operator()(const RangeRecord& record) {
    totals[record.head.name()].add(static_cast<int64_t>(record.duration_ticks));
    starts.push_back(record.start_ticks);
  }
  template <typename Body>
  void operator()(Head, const Body& body, std::span<NameRef> refs) {
    if constexpr (requires { body.correlation; }) correlations.push_back(body.correlation);
    ranges.emplace_back(refs.begin(), refs.end());
  }
  void operator()(Head, const MetricRecord& record, std::span<NameRef> refs) {
    values.push_back(record.value);
    ranges.emplace_back(refs.begin(), refs.end());
  }
  void operator()(const RegionRecord&) {}
  void operator()(const RepeatRecord&) {}

  std::map<NameRef, Totals> totals;
  std::vector<double> values;
  std::vector<uint64_t> starts;
  std::vector<uint32_t> correlations;
  std::vector<std::vector<NameRef>> ranges;
};

class RingTest : public testing::Test {
 protected:
  RingTest() {
    names->attach(segment, [](NameStore&) {});
  }
  ~RingTest() override { munmap(made.segment, segment_bytes(kMinRingBytes)); }

  RingWriter writer_for(uint32_t ring) {
    RingWriter writer;
    writer.attach(segment, ring);
    return writer;
  }

  uint64_t take_shed(Seen& seen) {
    uint64_t shed = 0;
    reader.take_shed(false, [&](NameRef ref, const ShedCounts& counts) {
      Totals totals{counts.calls, static_cast<int64_t>(counts.total)};
      if (counts.min_and_max) std::tie(totals.min_ns, totals.max_ns) = *counts.min_and_max;
      seen.totals[ref].merge(totals);
      shed += counts.calls;
    });
    return shed;
  }

  NewSegment made = create_segment(kMinRingBytes, TickSource::kMonotonic, false);
  Fd fd{made.fd};
  SegmentReader reader{fd};
  // ThreadSanitizer knows memory by its address, so the writers use the reader's mapping.
  Segment& segment = *reinterpret_cast<Segment*>(reinterpret_cast<char*>(&reader.control()) -
                                                 offsetof(Segment, control));
  std::unique_ptr<NameStore> names = std::make_unique<NameStore>();
};

TEST_F(RingTest, TotalsAreExactWhileWritersOverflowTheirRings) {
  constexpr uint32_t kThreads = 3;
  const NameRef name = names->intern(NameKind::kRange, "shared");
  std::vector<Totals> written(kThreads);
  std::atomic<uint32_t> running = kThreads;
  std::vector<std::jthread> threads;
  for (uint32_t t = 0; t < kThreads; ++t) {
    threads.emplace_back([&, t] {
      RingWriter writer = writer_for(kFirstThreadRing + t);
      std::mt19937 random(t);
      for (uint64_t i = 0; i < 100'000; ++i) {
        const uint64_t ticks = random() % 1'000'000;
        writer.write_range(name, 0, t, i, ticks);
        written[t].add(static_cast<int64_t>(ticks));
      }
      --running;
    });
  }
  while (segment.control.any_shed == 0) std::this_thread::yield();
  Seen seen;
  uint64_t shed = 0;
  for (bool last = false; !last;) {
    last = running == 0;
    for (uint32_t t = 0; t < kThreads; ++t) {
      seen.starts.clear();
      ASSERT_EQ(reader.drain(kFirstThreadRing + t, seen), 0U);
      ASSERT_TRUE(std::is_sorted(seen.starts.begin(), seen.starts.end()));
    }
    shed += take_shed(seen);
  }
  Totals expected;
  for (const Totals& totals : written) expected.merge(totals);
  EXPECT_EQ(seen.totals[name], expected);
  EXPECT_GT(shed, 0U);
}

TEST_F(RingTest, RecordsOfEveryLengthCrossTheEndWhole) {
  RingWriter writer = writer_for(kGpuRing);
  std::vector<NameRef> refs;
  for (uint32_t i = 0; i < 2000; ++i) {
    refs.assign(i % (kMaxOpenRanges + 1), i);
    writer.write_gpu(1, refs, true, [&] { return ring::GpuRecord{.correlation = i}; });
    writer.write_api(1, 0, {.correlation = i + 1}, refs);
    Seen seen;
    ASSERT_EQ(reader.drain(kGpuRing, seen), 0U);
    ASSERT_THAT(seen.correlations, testing::ElementsAre(i, i + 1));
    ASSERT_THAT(seen.ranges, testing::ElementsAre(refs, refs));
  }
}

TEST_F(RingTest, ARecordOfALaterTypeIsSkippedByItsLength) {
  struct LaterRecord {
    enum : uint32_t { kType = 4000 };
    uint64_t first, second;
    uint8_t ranges;
  };
  RingWriter writer = writer_for(kFirstThreadRing);
  const std::array<NameRef, 3> open = {5, 6, 7};
  ASSERT_TRUE(writer.write_other(LaterRecord{UINT64_MAX, UINT64_MAX}, 1, open));
  ASSERT_TRUE(writer.write_other(MetricRecord{.value = 2.5}, 1, open));
  Seen seen;
  EXPECT_EQ(reader.drain(kFirstThreadRing, seen), 0U);
  EXPECT_EQ(seen.values, std::vector{2.5});
  EXPECT_EQ(seen.ranges, (std::vector<std::vector<NameRef>>{{5, 6, 7}}));
}

TEST_F(RingTest, TheBellRingsAtAQuarterFull) {
  RingWriter writer = writer_for(kFirstThreadRing);
  segment.control.collector_bell = 1;
  for (uint64_t i = 0; i < kMinRingBytes / 4 / sizeof(RangeRecord); ++i)
    writer.write_range(1, 0, 0, 0, 0);
  EXPECT_EQ(segment.control.collector_bell, 1U);
  writer.write_range(1, 0, 0, 0, 0);
  EXPECT_EQ(segment.control.collector_bell, 0U);
}

TEST_F(RingTest, ANewReaderGoesOnWhereTheLastStopped) {
  RingWriter writer = writer_for(kFirstThreadRing);
  Seen first;
  Seen second;
  writer.write_range(1, 0, 0, 10, 0);
  reader.drain(kFirstThreadRing, first);
  writer.write_range(1, 0, 0, 20, 0);
  SegmentReader(fd).drain(kFirstThreadRing, second);
  EXPECT_THAT(second.starts, testing::ElementsAre(20));
}

TEST_F(RingTest, AForgedHeadIsSkippedAndCounted) {
  Seen seen;
  segment.ends[kGpuRing].head = uint64_t{1} << 60;
  EXPECT_NE(reader.drain(kGpuRing, seen), 0U);
  EXPECT_TRUE(seen.starts.empty());
}

TEST_F(RingTest, TheProcessIsAliveAsLongAsItsMappingIs) {
  fd.reset();
  EXPECT_TRUE(reader.is_alive());
  munmap(std::exchange(made.segment, nullptr), segment_bytes(kMinRingBytes));
  EXPECT_FALSE(reader.is_alive());
}

TEST_F(RingTest, MemoryThatCanShrinkOrIsForeignIsRefused) {
  EXPECT_NE(ftruncate(fd.get(), 0), 0);
  const Fd unsealed(static_cast<int>(syscall(SYS_memfd_create, "unsealed", 0)));
  EXPECT_THROW(SegmentReader{unsealed}, Error);
  segment.identity.ring_bytes *= 2;
  EXPECT_THROW(SegmentReader{fd}, Error);
}

TEST(NameHash, EveryByteOfEveryLengthCounts) {
  std::set<uint64_t> hashes;
  size_t texts = 0;
  for (size_t size = 1; size <= 200; ++size) {
    for (size_t changed = 0; changed < size; ++changed, ++texts) {
      std::string text(size, 'k');
      text[changed] = 'j';
      hashes.insert(hash_text(text));
    }
  }
  EXPECT_EQ(hashes.size(), texts);
}

TEST(NameHash, AKeyTellsTextFromDomainAndKindFromKind) {
  const uint64_t a = hash_text("a");
  const uint64_t b = hash_text("b");
  const std::set<uint64_t> keys = {
      name_key(NameKind::kRange, a, b), name_key(NameKind::kRange, b, a),
      name_key(NameKind::kRange, a, a), name_key(NameKind::kRange, b, b),
      name_key(NameKind::kRange, a),    name_key(NameKind::kMark, a)};
  EXPECT_EQ(keys.size(), 6U);
}

TEST_F(RingTest, NamesOfEveryLengthAreToldApartAndReadBack) {
  std::map<NameRef, std::string> texts;
  for (size_t size = 0; size < 70; ++size) {
    for (size_t changed = 0; changed <= size; ++changed) {
      std::string text(size, 'a');
      if (changed < size) text[changed] = 'b';
      ASSERT_TRUE(texts.emplace(names->intern(NameKind::kRange, text), text).second) << text;
    }
  }
  for (const auto& [ref, text] : texts) {
    ASSERT_EQ(reader.name(ref), (Name{NameKind::kRange, text}));
    ASSERT_EQ(names->intern(NameKind::kRange, text), ref);
  }
}

TEST_F(RingTest, NumberedRangesRecycleOnlyColdNames) {
  const auto numbered = [&](int i) {
    return names->intern(NameKind::kRange, "frame " + std::to_string(i));
  };
  const NameRef warm = names->intern(NameKind::kRange, "infer");
  const NameRef cold = numbered(0);
  for (int i = 1; i < 8192; ++i) ASSERT_NE(numbered(i), names->other(NameKind::kRange));
  for (int i = 8192; i < 9000; ++i) numbered(i);
  EXPECT_EQ(numbered(9000), names->other(NameKind::kRange));
  EXPECT_EQ(reader.name(names->intern(NameKind::kKernel, "blur"))->text, "blur");

  ++segment.control.epoch;
  EXPECT_EQ(numbered(9000), names->other(NameKind::kRange));
  names->intern(NameKind::kRange, "infer");
  ++segment.control.epoch;
  EXPECT_EQ(reader.name(numbered(9000))->text, "frame 9000");
  EXPECT_EQ(names->intern(NameKind::kRange, "infer"), warm);
  EXPECT_FALSE(reader.name(cold));
}

TEST_F(RingTest, ANameIsNeverReadAsAnotherWhileSlotsAreRecycled) {
  std::vector<std::jthread> threads;
  for (int t = 0; t < 3; ++t) {
    threads.emplace_back([&, t] {
      for (int i = 0; i < 30'000; ++i) {
        if (t == 0 && i % 500 == 0) ++segment.control.epoch;
        const std::string text = std::string(i % 90, '.') + std::to_string(i % 3 == 0 ? i % 50 : i);
        const std::optional<Name> name = reader.name(names->intern(NameKind::kRange, text));
        ASSERT_TRUE(!name || name->text == text || name->text == kOtherName) << name->text;
      }
    });
  }
}

}  // namespace
}  // namespace jetprof::ring
