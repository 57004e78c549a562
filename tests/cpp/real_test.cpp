#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "kernel/real_math.kernel.h"

namespace tanglewood {
namespace {

/// Bit patterns that favour what rounding finds hard: the ends of the range, and runs of bits.
class Operands {
 public:
  u64 next() {
    constexpr u64 centres[] = {0, 1, 53, 511, 873, 897, 1023, 1023, 1075, 1150, 1535, 2046};
    const u64 exponent = (centres[random_() % std::size(centres)] + random_() % 7 - 3) % 2048;
    u64 fraction = random_() % 2 == 0 ? random_() : ~u64{0};
    if (random_() % 2 == 0) fraction <<= random_() % 64;
    if (random_() % 4 == 0) fraction >>= random_() % 64;
    return random_() << 63 | exponent << 52 | (fraction & (soft::hidden_bit - 1));
  }

 private:
  std::mt19937_64 random_{7};
};

bool same(u64 software, f64 hardware) {
  return std::isnan(hardware) ? soft::is_nan(software) : software == bits_of(hardware);
}

TEST(SoftwareDoubles, ArithmeticEqualsTheHardware) {
  Operands operands;
  for (int i = 0; i < 1'000'000; ++i) {
    const u64 a = operands.next();
    const u64 b = operands.next();
    const f64 x = f64_from_bits(a);
    const f64 y = f64_from_bits(b);
    ASSERT_TRUE(same(soft::add(a, b), x + y)) << std::hexfloat << x << " + " << y;
    ASSERT_TRUE(same(soft::multiply(a, b), x * y)) << std::hexfloat << x << " * " << y;
    ASSERT_TRUE(same(soft::divide(a, b), x / y)) << std::hexfloat << x << " / " << y;
    ASSERT_TRUE(same(soft::square_root(a), std::sqrt(x))) << std::hexfloat << x;
    ASSERT_EQ(soft::less(a, b), x < y);
    ASSERT_EQ(soft::less_equal(a, b), x <= y);
    ASSERT_EQ(soft::equal(a, b), x == y);
  }
}

TEST(SoftwareDoubles, ConversionsEqualTheHardware) {
  Operands operands;
  for (int i = 0; i < 500'000; ++i) {
    const u64 a = operands.next();
    const f64 x = f64_from_bits(a);
    const i64 integer = i64(a) >> (i % 64);
    const auto word = u32(a >> (i % 33));
    ASSERT_TRUE(same(soft::from_i64(integer), f64(integer))) << integer;
    ASSERT_TRUE(same(soft::from_f32(word), f32_from_bits(word))) << word;
    ASSERT_TRUE(same(bits_of(f64(f32_from_bits(soft::to_f32(a)))), f32(x))) << std::hexfloat << x;
    if (std::abs(x) < 0x1p63) {
      ASSERT_EQ(soft::to_i64(a), i64(x));
    }
  }
}

i64 steps_apart(Real ours, f64 library) {
  return std::abs(soft::rank(bits_of(ours)) - soft::rank(bits_of(library)));
}

TEST(RealMath, IsWithinAFewUnitsOfTheLibrary) {
  std::mt19937_64 random(3);
  std::uniform_real_distribution<f64> unit(-1, 1);
  for (int i = 0; i < 200'000; ++i) {
    const f64 x = std::ldexp(unit(random), 10 - i % 40);
    const f64 positive = i % 2 == 0 ? f64_from_bits(random() % soft::infinity) : std::abs(1 + x);
    ASSERT_LE(steps_apart(exponential(real(x)), std::exp(x)), 1) << x;
    ASSERT_LE(steps_apart(logarithm(real(positive)), std::log(positive)), 1) << positive;
    ASSERT_LE(steps_apart(exp_minus_one(real(x)), std::expm1(x)), 4) << x;
    if (x > -1) {
      ASSERT_LE(steps_apart(log_one_plus(real(x)), std::log1p(x)), 2) << x;
    }
  }
}

TEST(RealMath, KeepsSpecialValues) {
  EXPECT_EQ(exponential(real(0)).value, 1);
  EXPECT_EQ(exponential(-real_infinity()).value, 0);
  EXPECT_EQ(exponential(real_infinity()).value, INFINITY);
  EXPECT_TRUE(is_nan(exponential(real_nan())));
  EXPECT_EQ(logarithm(real(1)).value, 0);
  EXPECT_EQ(logarithm(real(0)).value, -INFINITY);
  EXPECT_EQ(logarithm(real_infinity()).value, INFINITY);
  EXPECT_TRUE(is_nan(logarithm(real(-1))));
}

}  // namespace
}  // namespace tanglewood
