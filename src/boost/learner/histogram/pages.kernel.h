#pragma once

#include "boost/learner/histogram/slices.kernel.h"

namespace tanglewood {
namespace boost {

/// Sets a bit for each row that a wave sums. A job's rows are shared among `lanes` items.
struct MarkRows {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    SliceHistograms::Params wave;
    u32 lanes;
    u32 unused;
  };

  static TW_FN void item(u64 i, Params p, In<WaveSize> sizes, In<Job> jobs,
                         In<ChildCounts> worker_counts, In<ChildCounts> total_counts,
                         In<u32> row_index, Out<Atomic> marks) {
    const BuiltChild child = SliceHistograms::child_at(p.wave, u32(i / p.lanes), sizes, jobs,
                                                       worker_counts, total_counts);
    for (u64 at = i % p.lanes; at < child.rows; at += p.lanes) {
      const u32 row = row_index[child.start + at];
      atomic_or(marks + row / 32, 1U << row % 32);
    }
  }
};

/// Copies the marked rows of some panels from mapped host memory. An item is a word.
struct CopyMarkedRows {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 table_rows;
    u32 word_shift;  // from a word of a panel to its row
  };

  static TW_FN void item(u64 i, Params p, In<u32> marks, In<u64> words, Out<u64> page) {
    const u32 row = u32((i >> p.word_shift) % p.table_rows);
    if ((marks[row / 32] >> row % 32 & 1U) != 0) page[i] = words[i];
  }
};

/// Puts the words of the listed rows in their places in a page. They come as the host has gathered
/// them: [panel][listed row][word], a window at a time. An item is a word.
struct ScatterRows {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 first;  // of the window, in rows of panels
    u32 listed;
    u32 table_rows;
    u32 panel_words;
  };

  static TW_FN void item(u64 i, Params p, In<u32> rows, In<u64> words, Out<u64> page) {
    const u32 at = p.first + u32(i) / p.panel_words;
    const u64 place = u64(at / p.listed) * p.table_rows + rows[at % p.listed];
    page[place * p.panel_words + u32(i) % p.panel_words] = words[i];
  }
};

}  // namespace boost
}  // namespace tanglewood
