// SpMM, the sparse-dense product: each output row is a weighted sum of its neighbours' rows.
#pragma once

#include "graph/ops/plan/subwarp.kernel.h"
#include "graph/ops/softmax/softmax.kernel.h"
#include "graph/ops/spmm/merge.kernel.h"

namespace tanglewood {
namespace graph {

enum class Weighting : u32 { none, given, attention };

/// An edge's weight for a head is 1, `weights[edge]`, or the attention computed from `scores` and
/// `stats`. It is divided by `gathered_divisor` of the neighbour.
template <class T, bool Vectorised>
struct SpmmSum {
  TW_KERNEL(subwarp_kernel_group_size)
  enum : u32 {
    batch = 8,
    resident_groups = Vectorised && sizeof(T) == 4 ? 8 : u32(default_resident_groups)
  };
  using A = Wide<T>;
  struct Params {
    SubwarpGrid grid;
    Weighting weighting;
    Divisor gathered_divisor;
    Epilogue epilogue;
    A slope;
    Dropout<A> dropout;
  };
  using Shared = EdgeStage<A>;

  static TW_FN A weight_of(Params p, u32 row, u32 at, u32 from, u32 head, In<u32> edges,
                           In<u32> gathered_offsets, In<T> weights, In<A> scores,
                           In<SoftmaxStats<A>> stats, In<u64> seed) {
    const u64 heads = p.grid.heads;
    if (p.weighting == Weighting::attention) {
      const SoftmaxStats<A> dst_stats = stats[row * heads + head];
      const A alpha = probability(
          leaky_relu(scores[from * heads + head] + dst_stats.dst_score, p.slope), dst_stats);
      if (p.dropout.threshold == 0) return alpha;
      return alpha * dropout_factor(p.dropout, seed[0], edges[at] * heads + head);
    }
    const A given = p.weighting == Weighting::given ? widen(weights[edges[at] * heads + head]) : 1;
    if (p.gathered_divisor == Divisor::one) return given;
    const u32 degree = gathered_offsets[from + 1] - gathered_offsets[from];
    return given / divisor_of<A>(p.gathered_divisor, degree);
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& stage, In<Task> tasks, In<u32> indices,
                        In<u32> edges, In<u32> gathered_offsets, In<T> x, In<T> weights,
                        In<A> scores, In<SoftmaxStats<A>> stats, In<u64> seed, In<T> bias,
                        Out<T> out, Out<A> partials) {
    const SubwarpLane sub = subwarp_lane(t, p.grid, tasks);
    const Columns columns = columns_of<T, Vectorised>(
        sub.lane, sub.lanes, sub.tile * sub.lanes * Accumulator<T>::size, p.grid.head_width);
    const bool weighted = p.weighting != Weighting::none || p.gathered_divisor != Divisor::one;

    Accumulator<T> sums = {};
    u32 next[edges_per_lane] = {load_index(sub, 0, indices), load_index(sub, sub.lanes, indices)};
    for (u32 done = 0; done < sub.max_length; done += edges_per_lane * sub.lanes) {
      TW_UNROLL
      for (u32 number = 0; number < edges_per_lane; ++number) {
        const u32 edge = done + number * sub.lanes + sub.lane;
        const u32 from = next[number];
        next[number] = load_index(sub, done + (edges_per_lane + number) * sub.lanes, indices);
        A weight = 1;
        if (weighted && edge < sub.length) {
          weight = weight_of(p, sub.task.row, sub.task.begin + edge, from, sub.head, edges,
                             gathered_offsets, weights, scores, stats, seed);
        }
        stage_edge(t, sub, stage, number, from, weight);
      }
      warp_barrier(t);
      for (u32 step = 0; step < min_of(edges_per_lane * sub.lanes, sub.max_length - done);
           step += batch) {
        const EdgeBatch<T, batch> b =
            load_batch<Vectorised, batch>(t, sub, p.grid, stage, step, x, columns);
        TW_UNROLL
        for (u32 k = 0; k < batch; ++k) {
          accumulate(sums, b.weights[k / 4].at[k % 4], b.vectors[k], done + step + k < sub.length);
        }
      }
      warp_barrier(t);
    }

    if (sub.task.partial == no_id && p.epilogue.divisor != Divisor::one) {
      const A divisor = divisor_of<A>(p.epilogue.divisor, sub.length);
      TW_UNROLL
      for (u32 k = 0; k < Accumulator<T>::size; ++k) sums.at[k] /= divisor;
    }
    if (sub.task.partial == no_id && p.epilogue.has_bias != 0) {
      accumulate(sums, A(1),
                 load_unpadded<Vectorised>(bias + sub.head * p.grid.head_width, columns), true);
    }
    store_sums<Vectorised>(sums, sub, p.grid, columns, out, partials);
  }
};

/// Copies rows that will each be gathered many times, with every head padded to `pitch` and divided
/// by its node's divisor. An item is one vector of the copy.
template <class T>
struct PadRows {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 heads;
    u32 head_width;
    u32 pitch;
    Divisor divisor;
  };
  static TW_FN void item(u64 i, Params p, In<u32> offsets, In<T> x, Out<T> out) {
    const u32 vectors = p.pitch / Accumulator<T>::size;
    const u64 head = i / vectors;
    const Columns columns = {u32(i - head * vectors) * Accumulator<T>::size, 1, p.head_width};
    Vector<T> vector = load_unpadded<true>(x + head * p.head_width, columns);
    if (p.divisor != Divisor::one) {
      const u64 node = head / p.heads;
      const Wide<T> divisor = divisor_of<Wide<T>>(p.divisor, offsets[node + 1] - offsets[node]);
      TW_UNROLL
      for (u32 k = 0; k < Accumulator<T>::size; ++k) {
        vector.at[k] = narrow<T>(widen(vector.at[k]) / divisor);
      }
    }
    *Out<Vector<T>>(out + i * (16 / sizeof(T))) = vector;
  }
};

}  // namespace graph
}  // namespace tanglewood
