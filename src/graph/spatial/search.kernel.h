// Neighbour search. A thread owns one query and its list, and measures a block at a time: each
// block of its member in a scan, or the leaves of a tree that may hold a better point, nearest
// first. Queries are in blocks too, so the lanes of a warp mostly read the same points.
//
// A radius search is the same search with every distance in reach counted as 0, which leaves the
// lowest ids in the list.
#pragma once

#include "graph/spatial/neighbor_list.kernel.h"
#include "graph/spatial/tree.kernel.h"

namespace tanglewood {
namespace graph {
namespace spatial {

/// Where a query's list is.
enum : u32 {
  lists_absent,  // the neighbours are only counted
  lists_even,    // at `limit` times its id
  lists_packed   // from its start to the next
};

template <class T>
struct SearchParams {
  u64 count;  // of the queries' slots
  u32 dims;
  u32 limit;  // of a query's neighbours
  u32 layout;
  u32 by_radius;
  u32 skips_same_id;
  u32 has_tree;
  u32 first_block;  // a scan goes on from this block of each member,
  u32 end_block;    // and stops before this one
  T reach;          // the greatest squared distance of a radius search
};

/// A node that is yet to be searched. Nothing in it is nearer than `bound`.
template <class T>
struct Branch {
  Neighbor<T> bound;
  u32 low, high;
};

enum : u32 { max_tree_depth = 28 };

template <class T>
struct Search {
  TW_KERNEL(128)
  using Params = SearchParams<T>;
  using Item = Neighbor<T>;
  using Four = Pack<T, 4>;
  // OpenCL takes a pointer to an instance of a template only once something has asked its size.
  static_assert(sizeof(Item) + sizeof(Four) == 6 * sizeof(T), "layout");

  struct Query {
    NeighborList<T> list;
    u64 first_item;
    u32 id;
    u32 low, high;  // the blocks to search
  };

  static TW_FN Item ranked(Params p, T distance, u32 id) {
    if (p.by_radius != 0) return {distance <= p.reach ? T(0) : infinity<T>(), id};
    return {min_of(infinity<T>(), distance), id};  // a NaN counts as infinite
  }

  /// No point at a greater distance can join the list.
  static TW_FN T reach_of(Params p, Query query) {
    return p.by_radius != 0 ? p.reach : query.list.bar.distance;
  }

  /// A count keeps no list, and a radius scan meets the neighbours in their final order.
  static TW_FN bool reorders(Params p) {
    return p.layout != lists_absent && (p.by_radius == 0 || p.has_tree != 0);
  }

  /// Whether no later point of a scan can join the list.
  static TW_FN bool is_settled(Query query) {
    return query.list.size == query.list.capacity && query.list.bar.distance == T(0);
  }

  static TW_FN Query start(Params p, u32 id, u32 member, In<u32> block_offsets, In<u32> starts,
                           Out<u32> sizes, Out<Item> items, TW_THREAD Item* sorted) {
    const u32 low = block_offsets[member];
    const u32 blocks = block_offsets[member + 1] - low;
    Query query = {{{p.by_radius != 0 ? T(0) : infinity<T>(), no_id}, 0, p.limit},
                   u64(id) * p.limit,
                   id,
                   low + min_of(p.first_block, blocks),
                   low + min_of(p.end_block, blocks)};
    if (p.layout == lists_packed) {
      query.first_item = starts[id];
      query.list.capacity = starts[id + 1] - starts[id];
    }
    if (p.first_block != 0) query.list.size = sizes[id];
    const u32 size = query.list.size;
    if (!reorders(p) || query.list.capacity == 0) {
      if (size == query.list.capacity) query.list.bar = ranked(p, T(0), 0);
    } else if (query.list.capacity <= short_list) {
      for (u32 i = 0; i < size; ++i) sorted[i] = items[query.first_item + i];
      if (size == query.list.capacity) query.list.bar = sorted[size - 1];
    } else if (size == query.list.capacity) {
      query.list.bar = items[query.first_item];
    }
    return query;
  }

  static TW_FN void finish(Params p, Query query, TW_THREAD Item* sorted, Out<u32> sizes,
                           Out<Item> items) {
    sizes[query.id] = query.list.size;
    if (!reorders(p) || query.list.capacity > short_list) return;
    for (u32 i = 0; i < query.list.size; ++i) items[query.first_item + i] = sorted[i];
  }

  /// Offers the list those points of a block whose bits are set in `near`.
  static TW_FN void offer(Params p, TW_THREAD Query& query, u32 near, const TW_THREAD T* distances,
                          In<u32> ids, TW_THREAD Item* sorted, Out<Item> items) {
    for (; near != 0; near &= near - 1) {
      const u32 lane = 31 - leading_zeros(near & (0U - near));
      const Item item = ranked(p, distances[lane], ids[lane]);
      if (!is_nearer(item, query.list.bar)) continue;
      if (p.skips_same_id != 0 && item.id == query.id) continue;
      if (!reorders(p)) {
        if (p.layout != lists_absent) items[query.first_item + query.list.size] = item;
        if (++query.list.size == query.list.capacity) query.list.bar = ranked(p, T(0), 0);
      } else if (query.list.capacity <= short_list) {
        add_to_sorted<T>(query.list, sorted, item);
      } else {
        add_to_heap<T>(query.list, items + query.first_item, item);
      }
    }
  }

