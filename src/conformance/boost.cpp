// Each case trains a small model, and checks it against a reference traversal and a fingerprint.
#include "conformance/table.h"

#include <algorithm>
#include <numeric>

#include "boost/booster.h"
#include "boost/data/sample.h"
#include "boost/learner/fold_learner.kernel.h"
#include "boost/learner/grow/cegb.kernel.h"
#include "boost/learner/histogram/pages.kernel.h"
#include "boost/linear/fit.h"
#include "boost/model/formats.h"
#include "boost/parameters.h"
#include "boost/ranking/order.h"
#include "kernel/fill.h"
#include "kernel/random.kernel.h"
#include "runtime/launch.h"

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
    return Matrix::dense({values.data(), value_f64}, rows, columns, columns, 1);
  }
};

i32 reference_leaf(const Tree& tree, const f64* row) {
  i32 node = tree.splits.empty() ? ~0 : 0;
  while (node >= 0) {
    const Tree::Split& split = tree.splits[node];
    const f64 x = row[split.feature];
    bool left = std::isnan(x) ? split.default_left : x <= split.threshold;
    if (!split.categories.empty()) {
      left =
          u32(x) / 32 < split.categories.size() && split.categories[u32(x) / 32] >> u32(x) % 32 & 1;
    }
    node = left ? split.left : split.right;
  }
  return ~node;
}

f64 reference_output(const Tree& tree, i32 leaf, const f64* row) {
  if (!tree.is_linear()) return tree.leaves[leaf].value;
  f64 sum = tree.linear[leaf].constant;
  for (const auto& term : tree.linear[leaf].terms) sum += term.coefficient * row[term.feature];
  return std::isnan(sum) ? tree.leaves[leaf].value : sum;
}

void check_predictions(const Booster& booster, const Sample& sample, const Parameters& parameters) {
  const Model model = booster.read([](const Model& own) { return own; });
  const u32 outputs = model.loss.outputs;
  std::vector<i32> leaves;
  std::vector<f64> scores(std::size_t{rows} * outputs);
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t i = 0; i < model.trees.size(); ++i) {
      leaves.push_back(reference_leaf(model.trees[i], &sample.values[row * columns]));
      scores[row * outputs + i % outputs] +=
          reference_output(model.trees[i], leaves.back(), &sample.values[row * columns]);
    }
  }
  const auto predict = [&](PredictType type) {
    return booster.predict(sample.matrix(), type, {}, parameters);
  };
  expect_equal("leaves", std::span(predict(PredictType::leaf).leaves.get(), leaves.size()), leaves);
  expect_close("raw scores", std::span(predict(PredictType::raw_score).values.get(), scores.size()),
               scores, 1e-14);
  const Matrix one_row = Matrix::dense({sample.values.data(), value_f64}, 1, columns, columns, 1);
  const Predictions alone = booster.predict(one_row, PredictType::raw_score, {}, parameters);
  expect_close("one row", std::span(alone.values.get(), outputs), std::span(scores).first(outputs),
               1e-14);
  if (parameters.linear_tree) return;
  const Predictions contributions = predict(PredictType::contribution);
  std::vector<f64> totals(scores.size());
  for (std::size_t i = 0; i < contributions.rows * contributions.columns; ++i) {
    totals[i / (columns + 1)] += contributions.values[i];
  }
  expect_close("sums of contributions", totals, scores, 1e-6);
}

/// Its lines add up to the contributions.
void check_interactions(const Booster& booster, const Sample& sample,
                        const Parameters& parameters) {
  const Matrix few = Matrix::dense({sample.values.data(), value_f64}, 5, columns, columns, 1);
  const Predictions pairs = booster.predict(few, PredictType::interaction, {}, parameters);
  const Predictions singles = booster.predict(few, PredictType::contribution, {}, parameters);
  std::vector<f64> sums(singles.rows * singles.columns);
  for (std::size_t i = 0; i < pairs.rows * pairs.columns; ++i) {
    sums[i / (columns + 1)] += pairs.values[i];
  }
  expect_close("sums of interactions", sums, std::span(singles.values.get(), sums.size()), 1e-9);
}

