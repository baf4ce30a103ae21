#pragma once

// The memory that one profiled process shares with the collector.
//
// The agent makes one memfd, sizes it, seals it against resizing and sends it over a Unix socket.
// Everything that the collector needs is inside, so it can read on after the program dies, and a
// restarted collector can take over where the last one stopped. A part gets its pages when it is
// first used (pages.h), so that starting is quick and an unused ring costs nothing.
//
//   +---------+-------+------+----------+----------+------+--------+--------------+---------+
//   | Control | Facts | Ring | names    | shed     | GPU  | shared | thread rings | Trailer |
//   |         |       | ends | and text | counters | ring | ring   |              |         |
//   +---------+-------+------+----------+----------+------+--------+--------------+---------+
//   |<------------------ struct Segment ---------->|<--- words, see RingPlace --->|
//
// Rings. Each has one writer at a time and one reader. `head` and `tail` count words and never
// wrap. A record is never split: one that starts near the end runs on into spare words after it.
//
//   writer: load tail (acquire)    reader: load head (acquire)
//           fill the record                copy the records out
//           store head (release)           store tail (release)
//
// The release of `head` makes the record visible before the reader can see that it is there. The
// release of `tail` finishes the reader's copy before the writer can see that the space is free.
// Both pairs are needed on ARM, though x86 and QEMU on x86 would pass without them. A writer that
// dies mid-record has not moved `head`, so nothing half-written is ever read.
//
// Shedding. An event that finds its ring full goes to its name's ShedCell, so calls, total, min and
// max stay exact however far behind the collector is. No writer waits for the reader.
//
// Names. A record carries a NameRef: a slot and that slot's generation. The agent stores a name's
// text, then its slot word (release). To recycle a slot it clears the word first, so a reader that
// sees the same word before and after copying the text has the right text. Only a name unused for
// kColdEpochs is recycled, and the collector advances the epoch only after it has emptied all rings
// and counters: no unread event can refer to a name whose text is gone.
//
// Liveness. The agent holds a shared flock on the memfd through its mapping. The lock ends when the
// process exits, is killed or calls exec, whatever it did to its descriptors and whichever pid
// namespace it is in.
//
// Trust. The program can write anything here. The reader keeps its own copy of the geometry and of
// its tails, copies each record before it checks it, and bounds every index.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace jetprof::ring {

inline constexpr uint64_t kMagic = 0x676e69726670746a;  // "jtpfring"
inline constexpr uint32_t kLayoutVersion = 2;
// A program may outlive an upgrade. Layout 1 is this one without the Trailer.
inline constexpr uint32_t kOldestLayoutVersion = 1;

// Some of Jetson's cores fetch two 64-byte lines at a time.
inline constexpr size_t kLineBytes = 128;

// Names

using NameRef = uint32_t;  // 0 is no name.
inline constexpr uint32_t kSlotBits = 14;
inline constexpr uint32_t kRefBits = 20;
constexpr uint32_t slot_of(NameRef ref) { return ref & ((1U << kSlotBits) - 1); }

// A program that numbers its ranges cannot crowd out its kernels, nor either the API's names.
struct Quota {
  uint32_t first_slot, slots;
  uint32_t first_chunk, chunks;
};
inline constexpr Quota kRangeQuota{1, 8448, 1, 24576};
inline constexpr Quota kKernelQuota{8449, 4096, 24577, 24576};
inline constexpr Quota kLastingQuota{12545, 2048, 49153, 4096};  // Never recycled.
inline constexpr uint32_t kSlots = kLastingQuota.first_slot + kLastingQuota.slots;
inline constexpr uint32_t kChunks = kLastingQuota.first_chunk + kLastingQuota.chunks;
inline constexpr uint32_t kChunkWords = 4;
inline constexpr uint32_t kMaxNameBytes = 8191;
inline constexpr uint32_t kMaxDomainBytes = 119;
inline constexpr uint32_t kColdEpochs = 2;

// One call of a frame's range has a token: a NameRef in a slot that no name has. It follows the
// names in each list of open ranges, so that work finds its frame as it finds its ranges.
constexpr bool is_frame_token(NameRef ref) { return slot_of(ref) >= kSlots; }
constexpr NameRef frame_token(uint32_t serial) {
  constexpr uint32_t kFreeSlots = (1U << kSlotBits) - kSlots;
  return (kSlots + serial % kFreeSlots) | (serial / kFreeSlots << kSlotBits) % (1U << kRefBits);
}

struct SlotWord {
  uint64_t ref : kRefBits;
  uint64_t kind : 4;  // NameKind
  uint64_t first_chunk : 16;
  uint64_t domain_bytes : 8;  // The chunks hold the domain, then the text.
  uint64_t text_bytes : 16;
};

struct Names {
  std::array<std::atomic<uint64_t>, kSlots> slots;  // SlotWord; 0 if free.
  std::array<std::atomic<uint16_t>, kChunks> next_chunk;
  std::array<std::array<std::atomic<uint64_t>, kChunkWords>, kChunks> chunks;
};

// Shed counters

