// The floating-point types of features, and vector loads and stores. The 16-bit types are for
// storage: arithmetic is in `Wide<T>`.
#pragma once

#include "kernel/dialect.kernel.h"

namespace tanglewood {
namespace graph {

struct Float16 {
  u16 bits;
};

struct BFloat16 {
  u16 bits;
};

template <class T>
TW_FN T widen(T x) {
  return x;
}

TW_FN f32 widen(BFloat16 x) { return f32_from_bits(u32(x.bits) << 16); }

TW_FN f32 widen(Float16 x) {
#ifdef TW_HAS_F16_CONVERSIONS
  return f32_from_f16_bits(x.bits);
#else
  // No subnormal f32 may arise on the way, since some devices flush them.
  const u32 size = u32(x.bits & 0x7FFFU) << 13;
  const u32 normal = size + (size >= 31U << 23 ? 224U << 23 : 112U << 23);
  const u32 tiny = bits_of(f32_from_bits(size + (113U << 23)) - f32_from_bits(113U << 23));
  return f32_from_bits((size < 1U << 23 ? tiny : normal) | u32(x.bits & 0x8000U) << 16);
#endif
}

template <class T>
struct Element {
  using Wide = T;
  static TW_FN T narrow(T x) { return x; }
};

template <>
struct Element<BFloat16> {
  using Wide = f32;
  static TW_FN BFloat16 narrow(f32 x) {
    const u32 bits = bits_of(x);
    return {u16(x != x ? 0x7FC0U : (bits + 0x7FFFU + (bits >> 16 & 1U)) >> 16)};
  }
};

template <>
struct Element<Float16> {
  using Wide = f32;
  static TW_FN Float16 narrow(f32 x) {
    const u32 size = bits_of(x) & 0x7FFFFFFFU;
    const u32 normal = (size - (112U << 23) + 0xFFFU + (size >> 13 & 1U)) >> 13;
    // The last bit of 0.5 is 2^-24, so adding it rounds as a subnormal float16 does.
    const u32 tiny = bits_of(f32_from_bits(size) + 0.5F) - (126U << 23);
    const u32 number = size < 113U << 23 ? tiny : min_of(normal, 0x7C00U);
    return {u16((size > 255U << 23 ? 0x7E00U : number) | (bits_of(x) >> 16 & 0x8000U))};
  }
};

template <class T>
using Wide = typename Element<T>::Wide;

/// Rounds to nearest, and ties to even.
template <class T>
TW_FN T narrow(Wide<T> x) {
  return Element<T>::narrow(x);
}

template <class A>
TW_FN A minus_infinity() {
  return A(f32_from_bits(0xFF800000U));
}

/// The 16 bytes of a row that one lane holds.
template <class T>
using Vector = Pack<T, 16 / sizeof(T)>;

/// The columns of a lane's vector. In vectorised kernels they are contiguous and move in one
/// access. In the others they are `step` apart, so that the lanes' scalar accesses coalesce.
struct Columns {
  u32 first;
  u32 step;
  u32 end;
};

/// For `lane` of `lanes`, which together cover the columns from `first` on.
template <class T, bool Vectorised>
TW_FN Columns columns_of(u32 lane, u32 lanes, u32 first, u32 end) {
  return {first + lane * u32(Vectorised ? 16 / sizeof(T) : 1), Vectorised ? 1U : lanes, end};
}

/// Columns past the end read as 0, and all do if the row is not `wanted`.
template <bool Vectorised, class T>
TW_FN Vector<T> load_vector(In<T> row, Columns columns, bool wanted) {
  Vector<T> vector = {};
  if (Vectorised) {
    if (wanted && columns.first < columns.end) vector = *In<Vector<T>>(row + columns.first);
  } else {
    TW_UNROLL
    for (u32 k = 0; k < 16 / sizeof(T); ++k) {
      const u32 column = columns.first + k * columns.step;
      if (wanted && column < columns.end) vector.at[k] = row[column];
    }
  }
  return vector;
}

template <bool Vectorised, class T>
TW_FN void store_vector(Out<T> row, Columns columns, Vector<T> vector) {
  if (Vectorised) {
    if (columns.first < columns.end) *Out<Vector<T>>(row + columns.first) = vector;
  } else {
    TW_UNROLL
    for (u32 k = 0; k < 16 / sizeof(T); ++k) {
      const u32 column = columns.first + k * columns.step;
      if (column < columns.end) row[column] = vector.at[k];
    }
  }
}

}  // namespace graph
}  // namespace tanglewood
