// Each id has a word in a table, where its occurrences compete: the earliest has the largest
// inverted position. Only the words of ids that occur are touched, so a small sample of a large
// graph costs what the sample does.
#pragma once

#include "kernel/dialect.kernel.h"

namespace tanglewood {
namespace graph {

struct ClaimIds {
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

struct FindOrigins {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 kept;
  };
  static TW_FN void item(u64 i, Params p, In<u32> ids, In<u32> table, Out<u32> origins,
                         Out<u32> is_new) {
    const u32 origin = i < p.kept ? u32(i) : ~table[ids[i]];
    origins[i] = origin;
    is_new[i] = origin == i ? 1 : 0;
  }
};

struct PlaceIds {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<u32> ids, In<u32> origins, In<u32> new_before,
                         Out<u32> distinct, Out<u32> places) {
    const u32 place = new_before[origins[i]];
    places[i] = place;
    if (origins[i] == i) distinct[place] = ids[i];
  }
};

}  // namespace graph
}  // namespace tanglewood
