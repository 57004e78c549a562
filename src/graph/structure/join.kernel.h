#pragma once

#include "kernel/dialect.kernel.h"

namespace tanglewood {
namespace graph {

/// Concatenates up to 16 arrays of ids, adding an offset to each. A batch has hundreds of small
/// graphs, and a launch for each would cost more than the copying.
struct JoinIds {
  TW_KERNEL(256)
  enum : u32 { parts = 16 };
  struct Params {
    u64 count;
    u32 starts[parts];  // of each part in the output; `count` for those that are absent
    u32 shifts[parts];
  };
  static TW_FN void item(u64 i, Params p, Out<u32> joined, In<u32> a0, In<u32> a1, In<u32> a2,
                         In<u32> a3, In<u32> a4, In<u32> a5, In<u32> a6, In<u32> a7, In<u32> a8,
                         In<u32> a9, In<u32> a10, In<u32> a11, In<u32> a12, In<u32> a13,
                         In<u32> a14, In<u32> a15) {
    In<u32> from[parts] = {a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15};
    u32 part = 0;
    while (part + 1 < parts && p.starts[part + 1] <= i) ++part;
    joined[i] = from[part][i - p.starts[part]] + p.shifts[part];
  }
};

}  // namespace graph
}  // namespace tanglewood
