// What the text of a cell means, or seems to.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tanglewood::boost::reader {

/// Whether text without padding is empty, or a mark for a missing value, such as NA.
bool is_missing(std::string_view text);

/// True, false, or an infinity.
bool is_named_value(std::string_view text);

/// A cell's number: NaN if it is missing, 1 or 0 for a truth, and nothing if it is text.
std::optional<double> value_of(std::string_view cell, char point);

/// With any points and commas among its digits.
bool looks_like_number(std::string_view cell);

/// Neither such a number, nor missing, nor a named value.
bool is_word(std::string_view cell);

/// A number, plain or such as 1,234.5 or 12% or $3. As a category it would lose its order.
bool is_formatted_number(std::string_view cell);

bool is_date_or_time(std::string_view cell);

/// Whether a number has this point. 1,234 could be either, so it must not look like thousands.
bool has_decimal_point(std::string_view cell, char point);

/// A feature's name as a model holds it.
std::string stored_name(std::string_view name);

}  // namespace tanglewood::boost::reader
