// Load balancing: CSR rows are split into tasks of bounded length.
//
// A task reduces its edges in order. A row of at most `chunk` edges is one task, which writes the
// result. The tasks of a longer row each write a partial result, and the partials are merged in
// order. `chunk` depends only on the graph, so results do not depend on the order in which tasks
// run.
#pragma once

#include "graph/structure/ids.kernel.h"

namespace tanglewood {
namespace graph {

struct alignas(16) Task {
  u32 row;  // `no_id` in an idle task
  u32 begin;
  u32 end;
  u32 partial;  // the index of its partial result, or `no_id` for a whole row
};

/// A row with several tasks. An entry with no partials is idle.
struct SplitRow {
  u32 row;
  u32 first_partial;
  u32 num_partials;
};

TW_FN Task idle_task() { return {no_id, 0, 0, no_id}; }

/// One partial is reserved for each half chunk of edges, so a long row spans enough of them and
/// finds its own without a prefix sum. The tasks of partials come first, then one for each row.
struct SplitLongRows {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 num_partials;
    u32 chunk;
  };
  static TW_FN void item(u64 i, Params p, In<u32> offsets, Out<Task> tasks,
                         Out<SplitRow> split_rows) {
    Task task = idle_task();
    if (i >= p.num_partials) {
      const Task row = {u32(i - p.num_partials), offsets[i - p.num_partials],
                        offsets[i - p.num_partials + 1], no_id};
      if (row.end - row.begin <= p.chunk) task = row;
    } else {
      const u32 partial = u32(i);
      const u32 span = p.chunk / 2;
      const u32 row =
          lower_bound(offsets, 0, u32(p.count - p.num_partials), (partial + 1) * span) - 1;
      const u32 begin = offsets[row];
      const u32 end = offsets[row + 1];
      const u32 needed = end - begin > p.chunk ? divide_up(end - begin, p.chunk) : 0;
      const u32 part = partial - begin / span;
      if (part < needed) {
        const u32 first = begin + part * p.chunk;
        task = Task{row, first, min_of(end, first + p.chunk), partial};
      }
      split_rows[i] = SplitRow{row, partial, part == 0 ? needed : 0};
    }
    tasks[i] = task;
  }
};

/// Writes each entry's number of partials, and whether it has any.
struct CountPartials {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<SplitRow> split_rows, Out<u32> counts,
                         Out<u32> used) {
    counts[i] = split_rows[i].num_partials;
    used[i] = split_rows[i].num_partials != 0 ? 1U : 0U;
  }
};

/// Drops idle split rows and renumbers the partials, given the prefix sums of `CountPartials`.
struct CompactSplitRows {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 chunk;
  };
  static TW_FN void item(u64 i, Params p, In<u32> offsets, In<SplitRow> split_rows,
                         In<u32> partials_before, In<u32> splits_before, Out<Task> tasks,
                         Out<SplitRow> compacted) {
    const SplitRow split = split_rows[i];
    if (split.num_partials != 0) {
      compacted[splits_before[i]] = SplitRow{split.row, partials_before[i], split.num_partials};
    }
    if (tasks[i].row == no_id) return;
    const u32 first = offsets[split.row] / (p.chunk / 2);
    tasks[i].partial = partials_before[first] + (u32(i) - first);
  }
};

/// The keys of the two stable sorts that order tasks: by their rows' clusters, and then, within
/// each window of that order, longest first. Idle tasks get `last`.
struct TaskSortKeys {
  TW_KERNEL(256)
  enum : u32 { lengths = 256 };
  struct Params {
    u64 count;
    u32 by_cluster;
    u32 priority_length;  // longer tasks come before all clusters
    u32 window;
    u32 last;
  };
  static TW_FN void item(u64 i, Params p, In<Task> tasks, In<u32> clusters, Out<u32> keys) {
    const Task task = tasks[i];
    const u32 length = min_of(divide_up(task.end - task.begin, 4U), u32(lengths - 2));
    if (task.row == no_id) {
      keys[i] = p.last;
    } else if (p.by_cluster != 0) {
      keys[i] = task.end - task.begin > p.priority_length ? 0 : 1 + clusters[task.row];
    } else {
      keys[i] = u32(i) / p.window * lengths + (lengths - 2 - length);
    }
  }
};

struct GatherTasks {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<Task> tasks, In<u32> order, Out<Task> out) {
    out[i] = tasks[order[i]];
  }
};

}  // namespace graph
}  // namespace tanglewood
