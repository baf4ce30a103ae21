// A program that writes over its segment. The collector must come through, and what it then writes
// must be a whole capture. The input is a list of patches to a segment with some of everything.

#include <memory>

#include "capture/capture_file.h"
#include "collect/attached_process.h"
#include "fuzz.h"
#include "ring/name_store.h"
#include "ring/writer.h"

namespace jetprof::fuzz {
namespace {

using ring::Segment;

struct Patch {
  uint8_t area;
  uint8_t bytes;
  uint16_t offset;
  std::array<char, 8> value;
};

constexpr int64_t kOriginNs = 1000 * kSecondNs;
constexpr size_t kAreaBytes = 2048;

class Subject {
 public:
  Subject() {
    Segment& segment = *made_.segment;
    const auto names = std::make_unique<ring::NameStore>();
    names->attach(segment, [](ring::NameStore&) {});
    const ring::NameRef range = names->add(1, NameKind::kRange, std::string(40, 'r'), "domain");
    const ring::NameRef kernel = names->intern(NameKind::kKernel, "_Z1kv");
    const std::array<ring::NameRef, 2> open = {range, names->other(NameKind::kRange)};
    ring::RingWriter gpu;
    ring::RingWriter thread;
    ring::RingWriter light;
    light.attach(segment, ring::kSharedRing);
    gpu.attach(segment, ring::kGpuRing);
    thread.attach(segment, ring::kFirstThreadRing);
    for (uint32_t i = 0; i < 4; ++i) {
      const int64_t time_ns = kOriginNs + i * kSecondNs;
      gpu.write_gpu(kernel, open, i != 0, [&] {
        return ring::GpuRecord{time_ns, 500, 0, i, 7, 1, 0, {}, {}, {}, {1, 1, 1, 32, 1, 1}};
      });
      thread.write_api(names->intern(NameKind::kApi, "cudaFree"), 9, {uint64_t(time_ns), 20, i},
                       open);
      thread.write_range(i == 0 ? names->intern(NameKind::kMark, "m") : range, open[1], 9, time_ns,
                         90);
      thread.write_region(i % 2 == 0, time_ns);
      thread.write_other(ring::MetricRecord{uint64_t(time_ns), 1.5, kernel, Metric::kCpuTime}, 9,
                         open);
      thread.shed(range, i);
      const auto ticks = static_cast<uint64_t>(time_ns);
      const ring::NameRef call = names->intern(NameKind::kApi, "cuLaunchKernel");
      const ring::NameRef work = i < 2 ? kernel : names->intern(NameKind::kGraph, kGraphName);
      const ring::NameRef token = ring::frame_token(i);
      light.write_other(
          ring::LaunchRecord{ticks, 30, i, 32, call, work, 1, 0, ring::LaunchRecord::kRepeatable},
          9, open);
      light.write_repeat(call, ring::RepeatRecord::key_of(i, call, work));
      light.write_other(ring::TimingRecord{ticks, i, 40, 30, 900, 10, work, token});
      light.write_other(ring::FrameRecord{ticks, 90, 1, 2, 3, range, token, 1}, 9);
      light.write_other(ring::FrameEndRecord{time_ns + 100, token});
      light.write_other(ring::HeldRangeRecord{ticks, 90, i, range, range}, 9);
      gpu.write_other(ring::NodeRecord{50, i, range, kernel}, 0, open);
    }
    segment.gpu.status = static_cast<uint32_t>(GpuStatus::kTracing);
    ring::Trailer& trailer = ring::trailer_of(segment, ring::kMinRingBytes);
    trailer.devices[0].is_known = 1;
    trailer.account_count = ring::kFirstRangeAccount + 1;
    trailer.accounts[ring::kFirstRangeAccount].range = range;
    for (uint32_t i = 0; i < trailer.account_count; ++i) trailer.accounts[i].live_bytes = i;

    const auto in_rings = [&](uint32_t index) {
      return reinterpret_cast<char*>(&segment) +
             ring::ring_place(index, ring::kMinRingBytes).offset_bytes;
    };
    for (void* start : std::initializer_list<void*>{
             &segment, &segment.ends[ring::kFirstThreadRing], &segment.names.slots,
             &segment.names.slots[ring::slot_of(kernel)], &segment.names.next_chunk,
             &segment.names.chunks, &segment.shed, in_rings(ring::kGpuRing),
             in_rings(ring::kFirstThreadRing), in_rings(ring::kSharedRing), &trailer.own_ticks,
             &trailer.account_count}) {
      areas_.emplace_back(static_cast<char*>(start),
                          std::string(static_cast<char*>(start), kAreaBytes));
    }
  }

  const Fd& patched(std::string_view input) {
    for (const auto& [start, bytes] : areas_) bytes.copy(start, kAreaBytes);
    for (Patch patch{}; input.size() >= sizeof(patch); input.remove_prefix(sizeof(patch))) {
      std::memcpy(&patch, input.data(), sizeof(patch));
      std::memcpy(areas_[patch.area % areas_.size()].first + patch.offset % (kAreaBytes - 8),
                  patch.value.data(), 1 + patch.bytes % 8);
    }
    return fd_;
  }

 private:
  ring::NewSegment made_ =
      ring::create_segment(ring::kMinRingBytes, ring::TickSource::kMonotonic, false);
  Fd fd_{made_.fd};
  std::vector<std::pair<char*, std::string>> areas_;
};

struct NoDamage : RecordSink {
  void write(const Record& record) override {
    require(!std::holds_alternative<Damage>(record), "the collector's capture is whole");
  }
};

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (uint8_t area = 0; area < 12; ++area) {
    const std::array<Patch, 2> patches = {
        {{area, 7, 136, {-1, -1, -1, -1, -1, -1, -1, 127}}, {area, 0, 8, {1}}}};
    inputs.emplace_back(reinterpret_cast<const char*>(&patches), sizeof(patches));
  }
  return inputs;
}

void run(std::string_view input) {
  static Subject subject;
  auto segment = std::make_unique<ring::SegmentReader>(subject.patched(input));
  const MemoryFile file;
  CaptureWriter capture(file.path());
  capture.write(RunInfo{.id = "fuzz"});
  Aggregator aggregator({.is_frame = [](const Name&) { return true; }, .trace_events = 100},
                        capture);
  FlightRecorder recorder(4096, aggregator);
  TickClock clock(ring::TickSource::kMonotonic, kOriginNs);
  const std::map<std::string, int64_t> deadlines_ns = {{std::string(40, 'r'), 50}};
  AttachedProcess process(std::move(segment), 1,
                          {aggregator, recorder, capture, deadlines_ns, kOriginNs}, clock, 0);
  process.detach(5 * kSecondNs, false);
  recorder.follow(5 * kSecondNs, true);
  aggregator.finish({.time_ns = 5 * kSecondNs});
  NoDamage check;
  read_capture(file.path(), check);
}

}  // namespace jetprof::fuzz
