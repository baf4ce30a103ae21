// The real functions for modules, launches and memory, and the runtime's that take no arguments.
// No PTX is run and no byte is moved: a kernel lasts as many nanoseconds as its first argument
// says, or with none 5 µs. One called "fault" fails the context.

#pragma GCC visibility push(default)
#include <cuda.h>
#include <cudaProfiler.h>
#pragma GCC visibility pop

#include <sys/stat.h>

#include <array>
#include <bit>
#include <cstdio>
#include <list>
#include <mutex>
#include <string>
#include <utility>

#include "rig/cuda/driver.h"
#include "rig/cuda/streams.h"

struct CUfunc_st {
  std::string name;
};
struct CUmod_st {
  std::string ptx;
  std::vector<CUfunction> functions;
};

namespace {

using namespace jetprof::rig;

constexpr uint32_t kRegisters = 16;
// No address of a program is this high.
constexpr CUdeviceptr kDeviceMemory = CUdeviceptr{1} << 60;
std::atomic<CUdeviceptr> next_address = kDeviceMemory, first_live_address = kDeviceMemory;
CUcontext primary_context = nullptr;

// The driver owns a module until it is unloaded, which a program need never ask for.
struct Modules {
  std::mutex mutex;
  std::list<CUmod_st> loaded;
  std::list<CUfunc_st> functions;
  std::list<CUfunction> unloaded;  // A real driver gives their addresses out again.
  std::list<std::vector<char>> pinned;
};
Modules& modules = *new Modules;

// The first program to load PTX pays for the driver's compiler; later ones find it in the cache.
void compile_unless_cached() {
  const char* cache = std::getenv("CUDA_CACHE_PATH");
  if (cache == nullptr || mkdir((std::string(cache) + "/compiled").c_str(), 0700) != 0) return;
  static const std::vector<char> compiler(size_t{28} << 20, 1);
}

CUresult plain_call(const char* name) {
  Driver::get().call(name);
  return CUDA_SUCCESS;
}

CUdeviceptr reserve(size_t bytes) { return next_address.fetch_add(bytes); }

CUresult memory_call(const char* name, auto... arguments) {
  const std::array words = {std::bit_cast<uint64_t>(arguments)...};
  Driver::get().begin_call(name, {}, true, words.data());
  Driver::get().end_call();
  return CUDA_SUCCESS;
}

CUresult give_context(const char* name, CUcontext* context) {
  Driver::get().create_context();
  if (primary_context == nullptr) primary_context = new_context();
  cuCtxSetCurrent(*context = primary_context);
  return plain_call(name);
}

CUresult synchronise(const char* name, std::optional<uint32_t> stream = std::nullopt) {
  Driver::get().synchronise(name, stream);
  return sticky_error();
}

CUresult end_primary_context(const char* name) {
  const CUresult result = synchronise(name);
  if (Tools* tools = Driver::get().tools()) tools->context_ending();
  first_live_address = next_address.load();
  if (primary_context != nullptr) end_context(std::exchange(primary_context, nullptr));
  return result;
}

CUresult launch(const CUlaunchConfig& config, CUfunction function, void** arguments,
                bool dependent) {
  constexpr int64_t kUsualNs = 5 * jetprof::kMicrosecondNs;
  const RigWork work = {
      .kind = kRigKernel,
      .name = function->name.c_str(),
      .duration_ns = arguments != nullptr ? *static_cast<int64_t*>(*arguments) : kUsualNs,
      .grid = {config.gridDimX, config.gridDimY, config.gridDimZ},
      .block = {config.blockDimX, config.blockDimY, config.blockDimZ},
      .registers_per_thread = kRegisters,
      .dynamic_shared_bytes = config.sharedMemBytes};
  const CUresult result = queue("cuLaunchKernel", config.hStream, {work}, dependent);
  if (function->name == "fault") sticky_error() = CUDA_ERROR_ILLEGAL_ADDRESS;
  return result;
}

// A gigabyte a second.
CUresult move_bytes(const char* call, RigWorkKind kind, size_t bytes, CUstream stream) {
  return queue(call, stream,
               {{.kind = kind, .duration_ns = static_cast<int64_t>(bytes), .bytes = bytes}});
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

CUresult cuInit(unsigned /*flags*/) {
  Driver::get().initialise();
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_SUCCESS           ? "CUDA_SUCCESS"
          : error == CUDA_ERROR_NOT_FOUND ? "CUDA_ERROR_NOT_FOUND"
                                          : "CUDA_ERROR_UNKNOWN";
  return CUDA_SUCCESS;
}
CUresult cuGetErrorString(CUresult error, const char** text) { return cuGetErrorName(error, text); }

// The door of NVIDIA's own libcupti, which must find no driver behind it.
CUresult cuGetExportTable(const void** table, const CUuuid* /*id*/) {
  *table = nullptr;
  return CUDA_ERROR_NOT_FOUND;
}

CUresult cuDeviceGetCount(int* count) {
  *count = 1;
  return plain_call("cuDeviceGetCount");
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal == 0 ? plain_call("cuDeviceGet") : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  std::snprintf(name, static_cast<size_t>(size), "%s", jetprof::rig::kGpuName);
  return plain_call("cuDeviceGetName");
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  return give_context("cuDevicePrimaryCtxRetain", context);
}
CUresult cuCtxCreate_v2(CUcontext* context, unsigned /*flags*/, CUdevice /*device*/) {
  return give_context("cuCtxCreate", context);
}
CUresult cuCtxDestroy(CUcontext /*context*/) { return end_primary_context("cuCtxDestroy"); }
CUresult cuDevicePrimaryCtxReset(CUdevice /*device*/) {
  return end_primary_context("cuDevicePrimaryCtxReset");
}
CUresult cuCtxSynchronize() { return synchronise("cuCtxSynchronize"); }
CUresult cuStreamSynchronize(CUstream stream) {
  return synchronise("cuStreamSynchronize", id_of(stream));
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  compile_unless_cached();
  {
    const std::lock_guard lock(modules.mutex);
    *module = &modules.loaded.emplace_back(CUmod_st{static_cast<const char*>(image)});
  }
  return plain_call("cuModuleLoadData");
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  if (module->ptx.find(std::string(".entry ") + name) == std::string::npos) {
    return CUDA_ERROR_NOT_FOUND;
  }
  {
    const std::lock_guard lock(modules.mutex);
    if (modules.unloaded.empty()) modules.unloaded.push_back(&modules.functions.emplace_back());
    *function = module->functions.emplace_back(modules.unloaded.front());
    modules.unloaded.pop_front();
    (*function)->name = name;
  }
  return plain_call("cuModuleGetFunction");
}

CUresult cuModuleUnload(CUmodule module) {
  Driver::get().unload_modules();
  const std::lock_guard lock(modules.mutex);
  modules.unloaded.insert(modules.unloaded.end(), module->functions.begin(),
                          module->functions.end());
  modules.loaded.remove_if([&](const CUmod_st& loaded) { return &loaded == module; });
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** /*extra*/) {
  return launch({grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream}, function,
                arguments, false);
}

CUresult cuLaunchKernel_ptsz(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z,
                             unsigned shared_bytes, CUstream stream, void** arguments,
                             void** /*extra*/) {
  return launch(
      {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, own_stream_if_null(stream)},
      function, arguments, false);
}

CUresult cuStreamSynchronize_ptsz(CUstream stream) {
  return synchronise("cuStreamSynchronize", id_of(own_stream_if_null(stream)));
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** /*extra*/) {
  return launch(*config, function, arguments, config->numAttrs != 0);
}

// What a later driver might add.
CUresult cuLaunchLater() { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuFuncGetName(const char** name, CUfunction function) {
  *name = function->name.c_str();
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction /*function*/) {
  *value = attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ? kRegisters : 0;
  return CUDA_SUCCESS;
}

// An Orin's.
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  static const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 8},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 7},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 1536},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 16},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65536},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 167936}};
  if (!values.contains(attribute)) return CUDA_ERROR_INVALID_VALUE;
  *value = values.at(attribute);
  return CUDA_SUCCESS;
}

