// How a row's reduction ends, and the launch that ends it for rows that were cut.
#pragma once

#include "graph/ops/element.kernel.h"
#include "graph/ops/plan/task.kernel.h"

namespace tanglewood {
namespace graph {

enum class Reducer : u32 { sum, max, min };

/// What a node's row is divided by. A degree of 0 counts as 1.
enum class Divisor : u32 { one, root_of_degree, degree };

template <class A>
TW_FN A divisor_of(Divisor kind, u32 degree) {
  const A count = A(max_of(degree, 1U));
  return kind == Divisor::degree ? count : kind == Divisor::one ? A(1) : square_root(count);
}

/// Whether `value` displaces the extreme so far. The first of equals wins, as does the first NaN.
template <class A>
TW_FN bool beats(Reducer reducer, A value, A best) {
  // NOLINTNEXTLINE(misc-redundant-expression): false for a NaN
  return best == best && !(reducer == Reducer::max ? value <= best : value >= best);
}

struct Finish {
  Divisor divisor;
  u32 has_bias;
};

/// Item i takes every `lanes`-th column of one cut row.
template <class T>
struct MergeCuts {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 1024, batch = 16 };
  using A = Wide<T>;
  struct Params {
    u64 count;
    u32 lanes;
    u32 width;
    Reducer reducer;
    Finish finish;
  };

  static TW_FN A sum_of(In<A> column, u32 slots, u64 width) {
    A sum = 0;
    for (u32 done = 0; done < slots; done += batch) {
      A parts[batch];
      TW_UNROLL
      for (u32 k = 0; k < batch; ++k) parts[k] = done + k < slots ? column[(done + k) * width] : 0;
      TW_UNROLL
      for (u32 k = 0; k < batch; ++k) sum += parts[k];
    }
    return sum;
  }

  static TW_FN void item(u64 i, Params p, In<Cut> cuts, In<u32> offsets, In<A> parts,
                         In<u32> part_winners, In<T> bias, Out<T> out, Out<u32> winners) {
    const Cut cut = cuts[i / p.lanes];
    if (cut.slots == 0) return;
    for (u32 column = u32(i % p.lanes); column < p.width; column += p.lanes) {
      const u64 first = u64(cut.first_slot) * p.width + column;
      const u64 to = u64(cut.row) * p.width + column;
      if (p.reducer == Reducer::sum) {
        const A sum = sum_of(parts + first, cut.slots, p.width) /
                      divisor_of<A>(p.finish.divisor, offsets[cut.row + 1] - offsets[cut.row]);
        out[to] = narrow<T>(p.finish.has_bias != 0 ? sum + widen(bias[column]) : sum);
        continue;
      }
      A best = parts[first];
      u32 best_slot = 0;
      for (u32 slot = 1; slot < cut.slots; ++slot) {
        const A value = parts[first + u64(slot) * p.width];
        if (beats(p.reducer, value, best)) {
          best = value;
          best_slot = slot;
        }
      }
      out[to] = narrow<T>(best);
      winners[to] = part_winners[first + u64(best_slot) * p.width];
    }
  }
};

}  // namespace graph
}  // namespace tanglewood
