#pragma once

#include "kernel/dialect.kernel.h"

namespace tanglewood {
namespace graph {
namespace spatial {

/// Item i numbers the voxel of point i. `grid` holds the origin, and then a voxel's size.
template <class T>
struct NumberVoxels {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 dims;
  };
  static TW_FN void item(u64 i, Params p, In<T> rows, In<T> grid, In<u64> strides,
                         Out<i64> voxels) {
    const T most = T(u64(1) << 62);  // devices differ in how they convert more, or a NaN
    u64 voxel = 0;
    for (u32 axis = 0; axis < p.dims; ++axis) {
      const T steps = (rows[i * p.dims + axis] - grid[axis]) / grid[p.dims + axis];
      voxel += u64(i64(max_of(-most, min_of(most, steps)))) * strides[axis];
    }
    voxels[i] = i64(voxel);
  }
};

}  // namespace spatial
}  // namespace graph
}  // namespace tanglewood
