// The reducers and the epilogue of SpMM, and the kernel that merges the partials of split rows.
#pragma once

#include "graph/ops/element.kernel.h"
#include "graph/ops/plan/task.kernel.h"

namespace tanglewood {
namespace graph {

enum class Reducer : u32 { sum, max, min };

/// Degree normalisation: what a node's row is divided by. A degree of 0 counts as 1.
enum class Divisor : u32 { one, root_of_degree, degree };

template <class A>
TW_FN A divisor_of(Divisor kind, u32 degree) {
  const A count = A(max_of(degree, 1U));
  return kind == Divisor::degree ? count : kind == Divisor::one ? A(1) : square_root(count);
}

/// Whether `value` replaces the running max or min. The first of equal values is kept, as is the
/// first NaN.
template <class A>
TW_FN bool is_better(Reducer reducer, A value, A best) {
  // NOLINTNEXTLINE(misc-redundant-expression): false for a NaN
  return best == best && !(reducer == Reducer::max ? value <= best : value >= best);
}

/// What follows the sum of a row.
struct Epilogue {
  Divisor divisor;
  u32 has_bias;
};

/// Item i takes every `lanes`-th column of one split row.
template <class T>
struct MergePartials {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 1024, batch = 16 };
  using A = Wide<T>;
  struct Params {
    u64 count;
    u32 lanes;
    u32 width;
    Reducer reducer;
    Epilogue epilogue;
  };

  static TW_FN A sum_of(In<A> column, u32 num_partials, u64 width) {
    A sum = 0;
    for (u32 done = 0; done < num_partials; done += batch) {
      A loaded[batch];
      TW_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        loaded[k] = done + k < num_partials ? column[(done + k) * width] : 0;
      }
      TW_UNROLL
      for (u32 k = 0; k < batch; ++k) sum += loaded[k];
    }
    return sum;
  }

  static TW_FN void item(u64 i, Params p, In<SplitRow> split_rows, In<u32> offsets, In<A> partials,
                         In<u32> partial_arg_edges, In<T> bias, Out<T> out, Out<u32> arg_edges) {
    const SplitRow split = split_rows[i / p.lanes];
    if (split.num_partials == 0) return;
    for (u32 column = u32(i % p.lanes); column < p.width; column += p.lanes) {
      const u64 first = u64(split.first_partial) * p.width + column;
      const u64 to = u64(split.row) * p.width + column;
      if (p.reducer == Reducer::sum) {
        const A sum =
            sum_of(partials + first, split.num_partials, p.width) /
            divisor_of<A>(p.epilogue.divisor, offsets[split.row + 1] - offsets[split.row]);
        out[to] = narrow<T>(p.epilogue.has_bias != 0 ? sum + widen(bias[column]) : sum);
        continue;
      }
      A best = partials[first];
      u32 best_partial = 0;
      for (u32 partial = 1; partial < split.num_partials; ++partial) {
        const A value = partials[first + u64(partial) * p.width];
        if (is_better(p.reducer, value, best)) {
          best = value;
          best_partial = partial;
        }
      }
      out[to] = narrow<T>(best);
      arg_edges[to] = partial_arg_edges[first + u64(best_partial) * p.width];
    }
  }
};

}  // namespace graph
}  // namespace tanglewood
