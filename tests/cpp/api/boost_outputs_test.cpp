// Several outputs, distributions, survival times and SHAP interactions.
#include <array>
#include <numeric>

#include "boost_support.h"

namespace tanglewood::gbdt {
namespace {

TEST(BoostOutputs, EachColumnOfLabelsHasItsOwnFit) {
  const Sample first(0);
  Sample second = first;
  for (float& label : second.labels) label = std::sin(label);
  Floats both = first.labels;
  both.insert(both.end(), second.labels.begin(), second.labels.end());
  Dataset data = first.dataset();
  EXPECT_TRUE(fails_with("200 rows of 3 columns", [&] { data.set_label_columns(both, 3); }));
  data.set_label_columns(both, 2);
  EXPECT_EQ(Dataset::from_bytes(data.to_bytes()).label_columns(), 2U);

  const auto together = trained(data, 3).predict(first.matrix());
  const auto alone = trained(second.dataset(), 3).predict(first.matrix());
  ASSERT_EQ(together.columns, 2U);
  for (std::size_t row = 0; row < alone.rows; ++row) ASSERT_EQ(together(row, 1), alone(row));
}

TEST(BoostOutputs, ANormalDistributionHasQuantilesAndOneRowHasItsMoments) {
  const Sample sample(0);
  const Booster booster = trained(sample.dataset(), 3, quiet().with({{"objective", "normal"}}));
  const auto moments = booster.predict(sample.matrix());
  const auto quantiles = booster.predict_quantiles(sample.matrix(), Doubles{0.5, 0.975});
  EXPECT_EQ(quantiles(7, 0), moments(7, 0));
  EXPECT_NEAR(quantiles(7, 1), moments(7, 0) + 1.959963984540054 * moments(7, 1), 1e-12);
  std::array<double, 2> one{};
  RowPredictor(booster).predict(std::span(sample.values).first(Sample::columns), one);
  EXPECT_EQ(one, (std::array{moments(0, 0), moments(0, 1)}));
}

TEST(BoostOutputs, BoundsAndSignedLabelsAreTheSameTimes) {
  const Sample sample(0);
  Dataset with_bounds = sample.dataset();
  Dataset with_signs = sample.dataset();
  Floats upper = sample.labels;
  Floats signs = sample.labels;
  for (std::size_t row = 0; row < upper.size(); row += 3) {
    upper[row] = INFINITY;
    signs[row] *= -1;
  }
  with_bounds.set_label_lower_bounds(sample.labels);
  with_bounds.set_label_upper_bounds(upper);
  with_signs.set_labels(signs);
  const Parameters aft = quiet().with({{"objective", "aft"}});
  EXPECT_EQ(trees(trained(with_bounds, 2, aft)), trees(trained(with_signs, 2, aft)));
}

TEST(BoostOutputs, InteractionsAddUpToTheRawScore) {
  const Sample sample(0);
  const Booster booster = trained(sample.dataset(), 3);
  const auto values = booster.predict(sample.matrix(), {PredictType::interaction});
  ASSERT_EQ(values.columns, 25U);
  const auto first = values.values().first(25);
  EXPECT_NEAR(std::reduce(first.begin(), first.end()), booster.predict(sample.matrix())(0), 1e-12);
  EXPECT_THROW(RowPredictor(booster, {PredictType::interaction}), Error);
}

TEST(BoostOutputs, HeldOutRowsArePredictedFromTheirBins) {
  const Sample held_out(1);
  const Dataset data = Sample(0).dataset();
  Booster booster(data, quiet());
  for (int round = 0; round < 3; ++round) booster.train_round();
  EXPECT_EQ(booster.dataset_predictions(data.create_valid(held_out.matrix()), 2),
            to_vector(booster.predict(held_out.matrix(), {.rounds = {0, 2}})));
  EXPECT_TRUE(
      fails_with("other bins", [&] { return booster.dataset_predictions(held_out.dataset()); }));
}

}  // namespace
}  // namespace tanglewood::gbdt
