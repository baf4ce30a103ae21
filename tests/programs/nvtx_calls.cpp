// Every form of NVTX call, the careless ones too. Prints what the pushes and pops return.

#include <nvtx3/nvToolsExt.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string>
#include <thread>

namespace {

nvtxEventAttributes_t event(int32_t type, nvtxMessageValue_t message) {
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  attributes.messageType = type;
  attributes.message = message;
  return attributes;
}

void every_form() {
  const auto ascii = event(NVTX_MESSAGE_TYPE_ASCII, {.ascii = "ascii"});
  const auto wide = event(NVTX_MESSAGE_TYPE_UNICODE, {.unicode = L"größe \U0001F4F7"});
  nvtxRangePushA("ascii");
  nvtxRangePushEx(&ascii);
  nvtxRangePushW(L"größe \U0001F4F7");
  nvtxRangePushEx(&wide);
  for (int i = 0; i < 4; ++i) nvtxRangePop();
  nvtxRangeEnd(nvtxRangeStartA("ascii"));
  nvtxRangeEnd(nvtxRangeStartEx(&ascii));
  nvtxRangeEnd(nvtxRangeStartW(L"ascii"));
  nvtxMarkA("ascii");
  nvtxMarkW(L"ascii");
  nvtxMarkEx(&ascii);

  nvtxDomainHandle_t domain = nvtxDomainCreateA("camera");
  for (nvtxStringHandle_t handle : {nvtxDomainRegisterStringA(domain, "registered"),
                                    nvtxDomainRegisterStringW(domain, L"registered")}) {
    const auto registered = event(NVTX_MESSAGE_TYPE_REGISTERED, {.registered = handle});
    nvtxDomainRangePushEx(domain, &registered);
    nvtxDomainRangePop(domain);
    nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &registered));
  }
  nvtxDomainDestroy(domain);
  domain = nvtxDomainCreateW(L"camera");

  // Each domain has a stack of its own.
  std::printf("%d", nvtxDomainRangePushEx(domain, &ascii));
  std::printf(" %d", nvtxRangePushA("crossed"));
  std::printf(" %d", nvtxRangePushA("crossed"));
  std::printf(" %d", nvtxDomainRangePop(domain));
  std::printf(" %d", nvtxRangePop());
  std::printf(" %d", nvtxRangePop());

  const nvtxRangeId_t id = nvtxRangeStartA("handed over");
  std::thread([id] { nvtxRangeEnd(id); }).join();
  nvtxRangeEnd(id);
}

void careless_calls() {
  std::printf(" %d", nvtxRangePop());
  nvtxRangeEnd(0);
  nvtxRangeEnd(123456789);
  const auto no_text = event(NVTX_MESSAGE_TYPE_ASCII, {.ascii = nullptr});
  const auto no_handle = event(NVTX_MESSAGE_TYPE_REGISTERED, {.registered = nullptr});
  nvtxRangePushA(nullptr);
  nvtxRangePushW(nullptr);
  nvtxRangePushEx(nullptr);
  nvtxRangePushEx(&no_text);
  nvtxDomainRangePushEx(nvtxDomainCreateA(nullptr), &no_handle);
  for (int i = 0; i < 5; ++i) nvtxRangePop();

  char reused[8];
  for (const char* name : {"first", "second"}) {
    std::strcpy(reused, name);
    nvtxRangePushA(reused);
    nvtxRangePop();
  }
  nvtxRangePushA(std::string(100'000, 'x').c_str());
  nvtxRangePop();
  for (int i = 0; i < 200; ++i) nvtxRangePushA("deep");
  for (int i = 0; i < 199; ++i) nvtxRangePop();
  std::printf(" %d", nvtxRangePop());
  nvtxRangePushA("never closed");
}

}  // namespace

int main() {
  nvtxInitialize(nullptr);
  errno = EDOM;
  nvtxMarkA("errno");
  if (errno != EDOM) return 1;
  every_form();
  careless_calls();
}
