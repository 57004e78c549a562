// The backward pass of attention, which stores nothing for an edge.
//
// The forward pass is out_v = Σ_u a·m·x_u, where a is the softmax of leaky(l_u + r_v) and m is the
// dropout factor. With s the slope of `leaky` at that score, and g the gradient of out:
//
//   D_v  = g_v · Σ_u a·m·x_u                      dx_u = Σ_v a·m·g_v
//   dr_v = g_v · Σ_u a·m·s·x_u - D_v Σ_u a·s      dl_u = x_u · Σ_v a·m·s·g_v - Σ_v a·s·D_v
//
// So each side is one gather into two sums, and then a dot product with the row's own vector.
#pragma once

#include "graph/ops/plan/subwarp.kernel.h"
#include "graph/ops/softmax/softmax.kernel.h"

namespace tanglewood {
namespace graph {

/// By destination, it leaves the three sums of the left column in `totals`. By source, it leaves dx
/// in `out` and dl in `totals`. A team owns a task and a head.
template <class T, bool Whole>
struct AttentionGradient {
  TW_KERNEL(team_group_size)
  enum : u32 { batch = 8, resident_groups = Whole && sizeof(T) == 4 ? 8 : u32(roomy_groups) };
  using A = Wide<T>;
  struct Params {
    Teams teams;
    u32 by_source;
    A slope;
    Dropout<A> dropout;
  };
  using Shared = Board<A>;

  struct Terms {
    A weight;  // a·m, negated where s is not 1, so that one number carries both
    A scalar;  // a·s, times D by source
  };

  static TW_FN Terms terms_of(Params p, u32 row, u32 at, u32 from, u32 head, In<u32> edges,
                              In<A> scores, In<Normaliser<A>> normalisers, In<u64> seed) {
    const u64 heads = p.teams.heads;
    const Normaliser<A> dst = normalisers[(p.by_source != 0 ? from : row) * heads + head];
    const A score = scores[(p.by_source != 0 ? row : from) * heads + head] + dst.own_score;
    A share = probability(leaky(score, p.slope), dst);
    const A sloped = score > 0 ? share : share * p.slope;
    if (p.dropout.threshold != 0) {
      share *= dropout_factor(p.dropout, seed[0], edges[at] * heads + head);
    }
    return {score > 0 ? share : -share, p.by_source != 0 ? sloped * dst.mean_gradient : sloped};
  }

  static TW_FN A plain_weight(A weight) { return weight < 0 ? -weight : weight; }
  static TW_FN A sloped_weight(A weight, A slope) { return weight < 0 ? -weight * slope : weight; }

  static TW_FN void store_totals(Params p, Task task, u32 head, A plain, A sloped, A scalar,
                                 Out<A> totals, Out<A> total_parts) {
    const Out<A> to = task.slot == no_id ? totals : total_parts;
    const u64 at = u64(task.slot == no_id ? task.row : task.slot) * p.teams.heads + head;
    if (p.by_source != 0) {
      to[at] = sloped - scalar;
    } else {
      to[3 * at] = plain;
      to[3 * at + 1] = sloped;
      to[3 * at + 2] = scalar;
    }
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& board, In<Task> tasks,
                        In<u32> neighbors, In<u32> edges, In<T> gathered, In<T> own, In<A> scores,
                        In<Normaliser<A>> normalisers, In<u64> seed, Out<T> out, Out<A> parts,
                        Out<A> totals, Out<A> total_parts) {
    const Member m = member_of(t, p.teams, tasks);
    const u32 end = p.teams.head_width;
    A plain_dot = 0;
    A sloped_dot = 0;
    A scalar = 0;
    for (u32 first = 0; first < end; first += m.lanes * Sums<T>::size) {
      const Columns columns = columns_of<T, Whole>(m.rank, m.lanes, first, end);
      const u64 row = m.task.row == no_id ? 0 : m.task.row;
      const Piece<T> mine =
          load_unpadded<Whole>(own + (row * p.teams.heads + m.head) * end, columns);
      Sums<T> plain = {};
      Sums<T> sloped = {};
      scalar = 0;
      u32 next[posts] = {round_index(m, 0, neighbors), round_index(m, m.lanes, neighbors)};
      for (u32 done = 0; done < m.longest; done += posts * m.lanes) {
        TW_UNROLL
        for (u32 number = 0; number < posts; ++number) {
          const u32 edge = done + number * m.lanes + m.rank;
          const u32 from = next[number];
          next[number] = round_index(m, done + (posts + number) * m.lanes, neighbors);
          Terms terms = {0, 0};
          if (edge < m.length) {
            terms = terms_of(p, m.task.row, m.task.begin + edge, from, m.head, edges, scores,
                             normalisers, seed);
          }
          scalar += terms.scalar;
          post(t, m, board, number, from, terms.weight);
        }
        warp_barrier(t);
        for (u32 step = 0; step < min_of(posts * m.lanes, m.longest - done); step += batch) {
          const Batch<T, batch> b =
              load_batch<Whole, batch>(t, m, p.teams, board, step, gathered, columns);
          TW_UNROLL
          for (u32 k = 0; k < batch; ++k) {
            const A weight = b.weights[k / 4].at[k % 4];
            const bool wanted = done + step + k < m.length;
            add_piece(plain, plain_weight(weight), b.pieces[k], wanted);
            add_piece(sloped, sloped_weight(weight, p.slope), b.pieces[k], wanted);
          }
        }
        warp_barrier(t);
      }
      if (m.task.row == no_id) continue;
      TW_UNROLL
      for (u32 k = 0; k < Sums<T>::size; ++k) {
        plain_dot = multiply_add(widen(mine.at[k]), plain.at[k], plain_dot);
        sloped_dot = multiply_add(widen(mine.at[k]), sloped.at[k], sloped_dot);
      }
      if (p.by_source != 0) store_sums<Whole>(plain, m, p.teams, columns, out, parts);
    }
    plain_dot = team_sum(t, m, plain_dot);
    sloped_dot = team_sum(t, m, sloped_dot);
    scalar = team_sum(t, m, scalar);
    if (m.rank == 0 && m.task.row != no_id) {
      store_totals(p, m.task, m.head, plain_dot, sloped_dot, scalar, totals, total_parts);
    }
  }
};

/// Turns a destination's three sums into dr, and adds D to its normaliser.
template <class A>
struct FinishDestinations {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<A> totals, In<Normaliser<A>> normalisers,
                         Out<Normaliser<A>> completed, Out<A> gradient) {
    Normaliser<A> row = normalisers[i];
    row.mean_gradient = totals[3 * i];
    completed[i] = row;
    gradient[i] = totals[3 * i + 1] - row.mean_gradient * totals[3 * i + 2];
  }
};

}  // namespace graph
}  // namespace tanglewood