/// Every third time is censored. A second column of labels lacks every fourth row.
void set_labels(Dataset& data, const Sample& sample, const Parameters& parameters, u32 count) {
  std::vector<f32> labels = sample.labels;
  for (u32 row = 0; row < rows; ++row) {
    if (parameters.objective == "cox" || parameters.objective == "aft") {
      labels[row] = (labels[row] + 1) * (row % 3 == 0 ? -1.0F : 1.0F);
    }
    if (count == 2) labels.push_back(row % 4 == 0 ? NAN : f32(sample.values[u64{row} * columns]));
  }
  data.set_labels(labels, count);
}

/// FNV-1a.
u32 fingerprint(std::string_view text) {
  return std::accumulate(text.begin(), text.end(), 2166136261U,
                         [](u32 sum, char c) { return (sum ^ u8(c)) * 16777619U; });
}

/// `expected` is the fingerprint of the trees, metrics and predictions that a CPU gives.
void check(const Queue& queue, u32 classes, u32 expected, Settings settings,
           f32 first_weight_factor = 1, u32 label_columns = 1) {
  Sample sample(classes);
  sample.weights[0] *= first_weight_factor;
  const std::string device = concat(queue.device().backend, ':', queue.device().index);
  const bool is_light = first_weight_factor == 1;
  settings.insert(settings.end(), {{"device_type", device},
                                   {"num_leaves", "6"},
                                   {"learning_rate", "0.5"},
                                   {"min_data_in_leaf", is_light ? "5" : "0"},
                                   {"min_data_per_group", "5"},
                                   {"verbosity", "-1"}});
  const Parameters parameters = parse_parameters(settings);
  const auto data = std::make_shared<Dataset>(sample.matrix(), categorical, parameters);
  set_labels(*data, sample, parameters, label_columns);
  if (parameters.objective != "regression_l1") data->set_weights(sample.weights);
  data->set_query_sizes(std::vector<i64>{20, 40, rows - 60});
  if (parameters.lambdarank_position_bias_regularization > 0) {
    std::vector<i32> positions(rows);
    for (u32 row = 0; row < rows; ++row) positions[row] = i32(row % 5 / 2);
    data->set_positions(positions);
  }
  std::vector<u32> first_queries(60);
  std::iota(first_queries.begin(), first_queries.end(), 0U);

  Booster booster(Model(), parameters, data);
  std::vector<f64> numbers;
  booster.train([&](TrainerGroup& trainer) {
    trainer.add_validation_set(std::make_shared<Dataset>(*data, first_queries));
    for (u32 round = 0; round < 3; ++round) {
      if (!trainer.train_round({})) fail("round ", round, " found no split");
    }
    for (const MetricValue& measured : trainer.evaluate(1)) numbers.push_back(measured.value);
  });
  check_predictions(booster, sample, parameters);
  if (label_columns > 1) check_interactions(booster, sample, parameters);
  const Predictions linked =
      booster.predict(sample.matrix(), PredictType::prediction, {}, parameters);
  numbers.insert(numbers.end(), linked.values.get(), linked.values.get() + rows);
  std::string text =
      booster.read([](const Model& model) { return to_text(model, {.exact = true}); });
  text.resize(text.find("end of trees"));
  for (const f64 number : numbers) text += concat(bits_of(number), ' ');
  expect_equal("the fingerprint", std::array{fingerprint(text)}, std::array{expected});
}

const Conformance regression("boost/regression", [](Queue& queue) {
  check(queue, 50, 2321463317U,
        {{"bagging_fraction", "0.7"},
         {"bagging_freq", "1"},
         {"feature_fraction", "0.4"},
         {"metric", "l2,mape"}});
});

const Conformance percentiles("boost/percentiles", [](Queue& queue) {
  check(queue, 50, 4282360259U,
        {{"objective", "l1"}, {"max_bin", "400"}, {"min_data_in_bin", "1"}});
  check(queue, 50, 590401684U, {{"objective", "quantile"}, {"enable_bundle", "false"}});
});

