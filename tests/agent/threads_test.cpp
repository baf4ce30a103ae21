// The whole agent in this process, under many threads at once, for ThreadSanitizer. The test stands
// where NVTX and CUPTI would, and where the collector would.

#define NVTX_NO_IMPL
#include <gtest/gtest.h>
#include <nvtx3/nvToolsExt.h>

#include <map>
#include <thread>

#include "agent/activities.h"
#include "agent/api_calls.h"
#include "agent/guest.h"
#include "ring/handover.h"
#include "ring/reader.h"

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

namespace jetprof::agent {
namespace {

constexpr CUpti_CallbackId kLaunchId = 211;

// NVTX's tables, as a program's copy of its headers keeps them.
struct Nvtx {
  static inline std::map<int, std::array<NvtxFunctionPointer, 17>> functions;
  static inline std::array<NvtxFunctionPointer*, 17> places;

  static const void* export_table(uint32_t) {
    static const NvtxExportTableCallbacks callbacks = {
        sizeof(callbacks), [](NvtxCallbackModule module, NvtxFunctionTable* table, unsigned* size) {
          for (size_t i = 0; i < places.size(); ++i) places[i] = &functions[module][i];
          *table = places.data();
          *size = places.size() - 1;
          return 1;
        }};
    return &callbacks;
  }

  template <typename Result, typename... Arguments>
  static Result call(int module, int id, Arguments... arguments) {
    return reinterpret_cast<Result (*)(Arguments...)>(functions.at(module)[id])(arguments...);
  }
};

cupti::Functions made_up_cupti() {
  cupti::Functions cupti{};
  cupti.get_callback_name = [](CUpti_CallbackDomain, uint32_t id, const char** name) {
    *name = id == kLaunchId ? "cudaLaunchKernel_v7000" : nullptr;
    return CUPTI_SUCCESS;
  };
  cupti.get_timestamp = [](uint64_t*) { return CUPTI_ERROR_UNKNOWN; };
  cupti.get_dropped_count = [](CUcontext, uint32_t, size_t*) { return CUPTI_ERROR_UNKNOWN; };
  cupti.get_next_record = [](uint8_t* buffer, size_t, CUpti_Activity** record) {
    if (*record != nullptr) return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = reinterpret_cast<CUpti_Activity*>(buffer);
    return CUPTI_SUCCESS;
  };
  return cupti;
}

class Program {
 public:
  explicit Program(Session& session) {
    activities_.attach(session, cupti_, 0, launches_, nullptr);
    calls_.attach(session, cupti_, launches_, nullptr);
  }

  void frame() {
    constexpr int kCore = NVTX_CB_MODULE_CORE;
    constexpr int kCore2 = NVTX_CB_MODULE_CORE2;
    const uint32_t number = next_++;
    const std::string numbered = "frame " + std::to_string(number);
    auto* domain = Nvtx::call<nvtxDomainHandle_t>(kCore2, NVTX_CBID_CORE2_DomainCreateA, "camera");
    nvtxEventAttributes_t event{.messageType = NVTX_MESSAGE_TYPE_REGISTERED};
    event.message.registered = Nvtx::call<nvtxStringHandle_t>(
        kCore2, NVTX_CBID_CORE2_DomainRegisterStringA, domain, numbered.c_str());

    Nvtx::call<int>(kCore2, NVTX_CBID_CORE2_DomainRangePushEx, domain, &event);
    const auto id = Nvtx::call<nvtxRangeId_t>(kCore, NVTX_CBID_CORE_RangeStartA, "relay");
    launch(number);
    Nvtx::call<int>(kCore2, NVTX_CBID_CORE2_DomainRangePop, domain);
    end_relay(id);
    if (number % 5 == 0) launch(number + 1'000'000);  // Outside its ranges, it reads the others'.
  }

  // Ends the one before, which another thread may have started.
  void end_relay(nvtxRangeId_t next) {
    Nvtx::call<void>(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangeEnd, relay_.exchange(next));
  }

 private:
  void launch(uint32_t correlation) {
    for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
      calls_.on_callback(CUPTI_CB_DOMAIN_RUNTIME_API, kLaunchId,
                         {.callbackSite = site, .correlationId = correlation});
    }
    uint8_t* buffer = nullptr;
    size_t bytes = 0;
    activities_.on_request(&buffer, &bytes);
    auto& kernel = *new (buffer) cupti::KernelRecord{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
    kernel.start = kernel.end = static_cast<uint64_t>(wall_ns());
    kernel.correlationId = correlation;
    kernel.name = "blur";
    activities_.on_complete(buffer, sizeof(kernel));
  }

  cupti::Functions cupti_ = made_up_cupti();
  LaunchTable& launches_ = *map_zeroed<LaunchTable>(false);
  Activities& activities_ = *map_zeroed<Activities>(false);
  ApiCalls& calls_ = *map_zeroed<ApiCalls>(false);
  std::atomic<uint32_t> next_ = 1;
  std::atomic<nvtxRangeId_t> relay_ = 0;
};

TEST(Agent, CountsEverythingWhileThreadsComeAndGoAndNamesAreRecycled) {
  constexpr uint64_t kRounds = 4, kThreads = 12, kFrames = 250;
  setenv(ring::kSocketVariable, "/dev/null/no-daemon", 1);
  setenv(ring::kRingBytesVariable, "8192", 1);
  ASSERT_EQ(InitializeInjectionNvtx2(Nvtx::export_table), 1);
  // A child that is forked during that call spins for ever, so the call must do next to nothing.
  ASSERT_EQ(current_session(), nullptr);
  Session& session = *open_session();
  ring::SegmentReader reader{Fd(dup(session.offer.segment_fd))};
  EXPECT_LT(reader.allocated_bytes(), 400'000U);  // Each page takes the first call microseconds.
  Program program(session);

  std::map<NameKind, uint64_t> counts;
  const auto count = [&](ring::NameRef name, uint64_t calls) {
    counts[reader.name(name).value_or(Name{NameKind::kRange}).kind] += calls;
  };
  const auto visit = [&]<typename First>(const First& first, auto&&...) {
    if constexpr (std::is_same_v<First, ring::Head>) count(first.name(), 1);
    if constexpr (std::is_same_v<First, ring::RangeRecord>) count(first.head.name(), 1);
  };
  const auto collect = [&] {
    for (uint32_t ring = 0; ring < ring::kRings; ++ring) EXPECT_EQ(reader.drain(ring, visit), 0U);
    reader.take_shed(true, [&](ring::NameRef name, const auto& shed) { count(name, shed.calls); });
  };
  for (uint64_t round = 0; round < kRounds; ++round) {
    std::vector<std::jthread> threads;
    for (uint64_t i = 0; i < kThreads; ++i) {
      threads.emplace_back([&] {
        for (uint64_t frame = 0; frame < kFrames; ++frame) program.frame();
      });
    }
    for (int i = 0; i < 5; ++i) collect();
    threads.clear();
    collect();
    reader.control().epoch += ring::kColdEpochs;
  }
  program.end_relay(0);
  collect();

  constexpr uint64_t kAll = kRounds * kThreads * kFrames;
  EXPECT_EQ(counts, (std::map<NameKind, uint64_t>{{NameKind::kKernel, kAll * 6 / 5},
                                                  {NameKind::kApi, kAll * 6 / 5},
                                                  {NameKind::kRange, 2 * kAll}}));
  EXPECT_EQ(reader.control().dropped, 0U);
}

}  // namespace
}  // namespace jetprof::agent
