#pragma once

#include <optional>

#include "boost/predict/forest.h"
#include "boost/predict/row_block.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

/// The splits of a forest as tests of bytes, for `TraverseRowBlock`.
struct CodedForest {
  /// Nothing if a tree or a set of categories is too large for the form, or if coding a row would
  /// take longer than it saves.
  static std::optional<CodedForest> of(Queue& queue, std::span<const Tree> trees);

  /// `forest` holds the same trees.
  void traverse(Queue& queue, const Forest& forest, const MatrixChunk& rows,
                ForestOutputs results) const;

  Array<FeatureCoder> coders;  // by ascending feature
  Array<Real> bounds;
  Array<CodedSplit> coded_splits;
  Array<u32> sets;  // empty unless some split is categorical
  /// For each split, the first leaf below it and (in the high byte) below its right child, for the
  /// CPU's `sweep`. 0 in a tree that cannot be swept.
  Array<u16> sweep_steps;
};

void run_on_cpu(CpuLaunch<TraverseRowBlock> launch, const u32* values, const i64* offsets,
                const u32* indices, const FeatureCoder* coders, const Real* bounds,
                const u32* starts, const CodedSplit* coded_splits, const u32* sets,
                const u16* sweep_steps, const Real* leaf_values, Real* scores, i32* leaves);

}  // namespace tanglewood::boost
