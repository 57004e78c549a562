#include "graph/ops/sddmm/sddmm_dot.h"

#include <algorithm>
#include <bit>

#include "graph/ops/costs.h"
#include "graph/ops/fused/fixed_forms.h"
#include "graph/ops/sddmm/sddmm_dot.cpu.h"
#include "kernel/fill.h"

namespace tanglewood::graph {
namespace {

/// The columns of a head that one launch covers. Tiling keeps the gathered rows in cache, but each
/// tile reads and writes the results again, which is cheap only if they are in edge order and not
/// rounded.
u32 tile_width(const Queue& queue, const Relation& relation, const DenseOperand& dense) {
  const Scalar type = dense.values.type;
  const bool tiling_pays = !queue.capabilities().runs_cpu_loops && relation.sorted_by(End::dst) &&
                           type == wide_type(type) && dense.heads == 1 &&
                           dense.values.buffer.bytes > queue.capabilities().cache_bytes;
  return tiling_pays ? u32(512 / bytes_of(type)) : dense.head_width;
}

/// `SddmmDot` takes a cache line of one head at a time. That is slow if each head's results are
/// scattered, or if long rows are seldom read again and come from memory.
bool needs_whole_rows(const Queue& queue, const Relation& relation, const DenseOperand& dense) {
  const bool is_streamed = dense.head_width * bytes_of(dense.values.type) > 256 &&
                           dense.values.buffer.bytes > 4 * queue.capabilities().cache_bytes &&
                           relation.num_edges() / relation.num_nodes(End::src) < 32;
  return is_streamed || (dense.heads > 1 && !relation.sorted_by(End::dst));
}

template <class T, bool Vectorised, u32 LaneBits>
void launch_sddmm(Queue& queue, const Relation& relation, const DenseOperand& src,
                  const DenseOperand& dst, const Features& out) {
  const Adjacency& rows = relation.adjacency(queue, End::dst);
  const Plan& plan = plan_of(queue, relation, End::dst);
  // On long rows several lane groups share a task, so that accesses to ids and results coalesce.
  const u32 degree = relation.num_edges() / relation.num_nodes(End::dst);
  const SubwarpGrid grid =
      subwarp_grid(plan, src, std::clamp<u32>(std::bit_width(degree / 4), 3, 5));
  const u32 tile = tile_width(queue, relation, src);
  for (u32 first = 0; first < src.head_width; first += tile) {
    launch<SddmmDot<T, Vectorised, LaneBits>>(
        queue, cost_of_gathering(relation, src.values.type, u64{src.heads} * tile),
        grid.groups_per_tile,
        {grid, first, std::min(first + tile, src.head_width), relation.sorted_by(End::dst)},
        plan.tasks, rows.neighbors, rows.edges, src.values.span<const T>(),
        dst.values.span<const T>(), out.span<T>());
  }
}

}  // namespace

void sddmm_narrow_dot(Queue& queue, const Relation& relation, const DenseOperand& src,
                      const DenseOperand& dst, const Features& out) {
  with_element(queue, out.type, [&]<class T>(T) {
    launch<SddmmNarrowDot<T>>(
        queue, cost_of_gathering(relation, out.type, u64{src.heads} * src.head_width),
        {out.size(), src.heads, src.head_width / Accumulator<T>::size}, relation.ids(End::src),
        relation.ids(End::dst), src.values.span<const T>(), dst.values.span<const T>(),
        out.span<T>());
  });
}

void sddmm_dot(Queue& queue, const Relation& relation, const Features& src, const Features& dst,
               const Features& out) {
  expect_floating(queue, src.type);
  expect_rows(src, relation, Target::src, "features");
  expect_rows(dst, relation, Target::dst, "features");
  expect_shape(dst, src.type, dst.rows, src.width, "the destinations' features");
  expect_shape(out, src.type, relation.num_edges(), out.width, "the products");
  if (out.empty()) return;
  if (src.width == 0) return fill_zero(queue, out.span<u8>());
  if (relation.sorted_by(End::src) && !relation.sorted_by(End::dst)) {
    return sddmm_dot(queue, relation.reversed(), dst, src, out);
  }
  DenseOperand src_operand = in_place(src, out.width);
  DenseOperand dst_operand = in_place(dst, out.width);
  if (needs_whole_rows(queue, relation, src_operand) &&
      fuses_well(queue, relation, src_operand.head_width)) {
    return fused_dot(queue, relation, src, dst, out);
  }
  if (!src_operand.vectorised() && !queue.capabilities().runs_cpu_loops &&
      relation.num_edges() >= 4 * (src.rows + dst.rows)) {
    src_operand = zero_padded(queue, src, out.width);
    dst_operand = zero_padded(queue, dst, out.width);
  }
  // The CPU's loops are as fast on narrow rows, and on few edges one kernel for all widths will do.
  if (src_operand.vectorised() &&
      src_operand.head_width * bytes_of(src.type) <= narrow_head_bytes &&
      relation.num_edges() >= 1U << 14 && !queue.capabilities().runs_cpu_loops) {
    return sddmm_narrow_dot(queue, relation, src_operand, dst_operand, out);
  }
  with_layout(queue, src_operand, [&]<class T>(T, auto vectorised) {
    if (vectorised && src_operand.head_width <= 4 * Accumulator<T>::size) {
      return launch_sddmm<T, true, 2>(queue, relation, src_operand, dst_operand, out);
    }
    launch_sddmm<T, vectorised, 3>(queue, relation, src_operand, dst_operand, out);
  });
}

}  // namespace tanglewood::graph
