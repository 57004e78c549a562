#include "boost/io/reader/decimal.h"

#include <algorithm>
#include <string>

#include "boost/text.h"

namespace tanglewood::boost::reader {
namespace {

using Wide = unsigned __int128;

/// All that fit in 63 bits.
constexpr auto powers_of_five = [] {
  std::array<std::uint64_t, 28> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 5 * powers[i - 1];
  return powers;
}();

double power_of_two(std::int64_t exponent) {
  return std::bit_cast<double>(std::uint64_t(1023 + exponent) << 52);
}

/// Exact in integers up to the one conversion, since 10^n is 5^n × 2^n.
double scaled(std::uint64_t digits, std::int64_t exponent) {
  if (exponent >= 0)
    return double(Wide{digits} * powers_of_five[exponent]) * power_of_two(exponent);
  const int up = std::countl_zero(digits);
  const int down = std::countl_zero(powers_of_five[-exponent]);
  const std::uint64_t divisor = powers_of_five[-exponent] << down;
  const Wide dividend = Wide{digits << up} << 62;
  // Of its 62 or 63 bits, the last only tells a tie from what lies above one.
  const auto quotient = std::uint64_t(dividend / divisor);
  const auto marked = std::int64_t(quotient | std::uint64_t{Wide{quotient} * divisor != dividend});
  return double(marked) * power_of_two(exponent + down - up - 62);
}

}  // namespace

double nearest_double(std::uint64_t digits, std::int64_t exponent, bool fits,
                      std::string_view text) {
  if (!fits) {  // though it may without its leading zeros
    const std::string_view rest = text.substr(std::min(text.find_first_not_of("0.,"), text.size()));
    fits =
        std::count_if(rest.begin(), rest.begin() + std::min(rest.find_first_of("eE"), rest.size()),
                      is_digit) <= 19;
  }
  if (fits && digits == 0) return 0;
  if (fits && exponent > -std::ssize(powers_of_five) && exponent < std::ssize(powers_of_five)) {
    return scaled(digits, exponent);
  }
  std::string plain(text);
  std::ranges::replace(plain, ',', '.');
  return parse_number<double>(plain).value();
}

std::optional<double> number_in(std::string_view text, char point) {
  text = trimmed(text);
  const std::size_t sign = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  if (text.size() == sign) return std::nullopt;
  const char first = text[sign];
  if ((first | 0x20) == 'i' || (first | 0x20) == 'n') return parse_number<double>(text);
  if (!is_digit(first) && first != point) return std::nullopt;
  const std::string terminated(text);
  Decimal number{};
  const char* const end = scan_decimal(terminated.c_str(), point, number);
  return end == terminated.c_str() + terminated.size() ? std::optional(number.value())
                                                       : std::nullopt;
}

}  // namespace tanglewood::boost::reader
