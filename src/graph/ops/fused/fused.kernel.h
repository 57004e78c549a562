// Gathers, an expression and a reduction in one kernel. A subwarp owns one task and a tile of
// columns, and takes the task's edges in order.
#pragma once

#include "graph/ops/fused/program.kernel.h"
#include "graph/ops/plan/subwarp.kernel.h"
#include "graph/ops/spmm/merge.kernel.h"
#include "kernel/warp.kernel.h"

namespace tanglewood {
namespace graph {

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

/// Kernels read these a batch ahead, so that a row's load need not wait for its index.
struct BatchIds {
  u32 src[fused_batch];
  u32 edge[fused_batch];
};

/// From edge `first` of a task on. Past the task's end they repeat its last edge.
TW_FN BatchIds batch_ids(Task task, u32 first, In<u32> neighbors, In<u32> edges) {
  BatchIds ids = {};
  if (task.begin == task.end) return ids;
  TW_UNROLL
  for (u32 i = 0; i < fused_batch; ++i) {
    const u32 at = min_of(task.begin + first + i, task.end - 1);
    ids.src[i] = neighbors[at];
    ids.edge[i] = edges[at];
  }
  return ids;
}

// clang-format off
#define TW_OPERAND_BUFFERS                                                                      \
  In<u8> x0, In<u8> x1, In<u8> x2, In<u8> x3, In<u8> x4, In<u8> x5, In<u8> x6, In<u8> x7,       \
  In<u8> x8, In<u8> x9, In<u8> x10, In<u8> x11, In<u8> x12, In<u8> x13, In<u8> x14, In<u8> x15
#define TW_OPERANDS {{x0, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11, x12, x13, x14, x15}}
// clang-format on

/// One output for each edge. If there are `summed_heads`, it is summed over each. Then `head_lanes`
/// lanes have a whole head, and a head of the grid is as many as a subwarp has room for.
template <class A>
struct FusedSddmm {
  TW_KERNEL(subwarp_kernel_group_size)
  enum : u32 { needs_f64 = sizeof(A) == 8, resident_groups = fused_resident_groups };
  using Shared = NoShared;
  struct Params {
    Program<A> program;
    SubwarpGrid grid;
    u32 storage;
    u32 summed_heads;
    u32 head_lanes;
  };

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& /*shared*/, In<Task> tasks,
                        In<u32> neighbors, In<u32> edges, TW_OPERAND_BUFFERS, Out<u8> out) {
    const OperandBuffers operands = TW_OPERANDS;
    const SubwarpLane sub = subwarp_lane(t, p.grid, tasks);
    const bool sums_heads = fixed_mode(p.summed_heads != 0);
    const Storage storage = Storage(fixed_storage(p.storage));
    const u32 head = sums_heads ? (sub.head * sub.lanes + sub.lane) / p.head_lanes : 0;
    const u32 lane = sums_heads ? sub.lane % p.head_lanes : sub.tile * sub.lanes + sub.lane;
    const u32 length = sums_heads && head >= p.summed_heads ? 0 : sub.length;
    const u32 end = (head + 1) * p.grid.head_width;
    const u32 first = head * p.grid.head_width + lane * columns_per_lane;
    BatchIds next = batch_ids(sub.task, 0, neighbors, edges);
    for (u32 done = 0; done < sub.max_length; done += fused_batch) {
      const BatchIds ids = next;
      next = batch_ids(sub.task, done + fused_batch, neighbors, edges);
      A sums[fused_batch] = {};
      for (u32 column = first; column < end && done < length;
           column += p.head_lanes * columns_per_lane) {
        Place places[fused_batch];
        Outputs<A> messages[fused_batch] = {};
        TW_UNROLL
        for (u32 i = 0; i < fused_batch; ++i) {
          places[i] = Place{ids.src[i], sub.task.row, ids.edge[i], column, end};
        }
        evaluate(p.program, operands, places, messages);
        TW_UNROLL
        for (u32 i = 0; i < fused_batch; ++i) {
          const LaneValues<A> values = messages[i].at[0];
          TW_UNROLL
          for (u32 k = 0; k < columns_per_lane; ++k) {
            if (column + k < end) sums[i] += values.at[k];
          }
          if (sums_heads) continue;
          // Past the task's end this repeats its last edge. A branch would hold the loads back.
          store_result(storage, out, u64(ids.edge[i]) * end + column, end - column,
                       end % columns_per_lane == 0, values);
        }
        if (!sums_heads) break;
      }
      if (!sums_heads) continue;
      for (u32 step = 1; step < p.head_lanes; step *= 2) {
        TW_UNROLL
        for (u32 i = 0; i < fused_batch; ++i) sums[i] += shuffle(t, sums[i], t.lane ^ step);
      }
      TW_UNROLL
      for (u32 i = 0; i < fused_batch; ++i) {
        if (lane != 0 || done + i >= length) continue;
        const LaneValues<A> total = {{sums[i]}};
        store_result(storage, out, u64(ids.edge[i]) * p.summed_heads + head, 1, false, total);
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
    const bool selects = fixed_mode(p.reducer != Reducer::sum);

    Running running = {{}, {no_id, no_id, no_id, no_id}};
    BatchIds next = batch_ids(sub.task, 0, neighbors, edges);
    for (u32 done = 0; done < sub.length; done += fused_batch) {
      const BatchIds ids = next;
      next = batch_ids(sub.task, done + fused_batch, neighbors, edges);
      Place places[fused_batch];
      Outputs<A> messages[fused_batch] = {};
      TW_UNROLL
      for (u32 i = 0; i < fused_batch; ++i) {
        places[i] = Place{ids.src[i], sub.task.row, ids.edge[i], column, width};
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
      store_result(Storage(fixed_storage(p.storage)), out, start, width - column,
                   width % columns_per_lane == 0, results);
    }
  }
};

}  // namespace graph
}  // namespace tanglewood
