#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tanglewood::boost {

/// The usual name for a lower-case value of a parameter, as "l2" is for `metric=mse`. Nothing if
/// the parameter's values are free text.
std::optional<std::string> canonical_value(std::string_view parameter, std::string_view value);

}  // namespace tanglewood::boost
