#pragma once

#include <span>

#include "boost/linear/leaves.kernel.h"
#include "boost/predict/forest.h"

namespace tanglewood::boost {

/// The leaves of some trees on a device. Those of a tree that is not linear have no terms.
class LinearLeaves {
 public:
  LinearLeaves(Queue& queue, std::span<const Tree> trees, u32 outputs);

  /// `leaves` is [row][tree], and `scores` is [row][output].
  void add_to_scores(Queue& queue, const MatrixChunk& rows, Span<const u32> leaves,
                     Span<Real> scores, EarlyStop stop = {}) const;

 private:
  u32 outputs_;
  Array<u32> starts_;
  Array<LinearLeaf> records_;
  Array<u32> features_;
  Array<Real> coefficients_;
};

/// The output of a leaf, for a row on the host.
double output_on_host(const Tree& tree, u32 leaf, const MatrixChunk& rows, u32 row);

}  // namespace tanglewood::boost
