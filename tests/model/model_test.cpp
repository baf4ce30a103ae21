#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "model/catalogue.h"
#include "model/fold_counters.h"
#include "model/histogram.h"
#include "model/name.h"

namespace jetprof {
namespace {

TEST(Histogram, EveryBucketMiddleIsWithinTwoPercent) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 100'000; ++i) {
    const auto value = static_cast<int64_t>(random() >> (1 + random() % 63));
    const uint32_t bucket = Histogram::bucket_of(value);
    ASSERT_LT(bucket, Histogram::kBuckets);
    ASSERT_LE(Histogram::lowest_of(bucket), value);
    ASSERT_LE(std::abs(Histogram::middle_of(bucket) - value), value / 50) << value;
  }
  EXPECT_EQ(Histogram::bucket_of(INT64_MAX), Histogram::kBuckets - 1);
}

TEST(Histogram, MergedQuantilesMatchTheSortedValues) {
  std::mt19937_64 random(2);
  std::lognormal_distribution<double> duration(10, 2);
  std::vector<int64_t> values(1000);
  Histogram halves[2];
  for (int64_t& value : values) {
    value = static_cast<int64_t>(duration(random));
    halves[value > 20'000 ? 0 : 1].add(value);
  }
  halves[0].merge(halves[1]);
  std::sort(values.begin(), values.end());
  EXPECT_EQ(halves[0].count(), 1000U);
  EXPECT_LE(std::abs(*halves[0].quantile(0.5) - values[499]), values[499] / 50);
  EXPECT_LE(std::abs(*halves[0].quantile(0.99) - values[989]), values[989] / 50);
  EXPECT_FALSE(Histogram().quantile(0.5));
}

TEST(Names, ApiVersionsAreDropped) {
  EXPECT_EQ(api_name_without_version("cudaMalloc_v3020"), "cudaMalloc");
  EXPECT_EQ(api_name_without_version("cudaGetInfo_v2_v11030"), "cudaGetInfo");
  EXPECT_EQ(api_name_without_version("cuMemsetD32"), "cuMemsetD32");
  EXPECT_EQ(api_name_without_version("_v2"), "_v2");
}

TEST(FoldCounters, TakesOnlyTheCountersOfPyTorchAndXla) {
  const std::map<std::string, std::string> folded = {
      {"aten::conv2d, op_id = 5428", "aten::conv2d"},
      {"aten::add, seq = 7, op_id = 31, sizes = [[3, 4], []], input_op_ids = [(5,0), [(0,-1)]]",
       "aten::add, sizes = [[3, 4], []]"},
      {"AddBackward0, stashed seq = 12", "AddBackward0"},
      {"XlaModule:#hlo_module=jit_f,program_id=1325#", "XlaModule:#hlo_module=jit_f#"},
      {"train#step_num=12,at=0x7f00#", "train"},
      {"Thunk:#hlo_op=copy.1#", "Thunk:#hlo_op=copy.1#"},
      {"frame 17", "frame 17"},
      {"lr = 3, op_id = none", "lr = 3, op_id = none"},
      {"a=1#", "a=1#"},
      {"C#", "C#"}};
  FoldBuffer buffer;
  for (const auto& [name, expected] : folded) {
    EXPECT_EQ(fold_counters(name, buffer), expected);
    EXPECT_EQ(fold_counters(expected, buffer), expected);
  }
  EXPECT_EQ(fold_counters(std::string(5000, 'x') + ", op_id = 1", buffer).size(), buffer.size());
}

TEST(Catalogue, TellsASensorsRoleAndPartByItsName) {
  for (const auto& [name, role, part] : {std::tuple("power.total", Sensor::kModulePower, "total"),
                                         {"power.VDD_IN", Sensor::kRailPower, "VDD_IN"},
                                         {"cpu11.load", Sensor::kCoreLoad, "11"},
                                         {"cpufreq.load", Sensor::kOther, "cpufreq"},
                                         {"temp.pmic", Sensor::kFixedTemperature, "pmic"},
                                         {"new", Sensor::kOther, ""}}) {
    EXPECT_EQ(role_of(name), role) << name;
    EXPECT_EQ(sensor_part(name), part) << name;
  }
  EXPECT_EQ(sensor_name(Sensor::kTemperature, "gpu"), "temp.gpu");
}

}  // namespace
}  // namespace jetprof
