// Histograms gather whole rows, so they read a row-major copy of the columns. Eight columns make a
// word. A panel holds up to four words of every row, which is one sector of memory a row,
// or eight if it is *wide*.
// A CPU reads longer lines, and its panels hold up to eight. There, columns of few codes may share
// a byte, and a lone panel's rows may end within a word.
#pragma once

#include "boost/learner/records.kernel.h"

namespace tanglewood {
namespace boost {

enum : u32 { word_columns = 8, max_cpu_panel_words = 8 };

/// A column of the copy. One that only pads a word has no codes.
struct PackedColumn {
  u32 source;
  u32 bin_offset;
  u32 codes;
  /// The next column in its byte, whose code counts `codes` times as much, or 0. Such columns are
  /// listed after those of the words.
  u32 next;
};

struct PackedShape {
  u32 rows;
  u32 words;           // in a whole row
  u32 panel_words;     // on a GPU 1, 2, 4 or 8
  u32 unpadded_bytes;  // of a row of a CPU's lone panel, or 0 if it takes whole words
};

/// The offset of a word of row 0. Rows are `panel_words` apart.
TW_FN u64 word_start(PackedShape shape, u32 word) {
  return u64(word / shape.panel_words) * shape.rows * shape.panel_words + word % shape.panel_words;
}

/// An item is one word of four rows, so that a warp reads and writes whole sectors.
struct PackBins {
  TW_KERNEL(256)
  enum : u32 { item_rows = 4 };
  struct Params {
    u64 count;
    u64 code_count;  // `codes` starts at a multiple of 4 bytes
    PackedShape shape;
  };

  /// Four codes from any offset, by aligned loads. Those beyond the end are 0.
  static TW_FN u32 four_codes(In<u8> codes, u64 at, u64 end) {
    if (at + 8 <= end) {
      const In<u32> aligned = reinterpret_cast<In<u32>>(codes) + at / 4;
      return u32((u64(aligned[1]) << 32 | aligned[0]) >> at % 4 * 8);
    }
    u32 four = 0;
    for (u32 k = 0; k < item_rows && at + k < end; ++k) four |= u32(codes[at + k]) << 8 * k;
    return four;
  }

  static TW_FN void item(u64 i, Params p, In<PackedColumn> columns, In<u8> codes,
                         Out<u64> packed_bins) {
    const u32 shift = count_ones(p.shape.panel_words - 1);
    const u32 panel_items = divide_up<u32>(p.shape.rows, item_rows) << shift;
    const u32 panel = u32(i / panel_items);
    const u32 within = u32(i - u64(panel) * panel_items);
    const u32 word = (panel << shift) + (within & (p.shape.panel_words - 1));
    const u32 first_row = (within >> shift) * item_rows;
    if (word >= p.shape.words) return;
    u32 fours[word_columns];
    TW_UNROLL
    for (u32 k = 0; k < word_columns; ++k) {
      const PackedColumn column = columns[word * word_columns + k];
      const u32 four =
          four_codes(codes, u64(column.source) * p.shape.rows + first_row, p.code_count);
      fours[k] = column.codes != 0 ? four : 0U;
    }
    const Out<u64> first = packed_bins + word_start(p.shape, word) + (u64(first_row) << shift);
    TW_UNROLL
    for (u32 row = 0; row < item_rows; ++row) {
      u64 packed = 0;
      TW_UNROLL
      for (u32 k = 0; k < word_columns; ++k) packed |= u64(fours[k] >> 8 * row & 255U) << 8 * k;
      if (first_row + row < p.shape.rows) first[row << shift] = packed;
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
