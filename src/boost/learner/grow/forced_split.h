#pragma once

#include "boost/io/forced_files.h"
#include "boost/learner/grow/grow_node.h"
#include "boost/learner/grow/wave_executor.h"

namespace tanglewood::boost {

/// A forced split of a node, with its sums and its gain, from the node's histogram. There is none
/// if it gains nothing, leaves a side empty or goes against a monotone constraint. As in LightGBM,
/// the least size of a leaf does not apply, and missing values go left.
SplitCandidate weigh_forced_split(const WaveExecutor& executor, const SplitParams& params,
                                  const GrowNode& node, const ForcedSplit& forced,
                                  ChildBounds bounds);

}  // namespace tanglewood::boost
