// What runs in the doctor's child processes: all that touches the driver or libcupti.

#include <cuda.h>
#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <sstream>

#include "apps/doctor/child.h"
#include "apps/doctor/test_kernels.h"
#include "cupti/counter_reader.h"
#include "cupti/find.h"
#include "cupti/functions.h"
#include "model/error.h"
#include "os/clock.h"
#include "os/file.h"
#include "text/words.h"

namespace jetprof::doctor {
namespace {

// Only functions whose names and arguments are the same from CUDA 9 to 13 are called.
class Driver {
 public:
  Driver() : library_(dlopen("libcuda.so.1", RTLD_NOW)) {
    if (library_ == nullptr) throw Error(dlerror());
    call<decltype(cuInit)>("cuInit", 0U);
    call<decltype(cuDeviceGet)>("cuDeviceGet", &device_, 0);
    std::array<char, 256> name{};
    call<decltype(cuDeviceGetName)>("cuDeviceGetName", name.data(), 255, device_);
    int version = 0;
    call<decltype(cuDriverGetVersion)>("cuDriverGetVersion", &version);
    answer("gpu", name.data());
    answer("driver", fmt::format("{}.{}", version / 1000, version % 1000 / 10));
  }

  template <typename Function>
  Function* find(const char* name) const {
    void* function = dlsym(library_, name);
    if (function == nullptr) throw Error(fmt::format("the driver has no {}", name));
    return reinterpret_cast<Function*>(function);
  }

  void check(const char* name, CUresult result) const {
    if (result == CUDA_SUCCESS) return;
    const char* words = nullptr;
    find<decltype(cuGetErrorName)>("cuGetErrorName")(result, &words);
    throw Error(fmt::format("{} gave {} ({})", name, words != nullptr ? words : "an error",
                            static_cast<int>(result)));
  }

  template <typename Function, typename... Values>
  void call(const char* name, Values... values) const {
    check(name, find<Function>(name)(values...));
  }
  void call(const char* name) const { call<CUresult()>(name); }

  CUdevice device() const { return device_; }

 private:
  void* library_;
  CUdevice device_ = 0;
};

class Launcher {
 public:
  explicit Launcher(const Driver& driver)
      : driver_(driver), launch_(driver.find<decltype(cuLaunchKernel)>("cuLaunchKernel")) {
    CUcontext context = nullptr;
    driver.call<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain", &context,
                                                    driver.device());
    driver.call<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent", context);
    driver.call<decltype(cuModuleLoadData)>("cuModuleLoadData", &module_, kTestPtx);
  }

  CUfunction function(const TestKernel& kernel) const {
    CUfunction found = nullptr;
    driver_.call<decltype(cuModuleGetFunction)>("cuModuleGetFunction", &found, module_,
                                                kernel.name);
    return found;
  }

  void launch(CUfunction function, uint64_t count) const {
    for (uint64_t i = 0; i < count; ++i) {
      driver_.check("cuLaunchKernel",
                    launch_(function, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr));
    }
  }

 private:
  const Driver& driver_;
  decltype(cuLaunchKernel)* launch_;
  CUmodule module_ = nullptr;
};

std::string median_per_launch(std::vector<int64_t> batches_ns) {
  std::ranges::sort(batches_ns);
  return fmt::format("{}", static_cast<double>(batches_ns[batches_ns.size() / 2]) / kBatchLaunches);
}

// From the page tables, since the counters in statm may lag by megabytes on a machine of many
// cores.
int64_t resident_bytes() {
  std::istringstream lines(read_file("/proc/self/smaps", size_t{64} << 20).value_or(""));
  int64_t kib = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("Rss:")) kib += std::atoll(&line[4]);
  }
  return kib * 1024;
}

