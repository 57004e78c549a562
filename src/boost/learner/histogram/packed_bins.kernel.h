// Histograms gather whole rows, so they read a copy of the columns laid out by row. Eight columns
// make a word, and up to four words, one sector of memory, make a row of a tile.
#pragma once

#include "boost/learner/records.kernel.h"

namespace tanglewood {
namespace boost {

enum : u32 { word_columns = 8 };

/// A column of the copy. One that only pads a word has no codes.
struct TileColumn {
  u32 source;
  u32 first_slot;
  u32 codes;
};

struct TileShape {
  u32 rows;
  u32 words;       // in a whole row
  u32 tile_words;  // 1, 2 or 4
};

/// Where a word of row 0 lies. That of each later row is `tile_words` further on.
TW_FN u64 word_start(TileShape shape, u32 word) {
  return u64(word / shape.tile_words) * shape.rows * shape.tile_words + word % shape.tile_words;
}

struct PackTiles {
  TW_KERNEL(256)
  struct Params {
    u64 count;  // tiles times rows
    TileShape shape;
    u32 unused;
  };

  static TW_FN void item(u64 i, Params p, In<TileColumn> columns, In<u8> codes, Out<u64> tiles) {
    const u32 first_word = u32(i / p.shape.rows) * p.shape.tile_words;
    const u64 row = i % p.shape.rows;
    for (u32 w = 0; w < p.shape.tile_words && first_word + w < p.shape.words; ++w) {
      u64 word = 0;
      TW_UNROLL
      for (u32 k = 0; k < word_columns; ++k) {
        const TileColumn column = columns[(first_word + w) * word_columns + k];
        if (column.codes != 0) word |= u64(codes[u64(column.source) * p.shape.rows + row]) << 8 * k;
      }
      tiles[i * p.shape.tile_words + w] = word;
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
