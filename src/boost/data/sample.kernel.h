#pragma once

#include "boost/data/matrix.kernel.h"

namespace tanglewood {
namespace boost {

/// Copies some rows of a dense matrix, column by column.
struct GatherCells {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    MatrixShape shape;
    u32 rows;
    u32 first_column;
  };
  static TW_FN void item(u64 i, Params p, In<u32> values, In<u32> rows, Out<u32> out) {
    const u64 position = u64(p.shape.origin + i64(rows[i % p.rows]) * p.shape.row_stride +
                             i64(p.first_column + i / p.rows) * p.shape.column_stride);
    const u32 words = p.shape.is_f64 != 0 ? 2 : 1;
    for (u32 word = 0; word < words; ++word) {
      out[i * words + word] = values[position * words + word];
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
