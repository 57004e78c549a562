// A team is 4 to 32 lanes of a warp that own one task and one slab of columns, 16 bytes a lane.
//
// In each round a lane posts the indices and weights of two edges in local memory, and then the
// team takes those edges in order, a batch of loads at a time. All tasks of a slab start before any
// of the next, so the cache holds one slab of the gathered rows and not their whole width.
#pragma once

#include "graph/ops/element.kernel.h"
#include "graph/ops/plan/task.kernel.h"

namespace tanglewood {
namespace graph {

enum : u32 { team_group_size = 128, least_lanes = 4, posts = 2 };

/// Whole pieces of float32 have the `resident_groups` that was fastest on an H100. Other variants
/// take as few as spills no register.
enum : u32 { roomy_groups = 3 };

/// A row is `heads` runs of `head_width` columns, and no slab spans two.
struct Teams {
  u32 tasks;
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
  u32 longest;  // in the warp, whose teams must keep in step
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
  for (u32 step = m.lanes; step < warp_size; step *= 2) {
    m.longest = max_of(m.longest, shuffle(t, m.longest, t.lane ^ step));
  }
  m.rank = t.lane & (m.lanes - 1);
  m.first_lane = t.lane - m.rank;
  m.head = slab / teams.slabs_per_head;
  m.slab = slab - m.head * teams.slabs_per_head;
  return m;
}

/// This lane's entry of `indices` among those that follow `done` edges. Past the task's end it is
/// 0, a row that exists if any task has an edge: loads without conditions take a third of the code.
TW_FN u32 round_index(Member m, u32 done, In<u32> indices) {
  return done + m.rank < m.length ? indices[m.task.begin + done + m.rank] : 0;
}

template <class T>
struct alignas(16) Four {
  T at[4];
};

/// The edges of a round, for all teams of a group.
template <class A>
struct Board {
  Four<u32> ids[posts * team_group_size / 4];
  Four<A> weights[posts * team_group_size / 4];
};

TW_FN u32 board_start(Thread t, Member m) { return posts * (t.index - m.rank); }

template <class A>
TW_FN void post(Thread t, Member m, TW_LOCAL Board<A>& board, u32 number, u32 id, A weight) {
  const u32 place = board_start(t, m) + number * m.lanes + m.rank;
  board.ids[place / 4].at[place % 4] = id;
  board.weights[place / 4].at[place % 4] = weight;
}

/// A lane's piece of a row. If pieces are whole, it must lie within the row.
template <bool Whole, class T>
TW_FN Piece<T> load_gathered(In<T> rows, u32 id, u32 row_bytes, Columns columns) {
  if (Whole) return *In<Piece<T>>(In<u8>(rows + columns.first) + u64(id) * row_bytes);
  return load_piece<false>(In<T>(In<u8>(rows) + u64(id) * row_bytes), columns, true);
}

/// `Size` edges of a round.
template <class T, u32 Size>
struct Batch {
  Piece<T> pieces[Size];
  Four<Wide<T>> weights[Size / 4];
};

/// From edge `first` of the round on. A lane past the end of the head reads its start, in vain.
template <bool Whole, u32 Size, class T>
TW_FN Batch<T, Size> load_batch(Thread t, Member m, Teams teams, TW_LOCAL Board<Wide<T>>& board,
                                u32 first, In<T> rows, Columns columns) {
  if (Whole && columns.first >= columns.end) columns.first = 0;
  const u32 row_bytes = teams.heads * teams.pitch * u32(sizeof(T));
  const u32 start = (board_start(t, m) + first) / 4;
  Batch<T, Size> batch;
  TW_UNROLL
  for (u32 four = 0; four < Size / 4; ++four) {
    const Four<u32> ids = board.ids[start + four];
    batch.weights[four] = board.weights[start + four];
    TW_UNROLL
    for (u32 k = 0; k < 4; ++k) {
      batch.pieces[4 * four + k] =
          load_gathered<Whole>(rows + m.head * teams.pitch, ids.at[k], row_bytes, columns);
    }
  }
  return batch;
}

template <class A>
TW_FN A team_sum(Thread t, Member m, A value) {
  for (u32 step = 1; step < m.lanes; step *= 2) value += shuffle(t, value, t.lane ^ step);
  return value;
}

/// For each of `2^LaneBits` neighbouring lanes, their sum of `values[rank]`. Each step halves the
/// values that a lane is responsible for.
template <u32 LaneBits, class A>
TW_FN A transposed_sum(Thread t, TW_THREAD A* values) {
  TW_UNROLL
  for (u32 bit = 1; bit <= LaneBits; ++bit) {
    const u32 step = 1U << (LaneBits - bit);
    const bool upper = (t.lane & step) != 0;
    TW_UNROLL
    for (u32 k = 0; k < 1U << (LaneBits - 1); ++k) {
      if (k >= step) continue;
      const A low = values[k];
      const A high = values[k + step];
      values[k] = (upper ? high : low) + shuffle(t, upper ? low : high, t.lane ^ step);
    }
  }
  return values[0];
}

/// A lane's running sums.
template <class T>
struct Sums {
  enum : u32 { size = 16 / sizeof(T) };
  Wide<T> at[size];
};

/// A weight of 0 cannot stand in for `wanted`, since the piece may hold an infinity.
template <class T>
TW_FN void add_piece(TW_THREAD Sums<T>& sums, Wide<T> weight, Piece<T> piece, bool wanted) {
  TW_UNROLL
  for (u32 k = 0; k < Sums<T>::size; ++k) {
    const Wide<T> sum = multiply_add(weight, widen(piece.at[k]), sums.at[k]);
    sums.at[k] = wanted ? sum : sums.at[k];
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
