// A careless client of the stand-in libcupti. It shows that the habits which the agent is tested
// against do bite. Each test has a process of its own, since CUPTI cannot be reset.

#include <cupti_activity.h>
#include <gtest/gtest.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <deque>
#include <thread>

#include "rig/cuda/rig_cuda.h"
#include "support/deps.h"
#include "support/files.h"

namespace jetprof::test {
namespace {

std::deque<std::array<uint64_t, 512>> buffers;
std::vector<CUpti_ActivityKernel4> kernels;

void lend(uint8_t** buffer, size_t* size, size_t* /*max_records*/) {
  *buffer = reinterpret_cast<uint8_t*>(buffers.emplace_back().data());
  *size = sizeof buffers.back();
}

void keep(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/,
          size_t used) {
  CUpti_Activity* record = nullptr;
  while (cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
    kernels.push_back(*reinterpret_cast<CUpti_ActivityKernel4*>(record));
  }
}

void trace(const std::string& version, CUpti_BuffersCallbackRequestFunc request = lend) {
  setenv("RIG_REAL_CUPTI", deps_path("cupti/" + version + "/libcupti.so").c_str(), 1);
  cuptiActivityRegisterCallbacks(request, keep);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

void die_soon() {
  const itimerval timer = {.it_value = {.tv_usec = 200'000}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

// Ends the process with its findings on stderr.
template <typename... Values>
[[noreturn]] void conclude(const char* format, Values... values) {
  std::fprintf(stderr, format, values...);
  _exit(0);
}

class StandIn : public testing::Test {
  void SetUp() override {
    for (const char* version : {"12.6", "13.0"}) {
      REQUIRE_FILE(deps_path(std::string("cupti/") + version + "/libcupti.so"));
    }
    testing::GTEST_FLAG(death_test_style) = "threadsafe";
  }
};

const testing::ExitedWithCode kConcluded(0);

TEST_F(StandIn, CrashesOnANullBufferBefore12_9) {
  const auto decline = [](const char* version) {
    trace(version, [](uint8_t** buffer, size_t*, size_t*) { *buffer = nullptr; });
    rig_launch_kernel("k", 1, 7);
    size_t dropped = 0;
    cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped);
    conclude("dropped %zu", dropped);
  };
  EXPECT_DEATH(decline("12.6"), "a NULL buffer");
  EXPECT_EXIT(decline("13.0"), kConcluded, "dropped 1");
}

TEST_F(StandIn, HoldsItsLockDuringARequest) {
  const auto call_back_in = [] {
    trace("12.6", [](uint8_t**, size_t* size, size_t*) {
      die_soon();
      cuptiActivityGetNumDroppedRecords(nullptr, 0, size);
    });
    rig_launch_kernel("k", 1, 7);
  };
  EXPECT_EXIT(call_back_in(), testing::KilledBySignal(SIGALRM), "");
}

TEST_F(StandIn, HangsInAForkedChild) {
  const auto flush_in_child = [] {
    trace("12.6");
    if (fork() == 0) {
      die_soon();
      _exit(cuptiActivityFlushAll(0));
    }
    int status = 0;
    wait(&status);
    conclude("by alarm %d", WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM);
  };
  EXPECT_EXIT(flush_in_child(), kConcluded, "by alarm 1");
}

TEST_F(StandIn, WithholdsUnfinishedWorkUnlessForced) {
  const auto flush_twice = [] {
    trace("12.6");
    rig_launch_kernel("k", 1'000'000'000'000, 7);
    cuptiActivityFlushAll(0);
    const size_t plain = kernels.size();
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    conclude("plain %zu, forced %zu, ended %d", plain, kernels.size(), kernels.at(0).end != 0);
  };
  EXPECT_EXIT(flush_twice(), kConcluded, "plain 0, forced 1, ended 0");
}

TEST_F(StandIn, KeepsABufferPerThreadFrom13) {
  const auto launch_on_two = [](const char* version) {
    trace(version);
    rig_launch_kernel("k", 1, 7);
    std::thread(rig_launch_kernel, "k", 1, 7).join();
    conclude("buffers %zu", buffers.size());
  };
  EXPECT_EXIT(launch_on_two("12.6"), kConcluded, "buffers 1");
  EXPECT_EXIT(launch_on_two("13.0"), kConcluded, "buffers 2");
}

TEST_F(StandIn, ReusesTheMemoryOfAnUnloadedName) {
  const auto keep_a_pointer = [] {
    trace("12.6");
    rig_launch_kernel("old", 1, 7);
    rig_unload_modules();
    rig_launch_kernel("new", 1, 7);
    conclude("the first is %s", kernels.at(0).name);
  };
  EXPECT_EXIT(keep_a_pointer(), kConcluded, "the first is new");
}

}  // namespace
}  // namespace jetprof::test
