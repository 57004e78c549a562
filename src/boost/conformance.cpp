// Each case trains a small model, and holds it to a plain walk of its trees and to the CPU's bits.
#include "runtime/conformance.h"

#include <algorithm>
#include <numeric>

#include "boost/booster.h"
#include "boost/model/formats.h"
#include "boost/parameters.h"
#include "kernel/random.kernel.h"

namespace tanglewood::boost {
namespace {

constexpr u32 rows = 360;
constexpr u32 columns = 14;
constexpr std::array<u32, 1> categorical{1};

/// Whole labels from 0 to `classes - 1`. The first columns are dense, and the rest mostly zero.
struct Sample {
  std::vector<f64> values;
  std::vector<f32> labels;
  std::vector<f32> weights;

  explicit Sample(u32 classes) {
    u64 draws = 0;
    const auto uniform = [&] { return f64(random_bits(7, draws++) >> 40) / (1 << 24); };
    for (u32 row = 0; row < rows; ++row) {
      const f64 x = uniform();
      const f64 category = std::floor(9 * uniform());
      values.insert(values.end(), {x, category, uniform() < 0.2 ? NAN : uniform() - 0.5});
      for (u32 column = 3; column < columns; ++column) {
        values.push_back(uniform() < (column < 6 ? 1 : 0.06) ? 1 + uniform() : 0);
      }
      const f64 score = (x + std::fmod(category, 2) / 2 + uniform() / 4 + values.back() / 8) / 2;
      labels.push_back(f32(std::floor(score * classes)));
      weights.push_back(f32(0.5 + uniform()));
    }
  }

  [[nodiscard]] Matrix matrix() const {
    return Matrix::dense({values.data(), true}, rows, columns, columns, 1);
  }
};

i32 leaf_by_walking(const Tree& tree, const f64* row) {
  i32 node = tree.splits.empty() ? ~0 : 0;
  while (node >= 0) {
    const Tree::Split& split = tree.splits[node];
    const f64 x = row[split.feature];
    bool left = std::isnan(x) ? split.default_left : x <= split.threshold;
    if (!split.categories.empty()) {
      left = u32(x) / 32 < split.categories.size() && split.categories[u32(x) / 32] >> u32(x) % 32 & 1;
    }
    node = left ? split.left : split.right;
  }
  return ~node;
}

void check_predictions(const Booster& booster, const Sample& sample, const Parameters& parameters) {
  const Model model = booster.read([](const Model& own) { return own; });
  const u32 outputs = model.loss.outputs;
  std::vector<i32> leaves;
  std::vector<f64> scores(std::size_t{rows} * outputs);
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t i = 0; i < model.trees.size(); ++i) {
      leaves.push_back(leaf_by_walking(model.trees[i], &sample.values[row * columns]));
      scores[row * outputs + i % outputs] += model.trees[i].leaves[leaves.back()].value;
    }
  }
  const auto predict = [&](Answer answer) {
    return booster.predict(sample.matrix(), answer, {}, parameters);
  };
  expect_equal("leaves", std::span(predict(Answer::leaf).leaves.get(), leaves.size()), leaves);
  expect_close("raw scores", std::span(predict(Answer::raw_score).values.get(), scores.size()),
               scores, 1e-14);
  const Predictions shares = predict(Answer::contribution);
  std::vector<f64> totals(scores.size());
  for (std::size_t i = 0; i < shares.rows * shares.columns; ++i) {
    totals[i / (columns + 1)] += shares.values[i];
  }
  expect_close("sums of contributions", totals, scores, 1e-6);
}

struct Trained {
  std::string trees;
  std::vector<f64> numbers;  // metrics, then predictions
};

Trained train_on(const std::string& device, const Sample& sample, Settings settings) {
  settings.insert(settings.end(), {{"device_type", device},
                                   {"num_leaves", "6"},
                                   {"learning_rate", "0.5"},
                                   {"min_data_in_leaf", "5"},
                                   {"min_data_per_group", "5"},
                                   {"verbosity", "-1"}});
  const Parameters parameters = parse_parameters(settings);
  const auto data = std::make_shared<Dataset>(sample.matrix(), categorical, parameters);
  data->set_labels(sample.labels);
  if (parameters.objective != "regression_l1") data->set_weights(sample.weights);
  data->set_query_sizes(std::vector<i64>{20, 40, rows - 60});
  std::vector<u32> first_queries(60);
  std::iota(first_queries.begin(), first_queries.end(), 0U);

  Booster booster({}, parameters, data);
  Trained outcome;
  booster.train([&](Trainer& trainer) {
    trainer.add_validation_set(std::make_shared<Dataset>(*data, first_queries));
    for (u32 round = 0; round < 3; ++round) {
      if (!trainer.train_round({}, [] {})) fail("round ", round, " found no split");
    }
    for (const Measurement& measured : trainer.measure(1)) outcome.numbers.push_back(measured.value);
  });
  check_predictions(booster, sample, parameters);
  const Predictions linked = booster.predict(sample.matrix(), Answer::prediction, {}, parameters);
  outcome.numbers.insert(outcome.numbers.end(), &linked.values[0], &linked.values[rows - 1]);
  outcome.trees = booster.read([](const Model& model) { return to_text(model, {.exact = true}); });
  outcome.trees.resize(outcome.trees.find("end of trees"));
  return outcome;
}

void check(const Queue& queue, u32 classes, const Settings& settings) {
  const Sample sample(classes);
  const Device& device = queue.device();
  const Trained own = train_on(concat(device.backend, ':', device.index), sample, settings);
  const Trained reference = train_on("cpu", sample, settings);
  expect_equal("the text of the trees", own.trees, reference.trees);
  expect_equal("metrics and predictions", own.numbers, reference.numbers);
}

const Conformance regression("boost/regression", [](Queue& queue) {
  check(queue, 50, {{"bagging_fraction", "0.7"}, {"bagging_freq", "1"}, {"metric", "l2,mape"}});
});

const Conformance percentiles("boost/percentiles", [](Queue& queue) {
  check(queue, 50, {{"objective", "l1"}, {"max_bin", "400"}, {"min_data_in_bin", "1"}});
  check(queue, 50, {{"objective", "quantile"}, {"enable_bundle", "false"}});
});

const Conformance binary("boost/binary", [](Queue& queue) {
  check(queue, 2,
        {{"objective", "binary"},
         {"data_sample_strategy", "goss"},
         {"metric", "auc,average_precision,binary_logloss"}});
});

const Conformance multiclass("boost/multiclass", [](Queue& queue) {
  check(queue, 3,
        {{"objective", "multiclass"},
         {"num_class", "3"},
         {"boosting", "dart"},
         {"drop_rate", "0.9"},
         {"skip_drop", "0"},
         {"metric", "multi_logloss,multi_error,auc_mu"}});
});

const Conformance ranking("boost/ranking", [](Queue& queue) {
  check(queue, 4, {{"objective", "lambdarank"}, {"metric", "ndcg,map"}});
  check(queue, 4,
        {{"objective", "rank_xendcg"},
         {"bagging_fraction", "0.9"},
         {"bagging_freq", "1"},
         {"bagging_by_query", "true"}});
});

}  // namespace
}  // namespace tanglewood::boost
