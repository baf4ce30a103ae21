// One thread, the leader, reads every Source in turn: one wake-up per sample. A second, the
// understudy, sleeps on a timer that is armed only during a pass. If it finds the leader blocked in
// a read, it takes over the rest of the pass and starts a new understudy. The old leader stays with
// the Source that held it, and reads it on request until it has proved quick again.
//
// One mutex guards everything. It is never held across a read of a sensor.

#include "platform/sampler.h"

#include <fmt/format.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "model/error.h"
#include "os/block_signals.h"
#include "os/clock.h"
#include "os/condition.h"
#include "os/file.h"
#include "platform/find/discovery.h"
#include "platform/sample_queue.h"

namespace jetprof {
namespace {

using Lock = Condition::Lock;

// A read counts as blocked after one to two of these.
constexpr int64_t kPatienceNs = 20 * kMillisecondNs;
constexpr int kPatienceWhileRunnable = 50;  // A leader that only lacks a core gets more.
constexpr int kQuickReadsToReturn = 10;
constexpr int64_t kStaleNs = 2 * kSecondNs;
constexpr size_t kMaxNotes = 64;

struct Slot {
  explicit Slot(Source found) : source(std::move(found)) {
    output.readings.reserve(source.max_readings);
  }

  void read() {
    output.readings.clear();
    source.read(output);
  }

  Source source;
  SensorOutput output;  // Belongs to whoever is reading.
  int64_t due_ns = 0;

