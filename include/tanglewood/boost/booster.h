#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tanglewood/boost/checkpoint.h"
#include "tanglewood/boost/dataset.h"
#include "tanglewood/boost/early_stopping.h"
#include "tanglewood/boost/evaluation.h"
#include "tanglewood/boost/matrix.h"
#include "tanglewood/boost/parameters.h"
#include "tanglewood/boost/training_loop.h"

namespace tanglewood::gbdt {

/// `count` rounds from `first`, cut to those that a model has. 0 or less is all the rest.
struct RoundRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

enum class PredictType : std::uint8_t {
  prediction,    ///< (rows, outputs), after the objective's link function.
  raw_score,     ///< (rows, outputs): the sums of the leaves.
  contribution,  ///< (rows, outputs * (features + 1)): SHAP values, and then the expected value.
  /// (rows, outputs * (features + 1) * (features + 1)): SHAP interaction values. Each line of an
  /// output's matrix adds up to a contribution.
  interaction,
};

struct PredictOptions {
  PredictType type = PredictType::prediction;
  RoundRange rounds{};
};

/// Results on the host, of shape (rows, columns), row after row.
template <class T>
struct Predictions {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::unique_ptr<T[]> data{};

  [[nodiscard]] std::span<const T> values() const& { return {data.get(), rows * columns}; }
  void values() && = delete;  // the view would outlive its values
  T operator()(std::size_t row, std::size_t column = 0) const {
    return data[row * columns + column];
  }
};

/// SHAP values without the features that no tree splits on, whose values are all zero.
struct UsedContributions {
  std::vector<std::uint32_t> features;  ///< In rising order.
  Predictions<double> values;           ///< (rows, outputs * (features.size() + 1)).
};

/// What counts as a feature's importance: the number of its splits, or the sum of their gains.
enum class Importance : std::uint8_t { split, gain };

/// A custom objective. It fills in the derivatives of the loss at the training set's raw scores.
/// All three are (outputs, rows).
using Objective = std::function<void(std::span<const double> scores, std::span<float> gradients,
                                     std::span<float> hessians)>;

/// A custom metric.
struct Metric {
  std::string name;
  /// Gets a data set and its predictions, (outputs, rows). With a custom objective they are raw.
  std::function<double(std::span<const double> predictions, const Dataset& data)> evaluate;
  bool higher_is_better = false;
};

struct TrainOptions {
  /// How many rounds to add. By default, the parameter `num_iterations`.
  std::optional<std::int64_t> rounds{};
  /// Replaces the built-in objective.
  Objective objective{};
  /// Evaluated after the built-in metrics.
  std::vector<Metric> metrics{};
  /// Whether to evaluate the training set too.
  bool evaluate_training_set = false;
  /// They run in this order, before early stopping and the checkpoint.
  std::vector<Callback> callbacks{};
  /// By default, what `early_stopping_round` and its companion parameters say.
  std::optional<EarlyStoppingOptions> early_stopping{};
  /// A file that a checkpoint replaces after every `checkpoint_period` rounds. The booster must
  /// not have trained a round yet.
  std::filesystem::path checkpoint_path{};
  std::int64_t checkpoint_period = 1;
  /// Goes on from here, on a new booster with the same data and parameters.
  std::optional<Checkpoint> resume{};
  /// Whether the booster keeps its data sets, and the rounds after the best.
  bool keep_training_booster = false;
};

/// An ensemble of trees, with its data sets while it trains. A round has a tree for each output,
/// and there is an output for each class, column of labels or quantile, two for a distribution, or
/// else one.
///
/// Threads may share a booster: predictions run concurrently, and other calls are serialised. One
/// that was moved from can only be assigned to or destroyed.
class TANGLEWOOD_API Booster {
 public:
  /// Starts training, with no rounds yet. A parameter that would change the bins gives a warning.
  explicit Booster(const Dataset& training_set, const Parameters& parameters = {});
  /// Starts after a copy of the rounds of `init_model`. Every data set must start from that model's
  /// scores: see `Dataset::set_init_scores`.
  Booster(const Dataset& training_set, const Parameters& parameters, const Booster& init_model);

