#pragma once

#include <algorithm>

#include "graph/ops/plan/plan.h"
#include "graph/ops/spmm/merge.cpu.h"

namespace tanglewood::graph {

/// Scratch for the partial results of split rows, and the launch that merges them.
template <class T>
struct Partials {
  Partials(Queue& queue, const Plan& plan, u32 width, Reducer reducer = Reducer::sum)
      : values(queue.allocate<Wide<T>>(u64{plan.num_partials} * width)),
        arg_edges(queue.allocate<u32>(reducer == Reducer::sum ? 0 : values.size())),
        split_rows_(plan.split_rows),
        // Most entries of an uncompacted plan are idle, so each gets fewer threads.
        lanes_(queue.capabilities().runs_cpu_loops
                   ? 1
                   : std::min(width, plan.compacted ? 256U : std::max(32U, width / 4))),
        width_(width),
        reducer_(reducer) {}

  void merge(Queue& queue, const Adjacency& rows, Span<T> out, Divisor divisor = Divisor::one,
             Span<const T> bias = {}, Span<u32> out_arg_edges = {}) const {
    launch<MergePartials<T>>(
        queue, {split_rows_.size() * lanes_, lanes_, width_, reducer_, {divisor, !bias.empty()}},
        split_rows_, rows.offsets, values, arg_edges, bias, out, out_arg_edges);
  }

  Array<Wide<T>> values;
  Array<u32> arg_edges;

 private:
  Span<const SplitRow> split_rows_;
  u32 lanes_;
  u32 width_;
  Reducer reducer_;
};

}  // namespace tanglewood::graph
