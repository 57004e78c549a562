#include "boost/io/reader/survey.h"

#include <algorithm>
#include <numeric>

#include "boost/io/reader/cells.h"
#include "boost/io/reader/raw_table.h"
#include "boost/io/reader/unicode.h"

namespace tanglewood::boost::reader {
namespace {

void keep_first(std::size_t& line, std::size_t other) {
  if (other != 0 && (line == 0 || other < line)) line = other;
}

unsigned traits_of(double value) {
  return unsigned{!fits_float(value)} * Survey::needs_double |
         unsigned{is_long_id(value)} * Survey::long_id;
}

/// Notes a cell that is not a plain decimal.
void note(Survey& found, const DelimitedFile& file, std::size_t column, std::size_t line,
          std::string_view cell) {
  std::uint8_t& traits = found.traits[column];
  const std::string_view text = unpadded(cell);
  traits |= text.empty() ? Survey::blank : Survey::filled;
  if (is_missing(text)) return;
  if ((traits & Survey::numeric) == 0 && is_formatted_number(cell)) traits |= Survey::numeric;
  if (const auto value = value_of(cell, file.point)) {
    traits |= traits_of(*value);
    return;
  }
  const auto add = [&](Survey::Trait trait) {
    if ((traits & trait) == 0) found.examples[{column, trait}] = {line, std::string(cell)};
    traits |= trait;
  };
  add(Survey::text);
  const std::size_t breaks = std::ranges::count(cell, '\n');
  if (breaks > 0 && std::size_t(std::ranges::count(cell, file.dialect.delimiter)) ==
                        breaks * (file.dialect.width - 1)) {
    add(Survey::whole_rows);
  }
}

void merge(Survey& whole, const Survey& part) {
  if (part.traits.empty()) return;
  for (std::size_t i = 0; i < whole.traits.size(); ++i) whole.traits[i] |= part.traits[i];
  for (const auto& [key, example] : part.examples) {
    Survey::Example& first = whole.examples.try_emplace(key, example).first->second;
    if (example.line < first.line) first = example;
  }
  whole.empty_rows += part.empty_rows;
  whole.last_row = std::max(whole.last_row, part.last_row);
  keep_first(whole.first_empty_row, part.first_empty_row);
  keep_first(whole.first_blank, part.first_blank);
}

}  // namespace

Survey survey(const Source& source, const DelimitedFile& file, const ThreadPool& thread_pool) {
  const std::size_t width = file.dialect.width;
  Survey whole;
  whole.traits.resize(width);
  whole.row_offsets.resize(file.blocks.size() + 1);
  struct Share {
    RecordReader reader;
    Survey found{};
  };
  std::vector<Share> shares(thread_pool.size(), {{source, file.dialect, file.point}});
  for_each_block(thread_pool, 0, file.blocks.size(), [&](std::size_t block, unsigned thread_index) {
    auto& [reader, found] = shares[thread_index];
    found.traits.resize(width + 128);  // which keeps other threads' off its cache lines
    std::uint8_t* const traits = found.traits.data();
    std::size_t rows = 0;
    reader.open(file.blocks[block]);
    while (reader.next(file.lines_above)) {
      if (reader.is_empty()) {
        ++found.empty_rows;
        keep_first(found.first_empty_row, reader.line());
        continue;
      }
      ++rows;
      found.last_row = reader.line();
      for (std::size_t i = 0; const Cell& cell : reader.cells()) {
        constexpr unsigned usual = Survey::filled | Survey::numeric | Survey::needs_double;
        if (!cell.is_decimal) {
          note(found, file, i, reader.line(), cell.text);
        } else if ((traits[i] & usual) != usual || is_long_id(cell.number.scaled)) {
          traits[i] |= Survey::filled | Survey::numeric | traits_of(cell.number.value());
        }
        ++i;
      }
    }
    keep_first(found.first_blank, reader.first_blank_line());
    whole.row_offsets[block + 1] = rows;
  });
  for (const Share& share : shares) merge(whole, share.found);
  std::partial_sum(whole.row_offsets.begin(), whole.row_offsets.end(), whole.row_offsets.begin());
  return whole;
}

}  // namespace tanglewood::boost::reader
