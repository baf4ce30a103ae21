// The tables and JSON of nvprof, nsys, trtexec and PyTorch, plain or gzipped. What they give must
// be fit to store and to report.

#include "input/input.h"
#include "tests/fuzz/blocks.h"
#include "tests/fuzz/rendering.h"
#include "tests/support/record_log.h"

namespace jetprof::fuzz {

std::vector<std::string> seeds() {
  using namespace std::string_literals;
  return {
      // Gzipped, in a stored block.
      "\x1f\x8b\x08\x00\x00\x00\x00\x00\x04\x03\x01\x35\x00\xca\xff"
      R"([{"count":2},{"name":"a","timeMs":3,"averageMs":1.5}])"
      "\x22\x25\x53\x9a\x35\x00\x00\x00"s,
      R"(==7== Profiling application: ./app
==7== Profiling result:
Type Time(%) Time Calls Avg Min Max Name
GPU activities: 75.00% 3.0000ms 1200 2.5000us 900ns 1.2500ms void a::f<int=2, bool=1>(float*, int)
25.00% 1.0000ms 2 500.00us 400.00us 600.00us [CUDA memcpy HtoD]
API calls: 100.00% 1.50000s 3 500.00ms 2.0000us 1.40000s cudaMalloc
==7== NVTX result:
==7==     Domain "d"
Range: 100.00% 5ns 1 5ns 5ns 5ns step
GPU activities: 100.00% 2ns 1 2ns 2ns 2ns <unnamed>::g<(int)3>(T1)
)",
      R"x("Type","Time(%)","Time","Calls","Avg","Min","Max","Name"
,%,ms,,us,us,ms,
"GPU activities",100.000000,3.000000,1200,2.500000,0.900000,1.250000,"f(""a"", int)"
==7== Unified Memory profiling result:
)x",
      "Time(%);Time;Calls;Avg;Min;Max;Name\n%;ms;;us;us;ms;\n100;3;1.200;2,5;0,9;1,25;k\n==7== "
      "API calls:\n",
      R"(Time (%) Total Time (ns) Instances Avg (ns) Med (ns) Min (ns) Max (ns) Style Range
100.0 30 3 10.0 9.0 8 13 PushPop TensorRT:conv
Time (%),Total Time (ns),Count,Avg (ns),Min (ns),Max (ns),Operation
100.0,4,2,2.0,1,3,[CUDA memcpy Host-to-Device]
)",
      R"(&&&& RUNNING TensorRT.trtexec # trtexec --dumpProfile
[I] Timing trace has 4 queries over 0.01 s
[I] Latency: min = 1 ms, max = 3 ms, mean = 2 ms, median = 2 ms, percentile(99%) = 3 ms
[I] GPU Compute Time: min = 1 ms, max = 2 ms, mean = 1.5 ms, median = 1.5 ms
[I] Total Host Walltime: 0.01 s
[I] === Profile (4 iterations ) ===
[I] Time(ms) Avg.(ms) Median(ms) Time(%) Layer
[I] 6.00 1.5000 1.5000 100.0 conv + relu
)",
      R"([{"count": 2}
, { "name" : "a\b", "timeMs" : 3, "averageMs" : 1.5, "medianMs" : 1 }])",
      R"([{"startEnqMs": 1, "endEnqMs": 1.5, "startH2dMs": 1, "startComputeMs": 2, "h2dMs": 1,
"computeMs": 2e0, "d2hMs": 0.5}])",
      R"x({"deviceProperties": [{"id": 0, "name": "G"}], "baseTimeNanoseconds": 5, "traceEvents": [
{"ph": "X", "cat": "cpu_op", "name": "ProfilerStep#1", "pid": 1, "tid": 1, "ts": 1, "dur": 9},
{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "tid": 1, "ts": 2, "dur": 1.5,
 "args": {"correlation": 7}},
{"ph": "X", "cat": "kernel", "name": "k", "ts": 4, "dur": 2, "args": {"correlation": 7, "grid": [1, 2]}},
{"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy HtoD (Pinned -> Device)", "ts": 7, "dur": 1}]})x"};
}

void run(std::string_view input) {
  const MemoryFile file(input);
  test::RecordLog log;
  read_input(file.path(), {.captures = false}, log);
  ProfileBuilder direct;
  for (const Record& record : log.records) direct.write(record);
  const Profile profile = direct.finish();
  render_all(profile);

  const MemoryFile capture(capture_of(log.records));
  ProfileBuilder stored;
  read_capture(capture.path(), stored);
  require(stored.finish().gpu_totals() == profile.gpu_totals(),
          "a capture keeps the file's totals");
}

}  // namespace jetprof::fuzz
