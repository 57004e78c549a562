#pragma once

#include "kernel/real.kernel.h"

namespace tanglewood {
namespace boost {

/// Values no larger than this count as zero.
TW_FN Real zero_threshold() { return real(1e-35F); }
/// Keeps sums of hessians and probabilities away from zero.
TW_FN Real epsilon() { return real(1e-15F); }

/// Which values of a feature are missing. The numbers are those of the model text.
enum Missing : u32 { missing_none = 0, missing_zero = 1, missing_nan = 2 };

}  // namespace boost
}  // namespace tanglewood