// In ticks for API calls and ranges, in nanoseconds for GPU work. The writer updates `calls` last;
// the reader takes each field by exchanging it with 0, `calls` first.
struct ShedCell {
  std::atomic<uint64_t> calls;
  std::atomic<uint64_t> total;
  std::atomic<uint64_t> inverted_min;  // ~min, so that 0 means none.
  std::atomic<uint64_t> max;
};
// Neighbouring rings use different stripes, so two overloaded threads do not share cache lines.
inline constexpr uint32_t kShedStripes = 2;

// Rings

inline constexpr uint32_t kGpuRing = 0;
inline constexpr uint32_t kSharedRing = 1;  // For threads that find every thread ring taken.
inline constexpr uint32_t kFirstThreadRing = 2;
inline constexpr uint32_t kRings = kFirstThreadRing + 8;
inline constexpr uint64_t kMaxRecordWords = 128;
inline constexpr uint64_t kDefaultRingBytes = uint64_t{256} << 10;
inline constexpr uint64_t kMinRingBytes = uint64_t{8} << 10;
inline constexpr uint64_t kMaxRingBytes = uint64_t{64} << 20;

struct RingEnds {
  alignas(kLineBytes) std::atomic<uint64_t> head;  // Written by the agent.
  alignas(kLineBytes) std::atomic<uint64_t> tail;  // Written by the collector.
};

// Control and facts

// Events are recorded while no bit is set. GPU work follows the gate as it was at its launch.
enum GateBit : uint32_t {
  kOutsideRegion = 1,  // By the program: cudaProfilerStart and Stop, or a range.
  kPaused = 2,         // By the collector. The agent also switches off what CUPTI lets it.
};

struct Control {
  // Read with every event, rarely written.
  alignas(kLineBytes) std::atomic<uint32_t> gate;
  std::atomic<uint32_t> epoch;     // Collector.
  std::atomic<uint32_t> any_shed;  // Set by the agent, cleared by the collector before it scans.

  // A futex. The collector sets 1 and sleeps; a writer whose ring fills clears it and wakes it.
  alignas(kLineBytes) std::atomic<uint32_t> collector_bell;
  // A futex. The collector, or the agent itself, adds 1 to wake the agent's thread, which copies
  // the count that it saw to `answered_bell` once it has followed the gate and flushed CUPTI.
  std::atomic<uint32_t> agent_bell;
  std::atomic<uint32_t> answered_bell;
  std::atomic<int64_t> heartbeat_ns;  // Collector. When it stops, the agent looks for a new one.
  std::atomic<int64_t> flush_at_ns;   // Collector: just before it closes its next window.

  std::atomic<int64_t> gpu_watermark_ns;   // Agent: work that began before this is in the rings.
  std::atomic<uint64_t> dropped;           // Agent adds, collector takes.
  std::atomic<int64_t> cupti_overhead_ns;  // Agent adds, collector takes.
  std::atomic<uint64_t> private_bytes;     // Agent: its tables outside this segment.
  std::atomic<uint32_t> exited;            // Agent: the exit handler ran.

  // The agent's too. An older one leaves them 0.
  std::atomic<uint32_t> nothing_pending;  // CUPTI was flushed for the end, and nothing ran since.
  std::atomic<uint32_t> shed_has_pages;
  std::atomic<NameRef> unpopped_range;   // One that the program pushes without a pop.
  std::atomic<int64_t> gpu_gap_from_ns;  // Launches since then have no records. 0 while they do.
  std::atomic<uint64_t> cupti_bytes;     // ProcessInfo::cupti_bytes
  std::atomic<uint32_t> cupti_error;     // The CUptiResult with which CUPTI stopped for good.
};

// Written before the segment is sent.
struct Identity {
  uint64_t magic;
  uint32_t layout_version;
  uint32_t tick_source;  // TickSource
  uint64_t ring_bytes;   // Of a thread ring; a power of two.
  uint32_t pid;
  uint32_t forked;  // A fork without exec, which usually ends by _exit.
  std::array<char, 64> name;
};

// What this process's CUPTI would not trace, or traces wrongly.
enum FaultBit : uint32_t {
  kCopiesRefused = 1,
  kMemsetsRefused = 2,
  kIdsRepeat = 4,  // A launch had the correlation id of the call before it.
};

struct Device {
  std::atomic<uint32_t> is_known;  // Set last (release).
  struct Limits {
    std::array<char, 96> name;
    uint32_t compute_major, compute_minor, sm_count, warps_per_sm, blocks_per_sm;
    uint32_t registers_per_sm, registers_per_block, shared_bytes_per_sm;
  } limits;
};

// Each part is written once, then its flag (release).
struct GpuFacts {
  std::atomic<uint32_t> status;  // GpuStatus; the flag of the next two.
  uint32_t cupti_version;
  std::array<char, 512> detail;

  std::atomic<uint32_t> faults;  // FaultBit

  Device only_device;  // In layout 1.
};

inline constexpr uint32_t kMaxDevices = 16;
using Uuid = std::array<char, 16>;

