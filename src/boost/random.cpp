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
    for (u32 i = 0; i < total; ++i) {
      const double probability = double(count - chosen.size()) / (total - i);
      if (next_float() < probability) chosen.push_back(i);
    }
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
