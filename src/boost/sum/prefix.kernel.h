// Prefix sums whose order of additions depends on the length alone, so that `Real` has the same
// bits on every device.
#pragma once

#include "kernel/real.kernel.h"

namespace tanglewood {
namespace boost {

/// Weights of positive and negative rows, each on its own fixed-point scale.
struct WeightSums {
  i64 positive;
  i64 negative;
};

TW_FN WeightSums operator+(WeightSums a, WeightSums b) {
  const WeightSums sum = {a.positive + b.positive, a.negative + b.negative};
  return sum;
}

/// An item scans this many values.
enum : u32 { run_length = 32 };

/// Prefix sums within each run. With `carried`, it adds the totals of the earlier runs instead.
template <class T>
struct ScanRuns {
  TW_KERNEL(128)
  enum : u32 { cpu_grain = 1024 };
  struct Params {
    u64 count;  // runs
    u32 length;
    u32 carried;
  };
  static TW_FN void item(u64 run, Params p, Out<T> values, Out<T> totals) {
    const u64 first = run * run_length;
    const u64 end = min_of<u64>(first + run_length, p.length);
    if (p.carried != 0) {
      if (run == 0) return;
      const T earlier = totals[run - 1];
      for (u64 i = first; i < end; ++i) values[i] = earlier + values[i];
      return;
    }
    T sum = values[first];
    for (u64 i = first + 1; i < end; ++i) {
      sum = sum + values[i];
      values[i] = sum;
    }
    totals[run] = sum;
  }
};

}  // namespace boost
}  // namespace tanglewood
