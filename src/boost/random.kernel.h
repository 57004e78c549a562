// LightGBM's linear congruential generator. Sampling the same rows and features needs the same
// numbers in the same order.
#pragma once

#include "kernel/dialect.kernel.h"

namespace tanglewood {
namespace boost {

enum : u32 { random_multiplier = 214013, random_increment = 2531011 };

TW_FN u32 next_random_state(u32 state) { return random_multiplier * state + random_increment; }
TW_FN u32 random_short(u32 state) { return (state >> 16) & 0x7fff; }

}  // namespace boost
}  // namespace tanglewood
