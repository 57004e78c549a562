// Training and prediction in one call each, over `gbdt::Dataset` and `gbdt::Booster`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tanglewood/error.h"

namespace tanglewood {

/// Parameters by LightGBM's names, such as `{{"objective", "binary"}, {"device", "gpu"}}`.
using BoostParameters = std::map<std::string, std::string>;

/// Feature values on the host, row after row. NaN is missing. It owns nothing.
struct Table {
  std::variant<std::span<const float>, std::span<const double>> values;
  std::size_t columns = 0;
};

/// A table, with what is known of each row. Only `table` and `labels` are needed.
struct Examples {
  Table table;
  std::span<const float> labels;
  std::span<const float> weights{};
  /// For ranking, the number of rows in each query.
  std::span<const std::int64_t> query_sizes{};
  /// The columns that hold codes of categories.
  std::span<const std::uint32_t> categorical{};
};

/// Trained trees. Copies share them, and any number of threads may predict at once.
class TANGLEWOOD_API BoostedModel {
 public:
  enum class Output : std::uint8_t { prediction, raw_score, contribution };

  /// Trains `num_iterations` rounds.
  static BoostedModel train(const Examples& examples, const BoostParameters& parameters);

  /// Reads the text of a LightGBM model file.
  static BoostedModel from_text(std::string_view text);
  [[nodiscard]] std::string to_text() const;

  /// Returns equally many values for each row, row after row. `parameters` may name the device.
  [[nodiscard]] std::vector<double> predict(const Table& table,
                                            const BoostParameters& parameters = {},
                                            Output output = Output::prediction) const;

 private:
  struct State;
  explicit BoostedModel(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

}  // namespace tanglewood
