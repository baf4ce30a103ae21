#pragma once

// The driver's calls that the light level wraps. Any other reaches the driver untouched.
//
// Each row has a call's name, the suffix of its symbol, the CUDA version since which the name has
// meant that symbol, and a Meaning. SYNC and ASYNC rows also have a symbol for per-thread default
// streams, which ends in _ptds and _ptsz.

// clang-format off
#define JETPROF_DRIVER_CALLS(PLAIN, SYNC, ASYNC)                                      \
  PLAIN(cuInit, , 2000, kInit)                                                        \
  PLAIN(cuGetProcAddress, , 11030, kGetProcAddress)                                   \
  PLAIN(cuGetProcAddress, _v2, 12000, kGetProcAddress)                                \
  PLAIN(cuModuleGetFunction, , 2000, kNameKernel)                                     \
  PLAIN(cuLibraryGetKernel, , 12000, kNameKernel)                                     \
  PLAIN(cuKernelGetFunction, , 12000, kAliasKernel)                                   \
  PLAIN(cuModuleUnload, , 2000, kUnload)                                              \
  PLAIN(cuLibraryUnload, , 12000, kUnload)                                            \
  PLAIN(cuCtxDestroy, , 2000, kEndContext)                                            \
  PLAIN(cuCtxDestroy, _v2, 4000, kEndContext)                                         \
  PLAIN(cuCtxDetach, , 2000, kEndContext)                                             \
  PLAIN(cuGreenCtxDestroy, , 12040, kEndContext)                                      \
  PLAIN(cuDevicePrimaryCtxRelease, , 7000, kEndContext)                               \
  PLAIN(cuDevicePrimaryCtxRelease, _v2, 11000, kEndContext)                           \
  PLAIN(cuDevicePrimaryCtxReset, , 7000, kEndContext)                                 \
  PLAIN(cuDevicePrimaryCtxReset, _v2, 11000, kEndContext)                             \
  PLAIN(cuStreamDestroy, , 2000, kEndStream)                                          \
  PLAIN(cuStreamDestroy, _v2, 4000, kEndStream)                                       \
  ASYNC(cuStreamBeginCapture, , 10000, kBeginCapture)                                 \
  ASYNC(cuStreamBeginCapture, _v2, 10010, kBeginCapture)                              \
  ASYNC(cuStreamBeginCaptureToGraph, , 12030, kBeginCapture)                          \
  ASYNC(cuStreamEndCapture, , 10000, kEndCapture)                                     \
  PLAIN(cuProfilerStart, , 4000, kOpenRegion)                                         \
  PLAIN(cuProfilerStop, , 4000, kCloseRegion)                                         \
  PLAIN(cuMemAlloc, _v2, 3020, kMemory)                                               \
  PLAIN(cuMemAllocPitch, _v2, 3020, kMemory)                                          \
  PLAIN(cuMemAllocHost, _v2, 3020, kMemory)                                           \
  PLAIN(cuMemHostAlloc, , 2020, kMemory)                                              \
  PLAIN(cuMemAllocManaged, , 6000, kMemory)                                           \
  ASYNC(cuMemAllocAsync, , 11020, kMemory)                                            \
  ASYNC(cuMemAllocFromPoolAsync, , 11020, kMemory)                                    \
  PLAIN(cuMemFree, _v2, 3020, kMemory)                                                \
  PLAIN(cuMemFreeHost, , 2000, kMemory)                                               \
  ASYNC(cuMemFreeAsync, , 11020, kMemory)                                             \
  PLAIN(cuMemMap, , 10020, kMemory)                                                   \
  PLAIN(cuMemUnmap, , 10020, kMemory)                                                 \
  ASYNC(cuLaunchHostFunc, , 10000, kOnlyTimed)                                        \
  ASYNC(cuMemcpy3DBatchAsync, , 12080, kUncounted)                                    \
  ASYNC(cuMemcpy3DBatchAsync, _v2, 13000, kUncounted)                                 \
  PLAIN(cuEventSynchronize, , 2000, kWaitForEvent)                                    \
  ASYNC(cuStreamSynchronize, , 2000, kWaitForStream, 0)                               \
  PLAIN(cuCtxSynchronize, , 2000, kWaitForContext)                                    \
  PLAIN(cuCtxSynchronize, _v2, 13000, kWaitForGivenContext)                           \
  ASYNC(cuLaunchKernel, , 4000, kLaunch, 8)                                           \
  ASYNC(cuLaunchCooperativeKernel, , 9000, kLaunchCooperative, 8)                     \
  ASYNC(cuLaunchKernelEx, , 11060, kLaunchWithConfig)                                 \
  PLAIN(cuLaunchCooperativeKernelMultiDevice, , 9000, kLaunchList)                    \
  PLAIN(cuLaunch, , 2000, kLaunchWithoutShape)                                        \
  PLAIN(cuLaunchGrid, , 2000, kLaunchWithoutShape)                                    \
  PLAIN(cuLaunchGridAsync, , 2000, kLaunchWithoutShape, 3)                            \
  ASYNC(cuGraphLaunch, , 10000, kLaunchGraph, 1)                                      \
  SYNC(cuMemcpy, , 4000, kCopy, kNone, 2, kByAddress)                                 \
  ASYNC(cuMemcpyAsync, , 4000, kCopy, 3, 2, kByAddress)                               \
  SYNC(cuMemcpyHtoD, _v2, 3020, kCopy, kNone, 2, kHtoD)                               \
  ASYNC(cuMemcpyHtoDAsync, _v2, 3020, kCopy, 3, 2, kHtoD)                             \
  SYNC(cuMemcpyDtoH, _v2, 3020, kCopy, kNone, 2, kDtoH)                               \
  ASYNC(cuMemcpyDtoHAsync, _v2, 3020, kCopy, 3, 2, kDtoH)                             \
  SYNC(cuMemcpyDtoD, _v2, 3020, kCopy, kNone, 2, kDtoD)                               \
  ASYNC(cuMemcpyDtoDAsync, _v2, 3020, kCopy, 3, 2, kDtoD)                             \
  SYNC(cuMemcpyHtoA, _v2, 3020, kCopy, kNone, 3, kHtoA)                               \
  ASYNC(cuMemcpyHtoAAsync, _v2, 3020, kCopy, 4, 3, kHtoA)                             \
  SYNC(cuMemcpyAtoH, _v2, 3020, kCopy, kNone, 3, kAtoH)                               \
  ASYNC(cuMemcpyAtoHAsync, _v2, 3020, kCopy, 4, 3, kAtoH)                             \
  SYNC(cuMemcpyDtoA, _v2, 3020, kCopy, kNone, 3, kDtoA)                               \
  SYNC(cuMemcpyAtoD, _v2, 3020, kCopy, kNone, 3, kAtoD)                               \
  SYNC(cuMemcpyAtoA, _v2, 3020, kCopy, kNone, 4, kAtoA)                               \
  SYNC(cuMemcpyPeer, , 4000, kCopy, kNone, 4, kPtoP)                                  \
  ASYNC(cuMemcpyPeerAsync, , 4000, kCopy, 5, 4, kPtoP)                                \
  SYNC(cuMemcpy2D, _v2, 3020, kCopy2D)                                                \
  SYNC(cuMemcpy2DUnaligned, _v2, 3020, kCopy2D)                                       \
  ASYNC(cuMemcpy2DAsync, _v2, 3020, kCopy2D, 1)                                       \
  SYNC(cuMemcpy3D, _v2, 3020, kCopy3D)                                                \
  ASYNC(cuMemcpy3DAsync, _v2, 3020, kCopy3D, 1)                                       \
  SYNC(cuMemcpy3DPeer, , 4000, kCopy3D, kNone, 0, kPtoP)                              \
  ASYNC(cuMemcpy3DPeerAsync, , 4000, kCopy3D, 1, 0, kPtoP)                            \
  ASYNC(cuMemcpyBatchAsync, , 12080, kCopyList, 8)                                    \
  ASYNC(cuMemcpyBatchAsync, _v2, 13000, kCopyList, 7)                                 \
  SYNC(cuMemsetD8, _v2, 3020, kMemset, kNone, 1)                                      \
  SYNC(cuMemsetD16, _v2, 3020, kMemset, kNone, 2)                                     \
  SYNC(cuMemsetD32, _v2, 3020, kMemset, kNone, 4)                                     \
  ASYNC(cuMemsetD8Async, , 3020, kMemset, 3, 1)                                       \
  ASYNC(cuMemsetD16Async, , 3020, kMemset, 3, 2)                                      \
  ASYNC(cuMemsetD32Async, , 3020, kMemset, 3, 4)                                      \
  SYNC(cuMemsetD2D8, _v2, 3020, kMemset2D, kNone, 1)                                  \
  SYNC(cuMemsetD2D16, _v2, 3020, kMemset2D, kNone, 2)                                 \
  SYNC(cuMemsetD2D32, _v2, 3020, kMemset2D, kNone, 4)                                 \
  ASYNC(cuMemsetD2D8Async, , 3020, kMemset2D, 5, 1)                                   \
  ASYNC(cuMemsetD2D16Async, , 3020, kMemset2D, 5, 2)                                  \
  ASYNC(cuMemsetD2D32Async, , 3020, kMemset2D, 5, 4)
// clang-format on

// The agent exports this to the preloaded library. It returns what the program is to call in place
// of the driver's `function`, which may be that function.
#define JETPROF_WRAP_SYMBOL "jetprof_wrap_driver_call"
using WrapDriverCall = void* (*)(const char* symbol, void* function);
