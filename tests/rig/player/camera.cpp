#include "rig/player/camera.h"

#include <nvtx3/nvToolsExt.h>

#include <array>
#include <chrono>
#include <random>
#include <thread>

#include "model/events.h"
#include "rig/cuda/tools.h"

namespace jetprof::rig {
namespace {

constexpr int64_t kFrameNs = kSecondNs / 30;
constexpr std::chrono::milliseconds kSlowWrite(250);
constexpr uint32_t kCopyStream = 13, kComputeStream = 14;
constexpr uint32_t kHostToDevice = 1, kDeviceToHost = 2;

struct Kernel {
  const char* name;
  int64_t duration_us;
  uint32_t threads, registers, shared_bytes;
};

constexpr Kernel kConvert = {"_Z11nv12_to_rgbPKhP6uchar4ii", 620, 256, 16, 0};
constexpr Kernel kResize = {"_Z16resize_normalizeI6__halfEvPK6uchar4PT_ii", 410, 256, 24, 0};
constexpr Kernel kStem = {"conv7x7_fp16_nhwc_relu", 1900, 256, 128, 49152};
constexpr Kernel kConv3 = {"conv3x3_winograd_fp16_relu", 1050, 128, 168, 32768};
constexpr Kernel kConv1 = {"conv1x1_gemm_fp16_128x64", 340, 128, 96, 16384};
constexpr Kernel kAdd = {"residual_add_silu_fp16", 90, 512, 16, 0};
constexpr Kernel kUpsample = {"upsample_nearest_fp16", 160, 256, 20, 0};
constexpr Kernel kDecode = {"_ZN6detect12decode_boxesEPK6__halfPNS_3BoxEi", 270, 128, 40, 0};
constexpr Kernel kSuppress = {"_ZN6detect19non_max_suppressionEPNS_3BoxEif", 480, 64, 32, 8192};
constexpr std::array<Kernel, 3> kTried = {{{"conv3x3_fft_fp16", 9400, 256, 64, 16384},
                                           {"conv3x3_direct_fp16", 5200, 128, 80, 0},
                                           kConv3}};

class Range {
 public:
  explicit Range(const char* name) { nvtxRangePushA(name); }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range() { nvtxRangePop(); }
};

class Camera {
 public:
  void warm_up() {
    const Range range("warm-up");
    rig_call("cudaFree", 300 * kMillisecondNs);
    for (int i = 0; i < 12; ++i) rig_call("cudaMalloc", 4 * kMillisecondNs);
    copy(kHostToDevice, MemoryKind::kPageable, 48'000'000, 21'000, kCopyStream);
    for (int layer = 0; layer < 30; ++layer) {
      for (const Kernel& kernel : kTried) launch(kernel);
      rig_synchronize();
    }
  }

  // Returns the GPU's time.
  int64_t frame(double slowdown, bool saves_picture) {
    slowdown_ = slowdown;
    gpu_ns_ = 0;
    const Range range("frame");
    {
      const Range stage("preprocess");
      launch(kConvert);
      launch(kResize);
    }
    infer();
    {
      const Range stage("upload next");
      copy(kHostToDevice, MemoryKind::kPinned, 3'110'400, 350, kCopyStream);
    }
    const Range stage("postprocess");
    rig_memset(4096, 3 * kMicrosecondNs, kComputeStream);
    launch(kDecode);
    launch(kSuppress);
    copy(kDeviceToHost, MemoryKind::kPageable, 24'000, 18, kComputeStream);
    rig_synchronize();
    if (saves_picture) {
      const Range part("save picture");
      std::this_thread::sleep_for(kSlowWrite);
    }
    return gpu_ns_;
  }

 private:
  void infer() {
    const Range stage("inference");
    {
      const Range part("backbone");
      launch(kStem);
      for (int block = 0; block < 10; ++block) {
        for (const Kernel& kernel : {kConv1, kConv3, kAdd}) launch(kernel);
      }
    }
    const Range part("head");
    for (int scale = 0; scale < 3; ++scale) {
      for (const Kernel& kernel : {kUpsample, kConv3, kConv1}) launch(kernel);
    }
  }

  int64_t varied_ns(double duration_us) {
    return static_cast<int64_t>(duration_us * 1e3 * noise_(random_));
  }

  static void submit(const char* call, const RigWork& work) {
    rig_begin_call(call, &work, 1);
    wait_until(monotonic_ns() + 12 * kMicrosecondNs);
    rig_end_call();
  }

  void launch(const Kernel& kernel) {
    const RigWork work = {
        .kind = kRigKernel,
        .name = kernel.name,
        .duration_ns = varied_ns(static_cast<double>(kernel.duration_us) * slowdown_),
        .stream = kComputeStream,
        .grid = {320, 1, 1},
        .block = {kernel.threads, 1, 1},
        .registers_per_thread = kernel.registers,
        .static_shared_bytes = kernel.shared_bytes};
    gpu_ns_ += work.duration_ns;
    submit("cudaLaunchKernel", work);
  }

  void copy(uint32_t kind, MemoryKind host, uint64_t bytes, double duration_us, uint32_t stream) {
    const auto memory = [&](bool on_host) {
      return static_cast<uint32_t>(on_host ? host : MemoryKind::kDevice);
    };
    submit("cudaMemcpyAsync", {.kind = kRigMemcpy,
                               .duration_ns = varied_ns(duration_us),
                               .stream = stream,
                               .bytes = bytes,
                               .copy_kind = kind,
                               .source_kind = memory(kind == kHostToDevice),
                               .destination_kind = memory(kind == kDeviceToHost)});
  }

  std::mt19937 random_{1};
  std::lognormal_distribution<double> noise_{0, 0.03};
  double slowdown_ = 1;
  int64_t gpu_ns_ = 0;
};

}  // namespace

void play_camera(int64_t duration_ns, const BoardFeedback& board, int64_t late_frame) {
  const int64_t end_ns = monotonic_ns() + duration_ns;
  Camera camera;
  camera.warm_up();
  board(0.6);  // So that the first frame does not find the clock of an idle GPU.
  wait_until(monotonic_ns() + 100 * kMillisecondNs);
  double slowdown = board(0.6);
  int64_t frames = 0;
  for (int64_t start_ns = monotonic_ns(); start_ns < end_ns;) {
    const int64_t gpu_ns = camera.frame(slowdown, ++frames == late_frame);
    const int64_t next_ns = std::max(start_ns + kFrameNs, monotonic_ns());
    slowdown = board(static_cast<double>(gpu_ns) / static_cast<double>(next_ns - start_ns));
    wait_until(next_ns);
    start_ns = next_ns;
  }
}

}  // namespace jetprof::rig
