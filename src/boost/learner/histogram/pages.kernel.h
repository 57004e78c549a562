#pragma once

#include "boost/learner/histogram/packed_bins.kernel.h"

namespace tanglewood {
namespace boost {

/// Puts the words that the host has gathered in their rows' places in a page. They come as
/// [panel][listed row][word], a window at a time. An item is a word.
struct ScatterRows {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 first;  // of the window, in rows of panels
    u32 listed;
    u32 table_rows;
    u32 panel_words;
  };

  static TW_FN void item(u64 i, Params p, In<u32> rows, In<u64> window, Out<u64> page) {
    const u32 at = p.first + u32(i) / p.panel_words;
    const u64 place = u64(at / p.listed) * p.table_rows + rows[at % p.listed];
    page[place * p.panel_words + u32(i) % p.panel_words] = window[i];
  }
};

}  // namespace boost
}  // namespace tanglewood
