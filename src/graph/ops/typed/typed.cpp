#include "graph/ops/typed/typed.h"

#include <algorithm>
#include <bit>

#include "graph/ops/spmm/merge.h"
#include "graph/ops/typed/typed.cpu.h"
#include "kernel/fill.h"

namespace tanglewood::graph {
namespace {

Cost cost_of_products(const TypedEdges& edges, TypedShape shape) {
  return {.operations = 4 * double(edges.src.size()) * double(matrix_width(shape))};
}

}  // namespace

TypedEdges::TypedEdges(Queue& queue, const Relation* relation, const Array<u32>& types, u32 count)
    : num_src(relation ? relation->num_nodes(End::src) : u32(types.size())),
      num_dst(relation ? relation->num_nodes(End::dst) : u32(types.size())) {
  if (relation && types.size() != relation->num_edges()) {
    fail<GraphError>("there are ", types.size(), " types for ", relation->num_edges(), " edges");
  }
  const auto sources = relation ? relation->ids(End::src) : iota(queue, types.size());
  by_type = Relation(num_src, count, sources, types).adjacency(queue, End::dst);
  src = by_type.neighbors;
  dst = relation ? gather(queue, relation->ids(End::dst), by_type.edges) : src;
}

TypedEdges TypedEdges::reversed() const {
  TypedEdges other = *this;
  std::swap(other.src, other.dst);
  std::swap(other.num_src, other.num_dst);
  return other;
}

void typed_product(Queue& queue, const TypedEdges& edges, TypedShape shape, const Features& x,
                   const Features& matrices, const Features& out) {
  expect_shape(x, x.type, edges.num_src, u64{shape.blocks} * shape.inputs, "the features");
  expect_shape(matrices, x.type, edges.num_types(), matrix_width(shape), "the matrices");
  expect_shape(out, x.type, edges.src.size(), u64{shape.blocks} * shape.outputs, "the products");
  if (out.empty()) return;
  if (x.width == 0) return fill_zero(queue, out.span<u8>());
  const Plan plan = split_long_rows(queue, edges.by_type, 512);
  with_wide(queue, x.type, [&]<class A>(A) {
    const u32 tiles = divide_up<u32>(shape.outputs, TypedProduct<A>::tile);
    launch<TypedProduct<A>>(
        queue, cost_of_products(edges, shape), plan.tasks.size() * shape.blocks * tiles,
        {shape, u32(plan.tasks.size()), tiles}, plan.tasks, edges.src, edges.by_type.edges,
        x.span<const A>(), matrices.span<const A>(), out.span<A>());
  });
}

void typed_outer_sum(Queue& queue, const TypedEdges& edges, TypedShape shape, const Features& x,
                     const Features& y, const Features& scales, const Features& matrices) {
  expect_shape(x, x.type, edges.num_src, u64{shape.blocks} * shape.inputs, "the features");
  expect_shape(y, x.type, edges.num_dst, u64{shape.blocks} * shape.outputs, "the gradient");
  expect_shape(matrices, x.type, edges.num_types(), matrix_width(shape), "the matrices");
  if (!scales.empty()) expect_shape(scales, x.type, edges.src.size(), 1, "the edges' norm");
  if (matrices.empty()) return;
  // Each task of a split row writes a whole partial matrix. Together these stay smaller than the
  // messages.
  const u32 for_scratch = 8 * std::bit_ceil(std::min(shape.inputs, 1U << 20));
  const u32 for_balance = std::clamp<u32>(std::bit_floor(edges.src.size() >> 11), 256, 4096);
  const Plan plan = split_long_rows(queue, edges.by_type, std::max(for_scratch, for_balance));
  with_wide(queue, x.type, [&]<class A>(A) {
    const u32 down = divide_up<u32>(shape.inputs, TypedOuterSum<A>::tile);
    const u32 across = divide_up<u32>(shape.outputs, TypedOuterSum<A>::tile);
    const Partials<A> partials(queue, plan, matrices.width);
    launch<TypedOuterSum<A>>(
        queue, cost_of_products(edges, shape), plan.tasks.size() * shape.blocks * down * across,
        {shape, u32(plan.tasks.size()), down, across, !scales.empty()}, plan.tasks, edges.src,
        edges.dst, edges.by_type.edges, x.span<const A>(), y.span<const A>(),
        scales.span<const A>(), matrices.span<A>(), partials.values);
    partials.merge(queue, edges.by_type, matrices.span<A>());
  });
}

}  // namespace tanglewood::graph
