// Equal keys are adjacent once sorted, so each run is one distinct key. A key is two words.
#pragma once

#include "kernel/dialect.kernel.h"

namespace tanglewood {
namespace graph {

struct MarkRuns {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<u32> high, In<u32> low, Out<u32> starts) {
    starts[i] = i == 0 || high[i] != high[i - 1] || low[i] != low[i - 1] ? 1 : 0;
  }
};

struct NumberRuns {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<u32> order, In<u32> starts_before, Out<u32> firsts,
                         Out<u32> inverse) {
    const u32 index = starts_before[i + 1] - 1;
    inverse[order[i]] = index;
    if (starts_before[i] == index) firsts[index] = order[i];
  }
};

}  // namespace graph
}  // namespace tanglewood