  // While it has a thread of its own.
  bool aside = false;
  bool busy = false;
  bool retired = false;
  std::vector<Reading> latest;
  bool latest_is_new = false;
  int64_t latest_ns = 0;
  Condition wanted;
};

bool is_runnable(long thread_id) {
  const std::string stat =
      read_file(fmt::format("/proc/self/task/{}/stat", thread_id)).value_or("");
  const size_t name_end = stat.rfind(')');
  return name_end != std::string::npos && stat.compare(name_end, 3, ") R") == 0;
}

}  // namespace

class Sampler::State : public std::enable_shared_from_this<State> {
 public:
  State(const SensorOptions& options, int64_t period_ns)
      : board_(options),
        timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)),
        period_ns_(std::max(period_ns, kMillisecondNs)) {
    if (!timer_) throw Error("Cannot make a timer for the sensors: " + errno_text() + ".");
    adopt(std::make_unique<Discovery>(board_));
    checked_ns_ = monotonic_ns();
  }

  void start() {
    const Lock lock(mutex_);
    if (!spawn(&State::lead)) {
      throw Error("Cannot start a thread for the sensors; raise the limit on processes.");
    }
    spawn(&State::stand_by);
  }

  void stop() {
    Lock lock(mutex_);
    stopping_ = true;
    set_timer(kMillisecondNs);  // Wakes the understudy.
    schedule_.notify_all();
    for (const auto& slot : slots_) slot->wanted.notify_all();
    const auto only_stuck_ones_are_left = [&] { return threads_ <= stuck_threads_; };
    progress_.wait_for(lock, 5 * kPatienceNs, only_stuck_ones_are_left);
  }

  void set_period_ns(int64_t period_ns) {
    const Lock lock(mutex_);
    period_ns = std::max(period_ns, kMillisecondNs);
    if (std::exchange(period_ns_, period_ns) == period_ns) return;
    pace_ = {};
    schedule_.notify_all();
  }

  bool wait_for_sample(int64_t timeout_ns) {
    Lock lock(mutex_);
    return progress_.wait_for(lock, timeout_ns, [&] { return !queue_.empty(); });
  }

  void drain(const TakeSample& take_sample, const TakeNote& take_note) {
    Lock lock(mutex_);
    const std::vector<Note> notes = std::exchange(notes_, {});
    const uint64_t lost = std::exchange(lost_samples_, 0);
    drained_.readings.reserve(max_readings_);
    drained_queue_.clear();
    drained_queue_.reserve(max_readings_);
    std::swap(queue_, drained_queue_);
    lock.unlock();
    board_.sensors.update(drained_sensors_);
    drained_queue_.for_each(drained_, [&] { take_sample(drained_, drained_sensors_); });
    for (const Note& note : notes) take_note(note);
    if (lost > 0) {
      take_note({monotonic_ns(), NoteKind::kWarning,
                 fmt::format("{} sensor samples were lost while jetprof was held up.", lost),
                 true});
    }
  }

  template <typename Value>
  Value found(Value Discovery::*member) {
    const Lock lock(mutex_);
    return (*found_).*member;
  }

  std::vector<SensorStatus> survey() {
    const Lock lock(mutex_);
    std::vector<SensorStatus> all;
    for (const Probe& probe : found_->probes) {
      const auto holds_it = [&](const auto& s) {
        return s->aside && s->source.name == probe.sensor;
      };
      all.push_back({probe.sensor, probe.path, probe.file ? probe.file->error() : probe.error,
                     std::ranges::any_of(slots_, holds_it)});
    }
    return all;
  }

 private:
  // For the Sums. A blocking rail's value is held until its next, so a total needs no luck.
  struct Part {
    double value = 0;
    uint64_t pass = 0;
    bool is_new = false;
  };
  struct Pace {
    int64_t since_ns = 0;
    int64_t passes = 0;
    int64_t overruns = 0;
  };

  bool spawn(void (State::*role)(Lock&)) {
    const BlockSignals blocked;
    bool started = true;
    try {
      std::thread([self = shared_from_this(), role] {
        pthread_setname_np(pthread_self(), "jetprof-sensors");
        Lock lock(self->mutex_);
        ((*self).*role)(lock);
        --self->threads_;
        self->progress_.notify_all();
      }).detach();
      ++threads_;
    } catch (const std::system_error&) {
      started = false;
    }
    return started;
  }

  // 0 disarms it.
  void set_timer(int64_t interval_ns) {
    const itimerspec timer{to_timespec(interval_ns), to_timespec(interval_ns)};
    timerfd_settime(timer_.get(), 0, &timer, nullptr);
  }

  void note(NoteKind kind, std::string text) {
    if (notes_.size() < kMaxNotes) notes_.push_back({monotonic_ns(), kind, std::move(text)});
  }

  void warn_once(const std::string& subject, std::string text) {
    if (warned_.insert(subject).second) note(NoteKind::kWarning, std::move(text));
  }

  // A Source that has its own thread keeps it: its successor would only block the leader again.
  void adopt(std::unique_ptr<Discovery> found) {
    std::vector<std::shared_ptr<Slot>> slots;
    for (const auto& slot : slots_) slot->retired = true;
    for (Source& source : found->sources) {
      const auto is_it = [&](const auto& s) { return s->aside && s->source.name == source.name; };
      const auto kept = std::ranges::find_if(slots_, is_it);
      slots.push_back(kept != slots_.end() ? *kept : std::make_shared<Slot>(std::move(source)));
      slots.back()->retired = false;
    }
    for (const auto& slot : slots_) slot->wanted.notify_all();
    slots_ = std::move(slots);
    found_ = std::move(found);
    max_readings_ = board_.sensors.size() + kMaxGpuProcesses + 1;
    queue_.reserve(max_readings_);
    sample_.readings.reserve(max_readings_);
    for (const Probe& probe : found_->probes) {
      if (probe.error != EACCES || !probe.sensor.starts_with("power")) continue;
      warn_once("permission",
                "Some power sensors can be read only by root; `jetprof doctor` "
                "prints the fix.");
    }
  }

  // A driver makes its files one by one, so a change is followed by two searches.
  void look_for_changes(Lock& lock) {
    const int64_t now_ns = monotonic_ns();
    if (now_ns - checked_ns_ < std::clamp(20 * period_ns_, kSecondNs / 2, 10 * kSecondNs)) return;
    checked_ns_ = now_ns;
    lock.unlock();  // Only the leader replaces found_, or uses its watch.
    const bool changed = found_->watch.changed();
    lock.lock();
    if (!std::exchange(search_again_, changed) && !changed) return;
    lock.unlock();
    auto found = std::make_unique<Discovery>(board_);
    lock.lock();
    // Without spare descriptors a search finds nothing, though the open sensors still work.
    const auto lacked_one = [](const Probe& p) { return p.error == EMFILE || p.error == ENFILE; };
    if (std::ranges::any_of(found->probes, lacked_one)) {
      search_again_ = true;
    } else {
      adopt(std::move(found));
    }
  }

  void lead(Lock& lock) {
    leader_id_ = syscall(SYS_gettid);
    while (!stopping_) {
      if (!in_pass_) {
        if (pass_ > 0 && monotonic_ns() < tick_ns_ + period_ns_) {
          schedule_.wait_until(lock, tick_ns_ + period_ns_);
          continue;
        }
        begin_pass();
      }
      if (!read_sources(lock)) return;
      end_pass();
      lock.unlock();  // So that whoever waits does not wake only to wait for the mutex.
      progress_.notify_all();
      lock.lock();
      look_for_changes(lock);
    }
  }

  void begin_pass() {
    sample_.time_ns = monotonic_ns();
    sample_.readings.clear();
    // Ticks that were missed are skipped, not made up for.
    const bool on_time = pass_ > 0 && sample_.time_ns - tick_ns_ < 2 * period_ns_;
    tick_ns_ = on_time ? tick_ns_ + period_ns_ : sample_.time_ns;
    ++pass_;
    cursor_ = 0;
    in_pass_ = true;
    set_timer(kPatienceNs);
  }

  // False if this thread is no longer the leader.
  bool read_sources(Lock& lock) {
    while (cursor_ < slots_.size() && !stopping_) {
      const std::shared_ptr<Slot> slot = slots_[cursor_++];
      const bool is_due = slot->source.min_period_ns == 0 || sample_.time_ns >= slot->due_ns;
      if (is_due) slot->due_ns = sample_.time_ns + slot->source.min_period_ns - period_ns_ / 2;
      if (slot->aside) {
        take_from_aside(*slot, is_due);
        continue;
      }
      if (!is_due) {
        take(slot->output.readings, true);
        continue;
      }
      reading_ = slot.get();
      ++reads_;
      lock.unlock();
      slot->read();
      lock.lock();
      if (slot->aside) {
        serve_aside(lock, *slot);
        return false;
      }
      reading_ = nullptr;
      take(slot->output.readings, true);
      take_notes(slot->output);
    }
    return !stopping_;
  }

  void take(const std::vector<Reading>& readings, bool is_new) {
    for (const Reading& reading : readings) {
      parts_[reading.sensor] = {reading.value, pass_, is_new};
      if (is_new) sample_.readings.push_back(reading);
    }
  }

  void take_notes(SensorOutput& output) {
    for (Note& found : output.notes) note(found.kind, std::move(found.text));
    output.notes.clear();
  }

  void take_from_aside(Slot& slot, bool is_due) {
    const bool is_new = std::exchange(slot.latest_is_new, false);
    if (sample_.time_ns - slot.latest_ns < kStaleNs + (is_new ? period_ns_ : 0)) {
      take(slot.latest, is_new);
    }
    if (slot.busy || !is_due) return;
    slot.busy = true;
    ++stuck_threads_;
    slot.wanted.notify_all();
  }

  void end_pass() {
    set_timer(0);
    in_pass_ = false;
    for (const Sum& sum : found_->sums) {
      const auto is_known = [&](uint32_t part) { return parts_[part].pass == pass_; };
      const auto is_new = [&](uint32_t part) { return parts_[part].is_new; };
      if (!std::ranges::all_of(sum.parts, is_known)) continue;
      if (std::ranges::none_of(sum.parts, is_new)) continue;
      double total = 0;
      for (const uint32_t part : sum.parts) total += parts_[part].value;
      sample_.readings.push_back({sum.sensor, total});
    }
    check_pace();
    if (!queue_.push(sample_)) ++lost_samples_;
  }

  void check_pace() {
    const int64_t now_ns = monotonic_ns();
    if (pace_.passes++ == 0) pace_.since_ns = sample_.time_ns;
    if (now_ns - sample_.time_ns > period_ns_) ++pace_.overruns;
    if (pace_.passes < 20) return;
    if (2 * pace_.overruns > pace_.passes) {
      const auto per_second = [](int64_t count, int64_t ns) {
        return 1e9 * static_cast<double>(count) / static_cast<double>(ns);
      };
      warn_once("pace", fmt::format("Reading the sensors takes longer than their period: {:.1f} "
                                    "samples a second were taken, not {:.1f}.",
                                    per_second(pace_.passes, now_ns - pace_.since_ns),
                                    per_second(1, period_ns_)));
    }
    pace_ = {};
  }

  void stand_by(Lock& lock) {
    uint64_t watched_read = 0;
    int waited = 0;
    while (!stopping_) {
      lock.unlock();
      uint64_t expirations = 0;
      const bool fired = read(timer_.get(), &expirations, sizeof expirations) > 0;
      lock.lock();
      if (stopping_ || !fired || reading_ == nullptr) continue;
      waited = std::exchange(watched_read, reads_) == reads_ ? waited + 1 : 0;
      if (waited == 0 || (waited < kPatienceWhileRunnable && is_runnable(leader_id_))) continue;
      Slot& slot = *std::exchange(reading_, nullptr);
      slot.aside = slot.busy = true;
      ++stuck_threads_;
      if (!slot.source.may_block) {
        warn_once(slot.source.name,
                  fmt::format("Reading {} blocks, so it is sampled less often and may have gaps.",
                              slot.source.name));
      }
      spawn(&State::stand_by);
      return lead(lock);
    }
  }

  // Entered when the read that cost this thread the lead has returned.
  void serve_aside(Lock& lock, Slot& slot) {
    int64_t took_ns = kStaleNs;  // Not known, so its readings are not used.
    for (int quick_reads = 0; quick_reads < kQuickReadsToReturn;) {
      slot.busy = false;
      --stuck_threads_;
      take_notes(slot.output);
      // What was read before a long stall is old by now.
      slot.latest_is_new = took_ns < kStaleNs;
      slot.latest = slot.latest_is_new ? slot.output.readings : std::vector<Reading>();
      slot.latest_ns = monotonic_ns();
      slot.wanted.wait(lock, [&] { return slot.busy || slot.retired || stopping_; });
      if (!slot.busy) return;
      lock.unlock();
      const int64_t start_ns = monotonic_ns();
      slot.read();
      took_ns = monotonic_ns() - start_ns;
      lock.lock();
      quick_reads = took_ns < kPatienceNs / 2 ? quick_reads + 1 : 0;
    }
    slot.aside = slot.busy = false;
    --stuck_threads_;
    take_notes(slot.output);
    search_again_ = true;  // It kept its files through any search in the meantime.
  }

  Board board_;
  Fd timer_;
  std::mutex mutex_;
  Condition schedule_;  // Wakes the leader.
  Condition progress_;  // A sample was queued, or a thread ended.
  int threads_ = 0;
  int stuck_threads_ = 0;
  bool stopping_ = false;

  std::unique_ptr<Discovery> found_;
  std::vector<std::shared_ptr<Slot>> slots_;
  size_t max_readings_ = 0;
  int64_t checked_ns_ = 0;
  bool search_again_ = false;

  int64_t period_ns_;
  int64_t tick_ns_ = 0;
  Pace pace_;

  long leader_id_ = 0;
  uint64_t pass_ = 0;
  bool in_pass_ = false;
  size_t cursor_ = 0;
  uint64_t reads_ = 0;
  Slot* reading_ = nullptr;
  Sample sample_;
  std::array<Part, kMaxSensors> parts_;

  SampleQueue queue_;
  uint64_t lost_samples_ = 0;
  std::vector<Note> notes_;
  std::set<std::string> warned_;

  // The caller's own.
  SampleQueue drained_queue_;
  Sample drained_;
  std::vector<SensorInfo> drained_sensors_;
};

Sampler::Sampler(const SensorOptions& options, int64_t period_ns)
    : state_(std::make_shared<State>(options, period_ns)) {
  state_->start();
}

Sampler::~Sampler() { state_->stop(); }

void Sampler::set_period_ns(int64_t period_ns) { state_->set_period_ns(period_ns); }

bool Sampler::wait_for_sample(int64_t timeout_ns) { return state_->wait_for_sample(timeout_ns); }

void Sampler::drain(const TakeSample& take_sample, const TakeNote& take_note) {
  state_->drain(take_sample, take_note);
}

std::map<std::string, double> Sampler::limits() const { return state_->found(&Discovery::limits); }

std::map<std::string, std::string> Sampler::labels() const {
  return state_->found(&Discovery::labels);
}

std::vector<SensorStatus> Sampler::survey() const { return state_->survey(); }

}  // namespace jetprof
