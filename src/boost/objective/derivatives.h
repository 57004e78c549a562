#pragma once

#include "boost/data/targets.h"
#include "boost/objective/derivatives.kernel.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

/// Labels and weights on a device.
struct DeviceTargets {
  Array<f32> labels;
  Array<f32> weights;  // empty if all are 1

  [[nodiscard]] u32 rows() const { return u32(labels.size()); }
  [[nodiscard]] u32 weighted() const { return weights.empty() ? 0 : 1; }
};

/// The targets must outlive the result, since a CPU reads the labels where they lie.
DeviceTargets device_targets(Queue& queue, const Targets& targets);

void row_derivatives(Queue& queue, Formula formula, Coefficients coefficients,
                     const DeviceTargets& targets, Span<const Real> scores, Span<f32> gradients,
                     Span<f32> hessians);

/// Scores and derivatives are [class][row].
void softmax_derivatives(Queue& queue, u32 classes, const DeviceTargets& targets,
                         Span<const Real> scores, Span<f32> gradients, Span<f32> hessians);

}  // namespace tanglewood::boost
