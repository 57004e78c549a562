// Breadth-first and topological search, in the order of a serial queue. The edges out of the
// queue's nodes are numbered in turn, and an atomic max over those numbers finds the edge that
// appends a node: the first to reach it, or in a topological search the last.
//
// One group owns a search, and takes many levels in a launch, so a deep graph costs no wait for
// each. A wide frontier is left to the whole device, for one level at a time.
#pragma once

#include "graph/structure/ids.kernel.h"

namespace tanglewood {
namespace graph {

struct SearchProgress {
  u32 head;   // the first node in the queue that is not yet expanded
  u32 tail;   // the nodes found
  u32 edges;  // the edges followed
  u32 is_wide;
};

/// Which edge appends a node. `missing` counts down the in-edges of a topological search.
struct Claims {
  static TW_FN u32 key_of(u32 number, u32 topological) {
    return topological != 0 ? number + 1 : ~(number + 1);
  }
  static TW_FN void make(u32 node, u32 number, u32 topological, Out<Atomic> claims,
                         Out<Atomic> missing) {
    const u32 key = key_of(number, topological);
    if (key > atomic_load(claims + node)) atomic_max(claims + node, key);
    if (topological != 0) atomic_add(missing + node, ~0U);
  }
  static TW_FN bool has_won(u32 node, u32 number, u32 topological, Out<Atomic> claims,
                            Out<Atomic> missing) {
    return atomic_load(claims + node) == key_of(number, topological) &&
           (topological == 0 || atomic_load(missing + node) == 0);
  }
};

/// Each search has `nodes` entries of `claims` and of the four arrays that describe its queue.
struct SearchLevels {
  TW_KERNEL(256)
  enum : u32 { warps = group_size / warp_size, max_tiles = 2048, wide = 32 * group_size };
  struct Params {
    u32 nodes;
    u32 sources;  // of each search
    u32 topological;
    u32 is_first;
    u32 yields;  // whether to stop at a wide frontier
  };
  struct Shared {
    u32 sums[warps];
    u32 starts[group_size];  // the number of each node's first edge in the tile
    u32 rows[group_size];    // and its position in the CSR
  };

