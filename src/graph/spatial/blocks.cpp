#include "graph/spatial/blocks.h"

#include <algorithm>

#include "graph/spatial/tree.h"
#include "runtime/launch.h"

namespace tanglewood::graph::spatial {

Blocks make_blocks(Queue& queue, const Points& points, bool tree_order) {
  Blocks blocks;
  std::vector<Owner> owners;
  owners.reserve(points.rows / block_size + points.members());
  blocks.offsets.push_back(0);
  for (u32 member = 0; member < points.members(); ++member) {
    const u32 size = points.size_of(member);
    const u32 count = divide_up<u32>(size, block_size);
    owners.insert(owners.end(), count, {member, u32(owners.size()), points.offsets[member], size});
    blocks.offsets.push_back(u32(owners.size()));
    blocks.longest = std::max(blocks.longest, count);
  }
  blocks.owners = queue.upload(owners);

  Array<u32> order;
  if (tree_order && blocks.longest > 1) order = order_as_tree(queue, points, blocks);
  const u64 slots = owners.size() * block_size;
  blocks.ids = queue.allocate<u32>(slots);
  blocks.coordinates = allocate_features(queue, points.type, slots, points.width);
  with_wide(queue, points.type, [&]<class T>(T) {
    launch<FillBlocks<T>>(queue, {slots, points.width, !order.empty()}, blocks.owners, order,
                          points.span<const T>(), blocks.ids, blocks.coordinates.span<T>());
  });
  return blocks;
}

}  // namespace tanglewood::graph::spatial
