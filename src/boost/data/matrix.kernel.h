// Reading raw feature values in a kernel.
#pragma once

#include "kernel/real.kernel.h"

namespace tanglewood {
namespace boost {

/// Only a dense matrix holds integers.
enum ValueType : u32 { value_f32, value_f64, value_i8, value_u8, value_i16, value_u16 };

TW_FN u32 value_bytes(u32 type) {
  return type == value_f32 ? 4 : type == value_f64 ? 8 : type <= value_u8 ? 1 : 2;
}

/// How to find the values of some rows. Positions count values, whatever their size.
struct MatrixShape {
  i64 origin;  // dense: the position of row 0, column 0; sparse: what to add to each offset
  i64 row_stride;
  i64 column_stride;
  u32 rows;
  u32 columns;
  u32 type;  // a `ValueType`
  u32 is_sparse;
};

TW_FN Real stored_value(MatrixShape m, In<u32> values, i64 position) {
  if (m.type == value_f32) return real(f32_from_bits(values[position]));
  if (m.type == value_f64) return real_from_bits(reinterpret_cast<In<u64>>(values)[position]);
  const i32 bits = m.type <= value_u8 ? i32(reinterpret_cast<In<u8>>(values)[position])
                                      : i32(reinterpret_cast<In<u16>>(values)[position]);
  const i32 sign = m.type == value_i8 ? 0x80 : m.type == value_i16 ? 0x8000 : 0;
  return real((bits ^ sign) - sign);
}

TW_FN i64 dense_position(MatrixShape m, u32 row, u32 column) {
  return m.origin + i64(row) * m.row_stride + i64(column) * m.column_stride;
}

TW_FN Real dense_value(MatrixShape m, In<u32> values, u32 row, u32 column) {
  return stored_value(m, values, dense_position(m, row, column));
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
