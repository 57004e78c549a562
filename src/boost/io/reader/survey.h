#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "boost/io/reader/header.h"

namespace tanglewood::boost::reader {

/// What one pass over all rows of a delimited file finds, before any is stored.
struct Survey {
  /// What some cell of a column is.
  enum Trait : std::uint8_t {
    filled = 1,
    numeric = 2,  ///< A number, or text that is meant as one.
    text = 4,
    needs_double = 8,
    long_id = 16,     ///< Too large for a category of a tree.
    whole_rows = 32,  ///< Text between two stray quotes.
    blank = 64,
  };
  struct Example {
    std::size_t line;
    std::string text;
  };

  std::vector<std::uint8_t> traits;
  /// Each column's first cell with the trait `text` or `whole_rows`.
  std::map<std::pair<std::size_t, Trait>, Example> examples;
  /// (blocks + 1,): the first row of each. Rows of empty cells do not count.
  std::vector<std::size_t> row_offsets;
  std::size_t empty_rows = 0;
  // Lines, or 0.
  std::size_t last_row = 0;
  std::size_t first_empty_row = 0;
  std::size_t first_blank = 0;
};

/// Throws for the first malformed record.
Survey survey(const Source& source, const DelimitedFile& file, const ThreadPool& thread_pool);

}  // namespace tanglewood::boost::reader
