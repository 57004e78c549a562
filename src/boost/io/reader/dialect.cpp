#include "boost/io/reader/dialect.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "boost/io/reader/cells.h"

namespace tanglewood::boost::reader {
namespace {

constexpr std::size_t sampled_records = 1000;

/// How the first records look under one delimiter.
struct Trial {
  Dialect dialect;
  /// The records from the first of the greatest width on, if all have that width. Otherwise 0.
  std::size_t even_rows = 0;
  std::size_t parted_rows = 0;  // of more than one cell
  std::size_t rows = 0;
  bool parts_first = false;
  // In the second record, which is no header.
  bool has_only_numbers = false;
  bool has_number = false;
};

Trial try_delimiter(const Source& source, const Block& sample, char delimiter) {
  Trial trial{{.delimiter = delimiter, .is_aligned = delimiter == ' '}};
  struct Shape {
    std::size_t width;
    std::size_t line;
  };
  std::vector<Shape> shapes;
  RecordReader reader(source, trial.dialect);
  reader.open(sample);
  while (shapes.size() < sampled_records && reader.next_of_any_form()) {
    shapes.push_back({reader.has_bad_quote() ? 0 : reader.cells().size(), reader.line()});
    if (shapes.size() > 2) continue;
    trial.has_only_numbers = std::ranges::none_of(reader.cells(), is_word, &Cell::text);
    trial.has_number = std::ranges::any_of(reader.cells(), looks_like_number, &Cell::text);
  }
  // The end of the sample may lie within quotes.
  if (shapes.size() > 1 && shapes.back().width == 0) shapes.pop_back();
  if (shapes.empty()) return trial;

  std::map<std::size_t, std::size_t> rows_of_width;
  for (const Shape& shape : shapes) rows_of_width[shape.width] += std::size_t{shape.width > 1};
  for (const auto& [width, rows] : rows_of_width) trial.parted_rows += rows;
  trial.rows = shapes.size();
  trial.parts_first = shapes.front().width > 1;

  auto first = std::ranges::max_element(shapes, {}, &Shape::width);
  if (std::ptrdiff_t(rows_of_width[first->width]) == shapes.end() - first) {
    trial.even_rows = shapes.end() - first;
  } else {
    const auto rows = [&](const Shape& shape) { return rows_of_width[shape.width]; };
    first = std::ranges::max_element(shapes, {}, rows);
  }
  trial.dialect.width = std::max<std::size_t>(first->width, 1);
  trial.dialect.first_full_line = first->line;
  const auto is_narrower = [&](const Shape& shape) { return shape.width < first->width; };
  if (first != shapes.begin() && std::all_of(shapes.begin(), first, is_narrower)) {
    trial.dialect.title_lines = (first - 1)->line;
  }
  return trial;
}

}  // namespace

Dialect find_dialect(const Source& source, std::span<const Block> blocks) {
  const Block sample = sample_of(blocks);
  std::string text;
  load(source, sample, text);
  std::vector<Trial> trials;
  for (const char delimiter : {',', '|', ';', '\t'}) {
    if (delimiter == ',' || text.find(delimiter) != std::string::npos) {
      trials.push_back(try_delimiter(source, sample, delimiter));
    }
  }
  // Numbers tell 1,5;2,5 from three cells, and 1;Paris, TX from two others.
  const Trial& even = *std::ranges::max_element(trials, {}, [](const Trial& trial) {
    return std::tuple(trial.even_rows, trial.has_only_numbers, trial.has_number,
                      trial.dialect.width);
  });
  if (even.even_rows > 0) return even.dialect;

  // A comma in the title or in one name is no delimiter.
  const Trial& ragged = *std::ranges::max_element(trials, {}, &Trial::parted_rows);
  if (ragged.parts_first && ragged.parted_rows > 1) return ragged.dialect;
  const Trial spaces = try_delimiter(source, sample, ' ');
  if (spaces.even_rows > 0) return spaces.dialect;
  if (2 * ragged.parted_rows > ragged.rows) return ragged.dialect;
  if (spaces.parts_first) return spaces.dialect;
  return {.is_aligned = true, .width = 1, .first_full_line = 1};
}

}  // namespace tanglewood::boost::reader
