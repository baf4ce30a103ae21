// The exported functions of the stand-in libcupti.

#include <unistd.h>

#include <cstring>

#include "rig/cupti/stand_in.h"

namespace jetprof::rig {
namespace {

const pid_t loading_process = getpid();

// $RIG_FAIL is "FUNCTION:CODE", or "FUNCTION:CODE:ARGUMENT" to fail for one kind or attribute.
CUptiResult staged_failure(const std::string& function, const std::string& arguments) {
  const char* staged = std::getenv("RIG_FAIL");
  if (staged == nullptr || !std::string_view(staged).starts_with(function + ":")) {
    return CUPTI_SUCCESS;
  }
  char* rest = nullptr;
  const auto code = std::strtol(staged + function.size() + 1, &rest, 10);
  const bool applies = *rest != ':' || arguments.substr(0, arguments.find(' ')) == rest + 1;
  return applies ? static_cast<CUptiResult>(code) : CUPTI_SUCCESS;
}

// The real library waits in a forked child for a worker thread that was not copied.
void hang_if_forked(const std::string& function) {
  if (getpid() == loading_process) return;
  log("hanging after fork in " + function);
  for (;;) pause();
}

// The frame of every function that needs a driver.
template <typename Body>
CUptiResult with_driver(const std::string& function, const std::string& arguments, Body body) {
  hang_if_forked(function);
  log(arguments.empty() ? function : function + " " + arguments);
  StandIn* cupti = StandIn::get();
  if (cupti == nullptr) {
    return RealCupti::get().version < kCupti13 ? CUPTI_ERROR_NOT_INITIALIZED : CUPTI_ERROR_UNKNOWN;
  }
  if (const CUptiResult failure = staged_failure(function, arguments); failure != CUPTI_SUCCESS) {
    return failure;
  }
  if constexpr (std::is_void_v<decltype(body(*cupti))>) {
    body(*cupti);
    return CUPTI_SUCCESS;
  } else {
    return body(*cupti);
  }
}

std::string words(uint64_t first, uint64_t second) {
  return std::to_string(first) + " " + std::to_string(second);
}

// The size of an attribute's value; 0 if this release does not have it.
size_t attribute_bytes(CUpti_ActivityAttribute attribute) {
  const uint32_t version = RealCupti::get().version;
  switch (attribute) {
    case CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER:
    case CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED:
      return version >= kCupti11_4 ? 1 : 0;
    case CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER:
      return version >= kCupti12_3 ? 1 : 0;
    default:
      return version >= kCupti11_4 || attribute < 5 ? sizeof(size_t) : 0;
  }
}

}  // namespace
}  // namespace jetprof::rig

using namespace jetprof::rig;

CUptiResult cuptiGetVersion(uint32_t* version) {
  *version = RealCupti::get().version;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  return RealCupti::get().result_string(result, text);
}

CUptiResult cuptiGetTimestamp(uint64_t* time_ns) { return RealCupti::get().timestamp(time_ns); }

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  return RealCupti::get().callback_name(domain, id, name);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t size, CUpti_Activity** record) {
  return RealCupti::get().next_record(buffer, size, record);
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) {
  *id = reinterpret_cast<uintptr_t>(node);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphId(CUgraph graph, uint32_t* id) {
  *id = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(graph));
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphExecId(CUgraphExec graph, uint32_t* id) {
  return cuptiGetGraphId(reinterpret_cast<CUgraph>(graph), id);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                           void* user_data) {
  return with_driver(__func__, "", [&](StandIn& cupti) {
    const CUptiResult result = cupti.subscribe(callback, user_data);
    if (result == CUPTI_SUCCESS) *handle = reinterpret_cast<CUpti_SubscriberHandle>(&cupti);
    return result;
  });
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*handle*/) {
  return with_driver(__func__, "", [](StandIn& cupti) { cupti.unsubscribe(); });
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle /*handle*/,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return with_driver(__func__, words(domain, id) + " " + std::to_string(on),
                     [&](StandIn& cupti) { return cupti.enable_callback(on != 0, domain, id); });
}

CUptiResult cuptiGetCallbackState(uint32_t* on, CUpti_SubscriberHandle /*handle*/,
                                  CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return with_driver(__func__, words(domain, id),
                     [&](StandIn& cupti) { return cupti.callback_state(domain, id, *on); });
}

CUptiResult cuptiEnableDomain(uint32_t on, CUpti_SubscriberHandle /*handle*/,
                              CUpti_CallbackDomain domain) {
  return with_driver(__func__, words(domain, on), [&](StandIn& cupti) {
    return cupti.enable_callback(on != 0, domain, std::nullopt);
  });
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t* size,
                                      void* value) {
  uint64_t number = 0;
  std::memcpy(&number, value, std::min(*size, sizeof number));
  return with_driver(__func__, words(attribute, number), [&](StandIn& cupti) {
    const size_t needed = attribute_bytes(attribute);
    if (needed == 0) return CUPTI_ERROR_INVALID_PARAMETER;
    if (*size < needed) return CUPTI_ERROR_PARAMETER_SIZE_NOT_SUFFICIENT;
    if (attribute == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER) {
      cupti.buffers().set_per_thread(number != 0);
    } else if (attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER) {
      cupti.buffers().set_clearing(number == 0);
    } else if (attribute == CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED) {
      cupti.pin_device_buffers(number != 0);
    }
    return CUPTI_SUCCESS;
  });
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  return with_driver(__func__, "",
                     [&](StandIn& cupti) { cupti.buffers().set_callbacks(request, complete); });
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  return with_driver(__func__, std::to_string(kind),
                     [&](StandIn& cupti) { return cupti.enable_kind(true, kind); });
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  return with_driver(__func__, std::to_string(kind),
                     [&](StandIn& cupti) { return cupti.enable_kind(false, kind); });
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/,
                                              size_t* dropped) {
  return with_driver(__func__, "",
                     [&](StandIn& cupti) { *dropped = cupti.buffers().take_dropped(); });
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  return with_driver(__func__, std::to_string(flags), [&](StandIn& cupti) {
    if (RealCupti::get().version == kCupti10) cupti.buffers().synchronise();
    cupti.buffers().flush((flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0);
  });
}

CUptiResult cuptiFinalize() {
  return with_driver(__func__, "", [](StandIn& cupti) { cupti.finalize(); });
}
