// Decimal numbers, correctly rounded, whatever the locale.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tanglewood::boost::reader {

inline bool is_digit(char c) { return static_cast<unsigned char>(c - '0') < 10; }

/// A number whose last step, a slow one, waits until it is needed.
struct Decimal {
  double scaled;
  int places = 0;

  /// Both operands are exact, so the one division rounds correctly.
  [[nodiscard]] double value() const {
    static constexpr std::array<double, 23> powers{1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                   1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                   1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    return scaled / powers[places];
  }
};

/// The double nearest to `digits` × 10^`exponent`, which `text` spells without a sign. `digits` has
/// wrapped unless `fits`.
double nearest_double(std::uint64_t digits, std::int64_t exponent, bool fits,
                      std::string_view text);

/// Reads a number such as -1.5e3, and returns its end, or null if none starts at `at`. Some
/// character that is no part of a number must follow.
[[gnu::always_inline]] inline const char* scan_decimal(const char* at, char point,
                                                       Decimal& number) {
  const bool is_negative = *at == '-';
  at += int(is_negative) | int(*at == '+');
  const char* const first = at;
  std::uint64_t digits = 0;
  const auto take_digits = [&] {
    const char* const start = at;
    for (; is_digit(*at); ++at) digits = 10 * digits + (*at - '0');
    return at - start;
  };
  std::int64_t count = take_digits();
  std::int64_t exponent = 0;
  if (*at == point) {
    ++at;
    exponent = -take_digits();
    count -= exponent;
  }
  if (count == 0) return nullptr;
  if ((*at | 0x20) == 'e') {
    const bool is_down = at[1] == '-';
    at += 1 + (int(is_down) | int(at[1] == '+'));
    if (!is_digit(*at)) return nullptr;
    std::int64_t power = 0;
    for (; is_digit(*at); ++at) power = power < (1LL << 50) ? 10 * power + (*at - '0') : power;
    exponent += is_down ? -power : power;
  }
  const bool is_short = count <= 15 && exponent <= 0 && exponent >= -22;
  const double size =
      is_short ? double(std::int64_t(digits))
               : nearest_double(digits, exponent, count <= 19, {first, std::size_t(at - first)});
  const std::uint64_t sign = std::uint64_t{is_negative} << 63;
  number = {std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) | sign),
            is_short ? int(-exponent) : 0};
  return at;
}

/// The number that is all of `text` but for white space. It may be `inf` or `nan` too.
std::optional<double> number_in(std::string_view text, char point = '.');

/// Whether a float holds the value exactly.
inline bool fits_float(double value) { return double(float(value)) == value || std::isnan(value); }

}  // namespace tanglewood::boost::reader
