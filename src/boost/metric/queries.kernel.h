#pragma once

#include "kernel/real.kernel.h"

namespace tanglewood {
namespace boost {

/// NDCG or average precision of each query at each cut, times the query's weight, as [cut][query].
/// `inverse_ideals` has that shape too, and is 0 for a query with nothing to find, which gets
/// `barren[query]`.
struct QueryTerms {
  TW_KERNEL(64)
  enum : u32 { cpu_grain = 256 };
  struct Params {
    u64 count;
    u32 cuts;
    u32 precision;
  };
  static TW_FN void item(u64 query, Params p, In<u32> order, In<u32> offsets, In<f32> labels,
                         In<u32> cuts, In<Real> gains, In<Real> discounts, In<Real> inverse_ideals,
                         In<Real> weights, In<Real> barren, Out<Real> terms) {
    const u32 first = offsets[query];
    const u32 length = offsets[query + 1] - first;
    Real sum = real(0);
    u32 hits = 0;
    u32 place = 0;
    for (u32 cut = 0; cut < p.cuts; ++cut) {
      for (; place < min_of(cuts[cut], length); ++place) {
        const f32 label = labels[order[first + place]];
        if (p.precision == 0) {
          sum = sum + gains[u32(label)] * discounts[place];
        } else if (label > 0.5F) {
          sum = sum + real(++hits) / real(place + 1);
        }
      }
      const u64 at = cut * p.count + query;
      terms[at] = either(inverse_ideals[at] > real(0), sum * inverse_ideals[at] * weights[query],
                         barren[query]);
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
