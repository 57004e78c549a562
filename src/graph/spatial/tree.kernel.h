// A k-d tree for each member, with blocks for leaves and no pointers. A node is a range of blocks,
// whose left child takes the largest power of two that leaves some for the right. So the tree is
// balanced however the points lie, and each block but a member's first starts exactly one right
// child, under whose number that split's boxes are stored.
//
// The points are sorted once along each axis. Then each level splits every node along its widest
// axis, and partitions the other axes' lists stably, which keeps them sorted within each node.
#pragma once

#include "graph/spatial/blocks.kernel.h"

namespace tanglewood {
namespace graph {
namespace spatial {

/// The first block of the right child, for a node of at least two blocks.
TW_FN u32 split_of(u32 low, u32 high) {
  return low + (0x80000000U >> leading_zeros(high - low - 1));
}

// A split has a `Pack<T, 4>` for each axis, and the lowest id in each child.
enum : u32 { box_low = 0, box_high = 2 };  // plus 1 for the right child

/// Bits that sort as the numbers do.
template <class Bits>
TW_FN Bits in_order(Bits bits) {
  const Bits sign = Bits(1) << (8 * sizeof(Bits) - 1);
  return (bits & sign) != 0 ? ~bits : bits | sign;
}

/// One word of each point's coordinate, as a key for sorting.
template <class T>
struct AxisKeys {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 dims;
    u32 axis;
    u32 shift;
    u32 has_order;
  };
  static TW_FN void item(u64 i, Params p, In<T> rows, In<u32> order, Out<u32> keys) {
    const u64 id = p.has_order != 0 ? u64(order[i]) : i;
    keys[i] = u32(in_order(bits_of(rows[id * p.dims + p.axis])) >> p.shift);
  }
};

/// One level of the trees. `lists` has `points` ids for each axis.
struct Level {
  u64 count;
  u32 dims;
  u32 points;
  u32 blocks;
  u32 left_blocks;  // of each node that splits
};

/// A block's points and those of its node at some level, as positions in a list.
struct Place {
  u32 first, last;  // `last` is beyond the block
  u32 begin, middle, end;
};

TW_FN Place place_of(u32 block, Owner owner, Level level) {
  const u32 own = block - owner.first_block;
  const u32 first = own * block_size;
  const u32 begin = (own & ~(2 * level.left_blocks - 1)) * block_size;
  const u32 left = min_of(level.left_blocks * block_size, owner.points - begin);
  const u32 both = min_of(2 * level.left_blocks * block_size, owner.points - begin);
  const u32 base = owner.first_point;
  return {base + first, base + min_of(first + block_size, owner.points), base + begin,
          base + begin + left, base + begin + both};
}

/// Item i says of the points in block i of the widest axis's list whether they go right.
template <class T>
struct ChooseSides {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 512 };
  using Params = Level;
  static TW_FN void item(u64 i, Params p, In<Owner> owners, In<T> rows, In<u32> lists,
                         Out<u8> sides) {
    const Place place = place_of(u32(i), owners[i], p);
    u64 widest = 0;
    T width = 0;
    for (u64 axis = 0; axis < p.dims; ++axis) {
      const In<u32> list = lists + axis * p.points;
      const T extent = rows[u64(list[place.end - 1]) * p.dims + axis] -
                       rows[u64(list[place.begin]) * p.dims + axis];
      if (extent > width) {
        widest = axis;
        width = extent;
      }
    }
    const u8 side = place.first >= place.middle ? 1 : 0;
    for (u32 at = place.first; at < place.last; ++at) sides[lists[widest * p.points + at]] = side;
  }
};

/// An item is a block of one list. It marks and counts the points there that go right.
struct CountSides {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 512 };
  using Params = Level;
  static TW_FN void item(u64 i, Params p, In<Owner> owners, In<u32> lists, In<u8> sides,
                         Out<u32> masks, Out<u32> counts) {
    const u32 block = u32(i % p.blocks);
    const Place place = place_of(block, owners[block], p);
    const In<u32> list = lists + i / p.blocks * p.points;
    u32 mask = 0;
    u32 count = 0;
    for (u32 at = place.first; at < place.last; ++at) {
      const u32 side = sides[list[at]];
      mask |= side << (at - place.first);
      count += side;
    }
    masks[i] = mask;
    counts[i] = count;
  }
};

