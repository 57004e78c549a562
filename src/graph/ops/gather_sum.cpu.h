// The CPU's sum of gathered rows, inlined into loops that have already chosen a SIMD width.
#pragma once

#include "graph/ops/gather.cpu.h"
#include "runtime/simd.h"

namespace tanglewood::graph {

/// Stands for weights that are all 1.
struct Unweighted {
  constexpr int operator[](u32 /*row*/) const { return 1; }
};

/// Sums `Count` vectors of columns in registers. Those that would pass the end of the row overlap
/// the ones before, and get the same sums again.
template <class T, std::size_t Bytes, u32 Count, class Weights>
void sum_columns(const GatheredRows<T>& rows, u32 first, Weights weights, Wide<T>* out) {
  using L = SimdVector<T, Bytes>;
  using Accumulator = typename L::Type[Count];
  constexpr u32 vectors_per_line = std::max<u32>(1, cpu_line_bytes / (L::size * sizeof(T)));
  constexpr u32 distance = prefetch_distance(Count * L::size * sizeof(T));
  const bool straddles =
      (std::uintptr_t(rows.first) | rows.stride * sizeof(T)) % cpu_line_bytes != 0;
  u32 columns[Count];
  for (u32 k = 0; k < Count; ++k) columns[k] = std::min(first + k * L::size, rows.width - L::size);
  const auto add = [&](Accumulator& sums, u32 i) {
    const T* row = rows.first + rows.ids[i] * rows.stride;
    const T* ahead = rows.first + rows.ids[u64{i} + distance] * rows.stride;
#pragma GCC unroll 8
    for (u32 k = 0; k < Count; ++k) {
      if (k % vectors_per_line == 0) __builtin_prefetch(ahead + columns[k]);
      sums[k] += Wide<T>(weights[i]) * L::load(row + columns[k]);
    }
    if (straddles) __builtin_prefetch(ahead + columns[Count - 1] + L::size - 1);
  };
  Accumulator sums = {};
  u32 i = 0;
  if constexpr (Count == 1) {
    // Four accumulators hide the latency of the additions.
    Accumulator others[3] = {};
    for (; i + 4 <= rows.count; i += 4) {
      add(sums, i);
      add(others[0], i + 1);
      add(others[1], i + 2);
      add(others[2], i + 3);
    }
    sums[0] = (sums[0] + others[0][0]) + (others[1][0] + others[2][0]);
  }
  for (; i < rows.count; ++i) add(sums, i);
#pragma GCC unroll 8
  for (u32 k = 0; k < Count; ++k) L::store(out + columns[k], sums[k]);
}

/// sums = Σ weights[i] · row i.
template <std::size_t Bytes, class T, class Weights>
void sum_gathered(Simd<Bytes> /*simd*/, const GatheredRows<T> rows, Weights weights,
                  Wide<T>* sums) {
  constexpr u32 size = SimdVector<T, Bytes>::size;
  if (rows.width == 1) return sum_columns<T, sizeof(Wide<T>), 1>(rows, 0, weights, sums);
  if (rows.width < SimdVector<T, 16>::size) {
    return sum_columns<T, sizeof(Wide<T>), 3>(rows, 0, weights, sums);
  }
  if (rows.width < size) return sum_columns<T, 16, Bytes / 16>(rows, 0, weights, sums);
  for (u32 first = 0; first < rows.width; first += 8 * size) {
    const u32 left = rows.width - first;
    if (left > 4 * size) {
      sum_columns<T, Bytes, 8>(rows, first, weights, sums);
    } else if (left > 2 * size) {
      sum_columns<T, Bytes, 4>(rows, first, weights, sums);
    } else if (left > size) {
      sum_columns<T, Bytes, 2>(rows, first, weights, sums);
    } else {
      sum_columns<T, Bytes, 1>(rows, first, weights, sums);
    }
  }
}

}  // namespace tanglewood::graph
