#include <gtest/gtest.h>

#include "tanglewood/boost.h"
#include "tanglewood/graph.h"

namespace tanglewood {
namespace {

using Floats = std::vector<float>;
using Ids = std::vector<std::int64_t>;

TEST(Api, AGraphPassesMessages) {
  const Graph graph(Ids{0, 1, 2}, Ids{2, 2, 0}, 3);
  const DeviceRows x = graph.upload(Floats{1, 2, 3, -4, 5, 6}, 2);
  const DeviceRows weights = graph.upload(Floats{2, -1, 3}, 1);
  using enum Graph::Reducer;
  EXPECT_EQ(graph.download(graph.gather(x, sum)), (Floats{5, 6, 0, 0, 4, -2}));
  EXPECT_EQ(graph.download(graph.gather(x, mean)), (Floats{5, 6, 0, 0, 2, -1}));
  EXPECT_EQ(graph.download(graph.gather(x, min)), (Floats{5, 6, 0, 0, 1, -4}));
  EXPECT_EQ(graph.download(graph.gather(x, weights, sum)), (Floats{15, 18, 0, 0, -1, 8}));
  EXPECT_EQ(graph.download(graph.gather(x, weights, max)), (Floats{15, 18, 0, 0, 2, 4}));
  EXPECT_EQ(graph.download(graph.dot(x, x)), (Floats{17, -9, 17}));
  EXPECT_EQ(graph.download(graph.softmax(graph.upload(Floats{7, 7, 1}, 1))), (Floats{.5, .5, 1}));
}

TEST(Api, AGraphRefusesWhatDoesNotFit) {
  EXPECT_THROW(Graph(Ids{0}, Ids{3}, 3), Error);
  EXPECT_THROW(Graph(Ids{0}, Ids{}, 3), Error);
  const Graph graph(Ids{0}, Ids{1}, 2);
  const Graph other(Ids{0}, Ids{1}, 2);
  const DeviceRows too_many = graph.upload(Floats{1, 2, 3}, 1);
  EXPECT_THROW((void)graph.upload(Floats{1, 2, 3}, 2), Error);
  EXPECT_THROW((void)graph.gather(too_many, Graph::Reducer::sum), Error);
  EXPECT_THROW((void)graph.gather(too_many, Graph::Reducer::max), Error);
  EXPECT_THROW((void)graph.softmax(too_many), Error);
  EXPECT_THROW((void)graph.download(other.upload(Floats{1, 2}, 1)), Error);
}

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
