// The sampled dense-dense product: for each edge and head, a gathered row times the row's own.
#pragma once

#include "graph/ops/plan/subwarp.kernel.h"

namespace tanglewood {
namespace graph {

/// A team takes as many edges at a time as it has lanes. It is made of squads of `2^LaneBits`
/// lanes, which each multiply their own edges. One launch covers `[first, end)` of each head.
template <class T, bool Whole, u32 LaneBits>
struct DotEdges {
  TW_KERNEL(team_group_size)
  enum : u32 {
    lane_bits = LaneBits,
    lanes = 1U << lane_bits,
    resident_groups = Whole && sizeof(T) == 4 ? 6 : u32(roomy_groups)
  };
  using A = Wide<T>;
  struct Params {
    Teams teams;
    u32 first;  // if not 0, the launch adds to `out`
    u32 end;
    u32 edges_in_order;
  };
  using Shared = NoShared;

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& /*s*/, In<Task> tasks, In<u32> indices,
                        In<u32> edges, In<T> gathered, In<T> own, Out<T> out) {
    const Member m = member_of(t, p.teams, tasks);
    const u32 row_bytes = p.teams.heads * p.teams.head_width * u32(sizeof(T));
    const u32 own_row = m.length > 0 ? m.task.row : 0;
    const u32 rank = t.lane % lanes;
    u32 next = round_index(m, 0, indices);
    for (u32 done = 0; done < m.longest; done += m.lanes) {
      u32 rows[lanes];
      TW_UNROLL
      for (u32 k = 0; k < lanes; ++k) rows[k] = shuffle(t, next, t.lane - rank + k);
      next = round_index(m, done + m.lanes, indices);
      const u64 edge =
          p.edges_in_order != 0 ? m.task.begin + done + m.rank : round_index(m, done, edges);
      for (u32 head = 0; head < p.teams.heads; ++head) {
        const u32 start = head * p.teams.head_width;
        A dots[lanes] = {};
        for (u32 first = p.first; first < p.end; first += lanes * Sums<T>::size) {
          const Columns columns = columns_of<T, Whole>(rank, lanes, start + first, start + p.end);
          if (columns.first >= columns.end) break;
          const Piece<T> mine = load_gathered<Whole>(own, own_row, row_bytes, columns);
          Piece<T> pieces[lanes];
          TW_UNROLL
          for (u32 k = 0; k < lanes; ++k) {
            pieces[k] = load_gathered<Whole>(gathered, rows[k], row_bytes, columns);
          }
          TW_UNROLL
          for (u32 k = 0; k < lanes; ++k) {
            TW_UNROLL
            for (u32 c = 0; c < Sums<T>::size; ++c) {
              dots[k] = multiply_add(widen(mine.at[c]), widen(pieces[k].at[c]), dots[k]);
            }
          }
        }
        const A dot = transposed_sum<lane_bits>(t, dots);
        if (done + m.rank >= m.length) continue;
        const Out<T> to = out + edge * p.teams.heads + head;
        *to = narrow<T>(p.first == 0 ? dot : widen(*to) + dot);
      }
    }
  }
};

}  // namespace graph
}  // namespace tanglewood
