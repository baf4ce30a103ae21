// `jetprof doctor`, on the rig's board, driver and libcupti.

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <sstream>

#include "apps/doctor/test_kernels.h"
#include "e2e/rig_run.h"
#include "support/child.h"
#include "support/deps.h"

namespace jetprof::test {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kFlatten = R"(
import json, sys
def walk(path, value):
    if isinstance(value, list): value = dict(enumerate(value))
    if not isinstance(value, dict): return print(f"{path[1:]}\t{value}")
    for key, part in value.items(): walk(f"{path}/{key}", part)
walk("", json.load(sys.stdin))
)";

// A copy of jetprof and the rig that any user may run.
class Doctor : public ::testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_FILE(real_cupti("13.0"));
    fs::permissions(home_.path(), fs::perms(0755));
    for (const char* file :
         {"bin/jetprof", "lib/jetprof/libjetprof-agent.so", "lib/jetprof/libjetprof-light.so",
          "rig/libcuda.so.1", "rig/libcupti.so"}) {
      fs::create_directories(fs::path(home_ / file).parent_path());
      fs::copy_file(built_path(file), home_ / file);
    }
    fs::copy_file(real_cupti("13.0"), home_ / "real-cupti.so");
    EXPECT_EQ(run({built_path("rig/rig-board"), "make", "orin-nano", board_}).status, 0);
  }

  Outcome doctor(const std::vector<std::string>& flags, std::vector<std::string> variables = {}) {
    std::vector<std::string> command = prefix_;
    command.insert(command.end(), {home_ / "bin/jetprof", "doctor", "--sysroot", board_, "--cupti",
                                   home_ / "rig/libcupti.so"});
    command.insert(command.end(), flags.begin(), flags.end());
    variables.insert(variables.begin(), {"LD_LIBRARY_PATH=" + home_ / "rig",
                                         "RIG_REAL_CUPTI=" + home_ / "real-cupti.so", "SUDO_UID"});
    return run(command, {.env = variables, .directory = home_.path()});
  }

  // Its JSON by paths like "checks/board/status", and its exit status as "exit".
  std::map<std::string, std::string> findings(std::vector<std::string> flags = {},
                                              std::vector<std::string> variables = {}) {
    flags.insert(flags.end(), {"--format", "json"});
    const Outcome outcome = doctor(flags, std::move(variables));
    const Outcome flat =
        run({"python3", "-c", kFlatten}, {.env = {"PYTHONUTF8=1"}, .input = outcome.out});
    EXPECT_EQ(flat.status, 0) << outcome.err << flat.err;
    std::map<std::string, std::string> found = {{"exit", std::to_string(outcome.status)}};
    std::istringstream rows(flat.out);
    for (std::string key; std::getline(rows, key, '\t');) std::getline(rows, found[key]);
    return found;
  }

  void give_up_root() {
    if (geteuid() == 0) prefix_ = {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"};
  }

  TempDir home_;
  const std::string board_ = home_ / "board";
  std::vector<std::string> prefix_;
};

TEST_F(Doctor, DescribesAHealthyBoard) {
  auto found = findings();
  EXPECT_EQ(found["exit"], "0");
  EXPECT_EQ(found["device/board"], "Jetson Orin Nano");
  EXPECT_EQ(found["checks/release/detail"], "L4T 36.4.3");
  EXPECT_EQ(found["sensors/power.total/value"], "4400.0");
  EXPECT_EQ(found["sensors/temp.gpu/path"], "/sys/class/thermal/thermal_zone1/temp");
  EXPECT_THAT(found["checks/driver/detail"], HasSubstr("Simulated Orin"));
  EXPECT_THAT(found["checks/libcupti/detail"], HasSubstr("rig/libcupti.so"));
  EXPECT_EQ(found["checks/tracing/status"], "ok");
  EXPECT_THAT(doctor({}).out, AllOf(HasSubstr("Jetson Orin Nano"), HasSubstr("temp.gpu=40°C"),
                                    HasSubstr("0 failures")));
}

