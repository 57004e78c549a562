#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "boost/io/reader/decimal.h"
#include "boost/io/reader/source.h"

namespace tanglewood::boost::reader {

/// Takes what white space parts from the rest of a line. It is empty at the end, and at a #
/// comment.
std::string_view take_token(std::string_view& rest);

struct LibsvmLine {
  struct Entry {
    std::int32_t column;
    Decimal number;
  };

  std::optional<double> label;
  std::string_view query;      // as text, since a double would round a long id
  std::vector<Entry> entries;  // by column

  /// Reads a line that a '\n' follows, and throws if it is malformed.
  void parse(std::string_view line, std::size_t number, const Source& source);
  [[nodiscard]] bool is_row() const { return label || !query.empty() || !entries.empty(); }
};

/// Whether a line has the form of one with entries. If the file `may_hold_text`, a label and a
/// time such as 8:00 are not taken for that.
bool looks_like_libsvm(std::string_view line, bool may_hold_text);

}  // namespace tanglewood::boost::reader
