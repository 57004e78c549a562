// Rows of an adjacency, cut into tasks of bounded length.
//
// A task reduces its edges in order. A row of at most `chunk` edges is one task, which writes the
// result. The tasks of a longer row each fill a slot of scratch, and the slots are merged in order.
// `chunk` follows from the graph, so no result depends on the order in which tasks run.
#pragma once

#include "graph/structure/ids.kernel.h"

namespace tanglewood {
namespace graph {

struct alignas(16) Task {
  u32 row;  // `no_id` in an idle task
  u32 begin;
  u32 end;
  u32 slot;  // `no_id` for a whole row
};

/// A row that was cut, or with no slots an idle entry.
struct Cut {
  u32 row;
  u32 first_slot;
  u32 slots;
};

TW_FN Task idle_task() { return {no_id, 0, 0, no_id}; }

/// There is a slot for each half chunk of edges, so a long row spans enough of them, and finds them
/// without a count over the rows before it. Tasks for slots come first, then one for each row.
struct CutRows {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 slots;
    u32 chunk;
  };
  static TW_FN void item(u64 i, Params p, In<u32> offsets, Out<Task> tasks, Out<Cut> cuts) {
    Task task = idle_task();
    if (i >= p.slots) {
      const Task row = {u32(i - p.slots), offsets[i - p.slots], offsets[i - p.slots + 1], no_id};
      if (row.end - row.begin <= p.chunk) task = row;
    } else {
      const u32 slot = u32(i);
      const u32 span = p.chunk / 2;
      const u32 row = first_not_below(offsets, 0, u32(p.count - p.slots), (slot + 1) * span) - 1;
      const u32 begin = offsets[row];
      const u32 end = offsets[row + 1];
      const u32 parts = end - begin > p.chunk ? divide_up(end - begin, p.chunk) : 0;
      const u32 part = slot - begin / span;
      if (part < parts) {
        const u32 first = begin + part * p.chunk;
        task = Task{row, first, min_of(end, first + p.chunk), slot};
      }
      cuts[i] = Cut{row, slot, part == 0 ? parts : 0};
    }
    tasks[i] = task;
  }
};

/// Counts each entry's slots, and whether it has any.
struct MeasureCuts {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<Cut> cuts, Out<u32> slots, Out<u32> used) {
    slots[i] = cuts[i].slots;
    used[i] = cuts[i].slots != 0 ? 1U : 0U;
  }
};

/// Drops idle cuts and renumbers the slots, given the running sums of `MeasureCuts`.
struct PackCuts {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 chunk;
  };
  static TW_FN void item(u64 i, Params p, In<u32> offsets, In<Cut> cuts, In<u32> slots_before,
                         In<u32> cuts_before, Out<Task> tasks, Out<Cut> packed) {
    const Cut cut = cuts[i];
    if (cut.slots != 0) packed[cuts_before[i]] = Cut{cut.row, slots_before[i], cut.slots};
    if (tasks[i].row == no_id) return;
    const u32 first = offsets[cut.row] / (p.chunk / 2);
    tasks[i].slot = slots_before[first] + (u32(i) - first);
  }
};

/// The keys of the two stable sorts that order tasks: by their rows' clusters, and then, within
/// each window of that order, longest first. Idle tasks get `last`.
struct KeyTasks {
  TW_KERNEL(256)
  enum : u32 { lengths = 256 };
  struct Params {
    u64 count;
    u32 by_cluster;
    u32 urgent_length;  // longer tasks come before all clusters
    u32 window;
    u32 last;
  };
  static TW_FN void item(u64 i, Params p, In<Task> tasks, In<u32> clusters, Out<u32> keys) {
    const Task task = tasks[i];
    const u32 length = min_of(divide_up(task.end - task.begin, 4U), u32(lengths - 2));
    if (task.row == no_id) {
      keys[i] = p.last;
    } else if (p.by_cluster != 0) {
      keys[i] = task.end - task.begin > p.urgent_length ? 0 : 1 + clusters[task.row];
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
