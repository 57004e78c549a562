// Training, prediction and models.
#include <algorithm>
#include <numeric>

#include "boost_support.h"

namespace tanglewood::gbdt {
namespace {

double mean_squared_error(std::span<const double> predictions, const Dataset& data) {
  double total = 0;
  for (std::size_t i = 0; i < data.rows(); ++i)
    total += std::pow(predictions[i] - data.labels()[i], 2);
  return total / double(data.rows());
}

struct BoostTraining : testing::Test {
  Sample sample{0};
  Sample held_out{1};
  Dataset data = sample.dataset();
  Dataset valid = held_out.labelled(data.create_valid(held_out.matrix()));
};

TEST_F(BoostTraining, EarlyStoppingKeepsTheBestRound) {
  Booster booster(data, quiet().with({{"eta", "0.7"}, {"early_stopping_round", "3"}}));
  booster.add_validation_set(valid);
  const TrainResult result = booster.train({.evaluate_training_set = true});
  const auto best =
      std::ranges::min_element(result.history, {}, [](const auto& r) { return r[1].value; });
  EXPECT_EQ(result.best_iteration, best - result.history.begin() + 1);
  EXPECT_EQ(result.best_results, *best);
  EXPECT_EQ(std::ssize(result.history), result.best_iteration + 3);
  EXPECT_EQ(std::int64_t(booster.rounds()), result.best_iteration);
  const Doubles predictions = to_vector(booster.predict(held_out.matrix()));
  EXPECT_EQ((*best)[1].dataset, "valid_0");
  EXPECT_NEAR((*best)[1].value, mean_squared_error(predictions, valid), 1e-9);
  EXPECT_TRUE(fails_with("no training set", [&] { return booster.train_round(); }));
}

/// The best round and the round that stops, for two metrics of which lower is better.
std::pair<std::int64_t, std::int64_t> stop_of(const EarlyStoppingOptions& options) {
  const Doubles first{9, 8, 7.9, 7.8, 7.7, 7.6};
  const Doubles second{5, 6, 6, 6, 6, 6};
  EarlyStopping rule(options);
  for (std::int64_t i = 0; i < 6; ++i) {
    const Round round{i, 0, 6, {{"v", "first", first[i]}, {"v", "second", second[i]}}};
    if (const auto best = rule.update(round)) return {best->index, i};
  }
  return {-1, -1};
}

TEST(BoostEarlyStopping, TheOptionsChooseWhatCounts) {
  using Stop = std::pair<std::int64_t, std::int64_t>;
  EXPECT_EQ(stop_of({2, false, {}, false}), Stop(0, 2));
  EXPECT_EQ(stop_of({2, true, {}, false}), Stop(5, 5));
  EXPECT_EQ(stop_of({2, true, {0.5, 0}, false}), Stop(1, 3));
  EXPECT_EQ(stop_of({0}), Stop(-1, -1));
  EXPECT_TRUE(fails_with("as many as", [] { return stop_of({2, true, {1, 1, 1}, false}); }));
  EXPECT_TRUE(fails_with("non-negative", [] { return stop_of({2, true, {-1}, false}); }));
  EXPECT_TRUE(fails_with("at least one", [] { return EarlyStopping({1}).update({}); }));
}

TEST_F(BoostTraining, CallbacksRunAroundEachRoundAndCanStop) {
  Booster booster(data, quiet());
  booster.add_validation_set(valid, "test");
  std::string seen;
  const Callback after{[&](Round& round) {
    seen += " after " + round.results.at(0).dataset;
    if (round.index == 1) round.stop = BestRound{0};
  }};
  const Callback before{[&](Round& round) { seen += " before " + std::to_string(round.index); },
                        Callback::When::before_round};
  EXPECT_EQ(booster.train({.callbacks = {after, before}}).best_iteration, 1);
  EXPECT_EQ(seen, " before 0 after test before 1 after test");
  EXPECT_EQ(booster.rounds(), 1U);
}

TEST(BoostLog, EvaluationIsReportedEveryPeriod) {
  static std::string text;
  text.clear();
  set_log_sink([](LogLevel, const std::string& message) { text += message + '\n'; });
  const auto step = [] { return EvalResults{{"valid", "l2", 1.0 / 3, false, 0.5}}; };
  run_training_loop(step, {.rounds = 3, .callbacks = {log_evaluation(2)}});
  set_log_sink(nullptr);
  EXPECT_EQ(text, "[2]\tvalid's l2: 0.333333 + 0.5\n");
}

TEST_F(BoostTraining, ACustomObjectiveAndMetricEqualTheBuiltInOnes) {
  const auto squared_error = [&](auto scores, auto gradients, auto hessians) {
    for (std::size_t i = 0; i < scores.size(); ++i) {
      gradients[i] = float(scores[i] - sample.labels[i]);
      hessians[i] = 1;
    }
  };
  Booster booster(data, quiet());
  booster.add_validation_set(valid);
  const EvalResults last =
      booster
          .train(
              {.rounds = 5, .objective = squared_error, .metrics = {{"mine", mean_squared_error}}})
          .best_results;
  EXPECT_EQ(booster.objective(), "custom");
  EXPECT_EQ(last.at(1).metric, "mine");
  EXPECT_NEAR(last.at(1).value, last.at(0).value, 1e-9);
  const Booster built_in = trained(data, 5, quiet().with({{"boost_from_average", "false"}}));
  expect_near(to_vector(booster.predict(sample.matrix())),
              to_vector(built_in.predict(sample.matrix())), 1e-5);
}

TEST_F(BoostTraining, AModelContinuesFromItsScores) {
  for (float& label : sample.labels) label = std::min(std::floor(label / 2), 2.0F);
  data.set_labels(sample.labels);
  const Parameters parameters = quiet().with({{"objective", "multiclass"}, {"num_class", "3"}});
  const Booster whole = trained(data, 4, parameters);
  const Booster start = trained(data, 2, parameters);
  EXPECT_TRUE(fails_with("init scores", [&] { return Booster(data, parameters, start); }));
  data.set_init_scores(start, sample.matrix());
  Booster continued(data, parameters, start);
  EXPECT_TRUE(fails_with("init scores", [&] { continued.add_validation_set(valid); }));
  continued.train({.rounds = 2});
  expect_near(to_vector(continued.predict(sample.matrix())),
              to_vector(whole.predict(sample.matrix())), 1e-6);

  const std::vector<std::uint32_t> rows{5, 9};
  Dataset part = data.subset(rows);
  const Doubles inherited = to_vector(part.init_scores());
  part.set_init_scores(start, sample.matrix(), {}, rows);
  EXPECT_EQ(to_vector(part.init_scores()), inherited);
}

TEST_F(BoostTraining, ACheckpointResumesToTheSameBits) {
  const TemporaryFolder folder;
  const auto path = folder.path / "run.txt";
  const Parameters parameters = quiet().with({{"bagging_fraction", "0.7"}, {"bagging_freq", "1"}});
  const Booster start = trained(data, 2);
  data.set_init_scores(start, sample.matrix());
  valid.set_init_scores(start, held_out.matrix());
  const auto run = [&](const Booster& init_model, const TrainOptions& options) {
    Booster booster(data, parameters, init_model);
    booster.add_validation_set(valid);
    const TrainResult result = booster.train(options);
    return std::pair(trees(booster), result.history);
  };
  const auto whole = run(start, {.rounds = 5, .checkpoint_path = path, .checkpoint_period = 3});
  const Checkpoint checkpoint = Checkpoint::load(path);
  EXPECT_EQ(Booster::load(path).rounds(), 5U);
  EXPECT_EQ(run(checkpoint.init_model().value(), {.rounds = 2, .resume = checkpoint}), whole);
  EXPECT_TRUE(fails_with("began with 2", [&] { Booster(data, parameters).resume(checkpoint); }));
  start.save(path);
  EXPECT_TRUE(fails_with("no checkpoint", [&] { return Checkpoint::load(path); }));
}

TEST_F(BoostTraining, ACheckpointCoversEveryRoundOfItsBooster) {
  const TemporaryFolder folder;
  const auto path = folder.path / "run.txt";
  Booster booster(data, quiet());
  booster.train_round();
  EXPECT_TRUE(fails_with("every round", [&] { return booster.train({.checkpoint_path = path}); }));
  EXPECT_TRUE(fails_with("every round", [&] { booster.save_checkpoint(path, 1, {}); }));
  booster.save_checkpoint(path, 0, std::vector<EvalResults>(1));
  const Checkpoint checkpoint = Checkpoint::load(path);
  EXPECT_EQ(checkpoint.begin_round(), 0);

  std::vector<bool> replayed;
  const Callback note{[&](Round& round) { replayed.push_back(round.is_replay); },
                      Callback::When::after_round_or_replay};
  Booster resumed(data, quiet());
  resumed.train({.rounds = 1, .callbacks = {note}, .resume = checkpoint});
  EXPECT_EQ(replayed, (std::vector{true, false}));
  EXPECT_EQ(trees(resumed), trees(trained(data, 2)));
}

TEST_F(BoostTraining, TrainingEndsAtTheRoundAskedFor) {
  Booster booster(data, quiet());
  booster.add_validation_set(valid);
  const EarlyStoppingOptions hard_to_please{.rounds = 2, .min_delta = {100}, .verbose = false};
  const TrainResult result =
      booster.train({.early_stopping = hard_to_please, .keep_training_booster = true});
  EXPECT_EQ(result.best_iteration, 1);
  EXPECT_EQ(booster.rounds(), 3U);
  EXPECT_EQ(booster.objective_scores(), booster.dataset_predictions(0));
  booster.end_training(2);
  EXPECT_EQ(trees(booster), trees(trained(data, 2)));
  EXPECT_TRUE(fails_with("no training set", [&] { return booster.train_round(); }));
}

TEST_F(BoostTraining, OtherBinningThanTheDatasetsIsReported) {
  static std::string text;
  text.clear();
  const Parameters parameters{{"verbosity", "0"}, {"max_bin", "255"}};
  set_log_sink([](LogLevel, const std::string& message) { text += message; });
  const Booster same(data, parameters);
  EXPECT_EQ(text, "");
  const Booster other(data, parameters.with({{"max_bin", "15"}}));
  set_log_sink(nullptr);
  EXPECT_NE(text.find("max_bin"), std::string::npos);
}

TEST_F(BoostTraining, RefitKeepsTheModelsParameters) {
  const Parameters own = quiet().with({{"objective", "poisson"}, {"lambda_l2", "5"}});
  const Settings decay{{"refit_decay_rate", "0.5"}};
  const Booster model = Booster::from_text(trained(data, 2, own).to_text());
  Booster refitted = model.refit(held_out.matrix(), valid, decay);
  EXPECT_EQ(refitted.objective(), "poisson");
  EXPECT_EQ(trees(refitted), trees(model.refit(held_out.matrix(), valid, own.with(decay))));
  EXPECT_NE(trees(refitted), trees(model));
  EXPECT_TRUE(fails_with("init scores", [&] { refitted.add_validation_set(data); }));
}

TEST_F(BoostTraining, RoundsCanBeUndoneAndParametersChanged) {
  Booster booster(data, quiet());
  booster.train({.rounds = 2, .keep_training_booster = true});
  const Doubles before = booster.dataset_predictions(0);
  booster.reset_parameters({{"num_leaves", "2"}});
  booster.set_training_set(valid);
  EXPECT_TRUE(booster.train_round());
  EXPECT_EQ(std::ranges::max(to_vector(booster.predict_leaves(sample.matrix(), {2, 1}))), 1);
  booster.set_training_set(data);
  booster.rollback_round();
  expect_near(booster.dataset_predictions(0), before, 1e-12);
  EXPECT_TRUE(fails_with("change max_bin", [&] { booster.reset_parameters({{"max_bin", "9"}}); }));
  EXPECT_TRUE(fails_with("no data set 1", [&] { return booster.evaluate(1); }));
}

TEST_F(BoostTraining, RefitMovesALeafToTheMeanOfItsRows) {
  const Parameters parameters = quiet().with({{"refit_decay_rate", "0"}});
  const Booster refitted = trained(data, 1).refit(held_out.matrix(), valid, parameters);
  const auto leaves = refitted.predict_leaves(held_out.matrix());
  double total = 0;
  double count = 0;
  for (std::size_t row = 0; row < leaves.rows; ++row) {
    if (leaves(row) != 0) continue;
    total += held_out.labels[row];
    ++count;
  }
  EXPECT_NEAR(refitted.leaf_value(0, 0), total / count, 1e-6);
}

TEST_F(BoostTraining, EachKindOfPredictionAddsUpToTheRawScore) {
  Booster booster = trained(data, 3, quiet().with({{"objective", "poisson"}}));
  const Matrix rows = held_out.matrix();
  const auto raw = booster.predict(rows, {PredictType::raw_score});
  const auto shap = booster.predict(rows, {PredictType::contribution});
  const auto leaves = booster.predict_leaves(rows);
  ASSERT_EQ(shap.columns, 5U);
  ASSERT_EQ(leaves.columns, 3U);
  EXPECT_NEAR(booster.predict(rows)(7), std::exp(raw(7)), 1e-12);
  EXPECT_NEAR(std::reduce(&shap.data[35], &shap.data[40]), raw(7), 1e-12);
  double sum = 0;
  for (int tree = 0; tree < 3; ++tree) sum += booster.leaf_value(tree, leaves(7, tree));
  EXPECT_NEAR(sum, raw(7), 1e-12);
  EXPECT_LE(booster.bounds().first, raw(7));

  const Booster copy = booster.clone();
  booster.set_leaf_value(1, leaves(7, 1), 42);
  EXPECT_EQ(booster.predict(rows, {PredictType::raw_score, {1, 1}})(7), 42);
  EXPECT_EQ(copy.predict(rows, {PredictType::raw_score})(7), raw(7));
}

TEST_F(BoostTraining, AModelDescribesItself) {
  data.set_feature_names({"a", "b", "rare", "kind"});
  Booster booster = Booster::from_text(trained(data, 3).to_text());
  EXPECT_EQ(booster.feature_names(), data.feature_names());
  const Doubles splits = booster.feature_importances();
  const Doubles gains = booster.feature_importances(Importance::gain);
  EXPECT_EQ(std::reduce(splits.begin(), splits.end()), 3 * 6);
  EXPECT_GT(gains[0], 10 * splits[0]);
  EXPECT_NE(booster.to_json().find(R"("feature_names":["a","b","rare","kind"])"),
            std::string::npos);
  const double first = booster.leaf_value(0, 0);
  booster.shuffle_rounds(0, 2);
  EXPECT_EQ(booster.leaf_value(1, 0), first);
}

TEST_F(BoostTraining, FoldsGrowTheTreesThatEachWouldAlone) {
  std::vector<std::uint32_t> rows(250);
  std::iota(rows.begin(), rows.end(), 0U);
  const Dataset first = data.subset(std::span(rows).first(200));
  const Dataset second = data.subset(std::span(rows).last(150));
  Folds folds(data, 2);
  const auto of_first = folds.add(first, quiet());
  const auto of_second = folds.add(second, quiet());
  EXPECT_TRUE(fails_with("all 2 folds", [&] { folds.add(first, quiet()); }));
  for (int round = 0; round < 3; ++round) folds.train_round();
  EXPECT_EQ(trees(*of_first), trees(trained(first, 3)));
  EXPECT_EQ(trees(*of_second), trees(trained(second, 3)));
}

TEST(BoostInOneCall, AStumpLearnsTheMeanOfEachSideAndSurvivesItsText) {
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
}  // namespace tanglewood::gbdt