const Conformance many_outputs("boost/many outputs", [](Queue& queue) {
  check(queue, 50, 1639959635U,
        {{"objective", "l1"}, {"bagging_fraction", "0.8"}, {"bagging_freq", "1"}}, 1, 2);
});

const Conformance quantiles("boost/quantiles", [](Queue& queue) {
  check(queue, 50, 3670724226U, {{"objective", "quantile"}, {"alpha", "0.45,0.55"}});
});

const Conformance distributions("boost/distributions", [](Queue& queue) {
  check(queue, 50, 3535057606U, {{"objective", "normal"}});
  check(queue, 50, 1705157107U, {{"objective", "negative_binomial"}});
});

const Conformance survival("boost/survival", [](Queue& queue) {
  check(queue, 50, 2814983853U, {{"objective", "cox"}, {"metric", "cox,concordance"}});
  check(queue, 50, 697937252U, {{"objective", "aft"}});
});

const Conformance binary("boost/binary", [](Queue& queue) {
  check(queue, 2, 1196567651U,
        {{"objective", "binary"},
         {"data_sample_strategy", "goss"},
         {"metric", "auc,average_precision,binary_logloss"}});
});

const Conformance exact_counts("boost/exact counts", [](Queue& queue) {
  check(queue, 2, 1089135055U, {{"objective", "binary"}, {"exact_leaf_counts", "true"}});
});

const Conformance interactions("boost/interactions", [](Queue& queue) {
  check(queue, 50, 3088107644U, {{"interaction_constraints", "[0,1],[1,2,3]"}});
});

const Conformance two_words("boost/two words",
                            [](Queue& queue) { check(queue, 50, 3081259205U, {}, 1e9F); });

const Conformance levels("boost/quantised gradients", [](Queue& queue) {
  check(queue, 2, 2492194401U,
        {{"objective", "binary"},
         {"use_quantized_grad", "true"},
         {"quant_train_renew_leaf", "true"},
         {"bagging_fraction", "0.8"},
         {"bagging_freq", "1"}});
});

const Conformance multiclass("boost/multiclass", [](Queue& queue) {
  check(queue, 3, 3486407773U,
        {{"objective", "multiclass"},
         {"num_class", "3"},
         {"boosting", "dart"},
         {"drop_rate", "0.9"},
         {"skip_drop", "0"},
         {"metric", "multi_logloss,multi_error,auc_mu"}});
});

const Conformance ranking("boost/ranking", [](Queue& queue) {
  check(queue, 4, 770857537U, {{"objective", "lambdarank"}, {"metric", "ndcg,map"}});
  check(queue, 4, 2667331876U,
        {{"objective", "rank_xendcg"},
         {"bagging_fraction", "0.9"},
         {"bagging_freq", "1"},
         {"bagging_by_query", "true"}});
});

const Conformance linear_trees("boost/linear trees", [](Queue& queue) {
  check(queue, 50, 2213433465U,
        {{"linear_tree", "true"}, {"bagging_fraction", "0.8"}, {"bagging_freq", "1"}});
});

