#include "graph/ops/typed/typed.h"

#include <bit>
#include <vector>

#include "graph/ops/rows.cpu.h"
#include "graph/ops/spmm/merge.h"
#include "kernel/fill.h"
#include "runtime/simd.h"

namespace tanglewood::graph {
namespace {

constexpr u32 cpu_tile_rows = 4;

/// Sums `left(r, step) * right(step)` over the steps, for 4 rows of results, two vectors of columns
/// at a time, and hands each vector to `put`. The last vector of a row may overlap the one before.
template <class A, std::size_t Bytes, class Left, class Right, class Put>
void multiply_tile(u32 steps, u32 width, const Left& left, const Right& right, const Put& put) {
  using L = Lanes<A, Bytes>;
  if constexpr (L::size > 1) {
    constexpr std::size_t narrower = Bytes > 16 ? Bytes / 2 : sizeof(A);
    if (width < L::size) return multiply_tile<A, narrower>(steps, width, left, right, put);
  }
  for (u32 first = 0; first < width; first += 2 * L::size) {
    const u32 low = std::min(first, width - L::size);
    const u32 high = std::min(first + L::size, width - L::size);
    typename L::Vector sums[cpu_tile_rows][2] = {};
    for (u32 step = 0; step < steps; ++step) {
      const auto a = L::load(right(step) + low);
      const auto b = L::load(right(step) + high);
#pragma GCC unroll 4
      for (u32 r = 0; r < cpu_tile_rows; ++r) {
        sums[r][0] += left(r, step) * a;
        sums[r][1] += left(r, step) * b;
      }
    }
#pragma GCC unroll 4
    for (u32 r = 0; r < cpu_tile_rows; ++r) {
      L::store(put(r) + low, sums[r][0]);
      L::store(put(r) + high, sums[r][1]);
    }
  }
}

template <class A>
void prefetch_row(const A* row, u64 width) {
  for (u64 k = 0; k < std::min<u64>(width, 128); k += 64 / sizeof(A)) __builtin_prefetch(row + k);
}

u64 matrix_width(TypedShape shape) { return u64{shape.blocks} * shape.inputs * shape.outputs; }

Cost cost_of_products(const TypedEdges& edges, TypedShape shape) {
  return {.operations = 4 * double(edges.src.size()) * double(matrix_width(shape))};
}

}  // namespace

template <class A>
static void run_on_cpu(CpuLaunch<TypedProduct<A>> launch, const Task* tasks, const u32* indices,
                       const u32* edges, const A* x, const A* matrices, A* out) {
  const TypedShape shape = launch.params.shape;
  const u64 x_width = u64{shape.blocks} * shape.inputs;
  const u64 out_width = u64{shape.blocks} * shape.outputs;
  const auto multiply = [=](Task task, auto simd) {
    for (u32 first = task.begin; first < task.end; first += cpu_tile_rows) {
      const A* from[cpu_tile_rows];
      A* to[cpu_tile_rows];
      for (u32 r = 0; r < cpu_tile_rows; ++r) {
        const u32 at = std::min(first + r, task.end - 1);
        const u32 ahead = std::min(at + 2 * cpu_tile_rows, task.end - 1);
        from[r] = x + indices[at] * x_width;
        to[r] = out + edges[at] * out_width;
        prefetch_row(x + indices[ahead] * x_width, x_width);
        prefetch_row(out + edges[ahead] * out_width, out_width);
      }
      for (u64 block = 0; block < shape.blocks; ++block) {
        const A* matrix = matrices + (task.row * x_width + block * shape.inputs) * shape.outputs;
        multiply_tile<A, decltype(simd)::bytes>(
            shape.inputs, shape.outputs,
            [&](u32 r, u32 k) { return from[r][block * shape.inputs + k]; },
            [&](u64 k) { return matrix + k * shape.outputs; },
            [&](u32 r) { return to[r] + block * shape.outputs; });
      }
    }
  };
  for_runs(launch.thread_pool, tasks, launch.params.tasks, matrix_width(shape), [&](auto run) {
    for (const Task& task : run) with_simd([&](auto simd) { multiply(task, simd); });
  });
}

template <class A>
static void run_on_cpu(CpuLaunch<TypedOuterSum<A>> launch, const Task* tasks, const u32* x_ids,
                       const u32* y_ids, const u32* edges, const A* x, const A* y, const A* scales,
                       A* matrices, A* parts) {
  constexpr u32 staged = 64;  // edges whose rows are copied side by side, and stay in cache
  const auto p = launch.params;
  const TypedShape shape = p.shape;
  const u64 x_width = u64{shape.blocks} * shape.inputs;
  const u64 y_width = u64{shape.blocks} * shape.outputs;
  const u64 size = matrix_width(shape);
  const auto add = [=](Task task, A* xs, A* ys, A* tile, auto simd) {
    A* total = task.slot == no_id ? matrices + task.row * size : parts + task.slot * size;
    std::fill_n(total, size, 0);
    for (u32 first = task.begin; first < task.end; first += staged) {
      const u32 count = std::min(staged, task.end - first);
      for (u32 i = 0; i < count; ++i) {
        const u32 ahead = std::min(first + i + 8, task.end - 1);
        prefetch_row(x + x_ids[ahead] * x_width, x_width);
        prefetch_row(y + y_ids[ahead] * y_width, y_width);
        const A scale = p.scaled != 0 ? scales[edges[first + i]] : 1;
        const A* row = x + x_ids[first + i] * x_width;
        for (u64 k = 0; k < x_width; ++k) xs[i * x_width + k] = scale * row[k];
        std::copy_n(y + y_ids[first + i] * y_width, y_width, ys + i * y_width);
      }
      for (u64 block = 0; block < shape.blocks; ++block) {
        for (u32 input = 0; input < shape.inputs; input += cpu_tile_rows) {
          const u64 row = block * shape.inputs + input;
          multiply_tile<A, decltype(simd)::bytes>(
              count, shape.outputs, [&](u32 r, u32 i) { return xs[i * x_width + row + r]; },
              [&](u32 i) { return ys + i * y_width + block * shape.outputs; },
              [&](u64 r) { return tile + r * shape.outputs; });
          const u64 used = u64{std::min(cpu_tile_rows, shape.inputs - input)} * shape.outputs;
          for (u64 k = 0; k < used; ++k) total[row * shape.outputs + k] += tile[k];
        }
      }
    }
  };
  for_runs(launch.thread_pool, tasks, p.tasks, size, [&](auto run) {
    std::vector<A> xs(staged * x_width + cpu_tile_rows);  // a last tile reads past its row
    std::vector<A> ys(staged * y_width);
    std::vector<A> tile(u64{cpu_tile_rows} * shape.outputs);
    for (const Task& task : run) {
      if (task.row == no_id) continue;
      with_simd([&](auto simd) { add(task, xs.data(), ys.data(), tile.data(), simd); });
    }
  });
}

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
  const Plan plan = cut_rows(queue, edges.by_type, 512);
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
  // Each task of a cut row fills a whole matrix, and together they stay smaller than the messages.
  const u32 for_scratch = 8 * std::bit_ceil(std::min(shape.inputs, 1U << 20));
  const u32 for_balance = std::clamp<u32>(std::bit_floor(edges.src.size() >> 11), 256, 4096);
  const Plan plan = cut_rows(queue, edges.by_type, std::max(for_scratch, for_balance));
  with_wide(queue, x.type, [&]<class A>(A) {
    const u32 down = divide_up<u32>(shape.inputs, TypedOuterSum<A>::tile);
    const u32 across = divide_up<u32>(shape.outputs, TypedOuterSum<A>::tile);
    const Parts<A> parts(queue, plan, matrices.width);
    launch<TypedOuterSum<A>>(
        queue, cost_of_products(edges, shape), plan.tasks.size() * shape.blocks * down * across,
        {shape, u32(plan.tasks.size()), down, across, !scales.empty()}, plan.tasks, edges.src,
        edges.dst, edges.by_type.edges, x.span<const A>(), y.span<const A>(),
        scales.span<const A>(), matrices.span<A>(), parts.values);
    parts.merge(queue, edges.by_type, matrices.span<A>());
  });
}

}  // namespace tanglewood::graph
