#pragma once

#include "graph/structure/ids.kernel.h"

namespace tanglewood {
namespace graph {

struct DegreesAt {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<u32> offsets, In<u32> nodes, Out<u32> degrees) {
    degrees[i] = offsets[nodes[i] + 1] - offsets[nodes[i]];
  }
};

/// Copies the CSR rows that `nodes` names. An item is an edge, so hubs cause no imbalance.
struct SliceRows {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<u32> offsets, In<u32> neighbors, In<u32> edges,
                         In<u32> nodes, In<u32> starts, In<u32> rows, Out<u32> found_neighbors,
                         Out<u32> found_edges) {
    const u32 at = offsets[nodes[rows[i]]] + (u32(i) - starts[rows[i]]);
    found_neighbors[i] = neighbors[at];
    found_edges[i] = edges[at];
  }
};

/// Finds each pair's edges by binary search, in CSR rows that are sorted by neighbour.
struct FindPairs {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 512 };
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<u32> offsets, In<u32> neighbors, In<u32> edges,
                         In<u32> src, In<u32> dst, Out<u32> begins, Out<u32> lengths,
                         Out<u32> firsts) {
    const u32 stop = offsets[src[i] + 1];
    const u32 begin = lower_bound(neighbors, offsets[src[i]], stop, dst[i]);
    const u32 end = lower_bound(neighbors, begin, stop, dst[i] + 1);
    begins[i] = begin;
    lengths[i] = end - begin;
    firsts[i] = begin < end ? edges[begin] : u32(no_id);
  }
};

}  // namespace graph
}  // namespace tanglewood
