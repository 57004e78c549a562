// SDDMM, the sampled dense-dense product: for each edge and head, the dot product of the rows at
// its two ends.
#pragma once

#include "graph/ops/plan/subwarp.kernel.h"

namespace tanglewood {
namespace graph {

/// A subwarp takes as many edges at a time as it has lanes. It is divided into lane groups of
/// `2^LaneBits` lanes, each with its own edges. One launch covers columns `[first, end)` of each
/// head.
template <class T, bool Vectorised, u32 LaneBits>
struct SddmmDot {
  TW_KERNEL(subwarp_kernel_group_size)
  enum : u32 {
    lane_bits = LaneBits,
    lanes = 1U << lane_bits,
    resident_groups = Vectorised && sizeof(T) == 4 ? 6 : u32(default_resident_groups)
  };
  using A = Wide<T>;
  struct Params {
    SubwarpGrid grid;
    u32 first;  // if not 0, the launch adds to `out`
    u32 end;
    u32 edges_in_order;
  };
  using Shared = NoShared;

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& /*s*/, In<Task> tasks, In<u32> indices,
                        In<u32> edges, In<T> src, In<T> dst, Out<T> out) {
    const SubwarpLane sub = subwarp_lane(t, p.grid, tasks);
    const u32 row_bytes = p.grid.heads * p.grid.head_width * u32(sizeof(T));
    const u32 dst_row = sub.length > 0 ? sub.task.row : 0;
    const u32 group_lane = t.lane % lanes;
    u32 next = load_index(sub, 0, indices);
    for (u32 done = 0; done < sub.max_length; done += sub.lanes) {
      u32 rows[lanes];
      TW_UNROLL
      for (u32 k = 0; k < lanes; ++k) rows[k] = shuffle(t, next, t.lane - group_lane + k);
      next = load_index(sub, done + sub.lanes, indices);
      const u64 edge =
          p.edges_in_order != 0 ? sub.task.begin + done + sub.lane : load_index(sub, done, edges);
      for (u32 head = 0; head < p.grid.heads; ++head) {
        const u32 start = head * p.grid.head_width;
        A dots[lanes] = {};
        for (u32 first = p.first; first < p.end; first += lanes * Accumulator<T>::size) {
          const Columns columns =
              columns_of<T, Vectorised>(group_lane, lanes, start + first, start + p.end);
          if (columns.first >= columns.end) break;
          const Vector<T> dst_vector = load_gathered<Vectorised>(dst, dst_row, row_bytes, columns);
          Vector<T> vectors[lanes];
          TW_UNROLL
          for (u32 k = 0; k < lanes; ++k) {
            vectors[k] = load_gathered<Vectorised>(src, rows[k], row_bytes, columns);
          }
          TW_UNROLL
          for (u32 k = 0; k < lanes; ++k) {
            TW_UNROLL
            for (u32 c = 0; c < Accumulator<T>::size; ++c) {
              dots[k] = multiply_add(widen(dst_vector.at[c]), widen(vectors[k].at[c]), dots[k]);
            }
          }
        }
        const A dot = reduce_scatter<lane_bits>(t, dots);
        if (done + sub.lane >= sub.length) continue;
        const Out<T> to = out + edge * p.grid.heads + head;
        *to = narrow<T>(p.first == 0 ? dot : widen(*to) + dot);
      }
    }
  }
};

enum : u32 { narrow_head_bytes = 32 };

/// For heads that would leave most of a lane group idle. An item is one head of one edge.
template <class T>
struct SddmmNarrowDot {
  TW_KERNEL(256)
  enum : u32 { max_vectors = narrow_head_bytes / 16 };
  struct Params {
    u64 count;
    u32 heads;
    u32 vectors;  // in a head
  };

  static TW_FN void item(u64 i, Params p, In<u32> src_ids, In<u32> dst_ids, In<T> src, In<T> dst,
                         Out<T> out) {
    const u64 edge = p.count >> 32 == 0 ? u32(i) / p.heads : i / p.heads;
    const u64 head = i - edge * p.heads;
    const In<Vector<T>> left =
        In<Vector<T>>(src) + (u64(src_ids[edge]) * p.heads + head) * p.vectors;
    const In<Vector<T>> right =
        In<Vector<T>>(dst) + (u64(dst_ids[edge]) * p.heads + head) * p.vectors;
    Wide<T> dot = 0;
    TW_UNROLL
    for (u32 k = 0; k < max_vectors; ++k) {
      if (k >= p.vectors) break;
      const Vector<T> a = left[k];
      const Vector<T> b = right[k];
      TW_UNROLL
      for (u32 c = 0; c < Accumulator<T>::size; ++c)
        dot = multiply_add(widen(a.at[c]), widen(b.at[c]), dot);
    }
    out[i] = narrow<T>(dot);
  }
};

}  // namespace graph
}  // namespace tanglewood
