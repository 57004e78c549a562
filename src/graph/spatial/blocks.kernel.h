// Points in blocks of 16, whose coordinates are stored axis by axis. A block is a tile of a scan
// and a leaf of a tree. Each member starts a new block; spare slots have `no_id` and NaN
// coordinates.
#pragma once

#include "graph/spatial/distance.kernel.h"

namespace tanglewood {
namespace graph {
namespace spatial {

enum : u32 { block_size = 16 };

/// The member that a block belongs to.
struct alignas(16) Owner {
  u32 member;
  u32 first_block;
  u32 first_point;
  u32 points;
};

/// Where a slot's first coordinate is. The others follow at steps of `block_size`.
TW_FN u64 first_coordinate(u64 slot, u32 dims) {
  return slot / block_size * dims * block_size + slot % block_size;
}

/// Item i fills slot i.
template <class T>
struct FillBlocks {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 dims;
    u32 has_order;
  };
  static TW_FN void item(u64 i, Params p, In<Owner> owners, In<u32> order, In<T> rows, Out<u32> ids,
                         Out<T> coordinates) {
    const Owner owner = owners[i / block_size];
    const u32 place = u32(i - u64(owner.first_block) * block_size);
    u32 id = no_id;
    if (place < owner.points) {
      id = p.has_order != 0 ? order[owner.first_point + place] : owner.first_point + place;
    }
    ids[i] = id;
    const Out<T> to = coordinates + first_coordinate(i, p.dims);
    for (u64 axis = 0; axis < p.dims; ++axis) {
      to[axis * block_size] = id == no_id ? not_a_number<T>() : rows[u64(id) * p.dims + axis];
    }
  }
};

}  // namespace spatial
}  // namespace graph
}  // namespace tanglewood
