#pragma once

#include "boost/learner/histogram/packed_bins.kernel.h"

namespace tanglewood {
namespace boost {

/// Puts the words of the listed rows in their places in a page. They come from whole panels, or as
/// the host has gathered them: [panel][listed row][word], a window at a time. An item is a word.
struct ScatterRows {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 first;  // of the window, in rows of panels
    u32 listed;
    u32 table_rows;
    u32 panel_words;
    u32 is_gathered;
    u32 unused;
  };

  static TW_FN void item(u64 i, Params p, In<u32> rows, In<u64> words, Out<u64> page) {
    const u32 at = p.first + u32(i) / p.panel_words;
    const u64 place = u64(at / p.listed) * p.table_rows + rows[at % p.listed];
    const u64 word = place * p.panel_words + u32(i) % p.panel_words;
    page[word] = words[p.is_gathered != 0 ? i : word];
  }
};

}  // namespace boost
}  // namespace tanglewood
