#include "agent/gpu_memory.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "agent/guest.h"
#include "agent/range_lists.h"
#include "ring/pages.h"

namespace jetprof::agent {
namespace {

// Lives in zeroed memory.
class Allocations {
 public:
  struct Block {
    uint64_t address;  // 0 if the place is free.
    uint64_t bytes : 44;
    uint64_t ranges : 16;  // RangeListId
    uint64_t kind : 2;     // AllocationKind
    uint64_t has_ended : 1;
    const void* context;
  };

  void add(const Block& block, Thread& thread);
  // Returns the block's bytes, or 0 if it is not known.
  uint64_t remove(uint64_t address, Session& session);
  void note_ended(HasEnded has_ended, const void* ended_context);

  pthread_mutex_t lock;

 private:
  static constexpr size_t kPlaces = 65536;
  static constexpr size_t kMostBlocks = 50000;

  // The call of a range, or else the epoch, in which an account last allocated.
  struct Occasion {
    uint64_t id;
    uint64_t bytes_before;
    uint32_t count;
  };

  static size_t home_of(uint64_t address) { return ring::mix(address, 0) % kPlaces; }
  size_t place_of(uint64_t address) const {
    size_t at = home_of(address);
    while (blocks_[at].address != address && blocks_[at].address != 0) at = (at + 1) % kPlaces;
    return at;
  }
  uint32_t account_of(ring::NameRef range, Session& session);
  void follow_growth(uint32_t index, uint64_t occasion, Session& session);
  template <typename Visit>
  void for_each_account(const Block& block, Session& session, Visit visit);

