#include "graph/spatial/voxels.h"

#include <cmath>
#include <vector>

#include "graph/spatial/voxels.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph::spatial {
namespace {

template <class T>
std::vector<u64> strides_of(const std::vector<T>& grid, u64 dims) {
  std::vector<u64> strides;
  u64 voxels = 1;
  for (u64 axis = 0; axis < dims; ++axis) {
    const T start = grid[axis];
    const T size = grid[dims + axis];
    const T end = grid[2 * dims + axis];
    if (!(size > 0)) fail<GraphError>("the size of a voxel must be positive, not ", size);
    if (!std::isfinite(start) || !std::isfinite(end) || end < start) {
      fail<GraphError>("a grid cannot run from ", start, " to ", end, " along axis ", axis);
    }
    const T steps = (end - start) / size;
    if (!((std::floor(double(steps)) + 1) * double(voxels) < 0x1p63)) {
      fail<GraphError>("the grid has more voxels than int64 can number: make them larger");
    }
    strides.push_back(voxels);
    voxels *= u64(steps) + 1;
  }
  return strides;
}

}  // namespace

void number_voxels(Queue& queue, const Features& points, const Features& grid, Span<i64> voxels) {
  expect_shape(grid, points.type, 3, points.width, "the grid");
  with_wide(queue, points.type, [&]<class T>(T) {
    const auto strides = strides_of(queue.download(grid.span<const T>()), points.width);
    launch<NumberVoxels<T>>(queue, {points.rows, points.width}, points.span<const T>(),
                            grid.span<const T>(), queue.upload(strides), voxels);
  });
}

}  // namespace tanglewood::graph::spatial
