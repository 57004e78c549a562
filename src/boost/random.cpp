#include "boost/random.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tanglewood::boost {

std::vector<u32> Random::choose(u32 count, u32 total) {
  std::vector<u32> chosen;
  if (count >= total) {
    chosen.resize(total);
    std::iota(chosen.begin(), chosen.end(), 0U);
  } else if (count > 1 && count > total / std::log2(count)) {
    // `next_float() < double(count - taken) / (total - i)`, in integers and without a branch. The
    // quotient is too far from any other multiple of 2^-15 for its rounding to matter.
    chosen.resize(count + 1);
    u32 taken = 0;
    for (u32 i = 0; i < total; ++i) {
      chosen[taken] = i;
      taken += u64{next_short()} * (total - i) < u64{count - taken} << 15 ? 1 : 0;
    }
    chosen.resize(taken);
  } else {
    // Floyd's algorithm, which draws only as often as it chooses.
    std::vector<bool> taken(total);
    for (u32 last = total - count; last < total; ++last) {
      const u32 drawn = next_int() % (last + 1);
      chosen.push_back(taken[drawn] ? last : drawn);
      taken[chosen.back()] = true;
    }
    std::ranges::sort(chosen);
  }
  return chosen;
}

}  // namespace tanglewood::boost
