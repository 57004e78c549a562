// Fitting the leaves of a linear tree: b = -(X'HX + lambda I)^-1 X'g, where lambda spares the
// constant. The device takes the sums, and the host solves.
#pragma once

#include "boost/data/raw_values.h"
#include "boost/model/tree.h"
#include "boost/sampling/bag.h"

namespace tanglewood::boost {

/// What one tree's leaves are fitted to. Each span has a value for each row.
struct LinearInputs {
  const DeviceRawValues& raw;
  Span<const u32> leaves_of_rows;
  Span<const f32> gradients;
  Span<const f32> hessians;
  Bag bag;
  double lambda;
};

/// Makes a tree linear, with each leaf's value as its constant and no terms.
void make_linear(Tree& tree);

/// Makes a tree linear, and fits each leaf on the numerical features of its path. A leaf with too
/// few rows, or without a finite fit, stays constant.
void fit_linear_leaves(Queue& queue, const LinearInputs& inputs, Tree& tree);

/// Blends the models of a linear tree with new fits on the same features. Its leaves' values must
/// be refitted first.
void refit_linear_leaves(Queue& queue, const LinearInputs& inputs, double decay_rate, Tree& tree);

}  // namespace tanglewood::boost
