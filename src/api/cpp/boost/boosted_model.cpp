#include "tanglewood/boost/boosted_model.h"

#include "runtime/fail.h"
#include "tanglewood/boost/booster.h"

namespace tanglewood {
namespace {

gbdt::Matrix matrix_of(const Table& table) {
  return gbdt::Matrix::dense(table.values, table.columns);
}

gbdt::Parameters parsed(const BoostParameters& parameters) {
  return gbdt::Settings(parameters.begin(), parameters.end());
}

gbdt::PredictType type_of(BoostedModel::Output output) {
  if (output == BoostedModel::Output::prediction) return gbdt::PredictType::prediction;
  return output == BoostedModel::Output::raw_score ? gbdt::PredictType::raw_score
                                                   : gbdt::PredictType::contribution;
}

}  // namespace

struct BoostedModel::State {
  gbdt::Booster booster;
};

BoostedModel::BoostedModel(std::shared_ptr<const State> state) : state_(std::move(state)) {}

BoostedModel BoostedModel::train(const Examples& examples, const BoostParameters& parameters) {
  const gbdt::Parameters settings = parsed(parameters);
  if (examples.labels.empty()) fail("training needs a label for each row, and was given none");
  if (std::stoi(settings.get("early_stopping_round")) > 0) {
    fail("early_stopping_round needs a validation set");
  }
  const std::vector categorical(examples.categorical.begin(), examples.categorical.end());
  gbdt::Dataset data(matrix_of(examples.table), settings, {.categorical = categorical});
  data.set_labels(examples.labels);
  data.set_weights(examples.weights);
  data.set_query_sizes(examples.query_sizes);
  const auto state = std::make_shared<State>(State{gbdt::Booster(data, settings)});
  state->booster.train();
  return BoostedModel(state);
}

BoostedModel BoostedModel::from_text(std::string_view text) {
  return BoostedModel(std::make_shared<State>(State{gbdt::Booster::from_text(text)}));
}

std::string BoostedModel::to_text() const { return state_->booster.to_text(); }

std::vector<double> BoostedModel::predict(const Table& table, const BoostParameters& parameters,
                                          Output output) const {
  const gbdt::Parameters settings = parsed(parameters);
  const gbdt::RoundRange rounds{std::stoi(settings.get("start_iteration_predict")),
                                std::stoi(settings.get("num_iteration_predict"))};
  const auto result =
      state_->booster.predict(matrix_of(table), {type_of(output), rounds}, settings);
  return {result.values().begin(), result.values().end()};
}

}  // namespace tanglewood
