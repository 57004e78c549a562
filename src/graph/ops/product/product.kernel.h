// The values of a product of two sparse matrices. A thread owns an entry of the result, and adds
// its terms in a fixed order.
#pragma once

#include "graph/structure/ids.kernel.h"

namespace tanglewood {
namespace graph {

/// The terms are pairs of entries of the two factors, in runs that `offsets` bounds.
template <class T>
struct SumProductTerms {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<u32> offsets, In<u32> lhs_edges, In<u32> rhs_edges,
                         In<T> lhs, In<T> rhs, Out<T> out) {
    T sum = 0;
    for (u32 at = offsets[i]; at < offsets[i + 1]; ++at) {
      sum += lhs[lhs_edges[at]] * rhs[rhs_edges[at]];
    }
    out[i] = sum;
  }
};

/// The dot product of a sorted row of one factor and a sorted column of the other.
template <class T>
struct MaskedProduct {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 256 };
  struct Params {
    u64 count;
  };
  struct Vector {
    u32 begin;
    u32 end;
    In<u32> indices;
    In<u32> edges;
    In<T> values;
  };

  /// Looks for each entry of the shorter in the longer. Either may repeat an index.
  static TW_FN T dot(Vector shorter, Vector longer) {
    T sum = 0;
    for (u32 own = shorter.begin; own < shorter.end; ++own) {
      const u32 index = shorter.indices[own];
      longer.begin = lower_bound(longer.indices, longer.begin, longer.end, index);
      for (u32 at = longer.begin; at < longer.end && longer.indices[at] == index; ++at) {
        sum += shorter.values[shorter.edges[own]] * longer.values[longer.edges[at]];
      }
    }
    return sum;
  }

  static TW_FN void item(u64 i, Params /*p*/, In<u32> rows, In<u32> columns, In<u32> lhs_offsets,
                         In<u32> lhs_indices, In<u32> lhs_edges, In<T> lhs, In<u32> rhs_offsets,
                         In<u32> rhs_indices, In<u32> rhs_edges, In<T> rhs, Out<T> out) {
    const Vector row = {lhs_offsets[rows[i]], lhs_offsets[rows[i] + 1], lhs_indices, lhs_edges,
                        lhs};
    const Vector column = {rhs_offsets[columns[i]], rhs_offsets[columns[i] + 1], rhs_indices,
                           rhs_edges, rhs};
    const bool row_is_shorter = row.end - row.begin <= column.end - column.begin;
    out[i] = row_is_shorter ? dot(row, column) : dot(column, row);
  }
};

}  // namespace graph
}  // namespace tanglewood
