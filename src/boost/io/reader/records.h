// The records of delimited text. One is a line, or more if a quoted cell holds line breaks.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "boost/io/reader/blocks.h"
#include "boost/io/reader/decimal.h"

namespace tanglewood::boost::reader {

struct Dialect {
  char delimiter = ',';
  /// Whether white space aligns the columns, so that any run of it counts as one space.
  bool is_aligned = false;
  std::size_t width = 0;
  /// The first line that has that many cells. Any above it are a title, or ragged.
  std::size_t first_full_line = 0;
  std::size_t title_lines = 0;
};

struct Cell {
  std::string_view text;  // without its quotes
  Decimal number;
  bool is_decimal;  // if not, `number` is unset, though the text may still have a value
};

/// Reads the records of one block after another. Blank lines are no records. Each thread has one,
/// on cache lines of its own.
class alignas(128) RecordReader {
 public:
  /// `point` is the decimal point, or 0 if no number is wanted.
  RecordReader(const Source& source, const Dialect& dialect, char point = 0);

  void open(const Block& block);
  /// Moves to the next record, if there is one, whatever its form.
  bool next_of_any_form();
  /// Moves to the next record below line `above`, and throws if it is malformed.
  bool next(std::size_t above);
  /// Passes over lines without looking at them.
  void skip_lines(std::size_t count);

  /// They last until the next call.
  [[nodiscard]] std::span<const Cell> cells() const { return {cells_.data(), count_}; }
  /// The line on which the record ends, from 1.
  [[nodiscard]] std::size_t line() const { return line_; }
  [[nodiscard]] bool is_empty() const;
  [[nodiscard]] bool has_bad_quote() const { return bad_quote_line_ != 0; }
  /// Of the block so far, or 0.
  [[nodiscard]] std::size_t first_blank_line() const { return first_blank_line_; }

 private:
  bool skip_blank_line();
  char* read_text(char* at, Cell& cell);
  char* read_quoted(char* quote, Cell& cell);

  const Source& source_;
  Dialect dialect_;
  char point_;
  std::string text_;
  std::size_t at_ = 0;
  std::vector<Cell> cells_;
  std::size_t count_ = 0;
  std::size_t line_ = 0;
  std::size_t bad_quote_line_ = 0;
  std::size_t first_blank_line_ = 0;
};

/// Joins the blocks that a quoted cell runs across.
std::vector<Block> whole_records(const Source& source, std::span<const Block> blocks,
                                 const Dialect& dialect);

}  // namespace tanglewood::boost::reader
