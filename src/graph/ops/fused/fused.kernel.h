// Gathers, an expression and a reduction in one kernel. A subwarp owns one task and a tile of
// columns, and takes the task's edges in order.
#pragma once

#include "graph/ops/fused/program.kernel.h"
#include "graph/ops/plan/subwarp.kernel.h"
#include "graph/ops/spmm/merge.kernel.h"
#include "kernel/warp.kernel.h"

namespace tanglewood {
namespace graph {

// Left to itself, CUDA saves registers by putting off the loads of a batch.
enum : u32 { fused_resident_groups = 5 };

template <class T, class A>
TW_FN T encode(A value) {
  return narrow<T>(Wide<T>(value));
}

template <class T, class A>
TW_FN void store_lane(Out<u8> buffer, u64 start, u32 count, bool aligned, LaneValues<A> values) {
  Out<T> to = Out<T>(buffer) + start;
  if (aligned && sizeof(T) < 8) {
    Pack<T, columns_per_lane> stored;
    TW_UNROLL
    for (u32 k = 0; k < columns_per_lane; ++k) stored.at[k] = encode<T>(values.at[k]);
    *Out<Pack<T, columns_per_lane>>(to) = stored;
    return;
  }
  TW_UNROLL
  for (u32 k = 0; k < columns_per_lane; ++k) {
    if (k < count) to[k] = encode<T>(values.at[k]);
  }
}

/// Writes the first `count` values, from item `start` on. If `aligned`, they are a whole vector.
template <class A>
TW_FN void store_result(Storage storage, Out<u8> buffer, u64 start, u32 count, bool aligned,
                        LaneValues<A> values) {
  switch (storage) {
    case Storage::float16:
      return store_lane<Float16>(buffer, start, count, aligned, values);
    case Storage::bfloat16:
      return store_lane<BFloat16>(buffer, start, count, aligned, values);
    case Storage::float32:
      return store_lane<f32>(buffer, start, count, aligned, values);
    case Storage::float64:
      return store_lane<A>(buffer, start, count, aligned, values);
    default:
      return store_lane<u8>(buffer, start, count, aligned, values);
  }
}

/// Edge `number` of a task that has edges, or its last.
TW_FN Place place_in(Task task, u32 number, u32 column, u32 end, In<u32> neighbors, In<u32> edges) {
  const u32 at = min_of(task.begin + number, task.end - 1);
  return {neighbors[at], task.row, edges[at], column, end};
}

// clang-format off
#define TW_OPERAND_BUFFERS                                                                      \
  In<u8> x0, In<u8> x1, In<u8> x2, In<u8> x3, In<u8> x4, In<u8> x5, In<u8> x6, In<u8> x7,       \
  In<u8> x8, In<u8> x9, In<u8> x10, In<u8> x11, In<u8> x12, In<u8> x13, In<u8> x14, In<u8> x15
#define TW_OPERANDS {{x0, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11, x12, x13, x14, x15}}
// clang-format on

/// One output for each edge. If `sums_heads`, it is summed over each head, and a subwarp has the
/// whole head.
template <class A>
struct FusedSddmm {
  TW_KERNEL(subwarp_kernel_group_size)
  enum : u32 { needs_f64 = sizeof(A) == 8, resident_groups = fused_resident_groups };
  using Shared = NoShared;
  struct Params {
    Program<A> program;
    SubwarpGrid grid;
    u32 storage;
    u32 sums_heads;
    u32 unused;
  };

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& /*shared*/, In<Task> tasks,
                        In<u32> neighbors, In<u32> edges, TW_OPERAND_BUFFERS, Out<u8> out) {
    const OperandBuffers operands = TW_OPERANDS;
    const SubwarpLane sub = subwarp_lane(t, p.grid, tasks);
    const u32 end = (sub.head + 1) * p.grid.head_width;
    const u32 first =
        end - p.grid.head_width + (sub.tile * sub.lanes + sub.lane) * columns_per_lane;
    const u32 stride = p.grid.tiles_per_head * sub.lanes * columns_per_lane;
    for (u32 done = 0; done < sub.max_length; done += fused_batch) {
      A sums[fused_batch] = {};
      for (u32 column = first; column < end && done < sub.length; column += stride) {
        Place places[fused_batch];
        Outputs<A> messages[fused_batch] = {};
        TW_UNROLL
        for (u32 i = 0; i < fused_batch; ++i) {
          places[i] = place_in(sub.task, done + i, column, end, neighbors, edges);
        }
        evaluate(p.program, operands, places, messages);
        TW_UNROLL
        for (u32 i = 0; i < fused_batch; ++i) {
          const LaneValues<A> values = messages[i].at[0];
          TW_UNROLL
          for (u32 k = 0; k < columns_per_lane; ++k) {
            if (column + k < end) sums[i] += values.at[k];
          }
          if (p.sums_heads != 0) continue;
          // Past the task's end this repeats its last edge. A branch would hold the loads back.
          store_result(Storage(p.storage), out, u64(places[i].edge) * end + column, end - column,
                       end % columns_per_lane == 0, values);
        }
      }
      if (p.sums_heads == 0) continue;
      TW_UNROLL
      for (u32 i = 0; i < fused_batch; ++i) {
        const LaneValues<A> total = {{subwarp_sum(t, sub, sums[i])}};
        if (sub.lane != 0 || done + i >= sub.length) continue;
        const u64 edge = edges[sub.task.begin + done + i];
        store_result(Storage(p.storage), out, edge * p.grid.heads + sub.head, 1, false, total);
      }
    }
  }
};

/// Each output, reduced over the edges of each row. A row of results holds the outputs in turn.
/// Max and min take one output, and record the edge that they select.
template <class A>
struct FusedSpmm {
  TW_KERNEL(subwarp_kernel_group_size)
  enum : u32 { needs_f64 = sizeof(A) == 8, resident_groups = fused_resident_groups };
  using Shared = NoShared;
  struct Params {
    Program<A> program;
    SubwarpGrid grid;
    u32 storage;
    Reducer reducer;
    Divisor divisor;
  };

