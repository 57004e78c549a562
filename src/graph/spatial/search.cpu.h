// The CPU loop of `Search`. It measures a block with SIMD, and scans for 16 queries together, so
// that each block is read from memory once for them all.
#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "graph/spatial/neighbor_list.cpu.h"
#include "graph/spatial/search.kernel.h"
#include "runtime/interrupt.h"
#include "runtime/launch.h"

namespace tanglewood::graph::spatial {

template <class T>
struct CpuSearch {
  using Kernel = Search<T>;
  using Query = typename Kernel::Query;
  using Sorted = std::array<Neighbor<T>, short_list>;

  SearchParams<T> p;
  const Owner* query_owners;
  const u32* query_ids;
  const T* query_coordinates;
  const u32* block_offsets;
  const u32* ids;
  const T* coordinates;
  const Pack<T, 4>* boxes;
  const u32* lowest_ids;
  const u32* starts;
  u32* sizes;
  Neighbor<T>* items;

  [[nodiscard]] bool is_short(const Query& query) const {
    return Kernel::reorders(p) && query.list.capacity <= short_list;
  }

  template <class Lanes>
  Query start(u64 slot, SimdList<T, Lanes>& list) const {
    Sorted sorted;
    const Query query = Kernel::start(p, query_ids[slot], query_owners[slot / block_size].member,
                                      block_offsets, starts, sizes, items, sorted.data());
    if (is_short(query)) list.assign(sorted.data(), query.list.size, query.list.capacity);
    return query;
  }

  template <class Lanes>
  void finish(const Query& query, const SimdList<T, Lanes>& list) const {
    sizes[query.id] = query.list.size;
    if (!is_short(query)) return;
    for (u32 i = 0; i < query.list.size; ++i) items[query.first_item + i] = list[i];
  }

  template <class Lanes>
  void offer(Query& query, SimdList<T, Lanes>& list, u32 near, const T* distances,
             const u32* own_ids) const {
    if (!is_short(query)) return Kernel::offer(p, query, near, distances, own_ids, nullptr, items);
    u32 size = query.list.size;
    for (; near != 0; near &= near - 1) {
      const int lane = std::countr_zero(near);
      const Neighbor<T> item = Kernel::ranked(p, distances[lane], own_ids[lane]);
      if (!is_nearer(item, query.list.bar)) continue;
      if (p.skips_same_id != 0 && item.id == query.id) continue;
      list.insert(item);
      ++size;
    }
    query.list.size = std::min(size, query.list.capacity);
    if (size >= std::max(query.list.capacity, 1U)) query.list.bar = list[query.list.size - 1];
  }

  /// Measures a block for `Count` queries in neighbouring slots, and offers it to the first `live`.
  template <u32 Count, class Lanes>
  void visit(u64 block, const T* points, Query* queries, SimdList<T, Lanes>* lists,
             u32 live) const {
    Lanes sums[Count];
    const T* values = coordinates + block * p.dims * block_size;
    for (u64 at = 0; at < u64{p.dims} * block_size; at += block_size) {
#pragma GCC unroll 4
      for (u32 i = 0; i < Count; ++i) sums[i].add_squares(points[at + i], values + at);
    }
#pragma GCC unroll 4
    for (u32 i = 0; i < Count; ++i) {
      if (i >= live) break;
      if (const u32 near = sums[i].within(Kernel::reach_of(p, queries[i]))) {
        offer(queries[i], lists[i], near, sums[i].values().data(), ids + block * block_size);
      }
    }
  }

  template <class Lanes>
  void walk(u64 slot) const {
    const T* point = query_coordinates + first_coordinate(slot, p.dims);
    SimdList<T, Lanes> list;
    Query query = start(slot, list);
    // Lists are in order of id, so each is far from the last.
    if (p.layout != lists_absent) __builtin_prefetch(items + query.first_item, 1);
    std::array<Branch<T>, max_tree_depth> stack;
    u32 depth = Kernel::push_root(query, stack.data());
    while (true) {
      const u32 leaf =
          Kernel::next_leaf(p, point, query.list.bar, boxes, lowest_ids, stack.data(), depth);
      if (leaf == no_id) break;
      visit<1>(leaf, point, &query, &list, 1);
    }
    finish(query, list);
  }

  template <class Lanes>
  void scan(u64 first_slot, u32 live) const {
    constexpr u32 together = std::clamp(8 / Lanes::parts, 1U, 4U);  // eight registers of sums
    const T* points = query_coordinates + first_coordinate(first_slot, p.dims);
    std::array<SimdList<T, Lanes>, block_size> lists;
    std::array<Query, block_size> queries{};
    for (u32 i = 0; i < live; ++i) queries[i] = start(first_slot + i, lists[i]);
    for (u32 block = queries[0].low; block < queries[0].high; ++block) {
      if (std::all_of(queries.begin(), queries.begin() + live, Kernel::is_settled)) break;
      for (u32 i = 0; i < live; i += together) {
        visit<together>(block, points + i, &queries[i], &lists[i], live - i);
      }
    }
    for (u32 i = 0; i < live; ++i) finish(queries[i], lists[i]);
  }

  void search_block(u64 block) const {
    const u64 first = block * block_size;
    const auto live = u32(std::find(query_ids + first, query_ids + first + block_size, no_id) -
                          (query_ids + first));
    with_simd([&]<std::size_t Bytes>(Simd<Bytes>) {
      using Lanes = BlockLanes<T, Bytes>;
      const CpuSearch own = *this;  // which no store can then be taken to change
      if (own.p.has_tree == 0) return own.template scan<Lanes>(first, live);
      for (u32 i = 0; i < live; ++i) own.template walk<Lanes>(first + i);
    });
  }
};

template <class T>
void run_on_cpu(CpuLaunch<Search<T>> launch, const Owner* query_owners, const u32* query_ids,
                const T* query_coordinates, const u32* block_offsets, const u32* ids,
                const Pack<T, 4>* coordinates, const Pack<T, 4>* boxes, const u32* lowest_ids,
                const u32* starts, u32* sizes, Neighbor<T>* items) {
  const CpuSearch<T> search{launch.params,
                            query_owners,
                            query_ids,
                            query_coordinates,
                            block_offsets,
                            ids,
                            reinterpret_cast<const T*>(coordinates),
                            boxes,
                            lowest_ids,
                            starts,
                            sizes,
                            items};
  // Members differ in size, so tasks are many and short.
  const u64 blocks = launch.params.count / block_size;
  const u64 step = std::clamp<u64>(blocks / (8 * launch.thread_pool.size()), 1, 64);
  launch.thread_pool.run(divide_up(blocks, step), [&](u64 task, unsigned) {
    for (u64 block = task * step; block < std::min(blocks, (task + 1) * step); ++block) {
      poll_in_task();
      search.search_block(block);
    }
  });
}

}  // namespace tanglewood::graph::spatial
