// A team is 4 to 32 lanes of a wave that own one task and one slab of columns, 16 bytes a lane.
//
// In each round a lane reads the index of one edge and works out its weight, and then the team
// takes those edges in order. All tasks of a slab start before any of the next, so the cache holds
// one slab of the gathered rows and not their whole width.
#pragma once

#include "graph/ops/element.kernel.h"
#include "graph/ops/task.kernel.h"

namespace tanglewood {
namespace graph {

enum : u32 { team_group_size = 128, least_lanes = 4 };

/// A row is `heads` runs of `head_width` columns, and no slab spans two.
struct Teams {
  u32 tasks;
  u32 edges;
  u32 groups_per_slab;
  u32 lane_bits;
  u32 heads;
  u32 head_width;
  u32 slabs_per_head;
  u32 pitch;  // from one head to the next in the gathered rows, which may be padded
};

struct Member {
  Task task;
  u32 length;
  u32 longest;  // in the wave, whose teams must keep in step
  u32 lanes;
  u32 rank;
  u32 first_lane;
  u32 head;
  u32 slab;  // within the head
};

TW_FN Member member_of(Thread t, Teams teams, In<Task> tasks) {
  const u32 slab = t.group / teams.groups_per_slab;
  const u32 group = t.group - slab * teams.groups_per_slab;
  const u32 index = group * (team_group_size >> teams.lane_bits) + (t.index >> teams.lane_bits);
  Member m;
  m.task = idle_task();
  if (index < teams.tasks) m.task = tasks[index];
  m.length = m.task.end - m.task.begin;
  m.lanes = 1U << teams.lane_bits;
  m.longest = m.length;
  for (u32 step = m.lanes; step < wave_size; step *= 2) {
    m.longest = greater(m.longest, shuffle(t, m.longest, t.lane ^ step));
  }
  m.rank = t.lane & (m.lanes - 1);
  m.first_lane = t.lane - m.rank;
  m.head = slab / teams.slabs_per_head;
  m.slab = slab - m.head * teams.slabs_per_head;
  return m;
}

/// This lane's entry of `indices` in the round that follows `done` edges.
TW_FN u32 round_index(Member m, u32 done, In<u32> indices) {
  return done + m.rank < m.length ? indices[m.task.begin + done + m.rank] : 0;
}

template <class A>
TW_FN A team_sum(Thread t, Member m, A value) {
  for (u32 step = 1; step < m.lanes; step *= 2) value += shuffle(t, value, t.lane ^ step);
  return value;
}

/// A lane's running sums.
template <class T>
struct Sums {
  enum : u32 { size = 16 / sizeof(T) };
  Wide<T> at[size];
};

template <class T>
TW_FN void add_piece(TW_THREAD Sums<T>& sums, Wide<T> weight, Piece<T> piece) {
  TW_UNROLL
  for (u32 k = 0; k < Sums<T>::size; ++k) {
    sums.at[k] = multiply_add(weight, widen(piece.at[k]), sums.at[k]);
  }
}

/// A lane's piece of one head of a row that has no padding.
template <bool Whole, class T>
TW_FN Piece<T> load_unpadded(In<T> head, Columns columns) {
  if (Whole && columns.end % Sums<T>::size == 0) return load_piece<true>(head, columns, true);
  return load_piece<false>(head, columns, true);
}

/// Writes a task's sums to its row of `out`, or to its slot of `parts`.
template <bool Whole, class T>
TW_FN void store_sums(Sums<T> sums, Member m, Teams teams, Columns columns, Out<T> out,
                      Out<Wide<T>> parts) {
  const Task task = m.task;
  const u64 row = task.slot != no_id ? task.slot : task.row;
  const u64 start = (row * teams.heads + m.head) * teams.head_width;
  if (task.slot != no_id) {
    TW_UNROLL
    for (u32 k = 0; k < Sums<T>::size; ++k) {
      const u32 column = columns.first + k * columns.step;
      if (column < columns.end) parts[start + column] = sums.at[k];
    }
  } else if (task.row != no_id) {
    Piece<T> piece;
    TW_UNROLL
    for (u32 k = 0; k < Sums<T>::size; ++k) piece.at[k] = narrow<T>(sums.at[k]);
    if (Whole && columns.end % Sums<T>::size == 0) {
      store_piece<true>(out + start, columns, piece);
    } else {
      store_piece<false>(out + start, columns, piece);
    }
  }
}

}  // namespace graph
}  // namespace tanglewood
