// What a booster does with or without its data sets: predicting, saving, inspecting and editing.
#include <functional>

#include "api/cpp/boost/booster_impl.h"
#include "boost/distribution/quantiles.h"
#include "boost/io/file.h"
#include "boost/model/formats.h"
#include "boost/predict/row_forest.h"
#include "runtime/interrupt.h"
#include "tanglewood/boost/row_predictor.h"

namespace tanglewood::gbdt {
namespace {

using boost::Model;

boost::Rounds engine_rounds(RoundRange rounds) { return {rounds.first, rounds.count}; }

boost::Importance engine_importance(Importance importance) {
  return importance == Importance::gain ? boost::Importance::gain : boost::Importance::split;
}

boost::PredictType engine_type(PredictType type) {
  if (type == PredictType::contribution) return boost::PredictType::contribution;
  if (type == PredictType::interaction) return boost::PredictType::interaction;
  return type == PredictType::raw_score ? boost::PredictType::raw_score
                                        : boost::PredictType::prediction;
}

auto& leaf_value_in(auto& model, i64 tree, i64 leaf) {
  if (tree < 0 || tree >= std::ssize(model.trees)) {
    fail("tree_id is ", tree, ", but the model has ", model.trees.size(), " trees");
  }
  auto& leaves = model.trees[tree].leaves;
  if (leaf < 0 || leaf >= std::ssize(leaves)) {
    fail("leaf_id is ", leaf, ", but tree ", tree, " has ", leaves.size(), " leaves");
  }
  return leaves[leaf].value;
}

}  // namespace

Booster::Booster(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Booster::Booster(Booster&&) noexcept = default;
Booster& Booster::operator=(Booster&&) noexcept = default;
Booster::~Booster() = default;

Booster Booster::clone() const { return Booster(std::make_unique<Impl>(impl_->model())); }

Predictions<double> Booster::predict(const Matrix& features, const PredictOptions& options,
                                     const Parameters& parameters) const {
  auto result = impl_->engine.predict(features.impl_->view, engine_type(options.type),
                                      engine_rounds(options.rounds), parameters.impl_->parsed);
  return {result.rows, result.columns, std::move(result.values)};
}

Predictions<std::int32_t> Booster::predict_leaves(const Matrix& features, RoundRange rounds,
                                                  const Parameters& parameters) const {
  auto result = impl_->engine.predict(features.impl_->view, boost::PredictType::leaf,
                                      engine_rounds(rounds), parameters.impl_->parsed);
  return {result.rows, result.columns, std::move(result.leaves)};
}

Predictions<double> Booster::predict_quantiles(const Matrix& features,
                                               std::span<const double> alphas, RoundRange rounds,
                                               const Parameters& parameters) const {
  boost::check_quantile_levels(alphas);
  const auto [loss, averaged] = impl_->engine.read([&](const Model& model) {
    const std::size_t count = model.trees_of(engine_rounds(rounds)).size() / model.loss.outputs;
    return std::pair(model.loss, model.averages ? std::max<std::size_t>(count, 1) : 1);
  });
  if (!loss.is_distribution()) {
    fail("predict_quantiles needs the objective normal, lognormal or negative_binomial, but the ",
         "model's is ", loss.name);
  }
  const Predictions<double> raw = predict(features, {PredictType::raw_score, rounds}, parameters);
  const std::span scores(raw.data.get(), 2 * raw.rows);
  for (double& score : scores) score *= 1.0 / double(averaged);
  const std::size_t count = raw.rows * alphas.size();
  auto quantiles = std::make_unique_for_overwrite<double[]>(count);
  const Interruptible interruptible;
  boost::find_quantiles(ThreadPool(std::max(parameters.impl_->parsed.num_threads, 0)), loss.link(),
                        scores, alphas, {quantiles.get(), count});
  return {raw.rows, alphas.size(), std::move(quantiles)};
}

UsedContributions Booster::predict_used_contributions(const Matrix& features, RoundRange rounds,
                                                      const Parameters& parameters) const {
  auto result = impl_->engine.predict(features.impl_->view, boost::PredictType::used_contribution,
                                      engine_rounds(rounds), parameters.impl_->parsed);
  return {std::move(result.features), {result.rows, result.columns, std::move(result.values)}};
}

struct RowPredictor::Impl : boost::RowForest {
  using RowForest::RowForest;
};

RowPredictor::RowPredictor(const Booster& booster, const PredictOptions& options) {
  if (boost::explains(engine_type(options.type))) {
    fail("a RowPredictor gives predictions and raw scores, but not contributions");
  }
  impl_ = booster.impl_->engine.read([&](const Model& model) {
    return std::make_shared<const Impl>(model, engine_rounds(options.rounds),
                                        options.type == PredictType::prediction);
  });
}

std::size_t RowPredictor::outputs() const { return impl_->outputs(); }

void RowPredictor::predict(Matrix::Values row, std::span<double> results) const {
  std::visit([&](auto values) { impl_->predict(values, results); }, row);
}

void RowPredictor::predict(Matrix::Values values, std::span<const std::int32_t> columns,
                           std::span<double> results) const {
  std::visit([&](auto stored) { impl_->predict(stored, columns, results); }, values);
}

Booster Booster::from_text(std::string_view text) {
  return Booster(std::make_unique<Impl>(boost::parse_model(text)));
}

Booster Booster::load(const std::filesystem::path& path) {
  return from_text(boost::read_file(path));
}

std::string Booster::to_text(RoundRange rounds, Importance importance) const {
  return impl_->engine.read([&](const Model& model) {
    return boost::to_text(model, {engine_rounds(rounds), engine_importance(importance)});
  });
}

void Booster::save(const std::filesystem::path& path, RoundRange rounds,
                   Importance importance) const {
  boost::write_atomically(path, {to_text(rounds, importance)});
}

std::string Booster::to_json(RoundRange rounds, Importance importance) const {
  return impl_->engine.read([&](const Model& model) {
    return boost::to_json(model, {engine_rounds(rounds), engine_importance(importance)});
  });
}

std::size_t Booster::rounds() const { return impl_->engine.read(std::mem_fn(&Model::rounds)); }

std::size_t Booster::outputs() const {
  return impl_->engine.read([](const Model& model) { return model.loss.outputs; });
}

std::size_t Booster::features() const { return impl_->engine.read(std::mem_fn(&Model::features)); }

std::vector<std::string> Booster::feature_names() const {
  return impl_->engine.read(std::mem_fn(&Model::feature_names));
}

std::string Booster::objective() const {
  return impl_->engine.read([](const Model& model) { return std::string(model.loss.name); });
}

Settings Booster::parameters() const { return impl_->engine.read(std::mem_fn(&Model::parameters)); }

std::int32_t Booster::label_index() const {
  return impl_->engine.read(std::mem_fn(&Model::label_index));
}

std::string Booster::pandas_categorical() const {
  return impl_->engine.read(std::mem_fn(&Model::pandas_categorical));
}

void Booster::set_pandas_categorical(std::string json) {
  check_pandas_categorical(json);
  impl_->engine.annotate([&](Model& model) { model.pandas_categorical = std::move(json); });
}

std::vector<std::uint32_t> Booster::pandas_categorical_columns() const {
  return impl_->engine.read(std::mem_fn(&Model::pandas_categorical_columns));
}

void Booster::set_pandas_categorical_columns(std::vector<std::uint32_t> columns) {
  impl_->engine.annotate([&](Model& model) {
    if (!model.are_rising_features(columns)) {
      fail("the columns of pandas_categorical must rise, and be below ", model.features());
    }
    model.pandas_categorical_columns = std::move(columns);
  });
}

std::vector<double> Booster::feature_importances(Importance importance, std::int64_t rounds) const {
  return impl_->engine.read(
      [&](const Model& model) { return model.importances(engine_importance(importance), rounds); });
}

std::pair<double, double> Booster::bounds() const {
  return impl_->engine.read(std::mem_fn(&Model::bounds));
}

double Booster::leaf_value(std::int64_t tree, std::int64_t leaf) const {
  return impl_->engine.read([&](const Model& model) { return leaf_value_in(model, tree, leaf); });
}

void Booster::set_leaf_value(std::int64_t tree, std::int64_t leaf, double value) {
  impl_->engine.edit([&](Model& model) { leaf_value_in(model, tree, leaf) = value; });
}

void Booster::shuffle_rounds(std::int64_t first, std::int64_t end) {
  impl_->engine.edit([&](Model& model) { model.shuffle(first, end); });
}

}  // namespace tanglewood::gbdt
