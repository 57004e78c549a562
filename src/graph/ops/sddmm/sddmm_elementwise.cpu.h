// The CPU loops of sddmm_elementwise.kernel.h.
#pragma once

#include <algorithm>

#include "graph/ops/message.cpu.h"
#include "graph/ops/sddmm/sddmm_elementwise.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

template <class T>
static void run_on_cpu(CpuLaunch<SddmmElementwise<T>> launch, const u32* lhs_ids,
                       const u32* rhs_ids, const T* lhs, const T* rhs, T* out) {
  const auto p = launch.params;
  const u64 width = p.message.width;
  launch.thread_pool.ranges(
      p.count / p.items_per_edge, 32768 / (width + 8) + 1, [&](u64 edge, u64 end) {
        MessageBuilder<T> message(p.message);
        for (; edge < end; ++edge) {
          const u64 ahead = std::min(edge + 8, end - 1);
          if (p.lhs_has_ids != 0) {
            __builtin_prefetch(lhs + u64{lhs_ids[ahead]} * p.message.lhs.width);
          }
          if (p.rhs_has_ids != 0) {
            __builtin_prefetch(rhs + u64{rhs_ids[ahead]} * p.message.rhs.width);
          }
          const auto* values = message(lhs, p.lhs_has_ids != 0 ? lhs_ids[edge] : edge, rhs,
                                       p.rhs_has_ids != 0 ? rhs_ids[edge] : edge);
          for (u64 k = 0; k < width; ++k) out[edge * width + k] = narrow<T>(values[k]);
        }
      });
}

}  // namespace tanglewood::graph
