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
  static TW_FN void item(u64 i, Params p, In<u8> values, In<u32> rows, Out<u8> out) {
    const u64 position =
        u64(dense_position(p.shape, rows[i % p.rows], p.first_column + u32(i / p.rows)));
    const u32 bytes = value_bytes(p.shape.type);
    for (u32 k = 0; k < bytes; ++k) out[i * bytes + k] = values[position * bytes + k];
  }
};

}  // namespace boost
}  // namespace tanglewood
