// Hands out a hook for each of the driver's functions that the program looks up.

#include "driver/hook.h"

#include <algorithm>
#include <utility>

#include "agent/guest.h"
#include "agent/settings.h"
#include "driver/calls.h"
#include "driver/light.h"

namespace jetprof::driver {
namespace {

// Each makes its own strings: passed on to another macro, cuda.h would rename the call.
#define JETPROF_PLAIN_ROW(name, suffix, since, ...) \
  DriverCall{#name, #suffix, "", since, {__VA_ARGS__}},
#define JETPROF_SYNC_ROW(name, suffix, since, ...) \
  DriverCall{#name, #suffix, "_ptds", since, {__VA_ARGS__}},
#define JETPROF_ASYNC_ROW(name, suffix, since, ...) \
  DriverCall{#name, #suffix, "_ptsz", since, {__VA_ARGS__}},
constexpr std::array kCalls = {
    JETPROF_DRIVER_CALLS(JETPROF_PLAIN_ROW, JETPROF_SYNC_ROW, JETPROF_ASYNC_ROW)};

// A symbol and cuGetProcAddress may give two addresses for one call, and each for both streams.
constexpr size_t kHooks = 4 * kCalls.size();
constexpr int kPerThreadSinceVersion = 7000;

std::array<Hook, kHooks> hooks;
std::atomic<size_t> hook_count;

// It reads words that a caller with fewer arguments never passed.
template <size_t kIndex>
[[gnu::no_sanitize("address")]] CUresult thunk(Word a, Word b, Word c, Word d, Word e, Word f,
                                               Word g, Word h, Word i, Word j, Word k) {
  return Light::on_call({hooks[kIndex], {a, b, c, d, e, f, g, h, i, j, k}});
}

constexpr auto kThunks = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
  return std::array<Function, kHooks>{thunk<kIndex>...};
}
(std::make_index_sequence<kHooks>());

// With no lock, since the caller may hold the loader's. A race only uses one more hook.
void* hook_for(const DriverCall& call, bool per_thread, void* address) {
  const auto function = reinterpret_cast<Function>(address);
  const bool notes_name = call.meaning.action == kNameKernel || call.meaning.action == kAliasKernel;
  if (notes_name && cuda.function_name != nullptr) return address;
  if (std::ranges::count(kThunks, function) != 0) return address;
  size_t index = 0;
  const size_t count = std::min(hook_count.load(), kHooks);
  while (index < count && (hooks[index].function != function || hooks[index].call != &call)) {
    ++index;
  }
  if (index == count) {
    index = hook_count++;
    if (index >= kHooks) {
      Light::note_uncounted(call.name.data());
      return address;
    }
    hooks[index].call = &call;
    hooks[index].meaning = call.meaning;
    hooks[index].memory = agent::memory_call_named(call.name);
    hooks[index].null_stream = per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    hooks[index].function = function;
  }
  return reinterpret_cast<void*>(kThunks[index]);
}

bool consume(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

// Null if the table lacks it.
const DriverCall* call_of(std::string_view symbol, bool& per_thread) {
  for (const DriverCall& call : kCalls) {
    std::string_view rest = symbol;
    if (!consume(rest, call.name) || !consume(rest, call.suffix)) continue;
    per_thread = !rest.empty();
    if (rest.empty() || rest == call.per_thread_suffix) return &call;
  }
  return nullptr;
}

}  // namespace

// A later version may give a name other arguments. So an address is wrapped only if the driver
// gives the same one for a version that the table describes.
CUresult get_proc_address(const Invocation& asked) {
  const CUresult result = asked.forward();
  void** answer = asked.pointer<void**>(1);
  if (result != CUDA_SUCCESS || answer == nullptr || *answer == nullptr) return result;
  const std::string_view name = asked.pointer<const char*>(0);
  for (const DriverCall& call : kCalls) {
    if (call.name != name) continue;
    for (const bool per_thread : {false, true}) {
      void* known = nullptr;
      int status = 0;
      const int version = std::max(call.since_version, per_thread ? kPerThreadSinceVersion : 0);
      const Word flag = per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                   : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
      const Invocation again{asked.hook,
                             {asked.words[0], std::bit_cast<Word>(&known),
                              static_cast<Word>(version), flag, std::bit_cast<Word>(&status)}};
      if (again.forward() != CUDA_SUCCESS || known != *answer) continue;
      *answer = hook_for(call, per_thread, known);
      return result;
    }
  }
  return result;
}

bool is_known_symbol(std::string_view symbol) {
  bool per_thread = false;
  return call_of(symbol, per_thread) != nullptr ||
         std::ranges::count(kCalls, symbol, &DriverCall::name) != 0;
}

}  // namespace jetprof::driver

extern "C" [[gnu::visibility("default")]] void* jetprof_wrap_driver_call(const char* symbol,
                                                                         void* function) {
  using namespace jetprof;
  const bool is_asked =
      agent::driver_is_wrapped ||
      (agent::is_asked_to_profile() && agent::read_settings().level == CollectLevel::kLight);
  bool per_thread = false;
  const driver::DriverCall* call = is_asked ? driver::call_of(symbol, per_thread) : nullptr;
  if (call == nullptr || !driver::load_functions()) return function;
  agent::driver_is_wrapped = true;
  return driver::hook_for(*call, per_thread, function);
}
