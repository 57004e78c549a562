// The little of Unicode that tables need. Text is UTF-8.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace tanglewood::boost::reader {

bool is_utf8(std::string_view text);

/// Converts little-endian UTF-16, if it is that.
std::optional<std::string> from_utf16(std::string_view bytes);

/// The bytes of the white space character that starts `text`, or 0.
std::size_t space_at(std::string_view text);

/// Without white space at either end.
std::string_view stripped(std::string_view text);

/// Without spaces of any width at either end. Tabs and line breaks stay.
std::string_view unpadded(std::string_view text);

}  // namespace tanglewood::boost::reader
