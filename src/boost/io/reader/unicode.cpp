#include "boost/io/reader/unicode.h"

#include <array>
#include <bit>
#include <cstdint>

namespace tanglewood::boost::reader {
namespace {

/// The first code point that needs 2, 3 and 4 bytes.
constexpr std::array<char32_t, 3> thresholds{0x80, 0x800, 0x10000};

struct Character {
  char32_t code = 0;
  std::size_t bytes = 0;  // 0 if it is malformed
};

bool is_surrogate(char32_t code) { return code >> 11 == 0xD800 >> 11; }
bool is_continuation(char c) { return (c & 0xC0) == 0x80; }

Character first_of(std::string_view text) {
  if (text.empty()) return {};
  const auto lead = static_cast<unsigned char>(text[0]);
  const std::size_t bytes = std::countl_one(lead);
  if (bytes == 0) return {lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return {};
  char32_t code = lead & (0x7F >> bytes);
  for (const char c : text.substr(1, bytes - 1)) {
    if (!is_continuation(c)) return {};
    code = code << 6 | (c & 0x3F);
  }
  if (code < thresholds[bytes - 2] || code > 0x10FFFF || is_surrogate(code)) return {};
  return {code, bytes};
}

bool is_padding(char32_t c) {
  return c == ' ' || (c >= 0xA0 && (c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) ||
                                    c == 0x202F || c == 0x205F || c == 0x3000));
}

bool is_space(char32_t c) {
  return is_padding(c) || (c >= '\t' && c <= '\r') || (c >= 0x1C && c <= 0x1F) || c == 0x85 ||
         c == 0x2028 || c == 0x2029;
}

std::string_view without_ends(std::string_view text, const auto& is_dropped) {
  for (Character c = first_of(text); is_dropped(c.code); c = first_of(text)) {
    text.remove_prefix(c.bytes);
  }
  while (!text.empty()) {
    std::size_t last = text.size() - 1;
    while (last > 0 && is_continuation(text[last])) --last;
    if (!is_dropped(first_of(text.substr(last)).code)) break;
    text = text.substr(0, last);
  }
  return text;
}

}  // namespace

bool is_utf8(std::string_view text) {
  unsigned char bits = 0;
  for (const char c : text) bits |= c;
  if (bits < 0x80) return true;
  while (!text.empty()) {
    const std::size_t bytes = first_of(text).bytes;
    if (bytes == 0) return false;
    text.remove_prefix(bytes);
  }
  return true;
}

std::optional<std::string> from_utf16(std::string_view bytes) {
  if (bytes.size() % 2 != 0) return std::nullopt;
  const auto take_unit = [&]() -> char32_t {
    if (bytes.empty()) return 0;
    const char32_t unit = std::uint8_t(bytes[0]) | std::uint8_t(bytes[1]) << 8;
    bytes.remove_prefix(2);
    return unit;
  };
  std::string text;
  text.reserve(bytes.size() / 2);
  while (!bytes.empty()) {
    char32_t code = take_unit();
    if (is_surrogate(code)) {
      const char32_t low = take_unit();
      if (code >= 0xDC00 || low >> 10 != 0xDC00 >> 10) return std::nullopt;
      code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
    }
    int more = 0;
    for (const char32_t threshold : thresholds) more += int(code >= threshold);
    text += char(more == 0 ? code : (0xFF80 >> more) | code >> 6 * more);
    while (more-- > 0) text += char(0x80 | (code >> 6 * more & 0x3F));
  }
  return text;
}

std::size_t space_at(std::string_view text) {
  const Character c = first_of(text);
  return is_space(c.code) ? c.bytes : 0;
}

std::string_view stripped(std::string_view text) { return without_ends(text, is_space); }
std::string_view unpadded(std::string_view text) { return without_ends(text, is_padding); }

}  // namespace tanglewood::boost::reader
