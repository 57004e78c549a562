#include <gtest/gtest.h>

#include "tanglewood/boost.h"

namespace tanglewood {
namespace {

using Floats = std::vector<float>;

TEST(Api, AStumpLearnsTheMeanOfEachSideAndSurvivesItsText) {
  const std::vector<double> values{1, 2, 3, 4};
  const Floats labels{1, 3, 10, 14};
  const Table table{std::span(values), 1};
  const auto model = BoostedModel::train({table, labels}, {{"num_iterations", "1"},
                                                           {"num_leaves", "2"},
                                                           {"learning_rate", "1"},
                                                           {"min_data_in_leaf", "1"},
                                                           {"min_data_in_bin", "1"},
                                                           {"verbosity", "-1"}});
  const std::vector<double> predictions = BoostedModel::from_text(model.to_text()).predict(table);
  const std::vector<double> expected{2, 2, 12, 12};
  for (std::size_t i = 0; i < 4; ++i) EXPECT_NEAR(predictions.at(i), expected[i], 1e-12);
  EXPECT_EQ(model.predict(table, {}, BoostedModel::Output::contribution).size(), 8U);
  EXPECT_THROW((void)model.predict({std::span(values), 2}), Error);
  EXPECT_THROW((void)model.predict({std::span(values), 3}), Error);
  EXPECT_THROW(BoostedModel::train({table, {}}, {}), Error);
  EXPECT_THROW(BoostedModel::from_text("tree\n"), Error);
}

}  // namespace
}  // namespace tanglewood
