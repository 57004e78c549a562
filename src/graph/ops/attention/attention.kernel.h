// The backward pass of fused attention, which recomputes the edge weights.
//
// The forward pass is out_v = Σ_u a·m·x_u, where a is the softmax of leaky_relu(l_u + r_v) and m is
// the dropout factor. With s the slope of `leaky_relu` at that score, and g the gradient of out:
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

/// By destination, it writes the three sums of the left column to `totals`. By source, it writes dx
/// to `out` and dl to `totals`. A subwarp owns a task and a head.
template <class T, bool Vectorised>
struct AttentionBackward {
  TW_KERNEL(subwarp_kernel_group_size)
  enum : u32 {
    batch = 8,
    resident_groups = Vectorised && sizeof(T) == 4 ? 8 : u32(default_resident_groups)
  };
  using A = Wide<T>;
  struct Params {
    SubwarpGrid grid;
    u32 by_source;
    A slope;
    Dropout<A> dropout;
  };
  using Shared = EdgeStage<A>;

  struct Terms {
    A weight;  // a·m, negated where s is not 1, so that one number carries both
    A scalar;  // a·s, times D by source
  };

  static TW_FN Terms terms_of(Params p, u32 row, u32 at, u32 from, u32 head, In<u32> edges,
                              In<A> scores, In<SoftmaxStats<A>> stats, In<u64> seed) {
    const u64 heads = p.grid.heads;
    const SoftmaxStats<A> dst = stats[(p.by_source != 0 ? from : row) * heads + head];
    const A score = scores[(p.by_source != 0 ? row : from) * heads + head] + dst.dst_score;
    A alpha = probability(leaky_relu(score, p.slope), dst);
    const A sloped = score > 0 ? alpha : alpha * p.slope;
    if (p.dropout.threshold != 0) {
      alpha *= dropout_factor(p.dropout, seed[0], edges[at] * heads + head);
    }
    return {score > 0 ? alpha : -alpha, p.by_source != 0 ? sloped * dst.delta : sloped};
  }

  static TW_FN A plain_weight(A weight) { return weight < 0 ? -weight : weight; }
  static TW_FN A sloped_weight(A weight, A slope) { return weight < 0 ? -weight * slope : weight; }

  static TW_FN void store_totals(Params p, Task task, u32 head, A plain, A sloped, A scalar,
                                 Out<A> totals, Out<A> partial_totals) {
    const Out<A> to = task.partial == no_id ? totals : partial_totals;
    const u64 at = u64(task.partial == no_id ? task.row : task.partial) * p.grid.heads + head;
    if (p.by_source != 0) {
      to[at] = sloped - scalar;
    } else {
      to[3 * at] = plain;
      to[3 * at + 1] = sloped;
      to[3 * at + 2] = scalar;
    }
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& stage, In<Task> tasks,
                        In<u32> neighbors, In<u32> edges, In<T> gathered, In<T> row_features,
                        In<A> scores, In<SoftmaxStats<A>> stats, In<u64> seed, Out<T> out,
                        Out<A> partials, Out<A> totals, Out<A> partial_totals) {
    const SubwarpLane sub = subwarp_lane(t, p.grid, tasks);
    const u32 end = p.grid.head_width;
    A plain_dot = 0;
    A sloped_dot = 0;
    A scalar = 0;
    for (u32 first = 0; first < end; first += sub.lanes * Accumulator<T>::size) {
      const Columns columns = columns_of<T, Vectorised>(sub.lane, sub.lanes, first, end);
      const u64 row = sub.task.row == no_id ? 0 : sub.task.row;
      const Vector<T> row_vector =
          load_unpadded<Vectorised>(row_features + (row * p.grid.heads + sub.head) * end, columns);
      Accumulator<T> plain = {};
      Accumulator<T> sloped = {};
      scalar = 0;
      u32 next[edges_per_lane] = {load_index(sub, 0, neighbors),
                                  load_index(sub, sub.lanes, neighbors)};
      for (u32 done = 0; done < sub.max_length; done += edges_per_lane * sub.lanes) {
        TW_UNROLL
        for (u32 number = 0; number < edges_per_lane; ++number) {
          const u32 edge = done + number * sub.lanes + sub.lane;
          const u32 from = next[number];
          next[number] = load_index(sub, done + (edges_per_lane + number) * sub.lanes, neighbors);
          Terms terms = {0, 0};
          if (edge < sub.length) {
            terms = terms_of(p, sub.task.row, sub.task.begin + edge, from, sub.head, edges, scores,
                             stats, seed);
          }
          scalar += terms.scalar;
          stage_edge(t, sub, stage, number, from, terms.weight);
        }
        warp_barrier(t);
        for (u32 step = 0; step < min_of(edges_per_lane * sub.lanes, sub.max_length - done);
             step += batch) {
          const EdgeBatch<T, batch> b =
              load_batch<Vectorised, batch>(t, sub, p.grid, stage, step, gathered, columns);
          TW_UNROLL
          for (u32 k = 0; k < batch; ++k) {
            const A weight = b.weights[k / 4].at[k % 4];
            const bool wanted = done + step + k < sub.length;
            accumulate(plain, plain_weight(weight), b.vectors[k], wanted);
            accumulate(sloped, sloped_weight(weight, p.slope), b.vectors[k], wanted);
          }
        }
        warp_barrier(t);
      }
      if (sub.task.row == no_id) continue;
      TW_UNROLL
      for (u32 k = 0; k < Accumulator<T>::size; ++k) {
        plain_dot = multiply_add(widen(row_vector.at[k]), plain.at[k], plain_dot);
        sloped_dot = multiply_add(widen(row_vector.at[k]), sloped.at[k], sloped_dot);
      }
      if (p.by_source != 0) store_sums<Vectorised>(plain, sub, p.grid, columns, out, partials);
    }
    plain_dot = subwarp_sum(t, sub, plain_dot);
    sloped_dot = subwarp_sum(t, sub, sloped_dot);
    scalar = subwarp_sum(t, sub, scalar);
    if (sub.lane == 0 && sub.task.row != no_id) {
      store_totals(p, sub.task, sub.head, plain_dot, sloped_dot, scalar, totals, partial_totals);
    }
  }
};

/// Turns a destination's three sums into dr, and stores D in its softmax statistics.
template <class A>
struct AttentionDstGradient {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<A> totals, In<SoftmaxStats<A>> stats,
                         Out<SoftmaxStats<A>> completed, Out<A> gradient) {
    SoftmaxStats<A> row = stats[i];
    row.delta = totals[3 * i];
    completed[i] = row;
    gradient[i] = totals[3 * i + 1] - row.delta * totals[3 * i + 2];
  }
};

}  // namespace graph
}  // namespace tanglewood
