// The least that any profiler can charge for a range: an NVTX hook that only reads the clock.

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <initializer_list>

#include "ring/ticks.h"

namespace {

int read_clock() {
  return static_cast<int>(jetprof::ring::read_ticks(jetprof::ring::kCpuCounter) >> 63);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    NvtxGetExportTableFunc_t get_table) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size);
  for (const int id : {NVTX_CBID_CORE_RangePushA, NVTX_CBID_CORE_RangePop}) {
    *table[id] = reinterpret_cast<NvtxFunctionPointer>(read_clock);
  }
  return 1;
}
