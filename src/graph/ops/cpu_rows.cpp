#include "graph/ops/cpu_rows.h"

#include "runtime/simd.h"

namespace tanglewood::graph {
namespace {

constexpr u32 line_bytes = 64;

/// Enough lines are asked for early to cover the latency of memory, and no more.
constexpr u32 rows_ahead(u64 row_bytes) {
  return u32(std::clamp<u64>(u64{ids_ahead} * line_bytes / row_bytes, 6, ids_ahead));
}

/// Sums `Count` vectors of columns in registers. Those that would pass the end of the row overlap
/// the ones before, and get the same sums again.
template <class T, std::size_t Bytes, u32 Count>
void sum_columns(const Gathered<T>& rows, u32 first, const Wide<T>* weights, Wide<T>* out) {
  using L = Lanes<T, Bytes>;
  constexpr u32 vectors_per_line = std::max<u32>(1, line_bytes / (L::size * sizeof(T)));
  constexpr u32 distance = rows_ahead(Count * L::size * sizeof(T));
  const bool straddles = (std::uintptr_t(rows.first) | rows.stride * sizeof(T)) % line_bytes != 0;
  u32 columns[Count];
  typename L::Vector sums[Count] = {};
  for (u32 k = 0; k < Count; ++k) columns[k] = std::min(first + k * L::size, rows.width - L::size);
  for (u32 i = 0; i < rows.count; ++i) {
    const T* row = rows.first + rows.ids[i] * rows.stride;
    const T* ahead = rows.first + rows.ids[i + distance] * rows.stride;
#pragma GCC unroll 8
    for (u32 k = 0; k < Count; ++k) {
      if (k % vectors_per_line == 0) __builtin_prefetch(ahead + columns[k]);
      sums[k] += weights[i] * L::load(row + columns[k]);
    }
    if (straddles) __builtin_prefetch(ahead + columns[Count - 1] + L::size - 1);
  }
#pragma GCC unroll 8
  for (u32 k = 0; k < Count; ++k) L::store(out + columns[k], sums[k]);
}

template <class T, std::size_t Bytes>
Wide<T> total_of(typename Lanes<T, Bytes>::Vector vector) {
  if constexpr (Lanes<T, Bytes>::size == 2) {
    return vector[0] + vector[1];
  } else {
    typename Lanes<T, Bytes / 2>::Vector halves[2];
    std::memcpy(halves, &vector, Bytes);
    return total_of<T, Bytes / 2>(halves[0] + halves[1]);
  }
}

}  // namespace

template <class T>
void sum_gathered(const Gathered<T>& gathered, const Wide<T>* weights, Wide<T>* sums) {
  with_simd([&](auto simd) {
    constexpr std::size_t bytes = decltype(simd)::bytes;
    constexpr u32 size = Lanes<T, bytes>::size;
    const Gathered<T> rows = gathered;
    if (rows.width == 1) return sum_columns<T, sizeof(Wide<T>), 1>(rows, 0, weights, sums);
    if (rows.width < Lanes<T, 16>::size) {
      return sum_columns<T, sizeof(Wide<T>), 3>(rows, 0, weights, sums);
    }
    if (rows.width < size) return sum_columns<T, 16, bytes / 16>(rows, 0, weights, sums);
    for (u32 first = 0; first < rows.width; first += 8 * size) {
      const u32 left = rows.width - first;
      if (left > 4 * size) {
        sum_columns<T, bytes, 8>(rows, first, weights, sums);
      } else if (left > 2 * size) {
        sum_columns<T, bytes, 4>(rows, first, weights, sums);
      } else if (left > size) {
        sum_columns<T, bytes, 2>(rows, first, weights, sums);
      } else {
        sum_columns<T, bytes, 1>(rows, first, weights, sums);
      }
    }
  });
}

template <class T>
void dot_gathered(const Gathered<T>& gathered, const T* own, Wide<T>* dots) {
  with_simd([&](auto simd) {
    constexpr std::size_t bytes = decltype(simd)::bytes;
    using L = Lanes<T, bytes>;
    const Gathered<T> rows = gathered;
    const u32 distance = rows_ahead(rows.width * sizeof(T));
    for (u32 i = 0; i < rows.count; ++i) {
      const T* row = rows.first + rows.ids[i] * rows.stride;
      const T* ahead = rows.first + rows.ids[i + distance] * rows.stride;
      typename L::Vector sums = {};
      u32 column = 0;
      for (; column + L::size <= rows.width; column += L::size) {
        __builtin_prefetch(ahead + column);
        sums += L::load(own + column) * L::load(row + column);
      }
      __builtin_prefetch(ahead + rows.width - 1);
      Wide<T> dot = total_of<T, bytes>(sums);
      for (; column < rows.width; ++column) dot += widen(own[column]) * widen(row[column]);
      dots[i] = dot;
    }
  });
}

template void sum_gathered(const Gathered<Float16>&, const f32*, f32*);
template void sum_gathered(const Gathered<BFloat16>&, const f32*, f32*);
template void sum_gathered(const Gathered<f32>&, const f32*, f32*);
template void sum_gathered(const Gathered<f64>&, const f64*, f64*);
template void dot_gathered(const Gathered<Float16>&, const Float16*, f32*);
template void dot_gathered(const Gathered<BFloat16>&, const BFloat16*, f32*);
template void dot_gathered(const Gathered<f32>&, const f32*, f32*);
template void dot_gathered(const Gathered<f64>&, const f64*, f64*);

}  // namespace tanglewood::graph
