#include "graph/ops/plan/subwarp.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "graph/ops/spmm/spmm_sum.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {
namespace {

constexpr u32 sector_bytes = 32;
constexpr u32 line_bytes = 128;

u32 vectors_per_head(const DenseOperand& dense) {
  return u32(divide_up<u64>(dense.head_width * bytes_of(dense.values.type), 16));
}

/// Copies the rows, padding each head to a multiple of `unit` bytes. Given the `offsets` of their
/// nodes, it applies the divisor too.
DenseOperand padded_copy(Queue& queue, const Features& x, DenseOperand dense, u64 unit,
                         Span<const u32> offsets) {
  const Divisor applied =
      offsets.empty() ? Divisor::one : std::exchange(dense.divisor, Divisor::one);
  const u64 head_bytes = dense.head_width * bytes_of(x.type);
  dense.pitch = u32(divide_up(head_bytes, unit) * unit / bytes_of(x.type));
  with_element(queue, x.type, [&]<class T>(T) {
    const auto copy = queue.allocate<T>(x.rows * dense.heads * dense.pitch);
    launch<PadRows<T>>(
        queue,
        {copy.size() / Accumulator<T>::size, dense.heads, dense.head_width, dense.pitch, applied},
        offsets, x.span<const T>(), copy);
    dense.values.buffer = copy.buffer();
    dense.copy = copy.owner();
  });
  return dense;
}

}  // namespace

DenseOperand in_place(const Features& x, u32 heads) {
  if (heads == 0 || x.width % heads != 0) {
    fail<GraphError>("rows of ", x.width, " values cannot be cut into ", heads, " heads");
  }
  // Kernels count a row's bytes in 32 bits, and padding may double them.
  if (x.width * bytes_of(x.type) >> 31 != 0) {
    fail<GraphError>("a row of features must be under 2 GB");
  }
  return {x, heads, x.width / heads, x.width / heads};
}

DenseOperand padded_if_reused(Queue& queue, const Relation& relation, const Features& x, u32 heads,
                              Divisor divisor) {
  DenseOperand dense = in_place(x, heads);
  dense.divisor = divisor;
  if (x.empty()) return dense;
  const u64 reads = relation.num_edges() / x.rows;
  const u64 head_bytes = dense.head_width * bytes_of(x.type);
  const bool pads =
      !queue.capabilities().runs_cpu_loops && !dense.vectorised() && head_bytes > 8 && reads >= 8;
  // Dividing in the kernel costs a scattered read per edge; the copy costs a read and a write of
  // each row.
  const bool scaling_pays =
      reads * 8 >= head_bytes || (reads >= 24 && !queue.capabilities().runs_cpu_loops);
  // In 16 bits the quotients would be rounded, or underflow, before they are summed.
  const bool scales =
      divisor != Divisor::one && x.type == wide_type(x.type) && (scaling_pays || pads);
  if (!pads && !scales) return dense;

  Span<const u32> offsets;
  if (scales) offsets = relation.adjacency(queue, End::src).offsets;
  return padded_copy(queue, x, dense, pads && head_bytes > 16 ? sector_bytes : 16, offsets);
}

DenseOperand zero_padded(Queue& queue, const Features& x, u32 heads) {
  DenseOperand dense = padded_copy(queue, x, in_place(x, heads), 16, {});
  dense.head_width = dense.pitch;
  return dense;
}

SubwarpGrid subwarp_grid(const Plan& plan, const DenseOperand& dense, u32 lane_bits) {
  const auto tasks = u32(plan.tasks.size());
  return {.tasks = tasks,
          .groups_per_tile = divide_up<u32>(tasks, subwarp_kernel_group_size >> lane_bits),
          .lane_bits = lane_bits,
          .heads = dense.heads,
          .head_width = dense.head_width,
          .tiles_per_head = divide_up(vectors_per_head(dense), 1U << lane_bits),
          .pitch = dense.pitch};
}

SubwarpGrid subwarp_grid(const Queue& queue, const Plan& plan, const DenseOperand& dense,
                         bool weighted) {
  // Measured on an H100. Tiles of two cache lines suit most rows, but adjacent tiles would both
  // fetch a line that they share: at a width of 100, one tile is 1.3 times as fast as two.
  const u64 head_bytes = dense.pitch * bytes_of(dense.values.type);
  u32 max_lanes = head_bytes % line_bytes != 0 ? warp_size : warp_size / 2;
  if (head_bytes % line_bytes == 0 && !weighted && !dense.values.empty()) {
    // Each tile recomputes the weights, so narrowing tiles to fit the cache pays only without them.
    const u64 one_line_each = dense.values.buffer.bytes / head_bytes / dense.heads * line_bytes;
    const u64 cache = queue.capabilities().cache_bytes;
    if (one_line_each <= cache && 2 * one_line_each > cache) max_lanes /= 2;
  }
  const u32 lanes =
      std::clamp<u32>(std::bit_ceil(vectors_per_head(dense)), min_subwarp_size, max_lanes);
  return subwarp_grid(plan, dense, std::countr_zero(lanes));
}

}  // namespace tanglewood::graph