  Booster(Booster&&) noexcept;
  Booster& operator=(Booster&&) noexcept;
  ~Booster();

  /// A copy of the model without its data sets.
  [[nodiscard]] Booster clone() const;

  // Training. These throw once it has ended. Set 0 is the training set, named "training", and the
  // validation sets follow.

  /// Adds a data set with the training set's bins. Its default name is "valid_0" and on.
  void add_validation_set(const Dataset& data, std::string name = {});
  /// Trains on other rows with the same bins from now on.
  void set_training_set(const Dataset& data);
  /// Changes parameters for the rounds to come. Throws for one whose stage has passed.
  void reset_parameters(const Settings& changes);

  /// Runs the training loop, evaluating each validation set after each round. Then it ends training
  /// at the best round, unless `keep_training_booster`.
  TrainResult train(const TrainOptions& options = {});

  /// Trains one round, and returns whether it found a split. A round without a split is
  /// discarded, unless it is the model's first.
  bool train_round();
  /// The same with a custom objective, which replaces the built-in one for good.
  bool train_round(const Objective& objective);
  /// The same with derivatives at `objective_scores()`, each (outputs, rows), for a booster whose
  /// `objective` is "custom".
  bool train_round(std::span<const float> gradients, std::span<const float> hessians);
  /// (outputs, rows): the training set's raw scores, less the rounds that DART drops for the next.
  std::vector<double> objective_scores();
  /// Undoes the last round, unless it is the initial model's.
  void rollback_round();

  /// The names of the built-in metrics, in the order in which `evaluate` gives them.
  std::vector<std::string> metric_names();
  /// The built-in metrics on a set, and then the custom ones.
  EvalResults evaluate(std::size_t set, std::span<const Metric> metrics = {});
  /// (outputs, rows): the predictions for a set, which training keeps up to date.
  std::vector<double> dataset_predictions(std::size_t set);
  /// (outputs, rows): what `predict` would give for the rows of any data set with the training
  /// set's bins, such as a fold's held-out rows. It uses the initial model, from whose scores the
  /// set must then start, and the first `rounds` rounds after it; 0 is all.
  std::vector<double> dataset_predictions(const Dataset& data, std::int64_t rounds = 0);

  /// Writes the model with the state of its run, which began after the `begin` rounds of the
  /// initial model and has had these results. A failure leaves an older file whole.
  void save_checkpoint(const std::filesystem::path& path, std::int64_t begin,
                       std::span<const EvalResults> history);
  /// Takes the rounds and the state of a checkpoint, before any round has been trained.
  void resume(const Checkpoint& checkpoint);

  /// Frees the data sets and the device's memory. Keeps the first `rounds` rounds; 0 keeps all.
  void end_training(std::int64_t rounds = 0);

  /// A booster on `data` with the same splits, whose leaves have moved to suit it as
  /// `refit_decay_rate` says. What `parameters` leaves out is the model's own, except the device,
  /// the threads and the verbosity. `features` holds the raw values of `data`, whose leaves are
  /// found with the parameters `prediction`.
  [[nodiscard]] Booster refit(const Matrix& features, const Dataset& data,
                              const Parameters& parameters,
                              const Parameters& prediction = {}) const;
  /// The same from each row's leaves, (rows, trees).
  [[nodiscard]] Booster refit(std::span<const std::int32_t> leaves, const Dataset& data,
                              const Parameters& parameters) const;
  /// The same in place, on the training set, whose scores must not yet count any tree.
  void refit_leaves(std::span<const std::int32_t> leaves);

  // Prediction. Of the parameters, only the device, the threads and those for prediction count. The
  // device is the CPU unless they or the matrix name another.

