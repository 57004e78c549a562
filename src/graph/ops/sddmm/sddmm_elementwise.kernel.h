// Generalised SDDMM: an elementwise op on each edge.
#pragma once

#include "graph/ops/message.kernel.h"

namespace tanglewood {
namespace graph {

/// Each edge's message. An operand is indexed by its ids if it has any, and else by the edge. An
/// item is one value, or one vector if `vectorised`, which needs aligned rows and no broadcasting.
template <class T>
struct SddmmElementwise {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    Message message;
    u32 items_per_edge;
    u32 vectorised;
    u32 lhs_has_ids;
    u32 rhs_has_ids;
  };
  static TW_FN void item(u64 i, Params p, In<u32> lhs_ids, In<u32> rhs_ids, In<T> lhs, In<T> rhs,
                         Out<T> out) {
    const Message m = p.message;
    const u64 edge = p.count >> 32 == 0 ? u32(i) / p.items_per_edge : i / p.items_per_edge;
    const u32 column = u32(i - edge * p.items_per_edge);
    const u64 left = (p.lhs_has_ids != 0 ? lhs_ids[edge] : edge) * m.lhs.width;
    const u64 right = (p.rhs_has_ids != 0 ? rhs_ids[edge] : edge) * m.rhs.width;
    if (p.vectorised == 0) {
      T value = lhs[left + (m.lhs.width == m.width ? column : column_in(m.lhs, column))];
      if (m.op != Binary::copy) {
        const T other = rhs[right + (m.rhs.width == m.width ? column : column_in(m.rhs, column))];
        value = narrow<T>(apply(m.op, widen(value), widen(other)));
      }
      out[i] = value;
      return;
    }
    Vector<T> vector = In<Vector<T>>(lhs + left)[column];
    if (m.op != Binary::copy) {
      const Vector<T> other = In<Vector<T>>(rhs + right)[column];
      TW_UNROLL
      for (u32 k = 0; k < 16 / sizeof(T); ++k) {
        vector.at[k] = narrow<T>(apply(m.op, widen(vector.at[k]), widen(other.at[k])));
      }
    }
    *Out<Vector<T>>(out + i * (16 / sizeof(T))) = vector;
  }
};

}  // namespace graph
}  // namespace tanglewood
