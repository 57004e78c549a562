// Building blocks of the SpMM and SDDMM kernels. A subwarp is 4 to 32 lanes of a warp. It owns one
// task and one tile of columns, a 16-byte vector per lane.
//
// In each round every lane stages the indices and weights of two edges in local memory. The subwarp
// then takes those edges in order, a batch of loads at a time. All tasks of one tile start before
// any of the next, so the cache holds one tile of the gathered rows and not their whole width.
#pragma once

#include "graph/ops/element.kernel.h"
#include "graph/ops/plan/task.kernel.h"

namespace tanglewood {
namespace graph {

enum : u32 { subwarp_kernel_group_size = 128, min_subwarp_size = 4, edges_per_lane = 2 };

/// Vectorised float32 variants have the `resident_groups` that was fastest on an H100. The others
/// use this one, which leaves enough registers to avoid spills.
enum : u32 { default_resident_groups = 3 };

/// How subwarps cover the work. A row is `heads` heads of `head_width` columns; no tile spans two.
struct SubwarpGrid {
  u32 tasks;
  u32 groups_per_tile;
  u32 lane_bits;
  u32 heads;
  u32 head_width;
  u32 tiles_per_head;
  u32 pitch;  // the stride between heads in the gathered rows, which may be padded
};

/// What one lane knows of its subwarp and its task.
struct SubwarpLane {
  Task task;
  u32 length;
  u32 max_length;  // in the warp, whose subwarps must run the same number of rounds
  u32 lanes;
  u32 lane;  // within the subwarp
  u32 head;
  u32 tile;  // within the head
};

TW_FN SubwarpLane subwarp_lane(Thread t, SubwarpGrid grid, In<Task> tasks) {
  const u32 tile = t.group / grid.groups_per_tile;
  const u32 group = t.group - tile * grid.groups_per_tile;
  const u32 index =
      group * (subwarp_kernel_group_size >> grid.lane_bits) + (t.index >> grid.lane_bits);
  SubwarpLane sub;
  sub.task = idle_task();
  if (index < grid.tasks) sub.task = tasks[index];
  sub.length = sub.task.end - sub.task.begin;
  sub.lanes = 1U << grid.lane_bits;
  sub.max_length = sub.length;
  for (u32 step = sub.lanes; step < warp_size; step *= 2) {
    sub.max_length = max_of(sub.max_length, shuffle(t, sub.max_length, t.lane ^ step));
  }
  sub.lane = t.lane & (sub.lanes - 1);
  sub.head = tile / grid.tiles_per_head;
  sub.tile = tile - sub.head * grid.tiles_per_head;
  return sub;
}

/// This lane's entry of `indices`, after the task's first `done` edges. Past the task's end it is
/// 0, a valid row if any task has an edge: unconditional loads take a third of the code.
TW_FN u32 load_index(SubwarpLane sub, u32 done, In<u32> indices) {
  return done + sub.lane < sub.length ? indices[sub.task.begin + done + sub.lane] : 0;
}

template <class T>
struct alignas(16) Quad {
  T at[4];
};

/// Local memory that holds one round of edges for every subwarp of a group.
template <class A>
struct EdgeStage {
  Quad<u32> ids[edges_per_lane * subwarp_kernel_group_size / 4];
  Quad<A> weights[edges_per_lane * subwarp_kernel_group_size / 4];
};

TW_FN u32 stage_start(Thread t, SubwarpLane sub) { return edges_per_lane * (t.index - sub.lane); }

template <class A>
TW_FN void stage_edge(Thread t, SubwarpLane sub, TW_LOCAL EdgeStage<A>& stage, u32 number, u32 id,
                      A weight) {
  const u32 at = stage_start(t, sub) + number * sub.lanes + sub.lane;
  stage.ids[at / 4].at[at % 4] = id;
  stage.weights[at / 4].at[at % 4] = weight;
}

/// A lane's vector of row `id`. A vectorised load must lie within the row.
template <bool Vectorised, class T>
TW_FN Vector<T> load_gathered(In<T> rows, u32 id, u32 row_bytes, Columns columns) {
  if (Vectorised) return *In<Vector<T>>(In<u8>(rows + columns.first) + u64(id) * row_bytes);
  return load_vector<false>(In<T>(In<u8>(rows) + u64(id) * row_bytes), columns, true);
}

/// The gathered vectors and the weights of `Size` staged edges.
template <class T, u32 Size>
struct EdgeBatch {
  Vector<T> vectors[Size];
  Quad<Wide<T>> weights[Size / 4];
};

/// Loads from staged edge `first` on. A lane past the end of the head reads the head's start, and
/// its result is discarded.
template <bool Vectorised, u32 Size, class T>
TW_FN EdgeBatch<T, Size> load_batch(Thread t, SubwarpLane sub, SubwarpGrid grid,
                                    TW_LOCAL EdgeStage<Wide<T>>& stage, u32 first, In<T> rows,
                                    Columns columns) {
  if (Vectorised && columns.first >= columns.end) columns.first = 0;
  const u32 row_bytes = grid.heads * grid.pitch * u32(sizeof(T));
  const u32 start = (stage_start(t, sub) + first) / 4;
  EdgeBatch<T, Size> batch;
  TW_UNROLL
  for (u32 quad = 0; quad < Size / 4; ++quad) {
    const Quad<u32> ids = stage.ids[start + quad];
    batch.weights[quad] = stage.weights[start + quad];
    TW_UNROLL
    for (u32 k = 0; k < 4; ++k) {
      batch.vectors[4 * quad + k] =
          load_gathered<Vectorised>(rows + sub.head * grid.pitch, ids.at[k], row_bytes, columns);
    }
  }
  return batch;
}

template <class A>
TW_FN A subwarp_sum(Thread t, SubwarpLane sub, A value) {
  for (u32 step = 1; step < sub.lanes; step *= 2) value += shuffle(t, value, t.lane ^ step);
  return value;
}

/// A reduce-scatter over `2^LaneBits` adjacent lanes: lane i gets their sum of `values[i]`. Each
/// step halves the values that a lane holds.
template <u32 LaneBits, class A>
TW_FN A reduce_scatter(Thread t, TW_THREAD A* values) {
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
struct Accumulator {
  enum : u32 { size = 16 / sizeof(T) };
  Wide<T> at[size];
};

/// Adds `weight * vector` if `wanted`. A weight of 0 would not do: the vector may hold an infinity.
template <class T>
TW_FN void accumulate(TW_THREAD Accumulator<T>& sums, Wide<T> weight, Vector<T> vector,
                      bool wanted) {
  TW_UNROLL
  for (u32 k = 0; k < Accumulator<T>::size; ++k) {
    const Wide<T> sum = multiply_add(weight, widen(vector.at[k]), sums.at[k]);
    sums.at[k] = wanted ? sum : sums.at[k];
  }
}

/// A lane's vector of one head of an unpadded row.
template <bool Vectorised, class T>
TW_FN Vector<T> load_unpadded(In<T> head, Columns columns) {
  if (Vectorised && columns.end % Accumulator<T>::size == 0) {
    return load_vector<true>(head, columns, true);
  }
  return load_vector<false>(head, columns, true);
}

/// Writes a task's sums to its row of `out`, or to its row of `partials`.
template <bool Vectorised, class T>
TW_FN void store_sums(Accumulator<T> sums, SubwarpLane sub, SubwarpGrid grid, Columns columns,
                      Out<T> out, Out<Wide<T>> partials) {
  const Task task = sub.task;
  const u64 row = task.partial != no_id ? task.partial : task.row;
  const u64 start = (row * grid.heads + sub.head) * grid.head_width;
  if (task.partial != no_id) {
    TW_UNROLL
    for (u32 k = 0; k < Accumulator<T>::size; ++k) {
      const u32 column = columns.first + k * columns.step;
      if (column < columns.end) partials[start + column] = sums.at[k];
    }
  } else if (task.row != no_id) {
    Vector<T> vector;
    TW_UNROLL
    for (u32 k = 0; k < Accumulator<T>::size; ++k) vector.at[k] = narrow<T>(sums.at[k]);
    if (Vectorised && columns.end % Accumulator<T>::size == 0) {
      store_vector<true>(out + start, columns, vector);
    } else {
      store_vector<false>(out + start, columns, vector);
    }
  }
}

}  // namespace graph
}  // namespace tanglewood
