#include "graph/ops/rows.cpu.h"

#include "graph/ops/spmm/spmm_sum.cpu.h"

namespace tanglewood::graph {
namespace {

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
void sum_gathered(const Gathered<T>& rows, const Wide<T>* weights, Wide<T>* sums) {
  with_simd([&](auto simd) { sum_gathered(simd, rows, weights, sums); });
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
