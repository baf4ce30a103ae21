#pragma once

// The CUPTI functions that jetprof calls, looked up at run time so that one build serves every
// version.

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_result.h>
#include <cupti_version.h>

#include "cupti/releases.h"
#include "model/run.h"

namespace jetprof::cupti {

struct Functions {
  decltype(&cuptiGetVersion) get_version;
  decltype(&cuptiGetResultString) get_result_string;
  decltype(&cuptiGetCallbackName) get_callback_name;
  decltype(&cuptiGetTimestamp) get_timestamp;
  decltype(&cuptiSubscribe) subscribe;
  decltype(&cuptiEnableCallback) enable_callback;
  decltype(&cuptiGetCallbackState) get_callback_state;
  decltype(&cuptiActivitySetAttribute) set_attribute;
  decltype(&cuptiActivityRegisterCallbacks) register_callbacks;
  decltype(&cuptiActivityEnable) enable;
  decltype(&cuptiActivityDisable) disable;
  decltype(&cuptiActivityGetNextRecord) get_next_record;
  decltype(&cuptiActivityGetNumDroppedRecords) get_dropped_count;
  decltype(&cuptiActivityFlushAll) flush_all;

  // The above are in 10.0 and later. These may be null.
  decltype(&cuptiGetGraphNodeId) get_node_id;
  decltype(&cuptiGetGraphId) get_graph_id;
  decltype(&cuptiGetGraphExecId) get_graph_exec_id;
};

// Returns the name of a function that the library lacks, or null if it has them all.
const char* load_functions(void* library, Functions& functions);

// What a failed cuptiSubscribe or cuptiActivityEnable means for the user.
GpuStatus status_for(CUptiResult result);

}  // namespace jetprof::cupti
