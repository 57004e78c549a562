#pragma once

#include "kernel/real.kernel.h"

namespace tanglewood {
namespace boost {

/// NDCG or average precision of each query at each cutoff, times the query's weight, as
/// [cutoff][query]. `normalisers` has that shape too, and is 0 for a query with no relevant row,
/// which gets `default_terms[query]`.
struct QueryTerms {
  TW_KERNEL(64)
  enum : u32 { cpu_grain = 256 };
  struct Params {
    u64 count;
    u32 cutoffs;
    u32 precision;
  };
  static TW_FN void item(u64 query, Params p, In<u32> order, In<u32> offsets, In<f32> labels,
                         In<u32> cutoffs, In<Real> gains, In<Real> discounts, In<Real> normalisers,
                         In<Real> weights, In<Real> default_terms, Out<Real> terms) {
    const u32 first = offsets[query];
    const u32 length = offsets[query + 1] - first;
    Real sum = real(0);
    u32 hits = 0;
    u32 position = 0;
    for (u32 cutoff = 0; cutoff < p.cutoffs; ++cutoff) {
      for (; position < min_of(cutoffs[cutoff], length); ++position) {
        const f32 label = labels[order[first + position]];
        if (p.precision == 0) {
          sum = sum + gains[u32(label)] * discounts[position];
        } else if (label > 0.5F) {
          sum = sum + real(++hits) / real(position + 1);
        }
      }
      const u64 at = cutoff * p.count + query;
      terms[at] = either(normalisers[at] > real(0), sum * normalisers[at] * weights[query],
                         default_terms[query]);
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
