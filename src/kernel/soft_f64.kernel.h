// IEEE binary64 on integers alone, rounding to nearest even, for devices that have no doubles.
// Values are bit patterns. Results equal the hardware's, apart from the sign and payload of a NaN.
#pragma once

#include "kernel/dialect.kernel.h"

namespace tanglewood {
namespace soft {

enum : u64 {
  sign_bit = 0x8000000000000000UL,
  hidden_bit = 0x0010000000000000UL,
  infinity = 0x7ff0000000000000UL,
  quiet_nan = 0x7ff8000000000000UL,
};

TW_FN u64 magnitude(u64 a) { return a & ~u64(sign_bit); }
TW_FN bool is_nan(u64 a) { return magnitude(a) > infinity; }

/// Shifts right, and sets the lowest bit if any set bit was lost.
TW_FN u64 shift_sticky(u64 value, u32 count) {
  if (count >= 64) return value != 0 ? 1 : 0;
  const u64 kept = value >> count;
  return kept | ((kept << count) != value ? 1 : 0);
}

/// A finite magnitude, worth `significand * 2^(exponent - 1075)`.
struct Parts {
  u64 significand;
  i32 exponent;
};

TW_FN Parts parts(u64 a) {
  const i32 field = i32(magnitude(a) >> 52);
  const u64 fraction = a & (hidden_bit - 1);
  const Parts result = {field == 0 ? fraction : fraction | hidden_bit, max_of(field, 1)};
  return result;
}

/// The parts of a value other than zero, with bit 52 set even if it is subnormal.
TW_FN Parts normal_parts(u64 a) {
  Parts result = parts(a);
  if (result.significand < hidden_bit) {
    const u32 shift = leading_zeros(result.significand) - 11;
    result.significand <<= shift;
    result.exponent -= i32(shift);
  }
  return result;
}

/// Rounds `significand * 2^(exponent - 1085)`. `shift` brings the significand into [2^62, 2^63).
TW_FN u64 round_and_pack(u64 sign, i32 exponent, u64 significand, u32 shift) {
  significand <<= shift;
  exponent -= i32(shift);
  if (u32(exponent - 1) >= 2046) {
    if (exponent > 0) return sign | infinity;
    significand = shift_sticky(significand, u32(1 - exponent));
    exponent = 1;
  }
  const u64 rounded = (significand + 0x1ff + ((significand >> 10) & 1)) >> 10;
  // The hidden bit, and a carry out of the rounding, add themselves to the exponent.
  return sign | ((u64(exponent - 1) << 52) + rounded);
}

/// For any significand in [1, 2^63).
TW_FN u64 round_and_pack(u64 sign, i32 exponent, u64 significand) {
  return round_and_pack(sign, exponent, significand, leading_zeros(significand) - 1);
}

TW_LARGE_FN u64 add(u64 a, u64 b) {
  const bool swapped = magnitude(a) < magnitude(b);
  const u64 large = swapped ? b : a;
  const u64 small = swapped ? a : b;
  const bool opposed = ((a ^ b) & sign_bit) != 0;
  if (magnitude(large) >= infinity) {
    return opposed && magnitude(small) == infinity ? u64(quiet_nan) : large;
  }
  const Parts x = parts(large);
  const Parts y = parts(small);
  const u64 aligned = shift_sticky(y.significand << 9, u32(x.exponent - y.exponent));
  const u64 sum = (x.significand << 9) + (opposed ? 0 - aligned : aligned);
  if (sum == 0) return a & b & sign_bit;
  return round_and_pack(large & sign_bit, x.exponent + 1, sum);
}

TW_LARGE_FN u64 multiply(u64 a, u64 b) {
  const u64 sign = (a ^ b) & sign_bit;
  Parts x = {(a & (hidden_bit - 1)) | hidden_bit, i32(magnitude(a) >> 52)};
  Parts y = {(b & (hidden_bit - 1)) | hidden_bit, i32(magnitude(b) >> 52)};
  // One test spares normal numbers all the others.
  if (max_of(u32(x.exponent - 1), u32(y.exponent - 1)) >= 2046) {
    const bool zero = magnitude(a) == 0 || magnitude(b) == 0;
    if (max_of(magnitude(a), magnitude(b)) >= infinity) {
      return zero || is_nan(a) || is_nan(b) ? u64(quiet_nan) : sign | infinity;
    }
    if (zero) return sign;
    x = normal_parts(a);
    y = normal_parts(b);
  }
  const u64 left = x.significand << 10;
  const u64 right = y.significand << 11;
  const u64 product = multiply_high(left, right) | (left * right != 0 ? 1 : 0);
  return round_and_pack(sign, x.exponent + y.exponent - 1022, product, 1 - u32(product >> 62));
}

/// Just under `2^127 / divisor`, to 57 bits, for a divisor whose top bit is set.
TW_FN u64 reciprocal(u64 divisor) {
  u64 estimate = u64(0xffffffffU / (u32(divisor >> 48) + 1)) << 47;
  TW_UNROLL
  for (u32 step = 0; step < 2; ++step) {
    const u64 shortfall = sign_bit - 1 - multiply_high(divisor, estimate);
    estimate += multiply_high(estimate, shortfall << 1);
  }
  return estimate;
}

TW_LARGE_FN u64 divide(u64 a, u64 b) {
  const u64 sign = (a ^ b) & sign_bit;
  const bool vanishes = magnitude(a) == 0 || magnitude(b) == infinity;
  const bool explodes = magnitude(b) == 0 || magnitude(a) == infinity;
  if (is_nan(a) || is_nan(b) || (vanishes && explodes)) return quiet_nan;
  if (vanishes || explodes) return explodes ? sign | infinity : sign;
  const Parts x = normal_parts(a);
  const Parts y = normal_parts(b);
  u64 quotient = multiply_high(x.significand << 11, reciprocal(y.significand << 11)) >> 8;
  u64 remainder = (x.significand << 55) - quotient * y.significand;
  for (; remainder >= y.significand; remainder -= y.significand) ++quotient;
  const u64 sticky = remainder != 0 ? 1 : 0;
  return round_and_pack(sign, x.exponent - y.exponent + 1029, quotient << 1 | sticky);
}

TW_LARGE_FN u64 square_root(u64 a) {
  if (magnitude(a) == 0 || a == infinity) return a;
  if (a > infinity) return quiet_nan;
  const Parts x = normal_parts(a);
  const i32 even = 1 - (x.exponent & 1);
  u64 digits = x.significand << (10 + even);
  u64 root = 0;
  u64 remainder = 0;
  for (u32 step = 0; step < 55; ++step) {
    remainder = remainder << 2 | digits >> 62;
    digits <<= 2;
    const u64 trial = root << 2 | 1;
    const bool fits = remainder >= trial;
    root = root << 1 | (fits ? 1 : 0);
    if (fits) remainder -= trial;
  }
  const u64 sticky = remainder != 0 ? 1 : 0;
  return round_and_pack(0, (x.exponent - even - 1075) / 2 + 1056, root << 1 | sticky);
}

/// An integer that orders as the value does, with both zeros at 0.
TW_FN i64 rank(u64 a) { return (a & sign_bit) != 0 ? -i64(magnitude(a)) : i64(a); }

TW_FN bool less(u64 a, u64 b) { return rank(a) < rank(b) && !is_nan(a) && !is_nan(b); }
TW_FN bool less_equal(u64 a, u64 b) { return rank(a) <= rank(b) && !is_nan(a) && !is_nan(b); }
TW_FN bool equal(u64 a, u64 b) { return rank(a) == rank(b) && !is_nan(a); }

TW_LARGE_FN u64 from_i64(i64 value) {
  if (value == 0) return 0;
  const u64 size = value < 0 ? 0 - u64(value) : u64(value);
  if (size == sign_bit) return round_and_pack(sign_bit, 1086, size >> 1);
  return round_and_pack(u64(value) & sign_bit, 1085, size);
}

/// Truncates a value whose magnitude is below 2^63.
TW_FN i64 to_i64(u64 a) {
  const Parts x = parts(a);
  if (x.exponent < 1023) return 0;
  const i64 size = i64((x.significand << 10) >> (1085 - x.exponent));
  return (a & sign_bit) != 0 ? -size : size;
}

TW_FN u64 from_f32(u32 bits) {
  const u64 sign = u64(bits >> 31) << 63;
  const u32 field = (bits >> 23) & 0xff;
  const u64 fraction = bits & 0x7fffff;
  if (field == 0xff) return sign | infinity | fraction << 29;
  if (field != 0) return sign | u64(field + 896) << 52 | fraction << 29;
  return fraction == 0 ? sign : round_and_pack(sign, 936, fraction);
}

TW_FN u32 to_f32(u64 a) {
  const u32 sign = u32(a >> 63) << 31;
  if (is_nan(a)) return 0x7fc00000U;
  const Parts x = parts(a);
  const i32 exponent = x.exponent - 896;
  if (exponent >= 0xff) return sign | 0x7f800000U;
  const u32 significand = u32(shift_sticky(x.significand, u32(27 + max_of(1 - exponent, 0))));
  const u32 rounded = (significand + 1 + ((significand >> 2) & 1)) >> 2;
  return sign | ((u32(max_of(exponent, 1) - 1) << 23) + rounded);
}

}  // namespace soft
}  // namespace tanglewood