  size_t count_;
  bool any_has_ended_;
  std::array<Occasion, ring::kAccounts> occasions_;
  std::array<uint16_t, ring::kSlots> accounts_by_slot_;
  std::array<Block, kPlaces> blocks_;
} allocations;

// The last account is for all ranges that come too late for their own.
uint32_t Allocations::account_of(ring::NameRef range, Session& session) {
  uint16_t& index = accounts_by_slot_[ring::slot_of(range)];
  if (index != 0) return index;
  ring::Trailer& trailer = *session.trailer;
  const ring::NameRef other = session.names.other(NameKind::kRange);
  const uint32_t count =
      std::clamp(trailer.account_count.load(), ring::kFirstRangeAccount, ring::kAccounts - 1);
  if (count == ring::kAccounts - 1 && range != other) {
    return index = static_cast<uint16_t>(account_of(other, session));
  }
  trailer.accounts[count].range = range;
  trailer.account_count = count + 1;
  return index = static_cast<uint16_t>(count);
}

template <typename Visit>
void Allocations::for_each_account(const Block& block, Session& session, Visit visit) {
  visit(ring::kProcessAccount, 0);
  visit(ring::kFirstKindAccount + static_cast<uint32_t>(block.kind), 0);
  bool has_other = false;
  for (const ring::NameRef range : kept_ranges(block.ranges)) {
    const uint32_t index = account_of(range, session);
    const bool is_other = session.trailer->accounts[index].range != range;
    if (!is_other || !std::exchange(has_other, true)) visit(index, range);
  }
}

// Growth is what one occasion leaves to the next. The first may set things up, so it does not
// count.
void Allocations::follow_growth(uint32_t index, uint64_t occasion, Session& session) {
  Occasion& last = occasions_[index];
  if (last.id == occasion) return;
  ring::MemoryAccount& account = session.trailer->accounts[index];
  const uint64_t live_bytes = account.live_bytes;
  if (last.count == 2 && session.is_recording()) {
    account.growth_bytes += static_cast<int64_t>(live_bytes - last.bytes_before);
    if (live_bytes > last.bytes_before) ++account.rises;
  }
  last = {occasion, live_bytes, std::min(last.count + 1, 2U)};
}

void Allocations::add(const Block& block, Thread& thread) {
  Session& session = thread.session();
  ring::Trailer& trailer = *session.trailer;
  if (trailer.account_count == 0) {
    if (!ring::allocate_pages(&trailer.accounts, sizeof(trailer.accounts))) return;
    trailer.account_count = ring::kFirstRangeAccount;
  }
  if (std::exchange(any_has_ended_, false)) {
    for (const Block& each : blocks_) {
      while (each.has_ended != 0) remove(each.address, session);
    }
  }
  remove(block.address, session);  // Freed in some way that has no call of its own.
  const bool fits = count_ < kMostBlocks;
  if (fits) {
    blocks_[place_of(block.address)] = block;
    ++count_;
  } else {
    trailer.lacks_allocations = 1;
  }
  const uint64_t epoch = session.control->epoch.load(kRelaxed);
  for_each_account(block, session, [&](uint32_t index, ring::NameRef range) {
    const uint64_t pushed_ticks = thread.pushed_at_ticks(range);
    follow_growth(index, pushed_ticks != 0 ? pushed_ticks : epoch + 1, session);
    ring::MemoryAccount& account = trailer.accounts[index];
    const uint64_t live_bytes = account.live_bytes += fits ? uint64_t{block.bytes} : 0;
    if (!session.is_recording()) return;
    account.allocated_bytes += block.bytes;
    if (live_bytes > account.peak_bytes) account.peak_bytes = live_bytes;
  });
}

uint64_t Allocations::remove(uint64_t address, Session& session) {
  size_t gap = place_of(address);
  const Block block = blocks_[gap];
  if (block.address == 0) return 0;
  for_each_account(block, session, [&](uint32_t index, ring::NameRef) {
    session.trailer->accounts[index].live_bytes -= block.bytes;
  });
  // Blocks that passed over this place move back, so that a search still finds them.
  for (size_t at = (gap + 1) % kPlaces; blocks_[at].address != 0; at = (at + 1) % kPlaces) {
    if ((at - home_of(blocks_[at].address)) % kPlaces < (at - gap) % kPlaces) continue;
    blocks_[std::exchange(gap, at)] = Block(blocks_[at]);
  }
  blocks_[gap] = {};
  --count_;
  return block.bytes;
}

void Allocations::note_ended(HasEnded has_ended, const void* ended_context) {
  if (count_ == 0) return;
  for (Block& block : blocks_) {
    if (block.address == 0 || !has_ended(block.address, block.context, ended_context)) continue;
    block.has_ended = 1;
    any_has_ended_ = true;
  }
}

// exit() destroys its thread's objects before it runs any handler or static destructor.
std::atomic<bool> is_exiting;
struct ExitWatch {
  ~ExitWatch() { is_exiting = true; }
};

}  // namespace

void begin_memory_call(MemoryCall call, const uint64_t* arguments, Session& session) {
  if (call.form < MemoryCall::kFree || is_exiting || session.control->exited != 0) return;
  const Locked locked(allocations.lock);
  // One call may unmap several blocks that lie end to end.
  const uint64_t wanted_bytes = call.form == MemoryCall::kUnmap ? arguments[1] : 1;
  for (uint64_t done = 0, bytes = 1; bytes != 0 && done < wanted_bytes; done += bytes) {
    bytes = allocations.remove(arguments[0] + done, session);
  }
}

void end_memory_call(MemoryCall call, const uint64_t* arguments, Thread& thread,
                     const void* context) {
  if (call.form == MemoryCall::kNone || call.form >= MemoryCall::kFree || arguments[0] == 0) return;
  const auto written_to = [&](size_t place) { return *std::bit_cast<uint64_t*>(arguments[place]); };
  const uint64_t address = call.form == MemoryCall::kMap ? arguments[0] : written_to(0);
  const uint64_t bytes =
      call.form == MemoryCall::kAllocateRows ? written_to(1) * arguments[3] : arguments[1];
  if (address == 0 || bytes == 0) return;
  if (thread.id() == thread.session().segment->identity.pid) {
    thread_local const ExitWatch watch;
  }
  const RangeListId ranges = keep_ranges(thread.open_ranges(), thread.session());
  const Locked locked(allocations.lock);
  allocations.add({address, bytes, ranges, static_cast<uint64_t>(call.kind), 0, context}, thread);
}

void note_ended_memory(HasEnded has_ended, const void* ended_context) {
  const Locked locked(allocations.lock);
  allocations.note_ended(has_ended, ended_context);
}

}  // namespace jetprof::agent
