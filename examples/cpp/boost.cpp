// Trains a classifier until its validation loss stops falling, then explains one prediction.
// Usage: boost [DEVICE]
#include <tanglewood/boost.h>

#include <cmath>
#include <iostream>
#include <random>

namespace {

namespace gbdt = tanglewood::gbdt;

/// Points in a square, labelled by whether they lie in a circle, with some noise.
struct Points {
  static constexpr std::size_t columns = 3;
  std::vector<float> values;
  std::vector<float> labels;

  Points(int rows, unsigned seed) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<float> uniform(-1, 1);
    for (int row = 0; row < rows; ++row) {
      const float x = uniform(random);
      const float y = uniform(random);
      values.insert(values.end(), {x, y, uniform(random)});
      labels.push_back(std::hypot(x, y) + uniform(random) / 5 < 0.8F ? 1 : 0);
    }
  }

  [[nodiscard]] gbdt::Matrix matrix() const { return gbdt::Matrix::dense(values, columns); }
};

double validation_auc(const std::string& device) {
  const gbdt::Parameters parameters{{"objective", "binary"},
                                    {"metric", "binary_logloss,auc"},
                                    {"device", device},
                                    {"verbosity", "0"}};
  const Points training(5000, 1);
  const Points held_out(1000, 2);
  gbdt::Dataset data(training.matrix(), parameters, {.feature_names = {"x", "y", "noise"}});
  data.set_labels(training.labels);
  gbdt::Dataset valid = data.create_valid(held_out.matrix(), parameters);
  valid.set_labels(held_out.labels);

  gbdt::Booster booster(data, parameters);
  booster.add_validation_set(valid, "held_out");
  const gbdt::TrainResult result = booster.train({
      .rounds = 500,
      .callbacks = {gbdt::log_evaluation(20)},
      .early_stopping = gbdt::EarlyStoppingOptions{.rounds = 10, .first_metric_only = true},
  });

  const std::vector<float> point{0.1F, 0.95F, 0};
  const gbdt::Matrix row = gbdt::Matrix::dense(point, Points::columns);
  const auto shap = booster.predict(row, {.type = gbdt::PredictType::contribution});
  std::cout << "After " << result.best_iteration << " rounds, (0.1, 0.95) is inside with chance "
            << booster.predict(row)(0) << '\n';
  for (std::size_t column = 0; column < Points::columns; ++column) {
    std::cout << "  " << data.feature_names()[column] << " adds " << shap(0, column) << '\n';
  }
  return result.best_results.at(1).value;
}

}  // namespace

int main(int count, char** arguments) try {
  return validation_auc(count > 1 ? arguments[1] : "cpu") > 0.9 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
