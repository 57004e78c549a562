#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "tanglewood/boost/booster.h"

namespace tanglewood::gbdt {

/// Predicts one row at a time on the calling thread, with the bits of `Booster::predict`. It takes
/// no lock, so any number of threads may share one. Features that a row lacks count as 0.
class TANGLEWOOD_API RowPredictor {
 public:
  /// Copies the trees, so later changes to the booster do not reach it. Throws for SHAP values.
  explicit RowPredictor(const Booster& booster, const PredictOptions& options = {});

  /// How many results a row has.
  [[nodiscard]] std::size_t outputs() const;

  /// Fills `results`, of (outputs,), for a dense row.
  void predict(Matrix::Values row, std::span<double> results) const;
  /// The same for a sparse row, whose columns may come in any order.
  void predict(Matrix::Values values, std::span<const std::int32_t> columns,
               std::span<double> results) const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace tanglewood::gbdt
