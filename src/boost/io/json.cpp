#include "boost/io/json.h"

#include <cmath>
#include <cstdint>

#include "boost/text.h"
#include "runtime/fail.h"

namespace tanglewood::boost {
namespace {

[[noreturn]] void expected(std::string_view kind, std::string_view text) {
  fail("expected ", kind, " in JSON, but found ", excerpt(text));
}

/// The pieces between the separators that lie outside all strings and brackets.
std::vector<std::string_view> split_outermost(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  std::string closers;
  std::size_t start = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (!closers.empty() && c == closers.back()) {
      closers.pop_back();
    } else if (closers.ends_with('"')) {
      if (c == '\\') ++i;
    } else if (c == '"' || c == '[' || c == '{') {
      closers += c == '[' ? ']' : c == '{' ? '}' : c;
    } else if (c == ']' || c == '}') {
      expected("matching brackets", text);
    } else if (c == separator && closers.empty()) {
      pieces.push_back(text.substr(start, i - start));
      start = i + 1;
    }
  }
  if (!closers.empty()) expected("matching brackets and quotes", text);
  pieces.push_back(text.substr(start));
  return pieces;
}

std::string_view inside(std::string_view text, char open, char close, std::string_view kind) {
  if (text.size() < 2 || text.front() != open || text.back() != close) expected(kind, text);
  return text.substr(1, text.size() - 2);
}

std::vector<std::string_view> elements(std::string_view list) {
  return trimmed(list).empty() ? std::vector<std::string_view>() : split_outermost(list, ',');
}

/// Takes "\uXXXX" from the front.
std::uint32_t take_code_unit(std::string_view& rest) {
  std::uint32_t unit = 0;
  if (rest.size() < 6 || !rest.starts_with("\\u") ||
      std::from_chars(&rest[2], &rest[2] + 4, unit, 16).ptr != &rest[2] + 4) {
    expected("an escape", rest);
  }
  rest.remove_prefix(6);
  return unit;
}

void append_utf8(std::string& text, std::uint32_t code) {
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += char(more == 0 ? code : (0xFF80U >> more) | (code >> 6 * more));
  for (int i = more - 1; i >= 0; --i) text += char(0x80 | ((code >> 6 * i) & 0x3F));
}

}  // namespace

std::string json_string(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string quoted = "\"";
  for (const char c : text) {
    if (const auto byte = static_cast<unsigned char>(c); byte < ' ') {
      ((quoted += "\\u00") += digits[byte / 16]) += digits[byte % 16];
    } else {
      if (c == '"' || c == '\\') quoted += '\\';
      quoted += c;
    }
  }
  return quoted += '"';
}

std::string json_number(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  std::string text;
  append_number(text, value);
  return text;
}

JsonView::JsonView(std::string_view text) : text_(trimmed(text)) {
  if (text_.empty()) expected("a value", text);
}

std::vector<JsonView> JsonView::items() const {
  std::vector<JsonView> items;
  for (const auto item : elements(inside(text_, '[', ']', "a list"))) items.emplace_back(item);
  return items;
}

std::vector<std::pair<std::string, JsonView>> JsonView::members() const {
  std::vector<std::pair<std::string, JsonView>> members;
  for (const auto member : elements(inside(text_, '{', '}', "an object"))) {
    const auto halves = split_outermost(member, ':');
    if (halves.size() != 2) expected("a name and a value", member);
    members.emplace_back(JsonView(halves[0]).string(), JsonView(halves[1]));
  }
  return members;
}

JsonView JsonView::at(std::string_view key) const {
  for (const auto& [name, value] : members()) {
    if (name == key) return value;
  }
  expected(json_string(key), text_);
}

double JsonView::number() const {
  if (text_ == "true" || text_ == "false") return text_ == "true" ? 1 : 0;
  const auto value = parse_number<double>(text_);
  if (!value) expected("a number", text_);
  return *value;
}

std::string JsonView::string() const {
  if (!text_.starts_with('"')) return std::string(text_);
  constexpr std::string_view escapes = "\"\\/bfnrt";
  constexpr std::string_view meanings = "\"\\/\b\f\n\r\t";
  std::string text;
  for (std::string_view rest = inside(text_, '"', '"', "a string"); !rest.empty();) {
    if (rest.front() != '\\') {
      text += rest.front();
      rest.remove_prefix(1);
    } else if (rest.size() > 1 && escapes.find(rest[1]) != std::string_view::npos) {
      text += meanings[escapes.find(rest[1])];
      rest.remove_prefix(2);
    } else {
      std::uint32_t code = take_code_unit(rest);
      const bool is_high_surrogate = code >> 10 == 0xD800 >> 10;
      if (is_high_surrogate) code = 0x10000 + (code % 1024 << 10) + take_code_unit(rest) % 1024;
      append_utf8(text, code);
    }
  }
  return text;
}

}  // namespace tanglewood::boost