  /// `options.type` gives the shape.
  [[nodiscard]] Predictions<double> predict(const Matrix& features,
                                            const PredictOptions& options = {},
                                            const Parameters& parameters = {}) const;
  /// (rows, trees): the number of each row's leaf in each tree.
  [[nodiscard]] Predictions<std::int32_t> predict_leaves(const Matrix& features,
                                                         RoundRange rounds = {},
                                                         const Parameters& parameters = {}) const;
  /// (rows, alphas): quantiles of each row's distribution, for the objectives `normal`, `lognormal`
  /// and `negative_binomial`. `alphas` rise strictly, from above 0 to below 1.
  [[nodiscard]] Predictions<double> predict_quantiles(const Matrix& features,
                                                      std::span<const double> alphas,
                                                      RoundRange rounds = {},
                                                      const Parameters& parameters = {}) const;
  /// Contributions at a cost that does not grow with the width of a sparse matrix.
  [[nodiscard]] UsedContributions predict_used_contributions(
      const Matrix& features, RoundRange rounds = {}, const Parameters& parameters = {}) const;

  // LightGBM's formats.

  /// Reads a model's text or file. A checkpoint is such a file.
  static Booster from_text(std::string_view text);
  static Booster load(const std::filesystem::path& path);
  /// `importance` is the kind that the text lists.
  [[nodiscard]] std::string to_text(RoundRange rounds = {},
                                    Importance importance = Importance::split) const;
  /// Writes that text. A failure leaves an older file whole.
  void save(const std::filesystem::path& path, RoundRange rounds = {},
            Importance importance = Importance::split) const;
  /// The JSON of LightGBM's `dump_model`.
  [[nodiscard]] std::string to_json(RoundRange rounds = {},
                                    Importance importance = Importance::split) const;

  // The model.

  [[nodiscard]] std::size_t rounds() const;
  [[nodiscard]] std::size_t outputs() const;
  [[nodiscard]] std::size_t features() const;
  [[nodiscard]] std::vector<std::string> feature_names() const;
  /// The objective's main name, or "custom".
  [[nodiscard]] std::string objective() const;
  /// The parameters that the model's text records.
  [[nodiscard]] Settings parameters() const;
  /// The column of training's file that held the labels, or 0 if that is unknown.
  [[nodiscard]] std::int32_t label_index() const;
  /// As for `Dataset`, from which training takes it.
  [[nodiscard]] std::string pandas_categorical() const;
  void set_pandas_categorical(std::string json);
  /// The feature of each of its lists, in rising order. Empty if the model does not record them.
  [[nodiscard]] std::vector<std::uint32_t> pandas_categorical_columns() const;
  void set_pandas_categorical_columns(std::vector<std::uint32_t> columns);

  /// (features,), over the first `rounds` rounds; 0 or less is all.
  [[nodiscard]] std::vector<double> feature_importances(Importance importance = Importance::split,
                                                        std::int64_t rounds = 0) const;
  /// The sums over all trees of the smallest and of the largest leaf.
  [[nodiscard]] std::pair<double, double> bounds() const;

  /// What a leaf adds to the raw score. `tree` is its round times `outputs()`, plus its output.
  [[nodiscard]] double leaf_value(std::int64_t tree, std::int64_t leaf) const;
  void set_leaf_value(std::int64_t tree, std::int64_t leaf, double value);
  /// Puts the rounds from `first` up to `end` in a fixed random order. An `end` of 0 is the last.
  void shuffle_rounds(std::int64_t first = 0, std::int64_t end = 0);
  /// Puts a copy of another model's rounds before the first. No data set's scores change, so to
  /// train on from that model they must have started from its scores.
  void prepend_rounds(const Booster& other);

 private:
  friend class Folds;
  friend class RowPredictor;
  struct Impl;
  explicit Booster(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace tanglewood::gbdt