// The GPU memory of the process, of one kind of allocation, or of one range.
struct MemoryAccount {
  std::atomic<uint64_t> live_bytes;       // Agent.
  std::atomic<uint64_t> peak_bytes;       // Agent raises, collector takes.
  std::atomic<uint64_t> allocated_bytes;  // Agent adds, collector takes; like the next two.
  std::atomic<int64_t> growth_bytes;      // Metric::kMemoryGrowth
  std::atomic<uint32_t> rises;            // Metric::kMemoryRises
  std::atomic<NameRef> range;
};
inline constexpr uint32_t kProcessAccount = 0;
inline constexpr uint32_t kFirstKindAccount = 1;  // In the order of AllocationKind.
inline constexpr uint32_t kFirstRangeAccount = 5;
inline constexpr uint32_t kAccounts = 512;

// How --metrics fares. The agent writes it.
struct CounterFacts {
  enum State : uint32_t { kNotAsked, kNoneMeasured, kSomeMeasured, kStopped };
  std::atomic<uint32_t> state;    // Set after `problem` (release).
  std::atomic<NameRef> kernel;    // The one that is being measured now, or 0.
  std::array<char, 512> problem;  // Why it stopped, and the fix.
};

struct Trailer {
  // By the number that the process knows a GPU by, which CUDA_VISIBLE_DEVICES decides.
  std::array<Device, kMaxDevices> devices;
  std::array<Uuid, kMaxDevices> uuids;

  // The light level adds, the collector takes: its own time, and what its budget is a share of.
  alignas(kLineBytes) std::atomic<uint64_t> own_ticks;
  std::atomic<uint64_t> working_ticks;
  // Likewise: repeats that failed or were shed, of cuLaunchKernel and of cuLaunchKernelEx.
  std::array<std::atomic<uint64_t>, 2> shed_unclocked_calls;
  std::atomic<uint32_t> forgotten_repeats;  // The collector adds 1 to have each described again.
  std::atomic<NameRef> unknown_call;        // One whose GPU work the light level cannot count.

  // Whether each range is a frame. The agent sets that by its environment when it stores the name,
  // and the collector by its own settings when it first meets it.
  bool is_frame(NameRef name) const {
    return (frame_slots[slot_of(name) / 64].load(std::memory_order_relaxed) >> name % 64 & 1) != 0;
  }
  void set_frame(NameRef name, bool on) {
    if (is_frame(name) == on) return;
    std::atomic<uint64_t>& word = frame_slots[slot_of(name) / 64];
    on ? word |= uint64_t{1} << name % 64 : word &= ~(uint64_t{1} << name % 64);
  }
  alignas(kLineBytes) std::array<std::atomic<uint64_t>, (1U << kSlotBits) / 64> frame_slots;

  CounterFacts counters;

  std::atomic<uint32_t> account_count;            // Set last (release).
  std::atomic<uint32_t> lacks_allocations;        // The agent's table of them was full.
  std::array<MemoryAccount, kAccounts> accounts;  // They get their pages at the first allocation.
};
inline constexpr uint64_t kTrailerBytes = 28672;  // With room to grow: what is not written is 0.

struct Segment {
  Identity identity;
  Control control;
  GpuFacts gpu;
  std::array<RingEnds, kRings> ends;
  Names names;
  alignas(kLineBytes) std::array<std::array<ShedCell, kSlots>, kShedStripes> shed;
};

struct RingPlace {
  uint64_t offset_bytes;  // From the start of the segment.
  uint64_t words;         // A power of two. kMaxRecordWords spare ones follow.
};

// With ring == kRings, the offset is that of the Trailer.
constexpr RingPlace ring_place(uint32_t ring, uint64_t ring_bytes) {
  RingPlace place{sizeof(Segment), 2 * ring_bytes / 8};
  for (uint32_t next = 1; next <= ring; ++next) {
    place.offset_bytes += (place.words + kMaxRecordWords) * 8;
    place.words = (next == kSharedRing ? ring_bytes / 2 : ring_bytes) / 8;
  }
  return place;
}

constexpr uint64_t segment_bytes(uint64_t ring_bytes, uint32_t layout = kLayoutVersion) {
  return ring_place(kRings, ring_bytes).offset_bytes + (layout >= 2 ? kTrailerBytes : 0);
}

inline Trailer& trailer_of(Segment& segment, uint64_t ring_bytes) {
  return *reinterpret_cast<Trailer*>(reinterpret_cast<char*>(&segment) +
                                     ring_place(kRings, ring_bytes).offset_bytes);
}

constexpr bool is_valid_ring_size(uint64_t bytes) {
  return bytes >= kMinRingBytes && bytes <= kMaxRingBytes && (bytes & (bytes - 1)) == 0;
}

static_assert(std::atomic<uint64_t>::is_always_lock_free);
static_assert(sizeof(SlotWord) == 8 && kSlots <= 1U << kSlotBits && kChunks <= UINT16_MAX);
static_assert(sizeof(Trailer) <= kTrailerBytes);
static_assert(sizeof(Segment) == 2'865'024, "A changed layout needs a new kLayoutVersion.");

}  // namespace jetprof::ring