const Conformance linear_fit("boost/linear fit", [](Queue& queue) {
  // Each leaf has several blocks of rows. Those in the bag, and without NaN, lie on its plane.
  constexpr u32 count = 3000;
  constexpr u32 bagged = 2800;
  const std::array<f64, 8> planes{2, 5, 1, -1, 0.5, 3, 4, -2};  // leaf 0 has only the first feature
  Tree tree{
      .splits = {{.feature = 0, .left = ~0, .right = 1}, {.feature = 1, .left = ~1, .right = ~2}},
      .leaves = {{}, {}, {}}};
  RawValues raw{2};
  std::vector<u32> leaves;
  std::vector<f32> gradients;
  std::vector<f32> hessians;
  std::vector<u32> bag(count);
  std::iota(bag.begin(), bag.end(), 0U);
  for (u32 row = 0; row < count; ++row) {
    const auto x = f32(random_bits(1, row) % 32);
    const auto y = f32(random_bits(2, row) % 32);
    const u32 leaf = row % 3;
    const bool is_missing = row % 7 == 0;
    const f64 target = leaf == 0
                           ? planes[0] * x + planes[1]
                           : planes[3 * leaf - 1] * x + planes[3 * leaf] * y + planes[3 * leaf + 1];
    raw.values.insert(raw.values.end(), {x, is_missing ? NAN : y});
    leaves.push_back(leaf);
    hessians.push_back(f32(1 + row % 4));
    gradients.push_back(row >= bagged || (is_missing && leaf > 0) ? 1e3F
                                                                  : f32(-target * hessians.back()));
  }
  fit_linear_leaves(queue,
                    {DeviceRawValues(queue, raw),
                     queue.upload(leaves),
                     queue.upload(gradients),
                     queue.upload(hessians),
                     {queue.upload(bag), queue.upload(std::array{bagged})},
                     0},
                    tree);
  std::vector<f64> found;
  for (const LinearModel& model : tree.linear) {
    for (const LinearModel::Term& term : model.terms) found.push_back(term.coefficient);
    found.push_back(model.constant);
  }
  expect_close("coefficients", found, planes, 1e-11);
});

const Conformance position_bias("boost/position bias", [](Queue& queue) {
  check(queue, 4, 322974136U,
        {{"objective", "lambdarank"}, {"lambdarank_position_bias_regularization", "0.01"}});
});

const Conformance feature_costs("boost/feature costs", [](Queue& queue) {
  check(queue, 50, 2781159194U,
        {{"cegb_penalty_split", "0.01"},
         {"cegb_penalty_feature_coupled", "9,200,9,9,9,9,9,9,9,9,9,9,9,9"},
         {"cegb_penalty_feature_lazy", "1,3,1,1,1,1,1,1,1,1,1,1,1,1"}});
});

const Conformance paid_rows("boost/paid rows", [](Queue& queue) {
  // Of two runs of rows, every third has paid for feature 33 and all have for feature 31.
  constexpr u32 count = CountPaidRows::run_rows + 23;
  std::vector<u32> index(count);
  for (u32 i = 0; i < count; ++i) index[i] = i % (count / 3) * 3 + i / (count / 3);
  const auto row_index = queue.upload(index);
  const auto paid = zeros<u32>(queue, std::size_t{2} * count);
  launch<MarkPaidRows>(queue, {count / 3, count / 3, 2, 33}, row_index, paid);
  launch<MarkPaidRows>(queue, {count, 0, 2, 31}, row_index, paid);
  const auto counts = zeros<i64>(queue, 64);
  launch<CountPaidRows>(queue, {4, 1, count - 1, 2}, row_index, paid, counts.as<Atomic>());
  std::vector<i64> expected(64);
  expected[31] = count - 1;
  expected[33] = count / 3;
  expect_equal("counts", queue.download(counts), expected);
});

const Conformance long_queries("boost/long queries", [](Queue& queue) {
  constexpr u32 count = 4200;
  Targets targets;
  targets.labels.resize(count);
  targets.query_offsets = {0, 50, count};
  std::vector<Real> scores;
  std::vector<u32> expected(count);
  for (u32 row = 0; row < count; ++row) scores.push_back(real(i32(row * 7919 % 1000) - 500));
  std::iota(expected.begin(), expected.end(), 0U);
  std::ranges::stable_sort(expected, {},
                           [&](u32 row) { return std::pair(row >= 50, -scores[row].value); });
  const auto order = Queries(queue, targets).order(queue, queue.upload(scores));
  expect_equal("order", queue.download(order), expected);
});

