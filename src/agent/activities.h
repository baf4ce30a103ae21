#pragma once

#include "agent/buffer_pool.h"
#include "agent/cupti_clock.h"
#include "agent/graph_detail.h"
#include "agent/graph_joiner.h"
#include "agent/inheritance.h"
#include "agent/launch_table.h"
#include "agent/session.h"
#include "cupti/decode.h"
#include "cupti/functions.h"

namespace jetprof::agent {

class Counters;

// CUPTI's activity buffers in, the GPU ring out. Lives in zeroed memory.
class Activities {
 public:
  // False if there is no memory for the buffers.
  bool attach(Session& session, const cupti::Functions& cupti, uint32_t version,
              const LaunchTable& launches, GraphDetail* graph_detail);

  void leave_out_work_of(const Counters* counters) { counters_ = counters; }

  void on_request(uint8_t** buffer, size_t* bytes);
  void on_complete(uint8_t* buffer, size_t valid_bytes);

  void count_cuptis_losses();
  // Returns it.
  int64_t publish_watermark(bool after_forced_flush = false);

  // Launches that must yield a record and did, or whose record is counted as dropped.
  uint64_t launches_accounted_for() const { return accounted_.load(); }
  size_t buffers_held() const { return pool_->loans(); }
  // Since when CUPTI has held buffers and given none back.
  int64_t held_since_ns() const { return held_since_ns_.load(std::memory_order_relaxed); }

 private:
  using Offsets = std::array<uint32_t, 512>;

  static constexpr size_t kShortestWorkBytes = sizeof(CUpti_ActivityGraphTrace);

  // What the records of one buffer share.
  struct Loan {
    int64_t lent_ns = 0;
    int64_t returned_ns = 0;
    int64_t overhead_ns = 0;
    uint64_t accounted = 0;
    LaunchTable::Launch launch;
  };

  // A name's address is its identity only within one buffer: modules unload.
  struct CachedName {
    const char* address;
    uint32_t buffer_number;
    ring::NameRef name;
  };

  std::pair<int64_t, int64_t> measure_clock_offset() const;
  // Finds the records after `record`, and moves it on.
  size_t walk(uint8_t* buffer, size_t valid_bytes, CUpti_Activity*& record, Offsets& offsets) const;
  void take_records(const uint8_t* buffer, std::span<const uint32_t> offsets, Loan& loan);
  bool is_work_of_counters(const CUpti_Activity& activity, const Loan& loan);
  void take_rare_record(const CUpti_Activity& activity, Loan& loan);
  void take_operation(const cupti::Operation& operation, Loan& loan);
  void take_graph_node(const CUpti_Activity& activity, Loan& loan);
  void take_graph(const GraphJoiner::Graph& graph);
  void take_device(const cupti::DeviceRecord& record);
  void drop_records(uint64_t count);
  ring::NameRef name_of(const cupti::Operation& operation);
  ring::NameRef look_up(const char* kernel_name);

  Session* session_;
  const cupti::Functions* cupti_;
  const LaunchTable* launches_;
  const Counters* counters_;
  BufferPool* pool_;
  GraphJoiner* graphs_;  // Null unless this CUPTI needs it.
  GraphDetail* graph_detail_;
  bool may_decline_;
  bool is_flushed_;  // If not, a large buffer could hold its records back for long.
  std::atomic<size_t> mean_record_bytes_;  // In the last buffer that was read.
  std::atomic<uint64_t> accounted_;
  std::atomic<int64_t> held_since_ns_;

  // Two threads may hand back buffers at once. Never held across a call into CUPTI.
  pthread_mutex_t lock_;
  CuptiClock clock_;
  uint32_t buffer_number_;
  uint32_t last_accounted_correlation_;  // A graph's nodes share one.
  StreamOwners stream_owners_;
  std::array<CachedName, 512> kernel_names_;
  std::array<ring::NameRef, 16> copy_names_;
  ring::NameRef memset_name_;
  ring::NameRef graph_name_;
};

}  // namespace jetprof::agent
