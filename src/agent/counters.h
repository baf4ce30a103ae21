#pragma once

// --metrics: reads the hardware counters of a few launches of each kernel, and lets the rest run
// free. The counters are the whole GPU's, and CUPTI gives them to whichever kernel comes next. So a
// launch is measured alone: every call that queues work holds a shared lock, and the one that is
// measured holds it exclusively. These are the only locks and waits that the agent adds to a
// launch.

#include <pthread.h>
#include <regex.h>

#include "agent/api_calls.h"
#include "cupti/counter_reader.h"

namespace jetprof::agent {

class Tracer;

// Lives in zeroed memory.
class Counters {
 public:
  struct Owners {
    Session* session;
    Tracer* tracer;
    const ApiCalls* calls;
  };
  // Null if there is no memory. `library` is libcupti.
  static Counters* start(Owners owners, void* library, const cupti::Functions& cupti,
                         CUpti_SubscriberHandle subscriber);

  // After ApiCalls has seen it.
  void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                   const CUpti_CallbackData& data);

  // CUPTI launches kernels of its own around a measured one, under the same correlation id.
  // `lent_ns` is when it took the record's buffer.
  bool is_own_work(uint32_t correlation, ring::NameRef name, int64_t lent_ns) const {
    const Measured& launch = measured_[correlation % measured_.size()];
    return launch.correlation == correlation && launch.kernel != name && lent_ns <= launch.until_ns;
  }

 private:
  static constexpr uint32_t kCallIds = 2048;

  enum class Role : uint8_t { kNone, kQueuesWork, kLaunchesKernel, kEndsContext };

  struct Kernel {
    std::atomic<uint64_t> name_hash;
    std::atomic<uint64_t> launches;
    std::atomic<uint64_t> next_launch;  // The one to measure; 0 for none.
    uint32_t times_measured;
  };
  struct Measured {
    std::atomic<uint32_t> correlation;
    std::atomic<ring::NameRef> kernel;
    std::atomic<int64_t> until_ns;  // Ids come round again.
  };

  static Role role_of_call(CUpti_CallbackDomain domain, std::string_view name);
  void enter(Thread& thread, uint32_t call, const CUpti_CallbackData& data);
  void share(Thread& thread, uint32_t call);
  bool take_alone(uint32_t call);
  Kernel* find_kernel(const char* name);
  bool prepare(CUcontext context);
  bool wait_for_earlier_work();
  void begin(Thread& thread, uint32_t call, Kernel& kernel, const CUpti_CallbackData& data);
  void end(Thread& thread, const CUpti_CallbackData& data);
  void stop(const char* problem);

  Owners owners_;
  void* library_;
  ring::CounterFacts* facts_;
  std::array<Role, size_t{2} * kCallIds> roles_;
  bool filters_;
  static inline regex_t filter_;  // Where LeakSanitizer finds its pointers.
  std::array<Kernel, 4096> kernels_;
  std::array<Measured, 4096> measured_;

  pthread_rwlock_t gate_;
  std::atomic<bool> disturbed_;  // A thread gave up waiting for the gate.

  // Only the thread that holds the gate alone writes these.
  cupti::CounterReader reader_;
  uint32_t device_;
  uint32_t launches_measured_;
  uint32_t waits_in_vain_;
  int64_t since_ns_;
  int64_t gpu_idle_at_ns_;
  int64_t waited_for_gpu_ns_;
};

}  // namespace jetprof::agent
