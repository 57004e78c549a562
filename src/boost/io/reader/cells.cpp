#include "boost/io/reader/cells.h"

#include <algorithm>
#include <initializer_list>
#include <limits>

#include "boost/io/reader/decimal.h"
#include "boost/io/reader/unicode.h"

namespace tanglewood::boost::reader {
namespace {

using Words = std::initializer_list<std::string_view>;

bool is_among(std::string_view text, Words lower_case) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? char(c | 0x20) : c; };
  return std::ranges::any_of(
      lower_case, [&](std::string_view word) { return std::ranges::equal(text, word, {}, lower); });
}

/// Takes the parts of a pattern from the front of some text.
struct Scanner {
  std::string_view rest;

  bool one_of(std::string_view characters) {
    const bool found = !rest.empty() && characters.find(rest[0]) != std::string_view::npos;
    if (found) rest.remove_prefix(1);
    return found;
  }

  bool word(Words words) {
    const auto* found = std::ranges::find_if(words, [&](auto w) { return rest.starts_with(w); });
    if (found != words.end()) rest.remove_prefix(found->size());
    return found != words.end();
  }

  std::size_t digits() {
    const std::size_t count = std::ranges::find_if_not(rest, is_digit) - rest.begin();
    rest.remove_prefix(count);
    return count;
  }

  bool up_to_digits(std::size_t most) {
    const std::size_t count = digits();
    return count > 0 && count <= most;
  }

  bool ends_but_for_exponent() {
    if (one_of("eE")) {
      one_of("-+");
      if (digits() == 0) return false;
    }
    return rest.empty();
  }
};

}  // namespace

bool is_missing(std::string_view text) {
  return text.empty() ||
         (text.size() <= 4 && is_among(text, {"na", "n/a", "#n/a", "<na>", "nan", "-nan", "null",
                                              "none", "?", "-", "\\n"}));
}

bool is_named_value(std::string_view text) {
  return is_among(text, {"true", "false", "inf", "+inf", "-inf", "infinity", "-infinity"});
}

std::optional<double> value_of(std::string_view cell, char point) {
  const std::string_view text = unpadded(cell);
  if (is_missing(text)) return std::numeric_limits<double>::quiet_NaN();
  if (is_among(text, {"true"})) return 1;
  if (is_among(text, {"false"})) return 0;
  return number_in(cell, point);
}

bool looks_like_number(std::string_view cell) {
  Scanner text{stripped(cell)};
  text.one_of("-+");
  text.one_of(".,");
  if (text.digits() == 0) return false;
  while (text.one_of("0123456789.,")) {
  }
  return text.ends_but_for_exponent();
}

bool is_word(std::string_view cell) {
  return !looks_like_number(cell) && !is_missing(stripped(cell)) && !is_named_value(stripped(cell));
}

bool is_formatted_number(std::string_view cell) {
  if (number_in(cell)) return true;
  constexpr std::string_view spaces = " \t\n\f";
  constexpr std::string_view minus = "\u2212";
  const Words currencies{"$", "\u20ac", "\u00a3", "\u00a5"};
  Scanner text{unpadded(cell)};
  text.word({"-", "+", "(", minus});
  text.word(currencies);
  text.one_of(spaces);
  text.word({"-", minus});
  if (text.digits() == 0) return false;
  if (text.rest.starts_with('_')) {  // as programs write thousands
    while (text.one_of("_.")) {
      if (text.digits() == 0) return false;
    }
    return text.ends_but_for_exponent();
  }
  while (text.one_of("0123456789.,'") || text.one_of(spaces) || text.word({"\u00a0", "\u202f"})) {
  }
  if (!text.one_of("%")) text.word(currencies);
  text.one_of("-)");
  return text.rest.empty();
}

bool is_date_or_time(std::string_view cell) {
  Scanner date{stripped(cell)};
  Scanner time = date;
  const auto ends = [](Scanner& text) { return text.rest.empty() || text.one_of(" T:."); };
  return (date.up_to_digits(4) && date.one_of("-/.") && date.up_to_digits(2) &&
          date.one_of("-/.") && date.up_to_digits(4) && ends(date)) ||
         (time.up_to_digits(2) && time.one_of(":") && time.digits() == 2 && ends(time));
}

bool has_decimal_point(std::string_view cell, char point) {
  if (cell.find(point) == std::string_view::npos) return false;
  Scanner text{stripped(cell)};
  text.one_of("-+");
  const bool is_below_one = text.rest.starts_with(std::string{'0', point});
  if (text.digits() == 0 || !text.one_of({&point, 1})) return false;
  const std::size_t places = text.digits();
  return places > 0 && (places != 3 || is_below_one) && text.ends_but_for_exponent();
}

std::string stored_name(std::string_view name) {
  std::string stored(name);
  std::ranges::replace_if(stored, [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }, '_');
  return stored;
}

}  // namespace tanglewood::boost::reader
