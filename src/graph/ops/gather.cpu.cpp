#include "graph/ops/gather.cpu.h"

#include "graph/ops/gather_sum.cpu.h"

namespace tanglewood::graph {
namespace {

template <class T, std::size_t Bytes>
Wide<T> horizontal_sum(typename SimdVector<T, Bytes>::Type vector) {
  if constexpr (SimdVector<T, Bytes>::size == 2) {
    return vector[0] + vector[1];
  } else {
    typename SimdVector<T, Bytes / 2>::Type halves[2];
    std::memcpy(halves, &vector, Bytes);
    return horizontal_sum<T, Bytes / 2>(halves[0] + halves[1]);
  }
}

}  // namespace

template <class T>
void sum_gathered(const GatheredRows<T>& rows, const Wide<T>* weights, Wide<T>* sums) {
  with_simd([&](auto simd) { sum_gathered(simd, rows, weights, sums); });
}

template <class T>
void dot_gathered(const GatheredRows<T>& gathered, const T* row_features, Wide<T>* dots) {
  with_simd([&](auto simd) {
    constexpr std::size_t bytes = decltype(simd)::bytes;
    using L = SimdVector<T, bytes>;
    const GatheredRows<T> rows = gathered;
    const u32 distance = prefetch_distance(rows.width * sizeof(T));
    for (u32 i = 0; i < rows.count; ++i) {
      const T* row = rows.first + rows.ids[i] * rows.stride;
      const T* ahead = rows.first + rows.ids[i + distance] * rows.stride;
      typename L::Type sums = {};
      u32 column = 0;
      for (; column + L::size <= rows.width; column += L::size) {
        __builtin_prefetch(ahead + column);
        sums += L::load(row_features + column) * L::load(row + column);
      }
      __builtin_prefetch(ahead + rows.width - 1);
      Wide<T> dot = horizontal_sum<T, bytes>(sums);
      for (; column < rows.width; ++column) dot += widen(row_features[column]) * widen(row[column]);
      dots[i] = dot;
    }
  });
}

template void sum_gathered(const GatheredRows<Float16>&, const f32*, f32*);
template void sum_gathered(const GatheredRows<BFloat16>&, const f32*, f32*);
template void sum_gathered(const GatheredRows<f32>&, const f32*, f32*);
template void sum_gathered(const GatheredRows<f64>&, const f64*, f64*);
template void dot_gathered(const GatheredRows<Float16>&, const Float16*, f32*);
template void dot_gathered(const GatheredRows<BFloat16>&, const BFloat16*, f32*);
template void dot_gathered(const GatheredRows<f32>&, const f32*, f32*);
template void dot_gathered(const GatheredRows<f64>&, const f64*, f64*);

}  // namespace tanglewood::graph
