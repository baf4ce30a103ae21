#include "capture/ledger.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace jetprof::test {
namespace {

TEST(Ledger, KnowsTheGapsWhateverTheOrder) {
  std::vector<uint64_t> numbers(200);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::erase_if(numbers, [](uint64_t n) { return n < 2 || (n >= 50 && n < 57); });
  std::shuffle(numbers.begin(), numbers.end(), std::mt19937(1));
  Ledger ledger;
  for (const uint64_t n : numbers) {
    const Span span{n, 1, 2 * n, 2, static_cast<int64_t>(n), static_cast<int64_t>(n) + 1};
    EXPECT_TRUE(ledger.add(span));
    EXPECT_FALSE(ledger.add(span));
  }
  EXPECT_THAT(ledger.gaps(),
              testing::ElementsAre(Span{0, 2, 0, 4, 0, 2}, Span{50, 7, 100, 14, 50, 57}));
}

TEST(Ledger, StaysBoundedAndStillCountsEveryMissingWindow) {
  Ledger ledger;
  for (uint64_t n = 0; n <= 40'000; n += 2) ledger.add({n, 1, n, 1});
  EXPECT_LE(ledger.spans().size(), Ledger::kMaxGaps);
  EXPECT_EQ(ledger.gaps().size() + ledger.given_up_windows(), 20'000U);
}

}  // namespace
}  // namespace jetprof::test
