// Numbers and lists as text, whatever the locale.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tanglewood::boost {

std::string_view trimmed(std::string_view text);

/// The trimmed pieces between separators, without the empty ones.
std::vector<std::string_view> split(std::string_view text, char separator);

/// The number that is the whole of `text`, if there is one and it fits.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  T value{};
  const char* first = text.data();
  const char* end = first + text.size();
  const auto [stop, error] = std::from_chars(first, end, value);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}
template <>
std::optional<double> parse_number(std::string_view text);

/// Appends a number. `format` is what `std::to_chars` takes after the value.
template <class T, class... Format>
void append_number(std::string& text, T value, Format... format) {
  std::array<char, 32> digits;
  text.append(digits.data(),
              std::to_chars(digits.data(), digits.data() + digits.size(), value, format...).ptr);
}

/// Appends `show(item)` for each item, with separators between.
template <class Items, class Show>
void append_joined(std::string& text, const Items& items, std::string_view separator, Show show) {
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    first = false;
    if constexpr (std::is_void_v<decltype(show(item))>) {
      show(item);
    } else if constexpr (std::is_arithmetic_v<std::remove_cvref_t<decltype(show(item))>>) {
      append_number(text, show(item));
    } else {
      text += show(item);
    }
  }
}

/// The start of a user's text in quotes, safe to show in a message.
std::string excerpt(std::string_view text);

}  // namespace tanglewood::boost
