// An ordinary NVTX program. Each of four threads runs argv[1] frames of two stages.

#include <nvtx3/nvToolsExt.h>

#include <cstdlib>
#include <thread>
#include <vector>

int main(int argc, char** argv) {
  const long frames = argc > 1 ? std::atol(argv[1]) : 1000;
  std::vector<std::thread> threads;
  for (const char* stage : {"decode", "resize", "infer", "publish"}) {
    threads.emplace_back([=] {
      for (long frame = 0; frame < frames; ++frame) {
        nvtxRangePushA("frame");
        nvtxRangePushA(stage);
        nvtxRangePop();
        nvtxRangePop();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}
