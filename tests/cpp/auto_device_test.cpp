#include "boost/auto_device.h"

#include <gtest/gtest.h>

#include <vector>

namespace tanglewood::boost {
namespace {

using Sizes = std::vector<std::uint64_t>;

/// The trials for a job, on a GPU that has `result` from `crossover` cells. The last is 0 if it
/// lost all.
Sizes trials(std::uint64_t cells, std::uint64_t crossover, TrialResult result = TrialResult::won) {
  Sizes sizes;
  const bool won = wins_a_trial(cells, [&](std::uint64_t size) {
    return sizes.emplace_back(size) >= crossover ? result : TrialResult::lost;
  });
  if (!won) sizes.push_back(0);
  return sizes;
}

TEST(AutoDevice, StopsAtTheFirstTrialThatTheGpuWins) {
  EXPECT_EQ(trials(1'000'000'000, 1), Sizes{1 << 16});
  EXPECT_EQ(trials(1'000'000'000, 500'000), (Sizes{1 << 16, 1 << 18, 1 << 20}));
}

TEST(AutoDevice, StopsOnceTheGpuIsOutpaced) {
  EXPECT_EQ(trials(1'000'000'000, 200'000, TrialResult::outpaced), (Sizes{1 << 16, 1 << 18, 0}));
}

TEST(AutoDevice, TriesNothingLargerThanTheJobOrThanItsLimit) {
  EXPECT_EQ(trials(60'000, 1), Sizes{0});
  EXPECT_EQ(trials(1'000'000, 500'000), (Sizes{1 << 16, 1 << 18, 0}));
  EXPECT_EQ(trials(UINT64_MAX, UINT64_MAX),
            (Sizes{1 << 16, 1 << 18, 1 << 20, 1 << 22, 1 << 24, 1 << 26, 0}));
}

}  // namespace
}  // namespace tanglewood::boost
