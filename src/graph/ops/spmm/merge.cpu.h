// The CPU loops of merge.kernel.h.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "graph/ops/spmm/merge.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

/// Divides a row's sums, adds the bias and rounds, on the CPU.
template <class T>
void apply_epilogue(std::span<const Wide<T>> sums, Epilogue epilogue, u32 degree, const T* bias,
                    T* row) {
  const auto divisor = divisor_of<Wide<T>>(epilogue.divisor, degree);
  if (epilogue.has_bias != 0) {
    for (u64 k = 0; k < sums.size(); ++k) row[k] = narrow<T>(sums[k] / divisor + widen(bias[k]));
  } else {
    for (u64 k = 0; k < sums.size(); ++k) row[k] = narrow<T>(sums[k] / divisor);
  }
}

/// The same sums as the kernel's, a row at a time, so that they vectorise.
template <class T, class A = Wide<T>>
void run_on_cpu(CpuLaunch<MergePartials<T>> launch, const SplitRow* split_rows, const u32* offsets,
                const Wide<T>* partials, const u32* partial_arg_edges, const T* bias, T* out,
                u32* arg_edges) {
  const auto p = launch.params;
  launch.thread_pool.ranges(p.count, 256, [&](u64 begin, u64 end) {
    std::vector<A> sums(p.width);
    for (u64 i = begin; i < end; ++i) {
      const SplitRow split = split_rows[i];
      if (split.num_partials == 0) continue;
      if (p.reducer != Reducer::sum) {
        MergePartials<T>::item(i, p, split_rows, offsets, partials, partial_arg_edges, bias, out,
                               arg_edges);
        continue;
      }
      std::ranges::fill(sums, 0);
      for (u64 partial = split.first_partial; partial < split.first_partial + split.num_partials;
           ++partial) {
        std::transform(sums.begin(), sums.end(), partials + partial * p.width, sums.begin(),
                       std::plus{});
      }
      const u32 degree = offsets[split.row + 1] - offsets[split.row];
      apply_epilogue<T>(sums, p.epilogue, degree, bias, out + u64{split.row} * p.width);
    }
  });
}

}  // namespace tanglewood::graph
