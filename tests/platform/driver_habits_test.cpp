// What the board's drivers do when their files are read.

#include <gmock/gmock.h>

#include "fixtures.h"
#include "os/clock.h"
#include "platform/tegrastats/tegrastats_writer.h"

namespace jetprof::test {
namespace {

TEST(Drivers, DebugfsAttributesRefusePreadAndAreFollowedAllTheSame) {
  const Tree tree("agx-orin");
  const std::string activity = "/sys/kernel/debug/cactmon/mc_all";
  const Fault refusal(tree, activity, ESPIPE);
  Watcher watcher(tree.options());
  for (const double percent : {25, 50}) {
    tree.set_emc_load(percent / 100);
    watcher.until([&](Values values) { return values["emc.load"] == percent; });
  }
}

TEST(Drivers, AnIdleGpuIsLeftAloneForLongerThanItsGatingDelay) {
  const Tree tree("orin-nano");
  const Fault load(tree, tree.devfreq_folder() + "/device/load", 0);
  const int64_t start_ns = monotonic_ns();
  Watcher watcher(tree.options());
  watcher.until(
      [&](const Values& values) { return values.at("gpu.load") == 0 && load.reads() >= 3; });
  EXPECT_GT(monotonic_ns() - start_ns, kSecondNs);

  // With gating off, as after jetson_clocks, nothing is gained by waiting.
  tree.write(tree.devfreq_folder() + "/device/railgate_enable", "0\n");
  Watcher pinned(tree.options());
  const int before = load.reads();
  for (int i = 0; i < 20; ++i) pinned.next();
  EXPECT_GE(load.reads() - before, 15);
}

TEST(Drivers, ThePauseAfterAZeroDoesNotLowerTheMeanLoad) {
  const Tree tree("orin-nano");
  tree.write(tree.devfreq_folder() + "/device/railgate_delay", "5000\n");
  tree.set_gpu(0.8, 306, 625);
  Watcher watcher(tree.options());
  TegrastatsWriter writer(tree.options(), watcher.sampler);
  watcher.next();
  tree.set_gpu(0, 306, 625);
  watcher.until([](const Values& values) { return values.at("gpu.load") == 0; });
  EXPECT_FALSE(watcher.next().contains("gpu.load"));
  for (const Sample& sample : watcher.samples) {
    EXPECT_THAT(std::string(writer.line(sample, watcher.sensors, 0)),
                testing::ContainsRegex("GR3D_FREQ 8?0%"));
  }
}

TEST(Drivers, AStoppedFansTachometerIsLeftAlone) {
  const Tree tree("tx2");
  const std::string fan = "/sys/devices/pwm-fan/";
  const Fault tachometer(tree, fan + "rpm_measured", 0);
  tree.set_fan(0);
  EXPECT_FALSE(first_sample(tree).contains("fan.rpm"));
  tree.set_fan(0.5);
  tree.write(fan + "tach_enable", "0\n");
  EXPECT_FALSE(first_sample(tree).contains("fan.rpm"));
  EXPECT_EQ(tachometer.reads(), 0);

  tree.write(fan + "tach_enable", "1\n");
  tree.write(fan + "rpm_measured", "0\n");
  const int64_t start_ns = monotonic_ns();
  Watcher stuck(tree.options());
  EXPECT_EQ(stuck.next().at("fan.rpm"), 0);
  tree.set_fan(0.5);
  stuck.until([](Values values) { return values["fan.rpm"] == 3000; });
  EXPECT_GE(monotonic_ns() - start_ns, 2 * kSecondNs);
}

TEST(Drivers, ASensorWhoseBusFailsIsAskedEverLessOftenAndComesBack) {
  const Tree tree("orin-nano");
  Watcher watcher(tree.options());
  {
    const Fault bus(tree, tree.zone_folder("cpu") + "/temp", EREMOTEIO);
    watcher.until([](const Values& values) { return !values.contains("temp.cpu"); });
    for (int i = 0; i < 100; ++i) watcher.next();
    EXPECT_LT(bus.reads(), 30);
  }
  watcher.until([](const Values& values) { return values.contains("temp.cpu"); });
}

TEST(Drivers, WhatHoldsADriversLockIsReadOnceASecondAtMost) {
  const Tree tree("nano");
  const std::string wifi = "/sys/class/thermal/thermal_zone20";
  tree.write(wifi + "/type", "iwlwifi_1\n");
  tree.write(wifi + "/temp", "41000\n");
  const Fault card(tree, wifi + "/temp", 0);
  const Fault iram(tree, "/sys/kernel/debug/nvmap/iram/clients", 0);
  const int64_t start_ns = monotonic_ns();
  Watcher watcher(tree.options());
  for (int i = 0; i < 20; ++i) EXPECT_EQ(watcher.next().at("temp.iwlwifi_1"), 41);
  const int64_t passes = 1 + (monotonic_ns() - start_ns) / kSecondNs;
  EXPECT_LE(card.reads(), passes);
  EXPECT_LE(iram.reads(), 2 * passes);  // The second read finds the table's end.
}

TEST(Drivers, XaviersOverCurrentCountersHaveAnotherName) {
  const Tree tree("xavier-nx");
  tree.write("/sys/class/hwmon/hwmon20/name", "soctherm_oc\n");
  tree.write("/sys/class/hwmon/hwmon20/oc2_irq_cnt", "7\n");
  EXPECT_EQ(first_sample(tree).at("oc2.events"), 7);
}

TEST(Units, LeaveRealTimeSchedulingAloneAndAllow256Programs) {
  for (const std::string unit : {"jetprof", "jetprof-recv"}) {
    // Any of CPUQuota, CPUWeight, CPUShares and CPUAccounting turns the cpu controller on.
    EXPECT_THAT(
        contents(source_path("platform/" + unit + ".service")),
        testing::AllOf(testing::HasSubstr("\nNice="), testing::Not(testing::HasSubstr("\nCPU"))));
  }
  const std::string unit = contents(source_path("platform/jetprof.service"));
  EXPECT_GT(std::stoi(unit.substr(unit.find("TasksMax=") + 9)), 256 + 16);
}

}  // namespace
}  // namespace jetprof::test
