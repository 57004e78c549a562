// The CPU loops of sddmm_elementwise.kernel.h.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "graph/ops/message.cpu.h"
#include "graph/ops/sddmm/sddmm_elementwise.kernel.h"
#include "runtime/launch.h"
#include "runtime/simd.h"

namespace tanglewood::graph {

template <class T>
static void run_on_cpu(CpuLaunch<SddmmElementwise<T>> launch, const u32* lhs_ids,
                       const u32* rhs_ids, const T* lhs, const T* rhs, T* out) {
  const auto p = launch.params;
  const u64 width = p.message.width;
  const auto write = [=]<u32 Size, std::size_t Bytes>(
                         Simd<Bytes>, const std::vector<MessageBlock<T, Size>>& blocks, u64 edge,
                         u64 end) {
    const auto left = [=](u64 at) { return p.lhs_has_ids != 0 ? lhs_ids[at] : at; };
    const auto right = [=](u64 at) { return p.rhs_has_ids != 0 ? rhs_ids[at] : at; };
    for (; edge < end; ++edge) {
      const u64 ahead = std::min(edge + 12, end - 1);
      const std::array<u64, 4> rows{left(edge), right(edge), left(ahead), right(ahead)};
      for (const auto& block : blocks) {
        block.prefetch(rows[2], rows[3]);
        BlockValues<T, Size, Bytes> message;
        block.compute(rows[0], rows[1], message);
        const auto values = message.columns();
        T* to = out + edge * width + block.first;
#pragma GCC unroll 1
        for (u32 k = 0; k < Size; ++k) to[k] = narrow<T>(values[k]);
      }
    }
  };
  with_blocks(p.message, lhs, rhs, [&](const auto& blocks) {
    launch.thread_pool.ranges(p.count / p.items_per_edge, 32768 / (width + 8) + 1,
                              [&](u64 begin, u64 end) {
                                with_simd([&](auto simd) { write(simd, blocks, begin, end); });
                              });
  });
}

}  // namespace tanglewood::graph
