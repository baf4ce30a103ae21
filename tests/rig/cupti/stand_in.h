#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "rig/cupti/buffers.h"

namespace jetprof::rig {

// The part of CUPTI that needs a GPU: it hears of calls and work from the stand-in driver, and
// passes on those that its client has enabled.
class StandIn final : public Tools {
 public:
  // Null if the stand-in driver cannot be loaded.
  static StandIn* get();

  CUptiResult subscribe(CUpti_CallbackFunc callback, void* user_data);
  void unsubscribe();
  // Without an id, all of the domain.
  CUptiResult enable_callback(bool on, CUpti_CallbackDomain domain, std::optional<uint32_t> id);
  CUptiResult enable_kind(bool on, CUpti_ActivityKind kind);
  CUptiResult callback_state(CUpti_CallbackDomain domain, uint32_t id, uint32_t& on) const;
  void pin_device_buffers(bool pinned) { pinned_ = pinned; }
  // Delivers what it holds, and forgets its client.
  void finalize();
  Buffers& buffers() { return buffers_; }

  bool knows(std::string_view call) override { return callbacks_.contains(call); }
  void call(std::string_view call, uint32_t correlation, bool entering,
            const void* arguments) override;
  void node_created(uint64_t node, uint64_t original) override;
  void context_ending() override { tell_of_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING); }
  void launching(const char* kernel) override;
  void launched(std::span<const Operation> operations) override;
  bool repeats_correlation() override;
  uint32_t graph_instantiated() override;
  bool graph_launching(uint32_t instantiated_with) override;
  void graph_destroyed(uint32_t instantiated_with) override;
  void kernel_faulted() override { buffers_.lose_last_times(kUntimedAfterFault); }
  void context_created() override;
  void modules_unloaded() override;

 private:
  static constexpr uint32_t kMaxCallbackId = 2048;
  static constexpr size_t kUntimedAfterFault = 81;

  struct Callback {
    CUpti_CallbackDomain domain;
    uint32_t id;
    std::string function;
  };

  StandIn();
  bool enabled(CUpti_ActivityKind kind) const { return kinds_[kind]; }
  void add_work(Buffers::Records& records, const RecordBytes& record, Span span);
  void add_whole_graph(Buffers::Records& records, std::span<const Operation> nodes);
  void tell_of_resource(CUpti_CallbackIdResource id, CUpti_GraphData* graph = nullptr);
  void fail_fatally();
  const char* kernel_name(const char* name);
  int64_t clock_offset_ns();

  std::unordered_map<std::string_view, Callback> callbacks_;  // By name, without its version.
  std::atomic<CUpti_CallbackFunc> subscriber_ = nullptr;
  std::atomic<void*> user_data_ = nullptr;
  std::array<std::array<std::atomic<bool>, kMaxCallbackId>, 4> listening_{};  // By domain and id.
  std::array<std::atomic<bool>, CUPTI_ACTIVITY_KIND_COUNT> kinds_{};
  std::atomic<bool> has_context_ = false;
  std::atomic<bool> hears_fatal_errors_ = false;
  std::atomic<bool> pinned_ = false;
  std::atomic<int64_t> whole_graphs_ = 0;
  std::atomic<uint32_t> traced_by_nodes_ = 0;  // The latest such graph.
  Buffers buffers_;

  const int64_t drop_every_ = setting("RIG_DROP_EVERY");
  const int64_t zero_times_every_ = setting("RIG_ZERO_TIMES_EVERY");
  const int64_t fatal_after_ = setting("RIG_FATAL_AFTER");
  const bool runtime_is_newer_ = setting("RIG_NEWER_RUNTIME") != 0;
  const int64_t skew_after_ = setting("RIG_SKEW_AFTER");
  const int64_t skew_ns_ = setting("RIG_SKEW_MS") * kMillisecondNs;
  std::atomic<int64_t> work_count_ = 0;
  std::atomic<int64_t> clock_offset_ns_ = 0;

  std::mutex names_mutex_;
  std::unordered_map<std::string_view, const char*> names_;
  std::deque<std::string> name_memory_;  // The first names_.size() are in use.
};

}  // namespace jetprof::rig
