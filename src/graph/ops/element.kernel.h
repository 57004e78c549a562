// The floating-point types of features. The 16-bit ones only store: arithmetic is in `Wide<T>`.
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
    // One half has its last bit at 2^-24, so adding it rounds to a subnormal's.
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
using Piece = Pack<T, 16 / sizeof(T)>;

/// Where a lane's piece lies in a row. In rows of whole pieces its values are neighbours and move
/// together. In other rows they lie `step` apart, so that neighbouring lanes read neighbours.
struct Columns {
  u32 first;
  u32 step;
  u32 end;
};

/// For lane `rank` of `lanes`, which together cover the columns from `first` on.
template <class T, bool Whole>
TW_FN Columns columns_of(u32 rank, u32 lanes, u32 first, u32 end) {
  return {first + rank * u32(Whole ? 16 / sizeof(T) : 1), Whole ? 1U : lanes, end};
}

/// Zeros stand in for columns past the end, and for all if the row is not `wanted`.
template <bool Whole, class T>
TW_FN Piece<T> load_piece(In<T> row, Columns columns, bool wanted) {
  Piece<T> piece = {};
  if (Whole) {
    if (wanted && columns.first < columns.end) piece = *In<Piece<T>>(row + columns.first);
  } else {
    TW_UNROLL
    for (u32 k = 0; k < 16 / sizeof(T); ++k) {
      const u32 column = columns.first + k * columns.step;
      if (wanted && column < columns.end) piece.at[k] = row[column];
    }
  }
  return piece;
}

template <bool Whole, class T>
TW_FN void store_piece(Out<T> row, Columns columns, Piece<T> piece) {
  if (Whole) {
    if (columns.first < columns.end) *Out<Piece<T>>(row + columns.first) = piece;
  } else {
    TW_UNROLL
    for (u32 k = 0; k < 16 / sizeof(T); ++k) {
      const u32 column = columns.first + k * columns.step;
      if (column < columns.end) row[column] = piece.at[k];
    }
  }
}

}  // namespace graph
}  // namespace tanglewood