  /// Returns the depth of the stack.
  static TW_FN u32 push_root(Query query, TW_THREAD Branch<T>* stack) {
    const Branch<T> root = {{T(0), 0}, query.low, query.high};
    stack[0] = root;
    return query.low < query.high ? 1 : 0;
  }

  /// The next leaf that may hold something better than `bar`, or `no_id`. Bounds have ids too, so
  /// a crowd of equal points costs no more than any other.
  static TW_FN u32 next_leaf(Params p, In<T> point, Item bar, In<Four> boxes, In<u32> lowest_ids,
                             TW_THREAD Branch<T>* stack, TW_THREAD u32& depth) {
    while (depth > 0) {
      Branch<T> node = stack[--depth];
      while (is_nearer(node.bound, bar)) {
        if (node.high - node.low == 1) return node.low;
        const u32 split = split_of(node.low, node.high);
        const Pack<T, 2> gaps = distances_to_children<T>(point, block_size, p.dims, boxes, split);
        const Branch<T> left = {ranked(p, gaps.at[0], lowest_ids[2 * u64(split)]), node.low, split};
        const Branch<T> right = {ranked(p, gaps.at[1], lowest_ids[2 * u64(split) + 1]), split,
                                 node.high};
        const bool goes_left = is_nearer(left.bound, right.bound);
        const Branch<T> other = either(goes_left, right, left);
        if (is_nearer(other.bound, bar)) stack[depth++] = other;
        node = either(goes_left, left, right);
      }
    }
    return no_id;
  }

  /// Stores the distances to a block's points, and sets a bit for each that is not beyond `reach`.
  static TW_FN u32 measure(In<T> point, In<Four> block, u32 dims, T reach, TW_THREAD T* distances) {
    T sums[block_size] = {};
    for (u64 axis = 0; axis < dims; ++axis) {
      const T x = point[axis * block_size];
      TW_UNROLL
      for (u32 part = 0; part < block_size / 4; ++part) {
        const Four values = block[axis * (block_size / 4) + part];
        TW_UNROLL
        for (u32 i = 0; i < 4; ++i) sums[4 * part + i] += squared(x - values.at[i]);
      }
    }
    u32 near = 0;
    TW_UNROLL
    for (u32 lane = 0; lane < block_size; ++lane) near |= sums[lane] > reach ? 0U : 1U << lane;
    if (near == 0) return 0;
    TW_UNROLL
    for (u32 lane = 0; lane < block_size; ++lane) distances[lane] = sums[lane];
    return near;
  }

  static TW_FN void item(u64 i, Params p, In<Owner> query_owners, In<u32> query_ids,
                         In<T> query_coordinates, In<u32> block_offsets, In<u32> ids,
                         In<Four> coordinates, In<Four> boxes, In<u32> lowest_ids, In<u32> starts,
                         Out<u32> sizes, Out<Item> items) {
    if (query_ids[i] == no_id) return;
    const In<T> point = query_coordinates + first_coordinate(i, p.dims);
    Item sorted[short_list];
    Query query = start(p, query_ids[i], query_owners[i / block_size].member, block_offsets, starts,
                        sizes, items, sorted);
    Branch<T> stack[max_tree_depth];
    u32 depth = push_root(query, stack);
    for (u32 scanned = query.low;; ++scanned) {
      u32 block = scanned < query.high && !is_settled(query) ? scanned : u32(no_id);
      if (p.has_tree != 0)
        block = next_leaf(p, point, query.list.bar, boxes, lowest_ids, stack, depth);
      if (block == no_id) break;
      T distances[block_size];
      const u32 near = measure(point, coordinates + u64(block) * p.dims * (block_size / 4), p.dims,
                               reach_of(p, query), distances);
      offer(p, query, near, distances, ids + u64(block) * block_size, sorted, items);
    }
    finish(p, query, sorted, sizes, items);
  }
};

/// Item i writes query i's list, best first, into two rows of ids.
template <class T>
struct WritePairs {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 1024, needs_f64 = sizeof(T) == 8 };
  struct Params {
    u64 count;
    u64 query_row;  // where each row starts
    u64 point_row;
    u32 limit;
    u32 layout;
    u32 has_heaps;
  };
  static_assert(sizeof(Neighbor<T>) == 2 * sizeof(T), "layout");
  static TW_FN void item(u64 i, Params p, In<u32> starts, Out<Neighbor<T> > items, Out<i64> pairs) {
    const u32 start = starts[i];
    const u32 size = starts[i + 1] - start;
    if (size == 0) return;
    const bool packed = p.layout == lists_packed;
    const Out<Neighbor<T> > list = items + (packed ? u64(start) : i * p.limit);
    if (p.has_heaps != 0 && (packed ? size : p.limit) > short_list) sort_heap<T>(list, size);
    for (u32 at = 0; at < size; ++at) {
      pairs[p.query_row + start + at] = i64(i);
      pairs[p.point_row + start + at] = list[at].id;
    }
  }
};

}  // namespace spatial
}  // namespace graph
}  // namespace tanglewood
