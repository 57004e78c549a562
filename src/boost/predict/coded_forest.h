#pragma once

#include <optional>

#include "boost/predict/forest.h"
#include "boost/predict/row_block.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

/// The splits of a forest as tests of bytes, for `WalkTile`.
struct CodedForest {
  /// Nothing if a tree or a set of categories is too large for the form, or if coding a row would
  /// take longer than it saves.
  static std::optional<CodedForest> of(Queue& queue, std::span<const Tree> trees);

  /// `forest` holds the same trees.
  void walk(Queue& queue, const Forest& forest, const MatrixChunk& rows, Answers answers) const;

  Array<Probe> probes;  // by rising feature
  Array<Real> bounds;
  Array<Fork> forks;
  Array<u32> sets;  // empty unless some fork is categorical
  /// For each fork, the first leaf below it and (in the high byte) below its right child. 0 in a
  /// tree that cannot be swept.
  Array<u16> moves;
};

void run_on_cpu(CpuLaunch<WalkTile> launch, const u32* values, const i64* offsets,
                const u32* indices, const Probe* probes, const Real* bounds, const u32* starts,
                const Fork* forks, const u32* sets, const u16* moves, const Real* leaf_values,
                Real* scores, i32* leaves);

}  // namespace tanglewood::boost
