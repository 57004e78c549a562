// IEEE binary64 that gives the same bits on every device: the hardware's where there is one,
// without contraction, and software elsewhere. Only the sign and payload of a NaN may differ.
#pragma once

#include "kernel/dialect.kernel.h"
#include "kernel/soft_f64.kernel.h"

namespace tanglewood {

#if TW_HAS_F64

struct Real {
  f64 value;
};

/// For the host. Kernels write constants as `real(2)`, `real(0.5F)` or `real_from_bits(...)`.
TW_FN Real real(f64 x) { return Real{x}; }

TW_FN Real real_from_bits(u64 bits) { return Real{f64_from_bits(bits)}; }
TW_FN u64 bits_of(Real x) { return bits_of(x.value); }
TW_FN Real real(i32 x) { return Real{f64(x)}; }
TW_FN Real real(i64 x) { return Real{f64(x)}; }
TW_FN Real real(f32 x) { return Real{f64(x)}; }
TW_FN f32 to_f32(Real x) { return f32(x.value); }
/// Truncates. The result must fit.
TW_FN i32 to_i32(Real x) { return i32(x.value); }
TW_FN i64 to_i64(Real x) { return i64(x.value); }

TW_FN Real operator-(Real x) { return Real{-x.value}; }
TW_FN Real operator+(Real a, Real b) { return Real{a.value + b.value}; }
TW_FN Real operator-(Real a, Real b) { return Real{a.value - b.value}; }
TW_FN Real operator*(Real a, Real b) { return Real{a.value * b.value}; }
TW_FN Real operator/(Real a, Real b) { return Real{a.value / b.value}; }
TW_FN Real square_root(Real x) { return Real{square_root(x.value)}; }
TW_FN bool operator<(Real a, Real b) { return a.value < b.value; }
TW_FN bool operator<=(Real a, Real b) { return a.value <= b.value; }
TW_FN bool operator==(Real a, Real b) { return a.value == b.value; }

#else

struct Real {
  u64 bits;
};

TW_FN Real real_from_bits(u64 bits) { return Real{bits}; }
TW_FN u64 bits_of(Real x) { return x.bits; }
TW_FN Real real(i32 x) { return Real{soft::from_i64(x)}; }
TW_FN Real real(i64 x) { return Real{soft::from_i64(x)}; }
TW_FN Real real(f32 x) { return Real{soft::from_f32(bits_of(x))}; }
TW_FN f32 to_f32(Real x) { return f32_from_bits(soft::to_f32(x.bits)); }
TW_FN i32 to_i32(Real x) { return i32(soft::to_i64(x.bits)); }
TW_FN i64 to_i64(Real x) { return soft::to_i64(x.bits); }

TW_FN Real operator-(Real x) { return Real{x.bits ^ soft::sign_bit}; }
TW_FN Real operator+(Real a, Real b) { return Real{soft::add(a.bits, b.bits)}; }
TW_FN Real operator-(Real a, Real b) { return a + -b; }
TW_FN Real operator*(Real a, Real b) { return Real{soft::multiply(a.bits, b.bits)}; }
TW_FN Real operator/(Real a, Real b) { return Real{soft::divide(a.bits, b.bits)}; }
TW_FN Real square_root(Real x) { return Real{soft::square_root(x.bits)}; }
TW_FN bool operator<(Real a, Real b) { return soft::less(a.bits, b.bits); }
TW_FN bool operator<=(Real a, Real b) { return soft::less_equal(a.bits, b.bits); }
TW_FN bool operator==(Real a, Real b) { return soft::equal(a.bits, b.bits); }

#endif

TW_FN Real real(u32 x) { return real(i64(x)); }
TW_FN bool operator>(Real a, Real b) { return b < a; }
TW_FN bool operator>=(Real a, Real b) { return b <= a; }
TW_FN bool operator!=(Real a, Real b) { return !(a == b); }

TW_FN Real real_infinity() { return real_from_bits(soft::infinity); }
TW_FN Real real_nan() { return real_from_bits(soft::quiet_nan); }
TW_FN bool is_nan(Real x) { return soft::is_nan(bits_of(x)); }
TW_FN bool is_finite(Real x) { return soft::magnitude(bits_of(x)) < soft::infinity; }
TW_FN Real absolute(Real x) { return real_from_bits(soft::magnitude(bits_of(x))); }

/// For exponents from -1022 to 1023.
TW_FN Real power_of_two(i32 exponent) { return real_from_bits(u64(exponent + 1023) << 52); }

TW_FN Real shuffle(Thread t, Real x, u32 lane) {
  const u32 low = shuffle(t, u32(bits_of(x)), lane);
  return real_from_bits(u64(shuffle(t, u32(bits_of(x) >> 32), lane)) << 32 | low);
}

}  // namespace tanglewood
