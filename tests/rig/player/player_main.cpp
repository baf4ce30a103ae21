// rig-player: an ordinary CUDA and NVTX program, as far as jetprof can tell.

#include <fcntl.h>

#include <cstdlib>

#include "apps/options/flags.h"
#include "model/error.h"
#include "model/units.h"
#include "os/fd.h"
#include "os/file.h"
#include "rig/player/camera.h"
#include "rig/player/replay.h"

namespace jetprof::rig {
namespace {

// Talks to `rig-board simulate` through the files in its tree.
class Board {
 public:
  explicit Board(const std::string& tree) : folder_(tree + "/rig/") {}

  double operator()(double gpu_busy) const {
    put("gpu_load", gpu_busy);
    put("cpu_load", 0.25);
    const double mhz = get("gpu_mhz");
    return mhz > 0 ? get("gpu_max_mhz") / mhz : 1;
  }

 private:
  void put(const char* name, double value) const {
    const Fd file(open((folder_ + name).c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
    if (!file || !write_all(file.get(), std::to_string(value) + "\n")) {
      throw Error("Cannot write " + folder_ + name + "; start `rig-board simulate` first.");
    }
  }
  double get(const char* name) const {
    return std::strtod(read_file(folder_ + name).value_or("").c_str(), nullptr);
  }

  std::string folder_;
};

int play(const Arguments& arguments) {
  Arguments files;
  std::optional<int64_t> max_idle_ns;
  std::optional<int64_t> camera_ns;
  std::optional<int64_t> late_frame;
  std::string board;
  bool check = false;
  Flags flags("rig-player", "Plays a recording, or a made-up workload, on the stand-in driver.");
  flags.operands("FILE", files, "A database from nvprof or nsys");
  flags.duration("--max-idle", max_idle_ns, "Shorten the GPU's idle gaps to this (2ms)");
  flags.duration("--camera", camera_ns, "Play the made-up camera and detector for this long");
  flags.text("--board", "DIR", board,
             "With --camera: load this simulated board, and follow its clock");
  flags.integer("--late-frame", "N", 1, INT64_MAX, late_frame,
                "With --camera: this frame waits for a slow disk");
  flags.flag("--check", check, "Only read the database");
  if (!flags.parse(arguments)) return 0;
  if (files.size() != (camera_ns ? 0 : 1)) throw Error("Give one database, or --camera 30s.");

  if (camera_ns && !board.empty()) {
    play_camera(*camera_ns, Board(board), late_frame.value_or(0));
  } else if (camera_ns) {
    play_camera(
        *camera_ns, [](double /*gpu_busy*/) { return 1.0; }, late_frame.value_or(0));
  } else {
    const Recording recording = read_database(files[0], files[0]);
    if (!check) replay(recording, max_idle_ns.value_or(2 * kMillisecondNs));
  }
  return 0;
}

}  // namespace
}  // namespace jetprof::rig

int main(int argc, char** argv) {
  return jetprof::run_main("rig-player", argc, argv, jetprof::rig::play);
}