  /// The last of `count` nodes whose edges start at or before `number`.
  static TW_FN u32 owner_of(u32 number, u32 count, TW_LOCAL Shared& s) {
    u32 low = 0;
    for (u32 step = group_size / 2; step > 0; step /= 2) {
      if (low + step < count && s.starts[low + step] <= number) low += step;
    }
    return low;
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<u32> offsets, In<u32> neighbors,
                        In<u32> edges, In<u32> sources, Out<SearchProgress> progress,
                        Out<Atomic> all_claims, Out<Atomic> missing, Out<u32> all_nodes,
                        Out<u32> vias, Out<u32> parents, Out<u32> depths) {
    const u64 first = u64(t.group) * p.nodes;
    Out<Atomic> claims = all_claims + first;
    Out<u32> nodes = all_nodes + first;
    SearchProgress at = {0, p.sources, 0, 0};
    if (p.is_first == 0) {
      at = progress[t.group];
    } else {
      for (u32 i = t.index; i < p.sources; i += group_size) {
        const u32 source = sources[u64(t.group) * p.sources + i];
        nodes[i] = source;
        depths[first + i] = 0;
        atomic_store(claims + source, ~0U);
      }
    }
    barrier(t);
    at.is_wide = 0;
    for (u32 tiles = 0; tiles < max_tiles && at.head < at.tail; ++tiles) {
      const u32 count = min_of(at.tail - at.head, u32(group_size));
      u32 degree = 0;
      if (t.index < count) {
        const u32 node = nodes[at.head + t.index];
        s.rows[t.index] = offsets[node];
        degree = offsets[node + 1] - offsets[node];
      }
      const GroupSums<u32> degrees = group_sums<warps>(t, degree, &s.sums[0]);
      if (p.yields != 0 && max_of(at.tail - at.head, degrees.total) > wide) {
        at.is_wide = 1;
        break;
      }
      s.starts[t.index] = degrees.before;
      barrier(t);
      for (u32 done = 0; done < degrees.total; done += group_size, ++tiles) {
        const u32 number = done + t.index;
        const bool has_edge = number < degrees.total;
        const u32 owner = owner_of(number, count, s);
        const u32 entry = s.rows[owner] + (number - s.starts[owner]);
        const u32 node = has_edge ? neighbors[entry] : 0;
        if (has_edge) Claims::make(node, at.edges + number, p.topological, claims, missing);
        barrier(t);
        const bool won =
            has_edge && Claims::has_won(node, at.edges + number, p.topological, claims, missing);
        const GroupSums<u32> winners = group_sums<warps>(t, won ? 1U : 0U, &s.sums[0]);
        if (won) {
          const u32 place = at.tail + winners.before;
          nodes[place] = node;
          vias[first + place] = edges[entry];
          parents[first + place] = at.head + owner;
          depths[first + place] = depths[first + at.head + owner] + 1;
        }
        at.tail += winners.total;
      }
      at.head += count;
      at.edges += degrees.total;
      barrier(t);
    }
    if (t.index == 0) progress[t.group] = at;
  }
};

struct MarkSources {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<u32> in_degrees, Out<u32> is_source) {
    is_source[i] = in_degrees[i] == 0 ? 1 : 0;
  }
};

/// An item is an edge out of a wide frontier. The first pass claims, and the second marks winners.
struct ClaimFrontier {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 followed;
    u32 topological;
    u32 pass;
  };
  static TW_FN void item(u64 i, Params p, In<u32> reached, Out<Atomic> claims, Out<Atomic> missing,
                         Out<u32> won) {
    const u32 number = p.followed + u32(i);
    if (p.pass == 0) {
      Claims::make(reached[i], number, p.topological, claims, missing);
    } else {
      won[i] = Claims::has_won(reached[i], number, p.topological, claims, missing) ? 1 : 0;
    }
  }
};

/// Item `count - 1` is no edge, and records the progress.
struct AppendFrontier {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    SearchProgress at;
  };
  static TW_FN void item(u64 i, Params p, In<u32> owners, In<u32> reached, In<u32> edges,
                         In<u32> won_before, Out<SearchProgress> progress, Out<u32> nodes,
                         Out<u32> vias, Out<u32> parents, Out<u32> depths) {
    const u32 place = p.at.tail + won_before[i];
    if (i + 1 == p.count) {
      const SearchProgress next = {p.at.tail, place, p.at.edges + u32(i), 0};
      progress[0] = next;
    } else if (won_before[i + 1] != won_before[i]) {
      nodes[place] = reached[i];
      vias[place] = edges[i];
      parents[place] = p.at.head + owners[i];
      depths[place] = depths[p.at.head + owners[i]] + 1;
    }
  }
};

/// An item is a place in one of several searches' queues. The outputs start as -1.
struct WriteShortestPaths {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 nodes;
    u32 length;  // of a row of `paths`, or 0 without them
  };
  static TW_FN void item(u64 i, Params p, In<SearchProgress> progress, In<u32> nodes, In<u32> vias,
                         In<u32> parents, In<u32> depths, Out<i64> distances, Out<i64> paths,
                         Out<Atomic> longest) {
    const u64 search = i / p.nodes;
    const u64 first = search * p.nodes;
    const u32 found = progress[search].tail;
    if (i - first >= found) return;
    if (i - first + 1 == found) atomic_max(longest, depths[i]);
    const u64 pair = first + nodes[i];
    distances[pair] = depths[i];
    if (p.length == 0) return;
    u64 at = i;
    for (u32 step = depths[i]; step > 0; --step) {
      paths[pair * p.length + step - 1] = vias[at];
      at = first + parents[at];
    }
  }
};

}  // namespace graph
}  // namespace tanglewood
