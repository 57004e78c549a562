#include "graph/ops/plan/subwarp.h"

#include <algorithm>
#include <bit>

#include "graph/ops/spmm/spmm_sum.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {
namespace {

constexpr u32 sector_bytes = 32;
constexpr u32 line_bytes = 128;

u32 pieces_in_head(const Source& source) {
  return u32(divide_up<u64>(source.head_width * bytes_of(source.values.type), 16));
}

/// Copies the source to rows whose heads are whole numbers of `unit` bytes, and applies its
/// divisor.
Source copied(Queue& queue, const Features& x, Source source, u64 unit, Span<const u32> offsets) {
  const u64 head_bytes = source.head_width * bytes_of(x.type);
  source.pitch = u32(divide_up(head_bytes, unit) * unit / bytes_of(x.type));
  with_element(queue, x.type, [&]<class T>(T) {
    const auto copy = queue.allocate<T>(x.rows * source.heads * source.pitch);
    launch<StageRows<T>>(queue,
                         {copy.size() / Sums<T>::size, source.heads, source.head_width,
                          source.pitch, source.divisor},
                         offsets, x.span<const T>(), copy);
    source.values.buffer = copy.buffer();
    source.copy = copy.owner();
  });
  source.divisor = Divisor::one;
  return source;
}

}  // namespace

Source in_place(const Features& x, u32 heads) {
  if (heads == 0 || x.width % heads != 0) {
    fail<GraphError>("rows of ", x.width, " values cannot be cut into ", heads, " heads");
  }
  // Kernels count a row's bytes in 32 bits, and padding may double them.
  if (x.width * bytes_of(x.type) >> 31 != 0)
    fail<GraphError>("a row of features must be under 2 GB");
  return {x, heads, x.width / heads, x.width / heads};
}

Source staged(Queue& queue, const Relation& relation, const Features& x, u32 heads,
              Divisor divisor) {
  Source source = in_place(x, heads);
  source.divisor = divisor;
  if (x.empty()) return source;
  const u64 reads = relation.num_edges() / x.rows;
  const u64 head_bytes = source.head_width * bytes_of(x.type);
  const bool pads =
      !queue.capabilities().runs_cpu_loops && !source.whole() && head_bytes > 8 && reads >= 8;
  // A divisor costs each edge a scattered read, and the copy costs each node its whole row twice.
  const bool repays =
      reads * 8 >= head_bytes || (reads >= 24 && !queue.capabilities().runs_cpu_loops);
  const bool scales = divisor != Divisor::one && repays;
  if (!pads && !scales) return source;

  Span<const u32> offsets;
  if (divisor != Divisor::one) offsets = relation.adjacency(queue, End::src).offsets;
  return copied(queue, x, source, pads && head_bytes > 16 ? sector_bytes : 16, offsets);
}

Source widened_with_zeros(Queue& queue, const Features& x, u32 heads) {
  Source source = copied(queue, x, in_place(x, heads), 16, {});
  source.head_width = source.pitch;
  return source;
}

Teams teams_for(const Plan& plan, const Source& source, u32 lane_bits) {
  const auto tasks = u32(plan.tasks.size());
  return {.tasks = tasks,
          .groups_per_slab = divide_up<u32>(tasks, team_group_size >> lane_bits),
          .lane_bits = lane_bits,
          .heads = source.heads,
          .head_width = source.head_width,
          .slabs_per_head = divide_up(pieces_in_head(source), 1U << lane_bits),
          .pitch = source.pitch};
}

Teams teams_for(const Queue& queue, const Plan& plan, const Source& source, bool weighted) {
  // Measured on an H100. Slabs of two lines suit most rows, but neighbours would both fetch a line
  // that they share: at a width of 100, one slab is 1.3 times as fast as two.
  const u64 head_bytes = source.pitch * bytes_of(source.values.type);
  u32 most = head_bytes % line_bytes != 0 ? warp_size : warp_size / 2;
  if (head_bytes % line_bytes == 0 && !weighted && !source.values.empty()) {
    // Each slab works out the weights again, so only without them does it pay to fit the cache.
    const u64 one_line_each = source.values.buffer.bytes / head_bytes / source.heads * line_bytes;
    const u64 cache = queue.capabilities().cache_bytes;
    if (one_line_each <= cache && 2 * one_line_each > cache) most /= 2;
  }
  const u32 lanes = std::clamp<u32>(std::bit_ceil(pieces_in_head(source)), least_lanes, most);
  return teams_for(plan, source, std::countr_zero(lanes));
}

}  // namespace tanglewood::graph