/// The same items move their points. `sums` are the running sums of the counts.
struct MoveToSides {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 512 };
  using Params = Level;
  static TW_FN void item(u64 i, Params p, In<Owner> owners, In<u32> lists, In<u32> masks,
                         In<u32> sums, Out<u32> moved) {
    const u32 block = u32(i % p.blocks);
    const Place place = place_of(block, owners[block], p);
    const u64 list = i / p.blocks * p.points;
    const u32 gone_right = sums[i] - sums[i - (place.first - place.begin) / block_size];
    u32 left = place.first - gone_right;
    u32 right = place.middle + gone_right;
    u32 mask = masks[i];
    for (u32 at = place.first; at < place.last; ++at, mask >>= 1) {
      const u32 side = mask & 1U;
      moved[list + (side != 0 ? right : left)] = lists[list + at];
      right += side;
      left += 1 - side;
    }
  }
};

/// Item i bounds both children of split i, if that is of this level. Lower levels come first. A NaN
/// widens no box.
template <class T>
struct BoundChildren {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 2048 };
  using Params = Level;
  using Box = Pack<T, 4>;
  // OpenCL takes a pointer to an instance of a template only once something has asked its size.
  static_assert(sizeof(Box) == 4 * sizeof(T), "layout");

  static TW_FN Pack<T, 2> extent_of(u32 low, u32 high, u64 axis, Params p, In<T> coordinates,
                                    Out<Box> boxes) {
    if (high - low > 1) {
      const Box box = boxes[u64(split_of(low, high)) * p.dims + axis];
      return {{min_of(box.at[box_low], box.at[box_low + 1]),
               max_of(box.at[box_high], box.at[box_high + 1])}};
    }
    const In<T> values = coordinates + (u64(low) * p.dims + axis) * block_size;
    Pack<T, 2> extent = {{infinity<T>(), -infinity<T>()}};
    for (u32 lane = 0; lane < block_size; ++lane) {
      extent.at[0] = min_of(extent.at[0], values[lane]);
      extent.at[1] = max_of(extent.at[1], values[lane]);
    }
    return extent;
  }

  static TW_FN u32 lowest_id_of(u32 low, u32 high, In<u32> ids, Out<u32> lowest_ids) {
    if (high - low > 1) {
      const u64 split = split_of(low, high);
      return min_of(lowest_ids[2 * split], lowest_ids[2 * split + 1]);
    }
    u32 lowest = no_id;
    for (u32 lane = 0; lane < block_size; ++lane) {
      lowest = min_of(lowest, ids[u64(low) * block_size + lane]);
    }
    return lowest;
  }

  static TW_FN void item(u64 i, Params p, In<Owner> owners, In<u32> ids, In<T> coordinates,
                         Out<Box> boxes, Out<u32> lowest_ids) {
    const Owner owner = owners[i];
    const u32 split = u32(i);
    if (((split - owner.first_block) & (2 * p.left_blocks - 1)) != p.left_blocks) return;
    const u32 low = split - p.left_blocks;
    const u32 high =
        min_of(split + p.left_blocks, owner.first_block + divide_up(owner.points, u32(block_size)));
    for (u64 axis = 0; axis < p.dims; ++axis) {
      const Pack<T, 2> left = extent_of(low, split, axis, p, coordinates, boxes);
      const Pack<T, 2> right = extent_of(split, high, axis, p, coordinates, boxes);
      const Box box = {{left.at[0], right.at[0], left.at[1], right.at[1]}};
      boxes[i * p.dims + axis] = box;
    }
    lowest_ids[2 * i] = lowest_id_of(low, split, ids, lowest_ids);
    lowest_ids[2 * i + 1] = lowest_id_of(split, high, ids, lowest_ids);
  }
};

/// The squared distances from a point to both children of a split. Its coordinates lie `stride`
/// apart.
template <class T>
TW_FN Pack<T, 2> distances_to_children(In<T> point, u32 stride, u32 dims, In<Pack<T, 4> > boxes,
                                       u32 split) {
  Pack<T, 2> sums = {{T(0), T(0)}};
  for (u32 axis = 0; axis < dims; ++axis) {
    const Pack<T, 4> box = boxes[u64(split) * dims + axis];
    const T x = point[u64(axis) * stride];
    sums.at[0] += squared_gap(x, box.at[box_low], box.at[box_high]);
    sums.at[1] += squared_gap(x, box.at[box_low + 1], box.at[box_high + 1]);
  }
  return sums;
}

}  // namespace spatial
}  // namespace graph
}  // namespace tanglewood
