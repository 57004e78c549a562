// Reading raw feature values in a kernel.
#pragma once

#include "kernel/real.kernel.h"

namespace tanglewood {
namespace boost {

/// How to find the values of some rows. Positions count items, of four or eight bytes.
struct MatrixShape {
  i64 origin;  // dense: the position of row 0, column 0; sparse: what to add to each offset
  i64 row_stride;
  i64 column_stride;
  u32 rows;
  u32 columns;
  u32 is_f64;
  u32 is_sparse;
};

TW_FN Real stored_value(MatrixShape m, In<u32> values, i64 position) {
  if (m.is_f64 == 0) return real(f32_from_bits(values[position]));
  return real_from_bits(reinterpret_cast<In<u64>>(values)[position]);
}

TW_FN Real dense_value(MatrixShape m, In<u32> values, u32 row, u32 column) {
  return stored_value(m, values,
                      m.origin + i64(row) * m.row_stride + i64(column) * m.column_stride);
}

/// The value in one cell of a matrix of either kind.
TW_FN Real value_at(MatrixShape m, In<u32> values, In<i64> offsets, In<u32> indices, u32 row,
                    u32 column) {
  if (m.is_sparse == 0) return dense_value(m, values, row, column);
  i64 low = m.origin + offsets[row];
  i64 high = m.origin + offsets[row + 1];
  while (low < high) {
    const i64 middle = low + (high - low) / 2;
    if (indices[middle] == column) return stored_value(m, values, middle);
    if (indices[middle] < column) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return real(0);
}

}  // namespace boost
}  // namespace tanglewood
