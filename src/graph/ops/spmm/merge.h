#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "graph/ops/plan/plan.h"
#include "graph/ops/spmm/merge.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

/// Ends a row's sum on the CPU.
template <class T>
void finish_row(std::span<const Wide<T>> sums, Finish finish, u32 degree, const T* bias, T* row) {
  const auto divisor = divisor_of<Wide<T>>(finish.divisor, degree);
  if (finish.has_bias != 0) {
    for (u64 k = 0; k < sums.size(); ++k) row[k] = narrow<T>(sums[k] / divisor + widen(bias[k]));
  } else {
    for (u64 k = 0; k < sums.size(); ++k) row[k] = narrow<T>(sums[k] / divisor);
  }
}

/// The same sums as the kernel's, a row at a time, so that they vectorise.
template <class T, class A = Wide<T>>
void run_on_cpu(CpuLaunch<MergeCuts<T>> launch, const Cut* cuts, const u32* offsets,
                const Wide<T>* parts, const u32* part_winners, const T* bias, T* out,
                u32* winners) {
  const auto p = launch.params;
  launch.thread_pool.ranges(p.count, 256, [&](u64 begin, u64 end) {
    std::vector<A> sums(p.width);
    for (u64 i = begin; i < end; ++i) {
      const Cut cut = cuts[i];
      if (cut.slots == 0) continue;
      if (p.reducer != Reducer::sum) {
        MergeCuts<T>::item(i, p, cuts, offsets, parts, part_winners, bias, out, winners);
        continue;
      }
      std::ranges::fill(sums, 0);
      for (u64 slot = cut.first_slot; slot < cut.first_slot + cut.slots; ++slot) {
        std::transform(sums.begin(), sums.end(), parts + slot * p.width, sums.begin(), std::plus{});
      }
      const u32 degree = offsets[cut.row + 1] - offsets[cut.row];
      finish_row<T>(sums, p.finish, degree, bias, out + u64{cut.row} * p.width);
    }
  });
}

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
