#pragma once

#include <vector>

#include "boost/predict/forest.h"
#include "boost/predict/shap.kernel.h"

namespace tanglewood::boost {

/// The Euler tours that explain some trees, on the host.
struct TourPlan {
  TourPlan(const Capabilities& device, std::span<const Tree> trees, u32 outputs, u32 features);

  /// Tours whose table is made and used together. Their steps count from the batch's first.
  struct Batch {
    std::vector<EulerTour> tours;
    std::vector<TourStep> steps;
  };

  struct BatchSizes {
    std::size_t tours;
    std::size_t steps;
  };

  std::vector<Batch> batches;
  BatchSizes largest{.tours = 1, .steps = 0};  // a row takes one thread even with no tours
  std::vector<QuadraturePoint> points;
  std::vector<u32> used_features;    // those that the trees split on, in rising order
  std::vector<u32> used_feature_of;  // for each feature, and then for each used one
  std::vector<Real> expected;        // by output
  u32 depths = 0;
};

}  // namespace tanglewood::boost
