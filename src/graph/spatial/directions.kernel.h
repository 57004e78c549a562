#pragma once

#include "kernel/dialect.kernel.h"

namespace tanglewood {
namespace graph {
namespace spatial {

/// Item i scales row i to length 1: first by its largest value, so that no square overflows.
template <class T>
struct UnitVectors {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 512 };
  struct Params {
    u64 count;
    u32 dims;
    T of_zero;
  };
  static TW_FN void item(u64 i, Params p, In<T> rows, Out<T> units) {
    const In<T> row = rows + i * p.dims;
    T largest = 0;
    for (u32 axis = 0; axis < p.dims; ++axis)
      largest = max_of(largest, max_of(row[axis], -row[axis]));
    T sum = 0;
    for (u32 axis = 0; axis < p.dims; ++axis) {
      const T scaled = row[axis] / largest;
      sum += scaled * scaled;
    }
    const T length = square_root(sum);
    for (u32 axis = 0; axis < p.dims; ++axis) {
      units[i * p.dims + axis] = largest == T(0) ? p.of_zero : row[axis] / largest / length;
    }
  }
};

}  // namespace spatial
}  // namespace graph
}  // namespace tanglewood
