#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tanglewood/boost/training_loop.h"

namespace tanglewood::gbdt {

struct EarlyStoppingOptions {
  /// How many rounds may pass without improvement. 0 or less never stops.
  std::int64_t rounds = 0;
  /// Watch only the first metric. Otherwise any metric on any validation set can end training.
  bool first_metric_only = false;
  /// The gain that a round must exceed to count: one value, or one for each metric. None is 0.
  std::vector<double> min_delta{};
  /// Whether to report the start and the best round to the log.
  bool verbose = true;
};

/// The rule that ends one run once a validation metric has stopped improving.
class TANGLEWOOD_API EarlyStopping {
 public:
  /// Results under the name `training_set` are not watched. DART changes earlier trees, so that no
  /// earlier round can be gone back to: with `is_dart` the rule only warns.
  explicit EarlyStopping(EarlyStoppingOptions options, std::string training_set = "training",
                         bool is_dart = false);
  EarlyStopping(EarlyStopping&&) noexcept;
  EarlyStopping& operator=(EarlyStopping&&) noexcept;
  ~EarlyStopping();

  /// Takes each round in turn, with the same metrics in the same order. Returns the best round if
  /// training should end, as it also should after the run's last round.
  std::optional<BestRound> update(const Round& round);

  /// Whether the first `update` found something to watch.
  [[nodiscard]] bool is_enabled() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tanglewood::gbdt
