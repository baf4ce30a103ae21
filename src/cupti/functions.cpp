#include "cupti/functions.h"

#include <dlfcn.h>

namespace jetprof::cupti {

const char* load_functions(void* library, Functions& functions) {
  const char* missing = nullptr;
  const auto load = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    if (function == nullptr && missing == nullptr) missing = name;
  };
  load(functions.get_version, "cuptiGetVersion");
  load(functions.get_result_string, "cuptiGetResultString");
  load(functions.get_callback_name, "cuptiGetCallbackName");
  load(functions.get_timestamp, "cuptiGetTimestamp");
  load(functions.subscribe, "cuptiSubscribe");
  load(functions.enable_callback, "cuptiEnableCallback");
  load(functions.get_callback_state, "cuptiGetCallbackState");
  load(functions.set_attribute, "cuptiActivitySetAttribute");
  load(functions.register_callbacks, "cuptiActivityRegisterCallbacks");
  load(functions.enable, "cuptiActivityEnable");
  load(functions.disable, "cuptiActivityDisable");
  load(functions.get_next_record, "cuptiActivityGetNextRecord");
  load(functions.get_dropped_count, "cuptiActivityGetNumDroppedRecords");
  load(functions.flush_all, "cuptiActivityFlushAll");
  const char* const missing_and_needed = missing;
  load(functions.get_node_id, "cuptiGetGraphNodeId");
  load(functions.get_graph_id, "cuptiGetGraphId");
  load(functions.get_graph_exec_id, "cuptiGetGraphExecId");
  dlerror();  // The program must not find our error.
  return missing_and_needed;
}

GpuStatus status_for(CUptiResult result) {
  switch (result) {
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
      return GpuStatus::kNeedsRoot;
    case CUPTI_ERROR_MAX_LIMIT_REACHED:  // What 10.x says for the next.
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
      return GpuStatus::kOtherProfiler;
    case CUPTI_ERROR_NOT_INITIALIZED:
    case CUPTI_ERROR_UNKNOWN:  // What 13.0 says for the last.
      return GpuStatus::kNoDriver;
    default:
      return GpuStatus::kFailed;
  }
}

}  // namespace jetprof::cupti
