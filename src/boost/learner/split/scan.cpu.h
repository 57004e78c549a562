// One thread searches one feature of one node.
#pragma once

#include "boost/learner/split/scan.kernel.h"

namespace tanglewood::boost {

Candidate scan_numbers(const Searching& p, const Scan& scan, const Bin* bins,
                       const ChildBounds* slot_bounds);

Candidate scan_categories(const Searching& p, const Scan& scan, u32 node, const Bin* bins,
                          u32* lists);

}  // namespace tanglewood::boost
