#include "graph/spatial/tree.h"

#include <utility>

#include "graph/spatial/tree.kernel.h"
#include "kernel/fill.h"
#include "kernel/scan.h"
#include "runtime/launch.h"

namespace tanglewood::graph::spatial {
namespace {

/// For each axis, the ids in order of member, then of that coordinate, and then of id.
template <class T>
Array<u32> sorted_lists(Queue& queue, const Points& points) {
  const u64 count = points.rows;
  auto lists = queue.allocate<u32>(count * points.width);
  const auto keys = queue.allocate<u32>(count);
  Array<u32> members;
  if (points.members() > 1) members = csr_to_coo(queue, queue.upload(points.offsets), u32(count));
  for (u32 axis = 0; axis < points.width; ++axis) {
    Array<u32> order;
    for (u32 shift = 0; shift < 8 * sizeof(T); shift += 32) {
      launch<AxisKeys<T>>(queue, {count, points.width, axis, shift, !order.empty()},
                          points.span<const T>(), order, keys);
      order = sort_pairs(queue, keys, order).values;
    }
    if (!members.empty()) {
      gather(queue, members, order, keys);
      order = sort_pairs(queue, keys, order, points.members()).values;
    }
    copy<u32>(queue, order, lists.subspan(axis * count, count));
  }
  return lists;
}

template <class T>
Array<u32> order_of(Queue& queue, const Points& points, const Blocks& blocks) {
  const u32 count = blocks.offsets.back();
  Array<u32> lists = sorted_lists<T>(queue, points);
  auto moved = queue.allocate<u32>(lists.size());
  const auto sides = queue.allocate<u8>(points.rows);
  const auto masks = queue.allocate<u32>(u64{count} * points.width);
  const auto counts = queue.allocate<u32>(masks.size());
  for (u32 left = split_of(0, blocks.longest); left > 0; left /= 2) {
    Level level{count, points.width, u32(points.rows), count, left};
    launch<ChooseSides<T>>(queue, level, blocks.owners, points.span<const T>(), lists, sides);
    level.count = masks.size();
    launch<CountSides>(queue, level, blocks.owners, lists, sides, masks, counts);
    launch<MoveToSides>(queue, level, blocks.owners, lists, masks, exclusive_sums(queue, counts),
                        moved);
    std::swap(lists, moved);
  }
  return {lists.owner(), lists.subspan(0, points.rows)};
}

}  // namespace

// One running sum of 32 bits serves all the lists.
bool fits_in_trees(const Points& points) { return points.rows * points.width < no_id; }

Array<u32> order_as_tree(Queue& queue, const Points& points, const Blocks& blocks) {
  if (!fits_in_trees(points)) fail<GraphError>("a k-d tree holds fewer than 2^32 coordinates");
  Array<u32> order;
  with_wide(queue, points.type, [&]<class T>(T) { order = order_of<T>(queue, points, blocks); });
  return order;
}

Splits bound_splits(Queue& queue, const Blocks& blocks) {
  const Features& coordinates = blocks.coordinates;
  const u32 count = blocks.offsets.back();
  Splits splits{allocate_features(queue, coordinates.type, 4 * u64{count}, coordinates.width),
                queue.allocate<u32>(2 * u64{count})};
  with_wide(queue, coordinates.type, [&]<class T>(T) {
    for (u32 left = 1; left < blocks.longest; left *= 2) {
      launch<BoundChildren<T>>(queue, {count, coordinates.width, 0, count, left}, blocks.owners,
                               blocks.ids, coordinates.span<const T>(),
                               splits.boxes.span<Pack<T, 4>>(), splits.lowest_ids);
    }
  });
  return splits;
}

}  // namespace tanglewood::graph::spatial
