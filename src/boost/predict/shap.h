#pragma once

#include <vector>

#include "boost/predict/tours.h"

namespace tanglewood::boost {

/// The tours that give the SHAP contributions of some trees, on a device.
class Explainer {
 public:
  Explainer(Queue& queue, const TourPlan& plan);

  /// Those that the trees split on, in rising order.
  [[nodiscard]] const std::vector<u32>& used_features() const { return used_features_; }

  /// Writes [row][output][features + 1], for all features or the used ones. `forest` holds the same
  /// trees.
  void explain(Queue& queue, const Forest& forest, const MatrixChunk& rows, bool only_used,
               Span<Real> contributions) const;

 private:
  struct Batch {
    Array<EulerTour> tours;
    Array<TourStep> steps;
  };

  std::vector<Batch> batches_;
  TourPlan::BatchSizes largest_;
  Array<QuadraturePoint> points_;
  Array<u32> used_feature_of_;  // for each feature, and then for each used one
  Array<Real> expected_;
  std::vector<u32> used_features_;
  u32 depths_ = 0;
};

}  // namespace tanglewood::boost
