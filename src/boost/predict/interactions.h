#pragma once

#include <vector>

#include "boost/predict/interactions.kernel.h"
#include "boost/predict/tours.h"

namespace tanglewood::boost {

/// The tours that give the SHAP interaction values of some trees, on a device.
class InteractionExplainer {
 public:
  InteractionExplainer(Queue& queue, std::span<const Tree> trees, const TourPlan& plan);

  /// What `explain` allocates for each row.
  [[nodiscard]] u64 row_bytes() const;

  /// Writes [row][output][features + 1][features + 1]. `forest` holds the same trees.
  void explain(Queue& queue, const Forest& forest, const MatrixChunk& rows,
               Span<Real> interactions) const;

 private:
  struct Batch {
    Array<EulerTour> tours;
    Array<TourStep> steps;
    Array<u64> edge_offsets;
    Array<EdgeAbove> edges;
  };

  std::vector<Batch> batches_;
  TourPlan::BatchSizes largest_;
  Array<QuadraturePoint> points_;
  Array<u32> used_feature_of_;
  // By output.
  Array<Real> expected_;
  Array<Real> scales_;  // of the fixed point
  Array<Real> units_;
  u32 used_features_;
  u32 depths_;
};

}  // namespace tanglewood::boost
