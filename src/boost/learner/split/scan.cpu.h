// One thread searches one feature of one node.
#pragma once

#include "boost/learner/split/scan.kernel.h"

namespace tanglewood::boost {

SplitCandidate scan_numerical(const SplitParams& p, const FeatureScan& scan,
                              const HistogramBin* bins, const ChildBounds* threshold_bounds);

SplitCandidate scan_categorical(const SplitParams& p, const FeatureScan& scan, u32 node,
                                const HistogramBin* bins, u32* category_lists);

}  // namespace tanglewood::boost
