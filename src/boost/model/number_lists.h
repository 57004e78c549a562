// The lists of numbers in a model's text, which are nearly all of it. Their lengths vary at random,
// so digits are read eight at a time, without a branch for each.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include "boost/io/reader/decimal.h"

namespace tanglewood::boost {

struct Digits {
  std::uint64_t value;
  int count;
};

/// The digits with which eight bytes start.
inline Digits leading_digits(const char* at) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t each_byte = 0x0101010101010101;
  std::uint64_t word = 0;
  std::memcpy(&word, at, sizeof word);
  word ^= '0' * each_byte;
  const int count = std::countr_zero((word | (word + 0x76 * each_byte)) & 0x80 * each_byte) / 8;
  const int half_shift = 32 - 4 * count;  // one shift could be by all 64 bits
  word = word << half_shift << half_shift;
  word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
  word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
  return {(word * 10'000 + (word >> 32)) & 0xffffffff, count};
}

/// Reads a number, or the first eight digits of an integer. Returns its end, or null.
template <class T>
[[gnu::always_inline]] inline const char* scan_number(const char* start, T& value) {
  const bool is_negative = *start == '-';
  const char* const first = start + int(is_negative);
  auto [digits, count] = leading_digits(first);
  const char* at = first + count;
  if (count == 0) return nullptr;
  if constexpr (std::is_integral_v<T>) {
    value = T(is_negative ? -std::int64_t(digits) : std::int64_t(digits));
    return is_negative && std::is_unsigned_v<T> ? nullptr : at;
  } else {
    static constexpr std::array<std::uint64_t, 9> powers{
        1, 10, 100, 1'000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000};
    int places = 0;
    bool wraps = false;
    if (*at == '.') {
      ++at;
      do {
        const Digits more = leading_digits(at);
        count = more.count;
        wraps |= __builtin_mul_overflow(digits, powers[count], &digits);
        wraps |= __builtin_add_overflow(digits, more.value, &digits);
        places += count;
        at += count;
      } while (count == 8 && !wraps && places < 24);
    }
    if (wraps || *at > ' ') {
      reader::Decimal number{};
      at = reader::scan_decimal(start, '.', number);
      value = number.value();
      return at;
    }
    const double size =
        digits < std::uint64_t{1} << 53 && places <= 22
            ? reader::Decimal{double(std::int64_t(digits)), places}.value()
            : reader::nearest_double(digits, -places, true, {first, std::size_t(at - first)});
    value = std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) | std::uint64_t{is_negative}
                                                                           << 63);
    return at;
  }
}

/// Reads exactly as many plain numbers as there are values, with single spaces between, or returns
/// false. White space and then at least eight more bytes must follow the text.
template <class T>
bool scan_list(std::string_view text, std::span<T> values) {
  const char* at = text.data();
  const char* const end = at + text.size();
  for (T& value : values) {
    if (at >= end) return false;
    at = scan_number(at, value);
    if (at == nullptr || (at != end && *at != ' ')) return false;
    ++at;
  }
  return at > end;
}

}  // namespace tanglewood::boost