TEST_F(Doctor, SaysWhyASensorIsMissingAndWhatAContainerHides) {
  write_file(board_ + "/sys/class/thermal/thermal_zone1/temp", "-256000\n");
  write_file(board_ + "/sys/devices/system/cpu/online", "0-3\n");
  for (const char* hidden : {"/sys/firmware", "/etc", "/var", "/sys/kernel/debug"}) {
    fs::remove_all(board_ + hidden);
  }
  auto found = findings();
  EXPECT_EQ(found["sensors/temp.gpu/missing"], "powered off now");
  EXPECT_EQ(found["sensors/cpu5.load/missing"], "the core is off");
  EXPECT_EQ(found["sensors/emc.clock/missing"], "its file does not exist");
  EXPECT_THAT(found["checks/debugfs/detail"], HasSubstr("not mounted"));
  EXPECT_THAT(found["checks/container/detail"],
              AllOf(HasSubstr("device tree"), HasSubstr("release")));
  EXPECT_THAT(found["checks/container/fix"], HasSubstr("-v /sys:/host/sys:ro"));
}

TEST_F(Doctor, GivesAFixForPermissionsThatWorks) {
  // Its owner needs no permission from others, so only root can stage all of this.
  const bool is_root = geteuid() == 0;
  const std::string monitor = board_ + "/sys/bus/i2c/drivers/ina3221/1-0040/hwmon/hwmon3";
  for (const auto& file : fs::directory_iterator(monitor)) {
    if (file.is_regular_file()) fs::permissions(file, fs::perms(is_root ? 0400 : 0));
  }
  write_file(board_ + "/dev/nvmap", "");
  fs::permissions(board_ + "/dev/nvmap", fs::perms::none);
  if (is_root) fs::permissions(board_ + "/sys/kernel/debug", fs::perms(0700));
  give_up_root();
  auto found = findings();
  EXPECT_EQ(found["sensors/power rails/missing"], "only root may read it");
  EXPECT_THAT(found["checks/gpu permissions/fix"], HasSubstr("sudo usermod -aG"));
  const std::string fix = found["checks/sensor permissions/fix"];
  ASSERT_THAT(fix, ::testing::StartsWith("sudo chmod"));
  if (!is_root) return;
  EXPECT_THAT(found["checks/debugfs/detail"], HasSubstr("emc.clock"));
  EXPECT_EQ(run({"sh", "-c", fix.substr(5)}).status, 0);
  EXPECT_EQ(findings()["sensors/power.total/value"], "4400.0");
}

TEST_F(Doctor, TellsWhatIsWrongWithCuda) {
  auto needs_root = findings({}, {"RIG_FAIL=cuptiSubscribe:35"});
  EXPECT_EQ(needs_root["checks/tracing/fix"], "jetprof run --sudo -- PROGRAM");
  write_file(board_ + "/etc/nv_tegra_release", "# R38 (release), REVISION: 4.0\n");
  EXPECT_THAT(findings({}, {"RIG_FAIL=cuptiSubscribe:35"})["checks/tracing/detail"],
              HasSubstr("join the group debug"));

  auto no_library = findings({"--cupti", home_ / "none.so"});
  EXPECT_EQ(no_library["exit"], "1");
  EXPECT_THAT(no_library["checks/libcupti/detail"], HasSubstr("none.so"));

  auto crash = findings({"--cupti", built_path("rig/libcrashing.so")});
  EXPECT_EQ(crash["exit"], "1");
  EXPECT_THAT(crash["checks/libcupti/detail"], HasSubstr("crashed (Aborted)"));
  EXPECT_EQ(crash["checks/driver/status"], "ok");

  write_file(home_ / "rig/libcuda.so.1", "not a library");
  auto no_driver = findings({"--gpu-test"});
  EXPECT_EQ(no_driver["exit"], "1");
  EXPECT_EQ(no_driver["checks/driver/status"], "warning");
  EXPECT_THAT(no_driver["checks/test kernels/detail"], HasSubstr("libcuda.so.1"));
}

TEST_F(Doctor, AsksTheHost) {
  const RunningReceiver host(ChildOptions{.env = {"JETPROF_TOKEN=the-right-secret"}});
  const std::string& address = host.address();
  auto right = findings({"--send", address}, {"JETPROF_TOKEN=the-right-secret"});
  EXPECT_EQ(right["checks/host/status"], "ok") << right["checks/host/detail"];
  auto wrong = findings({"--send", address}, {"JETPROF_TOKEN=the-wrong-secret"});
  EXPECT_EQ(wrong["exit"], "1");
  EXPECT_THAT(wrong["checks/host/detail"], HasSubstr("secret"));
}

