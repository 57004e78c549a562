#include "tanglewood/boost.h"

#include "boost/booster.h"
#include "boost/model/formats.h"
#include "boost/parameters.h"

namespace tanglewood {
namespace {

boost::Matrix matrix_of(const Table& table) {
  const auto view = [&]<class T>(std::span<const T> values) {
    if (table.columns == 0 || values.size() % table.columns != 0) {
      fail(values.size(), " values do not make rows of ", table.columns, " columns");
    }
    return boost::Matrix::dense({values.data(), std::is_same_v<T, double>},
                                values.size() / table.columns, table.columns, i64(table.columns),
                                1);
  };
  return std::visit(view, table.values);
}

boost::Parameters parsed(const BoostParameters& parameters) {
  return boost::parse_parameters({parameters.begin(), parameters.end()});
}

}  // namespace

struct BoostedModel::State : boost::Booster {
  using Booster::Booster;
};

BoostedModel::BoostedModel(std::shared_ptr<const State> state) : state_(std::move(state)) {}

BoostedModel BoostedModel::train(const Examples& examples, const BoostParameters& parameters) {
  const boost::Parameters settings = parsed(parameters);
  if (examples.labels.empty()) fail("training needs a label for each row, and was given none");
  if (settings.early_stopping_round > 0) fail("early_stopping_round needs a validation set");
  const auto data =
      std::make_shared<boost::Dataset>(matrix_of(examples.table), examples.categorical, settings);
  data->set_labels(examples.labels);
  data->set_weights(examples.weights);
  // On macOS `std::int64_t` and `i64` are different types.
  data->set_query_sizes(std::vector<i64>(examples.query_sizes.begin(), examples.query_sizes.end()));
  const auto state = std::make_shared<State>(boost::Model{}, settings, data);
  for (int round = 0; round < settings.num_iterations; ++round) {
    state->train([](boost::Trainer& trainer) { return trainer.train_round({}); });
  }
  state->end_training();
  return BoostedModel(state);
}

BoostedModel BoostedModel::from_text(std::string_view text) {
  return BoostedModel(std::make_shared<State>(boost::parse_model(text)));
}

std::string BoostedModel::to_text() const {
  return state_->read([](const boost::Model& model) { return boost::to_text(model); });
}

std::vector<double> BoostedModel::predict(const Table& table, const BoostParameters& parameters,
                                          Output output) const {
  using boost::PredictType;
  const PredictType answer = output == Output::prediction  ? PredictType::prediction
                             : output == Output::raw_score ? PredictType::raw_score
                                                           : PredictType::contribution;
  const boost::Parameters settings = parsed(parameters);
  const boost::Rounds rounds{settings.start_iteration_predict, settings.num_iteration_predict};
  const auto result = state_->predict(matrix_of(table), answer, rounds, settings);
  return {result.values.get(), result.values.get() + result.rows * result.columns};
}

}  // namespace tanglewood