void launch_kernels(bool with_region) {
  const Driver driver;
  const Launcher launcher(driver);
  CUfunction measured = launcher.function(kMeasured);
  // Nothing waits at either edge of the region, so kernels are still in flight across both.
  launcher.launch(launcher.function(kBefore), kBefore.launches);
  driver.call(with_region ? "cuProfilerStart" : "cuCtxSynchronize");
  std::vector<int64_t> launch_ns;
  std::vector<int64_t> finished_ns;
  for (uint64_t done = kBatchLaunches; done <= kMeasured.launches; done += kBatchLaunches) {
    const int64_t start_ns = monotonic_ns();
    launcher.launch(measured, kBatchLaunches);
    launch_ns.push_back(monotonic_ns() - start_ns);
    driver.call(with_region && done == kMeasured.launches ? "cuProfilerStop" : "cuCtxSynchronize");
    finished_ns.push_back(monotonic_ns() - start_ns);
  }
  launcher.launch(launcher.function(kAfter), kAfter.launches);
  driver.call("cuCtxSynchronize");
  CUfunction timed = launcher.function(kTimed);
  // In pairs, so that half start on an idle stream and half behind other work.
  for (uint64_t done = 0; !with_region && done < kTimed.launches; done += 2) {
    launcher.launch(timed, 2);
    driver.call("cuCtxSynchronize");
  }
  answer("launch_ns", median_per_launch(launch_ns));
  answer("finished_ns", median_per_launch(finished_ns));
  answer("resident_bytes", std::to_string(resident_bytes()));
}

void try_tracing(const cupti::Functions& functions) {
  if (const char* node = cupti::forbidden_profiling_node()) {
    return answer("needs_root", fmt::format("this user may not open {}", node));
  }
  CUpti_SubscriberHandle subscriber = nullptr;
  const CUpti_CallbackFunc ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {
  };
  CUptiResult result = functions.subscribe(&subscriber, ignore, nullptr);
  if (result == CUPTI_SUCCESS) result = functions.enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  if (result == CUPTI_SUCCESS) return answer("tracing", "yes");
  const char* words = nullptr;
  functions.get_result_string(result, &words);
  answer(cupti::status_for(result) == GpuStatus::kNeedsRoot ? "needs_root" : "refused",
         fmt::format("{} ({})", words != nullptr ? words : "an error", static_cast<int>(result)));
}

// "step" tells the parent where a crash happened.
void probe(const std::string& wanted_cupti) {
  answer("step", "driver");
  bool has_driver = true;
  try {
    const Driver driver;
  } catch (const Error& error) {
    answer("driver_error", error.what());
    has_driver = false;
  }
  answer("step", "libcupti");
  const cupti::OpenedLibrary library = cupti::open_library(wanted_cupti.c_str());
  if (library.handle == nullptr) return answer("cupti_error", library.detail.data());
  cupti::Functions functions{};
  if (const char* missing = cupti::load_functions(library.handle, functions)) {
    return answer("cupti_error", fmt::format("{} has no {}", library.detail.data(), missing));
  }
  uint32_t version = 0;
  functions.get_version(&version);
  answer("cupti", fmt::format("{} (API version {})", library.detail.data(), version));
  if (const char* crashes = cupti::known_crashes(version)) answer("cupti_crashes", crashes);
  answer("step", "tracing");
  if (has_driver) try_tracing(functions);
}

// With no driver or no libcupti it says nothing: the program may bring its own.
void plan_counters(const std::string& wanted_cupti, CounterSet asked) {
  if (const char* node = cupti::forbidden_profiling_node()) return answer("needs_root", node);
  try {
    const Driver driver;
  } catch (const Error&) {
    return;
  }
  const cupti::OpenedLibrary library = cupti::open_library(wanted_cupti.c_str());
  if (library.handle == nullptr) return;
  cupti::CounterReader reader;
  if (reader.load(library.handle) && reader.plan(0, nullptr, asked)) {
    return answer("offered", std::to_string(reader.offered()));
  }
  answer(reader.lacks_permission() ? "needs_root" : "refused", reader.problem());
}

}  // namespace

int probe_in_child(const std::string& wanted_cupti) {
  probe(wanted_cupti);
  _exit(0);  // CUPTI was left half set up, so its exit handlers are not run.
}

int plan_counters_in_child(const std::string& wanted_cupti, const std::string& counters) {
  plan_counters(wanted_cupti, whole_number(counters).value_or(0) & kEveryCounter);
  _exit(0);
}

int launch_in_child(bool with_region) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    launch_kernels(with_region);
    return 0;
  } catch (const Error& error) {
    answer("error", error.what());
    return 1;
  }
}

}  // namespace jetprof::doctor