const Conformance folds("boost/folds", [](Queue& queue) {
  // Two folds of a table of four rows have rows 1, 2 and 3, and rows 0 and 3.
  const auto all = queue.upload(std::array{1U, 2U, 3U, 0U, 0U, 3U, 1U, 2U});
  const auto gradients = queue.allocate<u32>(8);
  const auto hessians = queue.allocate<u32>(8);
  const auto bag = queue.allocate<u32>(5);
  launch<SpreadFold>(
      queue, {4, 3, 2, 1, 0}, all.subspan(0, 4), queue.upload(std::array{1U, 2U, 3U, 4U, 5U, 6U}),
      queue.upload(std::array{6U, 5U, 4U, 3U, 2U, 1U}), queue.upload(std::array{2U, 0U, 1U}),
      queue.upload(std::array{2U}), gradients, hessians, bag.subspan(0, 4), bag.subspan(4, 1));
  expect_equal("gradients", queue.download(gradients), std::array{1U, 1U, 2U, 3U, 4U, 4U, 5U, 6U});
  expect_equal("hessians", queue.download(hessians), std::array{6U, 6U, 5U, 4U, 3U, 3U, 2U, 1U});
  expect_equal("the bag and its size", queue.download(bag), std::array{3U, 1U, 2U, 3U, 2U});

  std::vector<u32> leaves(32);
  std::iota(leaves.begin(), leaves.end(), 0U);
  const auto own = queue.upload(std::vector<u32>(16));
  launch<GatherFoldLeaves>(queue, {8, 4, 2}, all, queue.upload(std::array{3U, 2U}),
                           queue.upload(leaves), own);
  expect_equal("leaves", queue.download(own),
               std::array<u32, 16>{1, 2, 3, 0, 9, 10, 11, 0, 16, 19, 0, 0, 24, 27, 0, 0});
});

const Conformance scattered_rows("boost/scattered rows", [](Queue& queue) {
  // Rows 0 and 2 of three, in two panels of one word.
  const auto listed = queue.upload(std::array{0U, 2U});
  const auto page = queue.upload(std::array<u64, 6>{});
  launch<ScatterRows>(queue, {4, 0, 2, 3, 1}, listed, queue.upload(std::array<u64, 4>{1, 3, 4, 6}),
                      page);
  expect_equal("the page", queue.download(page), std::array<u64, 6>{1, 0, 3, 4, 0, 6});
});

const Conformance sampled_cells("boost/sampled cells", [](Queue& queue) {
  const std::vector<u16> values{0, 0x101, 0x202, 3, 4, 5, 6, 0x107, 0x308};
  Matrix::dense({values.data(), value_u16}, 3, 3, 3, 1)
      .for_each_chunk(queue, [&](const auto& chunk) {
        expect_equal("cells", download_cells(queue, chunk, queue.upload(std::array{0U, 2U}), 1, 2),
                     std::array<u8, 8>{1, 1, 7, 1, 2, 2, 8, 3});
      });
});

const Conformance narrow_integers("boost/narrow integers", [](Queue& queue) {
  constexpr u32 width = 67;  // with `rows`, whole tiles and parts of them
  const Parameters on_cpu = parse_parameters({{"device_type", "cpu"}});
  const Parameters parameters = parse_parameters(
      {{"device_type", concat(queue.device().backend, ':', queue.device().index)}});
  for (const ValueType type : {value_i8, value_u8, value_i16, value_u16}) {
    with_value_type(type, [&]<class T>(T) {
      std::vector<T> values(rows * width + 1);
      for (u64 i = 0; T& value : values) value = T(random_bits(3, i++) >> 40);
      const std::vector<f32> floats(values.begin(), values.end());
      const i64 down = type == value_u8 ? 1 : width;
      const i64 across = type == value_u8 ? rows : 1;
      const Dataset found(Matrix::dense({&values[1], type}, rows, width, down, across),
                          std::span<const u32>(), parameters);
      const Dataset expected(Matrix::dense({&floats[1], value_f32}, rows, width, down, across),
                             std::span<const u32>(), on_cpu);
      expect_equal("codes", found.to_host().codes, expected.to_host().codes);
    });
  }
});

}  // namespace
}  // namespace tanglewood::boost
