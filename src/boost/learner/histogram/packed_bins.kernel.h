// Histograms gather whole rows, so they read a row-major copy of the columns. Eight columns make a
// word. A panel holds up to four words of every row, which is one sector of memory a row.
#pragma once

#include "boost/learner/records.kernel.h"

namespace tanglewood {
namespace boost {

enum : u32 { word_columns = 8 };

/// A column of the copy. One that only pads a word has no codes.
struct PackedColumn {
  u32 source;
  u32 bin_offset;
  u32 codes;
};

struct PackedShape {
  u32 rows;
  u32 words;        // in a whole row
  u32 panel_words;  // 1, 2 or 4
};

/// The offset of a word of row 0. Rows are `panel_words` apart.
TW_FN u64 word_start(PackedShape shape, u32 word) {
  return u64(word / shape.panel_words) * shape.rows * shape.panel_words + word % shape.panel_words;
}

struct PackBins {
  TW_KERNEL(256)
  struct Params {
    u64 count;  // panels times rows
    PackedShape shape;
    u32 unused;
  };

  static TW_FN void item(u64 i, Params p, In<PackedColumn> columns, In<u8> codes,
                         Out<u64> packed_bins) {
    const u32 first_word = u32(i / p.shape.rows) * p.shape.panel_words;
    const u64 row = i % p.shape.rows;
    for (u32 w = 0; w < p.shape.panel_words && first_word + w < p.shape.words; ++w) {
      u64 word = 0;
      TW_UNROLL
      for (u32 k = 0; k < word_columns; ++k) {
        const PackedColumn column = columns[(first_word + w) * word_columns + k];
        if (column.codes != 0) word |= u64(codes[u64(column.source) * p.shape.rows + row]) << 8 * k;
      }
      packed_bins[i * p.shape.panel_words + w] = word;
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