TEST_F(Doctor, GpuTestCountsEveryKernelAndMeasuresEachLevel) {
  // Settings that would spoil the test runs if they reached them.
  auto found = findings({"--gpu-test"}, {"JETPROF_COLLECT=sensors", "JETPROF_REGION=profiler",
                                         "CUDA_CACHE_PATH=" + home_.path()});
  EXPECT_EQ(found["exit"], "0") << ::testing::PrintToString(found);
  EXPECT_EQ(found["gpu_test/kernels"], "5400");
  int level = 0;
  for (const std::string collect : {"none", "sensors", "ranges", "gpu", "api", "light"}) {
    const std::string path = "gpu_test/levels/" + std::to_string(level++);
    EXPECT_EQ(found[path + "/collect"], collect);
    EXPECT_GT(std::stod(found[path + "/launch_ns"]), 0);
    EXPECT_EQ(found[path + "/kernels_seen"], level > 3 ? "5400" : "");
  }
  EXPECT_GT(std::stod(found["gpu_test/levels/3/added_resident_bytes"]), 1e6);
  EXPECT_GT(std::stod(found["gpu_test/light_stated_percent"]), 0);
  EXPECT_THAT(found["checks/region/detail"],
              AllOf(HasSubstr("5000 of the 5000"), HasSubstr(" 0 of the 400")));
  EXPECT_EQ(found["gpu_test/works_without_root"], "True") << found["checks/without root/detail"];
}

TEST_F(Doctor, NamesAVersionOfCuptiWithKnownCrashes) {
  EXPECT_FALSE(findings().contains("checks/libcupti version/status"));
  for (const auto& [release, words] :
       {std::pair{"13.0.48", "13.0.48 can crash"}, {"12.6", "whole graphs"}, {"10.2", "dynamic"}}) {
    auto found = findings({}, {"RIG_REAL_CUPTI=" + real_cupti(release)});
    EXPECT_EQ(found["checks/libcupti version/status"], "warning") << release;
    EXPECT_THAT(found["checks/libcupti version/detail"], HasSubstr(words));
  }
}

TEST_F(Doctor, GpuTestFailsWhenKernelsAreLost) {
  const Outcome outcome = doctor({"--gpu-test"}, {"RIG_DROP_EVERY=100"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("failed  collect gpu         5346 of 5400"),
                                 HasSubstr("without jetprof"), Not(HasSubstr("0 failures"))));
}

TEST_F(Doctor, GpuTestSaysWhenTracingNeedsRoot) {
  give_up_root();
  auto found = findings({"--gpu-test"}, {"RIG_FAIL=cuptiSubscribe:35"});
  EXPECT_EQ(found["exit"], "1");
  EXPECT_EQ(found["gpu_test/works_without_root"], "False");
  EXPECT_EQ(found["checks/collect gpu/fix"], "sudo jetprof doctor --gpu-test");
}

TEST(DoctorPtx, IsAcceptedByPtxasForEveryJetson) {
  REQUIRE_FILE(deps_path("bin/ptxas"));
  const TempDir folder;
  write_file(folder / "test.ptx", doctor::kTestPtx);
  // The oldest that this ptxas knows; Nano and TX1; TX2; Xavier; Orin; its newest.
  for (const std::string target : {"sm_50", "sm_53", "sm_62", "sm_72", "sm_87", "sm_90"}) {
    const Outcome outcome = run({deps_path("bin/ptxas"), "--warning-as-error", "-arch", target,
                                 folder / "test.ptx", "-o", folder / target});
    EXPECT_EQ(outcome.status, 0) << target << ": " << outcome.err;
    for (const auto& kernel : {doctor::kBefore, doctor::kMeasured, doctor::kAfter}) {
      EXPECT_THAT(contents(folder / target), HasSubstr(std::string(".text.") + kernel.name));
    }
  }
}

}  // namespace
}  // namespace jetprof::test
