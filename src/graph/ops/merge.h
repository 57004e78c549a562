#pragma once

#include <algorithm>

#include "graph/ops/merge.kernel.h"
#include "graph/ops/plan.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

/// Scratch for the tasks of rows that were cut, and the launch that finishes those rows.
template <class T>
struct Parts {
  Parts(Queue& queue, const Plan& plan, u32 width, Reducer reducer = Reducer::sum)
      : values(queue.allocate<Wide<T>>(u64{plan.slots} * width)),
        winners(queue.allocate<u32>(reducer == Reducer::sum ? 0 : values.size())),
        cuts_(plan.cuts),
        // Most entries of a plan that is not packed are idle, and each costs its threads.
        lanes_(queue.capabilities().runs_cpu_loops
                   ? 1
                   : std::min(width, plan.packed ? 256U : std::max(32U, width / 4))),
        width_(width),
        reducer_(reducer) {}

  void merge(Queue& queue, const Adjacency& rows, Span<T> out, Divisor divisor = Divisor::one,
             Span<const T> bias = {}, Span<u32> out_winners = {}) const {
    launch<MergeCuts<T>>(
        queue, {cuts_.size() * lanes_, lanes_, width_, reducer_, {divisor, !bias.empty()}}, cuts_,
        rows.offsets, values, winners, bias, out, out_winners);
  }

  Array<Wide<T>> values;
  Array<u32> winners;

 private:
  Span<const Cut> cuts_;
  u32 lanes_;
  u32 width_;
  Reducer reducer_;
};

}  // namespace tanglewood::graph