  struct Running {
    Outputs<A> totals;
    u32 arg_edges[columns_per_lane];
  };

  static TW_FN void add(TW_THREAD Running& running, Outputs<A> message, bool wanted) {
    TW_UNROLL
    for (u32 output = 0; output < output_capacity; ++output) {
      TW_UNROLL
      for (u32 k = 0; k < columns_per_lane; ++k) {
        running.totals.at[output].at[k] += wanted ? message.at[output].at[k] : A(0);
      }
    }
  }

  static TW_FN void keep_better(TW_THREAD Running& running, Reducer reducer, LaneValues<A> message,
                                u32 edge) {
    TW_UNROLL
    for (u32 k = 0; k < columns_per_lane; ++k) {
      const A best = running.totals.at[0].at[k];
      if (running.arg_edges[k] != no_id && !is_better(reducer, message.at[k], best)) continue;
      running.totals.at[0].at[k] = message.at[k];
      running.arg_edges[k] = edge;
    }
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& /*shared*/, In<Task> tasks,
                        In<u32> neighbors, In<u32> edges, TW_OPERAND_BUFFERS, Out<u8> out,
                        Out<u32> arg_edges, Out<A> partials, Out<u32> partial_arg_edges) {
    const OperandBuffers operands = TW_OPERANDS;
    const SubwarpLane sub = subwarp_lane(t, p.grid, tasks);
    const u32 width = p.grid.head_width;
    const u32 column = (sub.tile * sub.lanes + sub.lane) * columns_per_lane;
    if (sub.task.row == no_id || column >= width) return;
    const bool selects = fused_may_select != 0 && p.reducer != Reducer::sum;

    Running running = {{}, {no_id, no_id, no_id, no_id}};
    for (u32 done = 0; done < sub.length; done += fused_batch) {
      Place places[fused_batch];
      Outputs<A> messages[fused_batch] = {};
      TW_UNROLL
      for (u32 i = 0; i < fused_batch; ++i) {
        places[i] = place_in(sub.task, done + i, column, width, neighbors, edges);
      }
      evaluate(p.program, operands, places, messages);
      TW_UNROLL
      for (u32 i = 0; i < fused_batch; ++i) {
        if (selects) {  // the last edge may come again, and changes nothing
          keep_better(running, p.reducer, messages[i].at[0], places[i].edge);
        } else {
          add(running, messages[i], done + i < sub.length);
        }
      }
    }

    const bool whole_row = sub.task.partial == no_id;
    const u64 row = whole_row ? sub.task.row : sub.task.partial;
    const A divisor = whole_row ? divisor_of<A>(p.divisor, sub.length) : A(1);
    TW_UNROLL
    for (u32 output = 0; output < output_capacity; ++output) {
      if (output >= p.program.outputs) continue;
      const u64 start = (row * p.program.outputs + output) * width + column;
      LaneValues<A> results = running.totals.at[output];
      TW_UNROLL
      for (u32 k = 0; k < columns_per_lane; ++k) {
        if (p.divisor != Divisor::one) results.at[k] /= divisor;
        if (column + k >= width) continue;
        if (!whole_row) partials[start + k] = results.at[k];
        if (selects) (whole_row ? arg_edges : partial_arg_edges)[start + k] = running.arg_edges[k];
      }
      if (!whole_row) continue;
      store_result(Storage(p.storage), out, start, width - column, width % columns_per_lane == 0,
                   results);
    }
  }
};

}  // namespace graph
}  // namespace tanglewood
