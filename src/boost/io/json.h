// The JSON of files' metadata, in Python's dialect, which has NaN and Infinity.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tanglewood::boost {

std::string json_string(std::string_view text);
std::string json_number(double value);

/// A view of the text of one value, which is parsed only as far as it is read. Each call throws if
/// the value is malformed or of another kind.
class JsonView {
 public:
  explicit JsonView(std::string_view text);

  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] bool is_null() const { return text_ == "null"; }
  [[nodiscard]] bool is_array() const { return text_.starts_with('['); }

  [[nodiscard]] std::vector<JsonView> items() const;
  [[nodiscard]] std::vector<std::pair<std::string, JsonView>> members() const;
  [[nodiscard]] JsonView at(std::string_view key) const;
  /// True and false count as 1 and 0.
  [[nodiscard]] double number() const;
  /// A string's contents, or the text of any other value.
  [[nodiscard]] std::string string() const;

 private:
  std::string_view text_;
};

}  // namespace tanglewood::boost
