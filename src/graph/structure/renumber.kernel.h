// A table has a word for each id, where an atomic max over inverted positions finds the id's first
// occurrence. Only the words of ids that occur are touched, so the cost depends on the size of the
// sample and not on that of the graph.
#pragma once

#include "kernel/dialect.kernel.h"

namespace tanglewood {
namespace graph {

struct FindFirstPositions {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 clear;  // the first of two passes
  };
  static TW_FN void item(u64 i, Params p, In<u32> ids, Out<Atomic> table) {
    if (p.clear != 0) {
      atomic_store(table + ids[i], 0);
    } else {
      atomic_max(table + ids[i], ~u32(i));
    }
  }
};

struct MarkFirstOccurrences {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 kept;
  };
  static TW_FN void item(u64 i, Params p, In<u32> ids, In<u32> table, Out<u32> first_positions,
                         Out<u32> is_new) {
    const u32 first_position = i < p.kept ? u32(i) : ~table[ids[i]];
    first_positions[i] = first_position;
    is_new[i] = first_position == i ? 1 : 0;
  }
};

struct AssignNewIds {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<u32> ids, In<u32> first_positions,
                         In<u32> new_before, Out<u32> distinct, Out<u32> new_ids) {
    const u32 new_id = new_before[first_positions[i]];
    new_ids[i] = new_id;
    if (first_positions[i] == i) distinct[new_id] = ids[i];
  }
};

}  // namespace graph
}  // namespace tanglewood