#undef cuDeviceGetUuid
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice /*device*/) {
  *uuid = {{'r', 'i', 'g'}};
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  *address = reserve(bytes);
  return memory_call("cuMemAlloc", address, bytes);
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned /*flags*/) {
  *address = reserve(bytes);
  return memory_call("cuMemAllocManaged", address, bytes);
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream /*stream*/) {
  *address = reserve(bytes);
  return memory_call("cuMemAllocAsync", address, bytes);
}

CUresult cuMemAllocPitch(CUdeviceptr* address, size_t* pitch, size_t width, size_t height,
                         unsigned /*element_bytes*/) {
  *pitch = (width + 511) / 512 * 512;
  *address = reserve(*pitch * height);
  return memory_call("cuMemAllocPitch", address, pitch, width, height);
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t /*offset*/,
                  CUmemGenericAllocationHandle /*handle*/, unsigned long long /*flags*/) {
  return memory_call("cuMemMap", address, bytes);
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  return memory_call("cuMemUnmap", address, bytes);
}

CUresult cuMemFree(CUdeviceptr address) { return memory_call("cuMemFree", address); }

CUresult cuMemAllocHost(void** address, size_t bytes) {
  {
    const std::lock_guard lock(modules.mutex);
    *address = modules.pinned.emplace_back(bytes).data();
  }
  return memory_call("cuMemAllocHost", address, bytes);
}

CUresult cuPointerGetAttributes(unsigned /*count*/, CUpointer_attribute* /*memory_type*/,
                                void** values, CUdeviceptr address) {
  const std::lock_guard lock(modules.mutex);
  unsigned& type = *static_cast<unsigned*>(*values);
  type = address >= first_live_address ? CU_MEMORYTYPE_DEVICE : 0;
  for (const std::vector<char>& pinned : modules.pinned) {
    if (address - reinterpret_cast<CUdeviceptr>(pinned.data()) < pinned.size())
      type = CU_MEMORYTYPE_HOST;
  }
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr /*to*/, CUdeviceptr /*from*/, size_t bytes, CUstream stream) {
  return move_bytes("cuMemcpyAsync", kRigMemcpy, bytes, stream);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr /*to*/, const void* /*from*/, size_t bytes,
                           CUstream stream) {
  return move_bytes("cuMemcpyHtoDAsync", kRigMemcpy, bytes, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr /*to*/, unsigned /*value*/, size_t count, CUstream stream) {
  return move_bytes("cuMemsetD32Async", kRigMemset, 4 * count, stream);
}

CUresult cuProfilerStart() { return plain_call("cuProfilerStart"); }
CUresult cuProfilerStop() { return plain_call("cuProfilerStop"); }

int cudaProfilerStart() { return plain_call("cudaProfilerStart"); }
int cudaProfilerStop() { return plain_call("cudaProfilerStop"); }
int cudaDeviceSynchronize() { return synchronise("cudaDeviceSynchronize"); }
int cudaDeviceReset() { return synchronise("cudaDeviceReset"); }

}  // extern "C"
#pragma GCC visibility pop
