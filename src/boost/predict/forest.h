#pragma once

#include <span>

#include "boost/data/matrix.h"
#include "boost/model/tree.h"
#include "boost/predict/traverse.kernel.h"
#include "runtime/kernel.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

/// Where to write the predictions of some rows. One of the two is empty.
struct ForestOutputs {
  Span<Real> scores{};  // [row][output]
  Span<i32> leaves{};   // [row][tree]
};

/// Stops adding trees for a row whose margin has grown large.
struct EarlyStop {
  u32 every = 0;  // rounds; 0 never stops
  double margin = 0;
};

/// Trees on a device, as `TraverseTrees` reads them. A tree of one leaf has one split that leads to
/// it both ways, and a spare leaf.
struct Forest {
  Forest(Queue& queue, std::span<const Tree> trees, u32 outputs);

  /// About how many splits a row meets in all trees.
  [[nodiscard]] u64 row_steps() const;
  [[nodiscard]] Cost cost_of_traversal(u32 rows) const;

  void traverse(Queue& queue, const MatrixChunk& rows, ForestOutputs results,
                EarlyStop stop = {}) const;

  u32 outputs;
  u32 rounds;
  Array<u32> starts;  // trees + 1
  Array<ForestNode> nodes;
  Array<u32> words;
  Array<Real> leaf_values;
};

/// What a forest of these trees would give, on the CPU, for rows too few to repay making one.
void traverse_on_host(std::span<const Tree> trees, u32 outputs, const MatrixChunk& rows,
                      ForestOutputs results);

/// A tree's splits as a forest lays them out.
std::span<const Tree::Split> laid_out_splits(const Tree& tree);

}  // namespace tanglewood::boost
