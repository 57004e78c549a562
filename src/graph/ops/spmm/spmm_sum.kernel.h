// The sparse-dense product: each row is a weighted sum of the rows that its edges name.
#pragma once

#include "graph/ops/plan/subwarp.kernel.h"
#include "graph/ops/softmax/softmax.kernel.h"
#include "graph/ops/spmm/merge.kernel.h"

namespace tanglewood {
namespace graph {

enum class Weighting : u32 { none, given, attention };

/// An edge's weight for a head is 1, `weights[edge]`, or the attention that follows from `scores`
/// and `normalisers`. It is divided by `gathered_divisor` of the gathered node.
template <class T, bool Whole>
struct SumRows {
  TW_KERNEL(team_group_size)
  enum : u32 { batch = 8, resident_groups = Whole && sizeof(T) == 4 ? 8 : u32(roomy_groups) };
  using A = Wide<T>;
  struct Params {
    Teams teams;
    Weighting weighting;
    Divisor gathered_divisor;
    Finish finish;
    A slope;
    Dropout<A> dropout;
  };
  using Shared = Board<A>;

  static TW_FN A weight_of(Params p, u32 row, u32 at, u32 from, u32 head, In<u32> edges,
                           In<u32> gathered_offsets, In<T> weights, In<A> scores,
                           In<Normaliser<A>> normalisers, In<u64> seed) {
    const u64 heads = p.teams.heads;
    if (p.weighting == Weighting::attention) {
      const Normaliser<A> own = normalisers[row * heads + head];
      const A share = probability(leaky(scores[from * heads + head] + own.own_score, p.slope), own);
      if (p.dropout.threshold == 0) return share;
      return share * dropout_factor(p.dropout, seed[0], edges[at] * heads + head);
    }
    const A given = p.weighting == Weighting::given ? widen(weights[edges[at] * heads + head]) : 1;
    if (p.gathered_divisor == Divisor::one) return given;
    const u32 degree = gathered_offsets[from + 1] - gathered_offsets[from];
    return given / divisor_of<A>(p.gathered_divisor, degree);
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& board, In<Task> tasks, In<u32> indices,
                        In<u32> edges, In<u32> gathered_offsets, In<T> x, In<T> weights,
                        In<A> scores, In<Normaliser<A>> normalisers, In<u64> seed, In<T> bias,
                        Out<T> out, Out<A> parts) {
    const Member m = member_of(t, p.teams, tasks);
    const Columns columns =
        columns_of<T, Whole>(m.rank, m.lanes, m.slab * m.lanes * Sums<T>::size, p.teams.head_width);
    const bool weighted = p.weighting != Weighting::none || p.gathered_divisor != Divisor::one;

    Sums<T> sums = {};
    u32 next[posts] = {round_index(m, 0, indices), round_index(m, m.lanes, indices)};
    for (u32 done = 0; done < m.longest; done += posts * m.lanes) {
      TW_UNROLL
      for (u32 number = 0; number < posts; ++number) {
        const u32 edge = done + number * m.lanes + m.rank;
        const u32 from = next[number];
        next[number] = round_index(m, done + (posts + number) * m.lanes, indices);
        A weight = 1;
        if (weighted && edge < m.length) {
          weight = weight_of(p, m.task.row, m.task.begin + edge, from, m.head, edges,
                             gathered_offsets, weights, scores, normalisers, seed);
        }
        post(t, m, board, number, from, weight);
      }
      warp_barrier(t);
      for (u32 step = 0; step < min_of(posts * m.lanes, m.longest - done); step += batch) {
        const Batch<T, batch> b = load_batch<Whole, batch>(t, m, p.teams, board, step, x, columns);
        TW_UNROLL
        for (u32 k = 0; k < batch; ++k) {
          add_piece(sums, b.weights[k / 4].at[k % 4], b.pieces[k], done + step + k < m.length);
        }
      }
      warp_barrier(t);
    }

    if (m.task.slot == no_id && p.finish.divisor != Divisor::one) {
      const A divisor = divisor_of<A>(p.finish.divisor, m.length);
      TW_UNROLL
      for (u32 k = 0; k < Sums<T>::size; ++k) sums.at[k] /= divisor;
    }
    if (m.task.slot == no_id && p.finish.has_bias != 0) {
      add_piece(sums, A(1), load_unpadded<Whole>(bias + m.head * p.teams.head_width, columns),
                true);
    }
    store_sums<Whole>(sums, m, p.teams, columns, out, parts);
  }
};

/// Copies rows that will each be gathered many times, with every head padded to `pitch` and divided
/// by its node's divisor. An item is a piece of the copy.
template <class T>
struct StageRows {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 heads;
    u32 head_width;
    u32 pitch;
    Divisor divisor;
  };
  static TW_FN void item(u64 i, Params p, In<u32> offsets, In<T> x, Out<T> out) {
    const u32 pieces = p.pitch / Sums<T>::size;
    const u64 head = i / pieces;
    const Columns columns = {u32(i - head * pieces) * Sums<T>::size, 1, p.head_width};
    Piece<T> piece = load_unpadded<true>(x + head * p.head_width, columns);
    if (p.divisor != Divisor::one) {
      const u64 node = head / p.heads;
      const Wide<T> divisor = divisor_of<Wide<T>>(p.divisor, offsets[node + 1] - offsets[node]);
      TW_UNROLL
      for (u32 k = 0; k < Sums<T>::size; ++k) piece.at[k] = narrow<T>(widen(piece.at[k]) / divisor);
    }
    *Out<Piece<T>>(out + i * (16 / sizeof(T))) = piece;
  }
};

}  // namespace graph
}  // namespace tanglewood
