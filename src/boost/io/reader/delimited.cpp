// CSV, TSV and their kin. No text is kept: each question about it is one more pass over the file.
#include <algorithm>
#include <limits>
#include <unordered_set>

#include "boost/io/reader/cells.h"
#include "boost/io/reader/raw_table.h"
#include "boost/io/reader/survey.h"
#include "boost/io/reader/unicode.h"

namespace tanglewood::boost::reader {
namespace {

struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;
};
using TextSet = std::unordered_set<std::string, TextHash, std::equal_to<>>;

/// Turns the cells of one column into numbers.
struct Converter {
  static constexpr std::size_t no_column = SIZE_MAX;
  using Codes = std::unordered_map<std::string_view, std::int32_t>;

  std::size_t column;
  std::unique_ptr<Codes> codes;

  [[nodiscard]] double convert(const Cell* cells, char point, const Source& source) const {
    if (column == no_column) return 0;
    const Cell& cell = cells[column];
    if (codes) {
      const auto found = codes->find(unpadded(cell.text));
      return found == codes->end() ? std::numeric_limits<double>::quiet_NaN() : found->second;
    }
    if (cell.is_decimal) return cell.number.value();
    const auto value = value_of(cell.text, point);
    if (!value) source.refuse_as_changed();
    return *value;
  }
};

class DelimitedTable final : public RawTable {
 public:
  DelimitedTable(const Source& file, std::span<const Block> blocks, const Request& request)
      : RawTable(file),
        request_(request),
        file_(find_form(file, blocks, request)),
        survey_(survey(file, file_, request.thread_pool)) {
    if (survey_.last_row == 0) source.refuse("the file has no rows of data");
    names = file_.names;
    width = file_.dialect.width;
  }

  [[nodiscard]] bool has_text(std::size_t column) const override {
    return has(column, Survey::text);
  }
  [[nodiscard]] bool is_empty(std::size_t column) const override {
    return !has(column, Survey::filled);
  }
  [[nodiscard]] bool has_long_ids(std::size_t column) const override {
    return has(column, Survey::long_id);
  }
  [[nodiscard]] bool is_mark(std::string_view text) const override { return is_missing(text); }

  void check_numbers(std::size_t column) const override {
    if (has_text(column)) source.refuse(first_text(column), ", which is not a number");
  }

  void check_text(std::size_t column, bool may_mix) const override {
    if (!may_mix && has(column, Survey::numeric)) {
      source.refuse(first_text(column),
                    ", which is not a plain number, in a column of numbers. Correct it, or name "
                    "the column in categorical_feature or ignore_column");
    }
    if (!may_mix && is_date_or_time(survey_.examples.at({column, Survey::text}).text)) {
      source.alert(first_text(column), ". Dates and times become categories, which have no order");
    }
    if (has(column, Survey::whole_rows)) {
      source.alert("the quoted cell that ends at ",
                   place(survey_.examples.at({column, Survey::whole_rows}).line, column),
                   " seems to hold whole rows");
    }
  }

  void check_categories(std::size_t column, const Texts& known) const override {
    const auto is_plain = [](const std::string& text) {
      return !text.empty() && unpadded(text) == text;
    };
    if (std::ranges::all_of(known, is_plain)) return;
    std::unordered_map<std::string_view, std::size_t> count_of;
    for (const std::string& category : known) ++count_of[unpadded(category)];
    for (const std::string& category : known) {
      const std::string_view text = unpadded(category);
      if (text.empty() ? has(column, Survey::blank)
                       : count_of[text] > 1 &&
                             std::ranges::binary_search(distinct.at(column), text, std::less{})) {
        return source.alert(
            "the category ", shown(category), " of column ", column + 1, " cannot be told from ",
            text.empty() ? "a missing value" : "another",
            ", since white space around a cell is dropped. Use Parquet or a data frame");
      }
    }
  }

  void refuse_gaps() const override {
    const auto refuse_if_amid_rows = [&](std::size_t line) {
      if (line == 0 || line > survey_.last_row) return;
      source.refuse("line ", line,
                    " is empty. Delete the row, or write NA in it to get a prediction");
    };
    refuse_if_amid_rows(survey_.first_empty_row);
    // In one column, a blank line is all that shows of a missing value.
    if (width == 1) refuse_if_amid_rows(survey_.first_blank);
    if (survey_.empty_rows > 0) {
      source.alert("empty rows at the end get no prediction. There are ", survey_.empty_rows);
    }
  }

  void find_distinct(std::span<const std::size_t> wanted) override {
    std::vector<std::size_t> columns;
    for (const std::size_t column : wanted) {
      if (distinct.try_emplace(column).second) columns.push_back(column);
    }
    if (columns.empty()) return;
    std::vector<std::vector<TextSet>> sets(request_.thread_pool.size());
    for_each_row(0, file_.blocks.size(), /*point=*/0, {},
                 [&](const Cell* cells, auto, unsigned thread) {
                   sets[thread].resize(columns.size());
                   for (std::size_t i = 0; TextSet& seen : sets[thread]) {
                     const std::string_view text = unpadded(cells[columns[i++]].text);
                     if (!text.empty() && !seen.contains(text)) seen.emplace(text);
                   }
                 });
    request_.thread_pool.run(columns.size(), [&](std::size_t i, unsigned) {
      Texts& texts = distinct.at(columns[i]);
      for (std::vector<TextSet>& own : sets) {
        if (own.empty()) continue;
        texts.insert(texts.end(), own[i].begin(), own[i].end());
        own[i] = TextSet();
      }
      std::ranges::sort(texts);
      texts.erase(std::ranges::unique(texts).begin(), texts.end());
    });
  }

  Features read(std::span<const Wanted> features, std::span<const Wanted> fields,
                std::span<std::vector<double>* const> field_values) override {
    const auto needs_double = [&](const Wanted& wanted) {
      if (!wanted.codes) return wanted.column && has(*wanted.column, Survey::needs_double);
      return std::ranges::any_of(*wanted.codes, [](std::int32_t code) { return code > 1 << 24; });
    };
    const bool is_wide = std::ranges::any_of(features, needs_double);
    const std::size_t rows = survey_.row_offsets.back();
    return {rows, features.size(), rows * features.size() * (is_wide ? 8 : 4),
            /*samples_quickly=*/true, [=, this](const Scan& scan) {
              const auto own_fields = fields.first(scan.chosen.empty() ? fields.size() : 0);
              is_wide ? read_as<double>(scan, features, own_fields, field_values)
                      : read_as<float>(scan, features, own_fields, field_values);
            }};
  }

 private:
  [[nodiscard]] bool has(std::size_t column, Survey::Trait trait) const {
    return (survey_.traits[column] & trait) != 0;
  }

  [[nodiscard]] std::string place(std::size_t line, std::size_t column) const {
    return concat("line ", line, ", column ", column + 1,
                  names.empty() ? "" : " (" + names[column] + ')');
  }

  [[nodiscard]] std::string first_text(std::size_t column) const {
    const auto& [line, text] = survey_.examples.at({column, Survey::text});
    return place(line, column) + " has " + shown(text);
  }

  /// How many of the chosen rows, or without any of all rows, lie before a block.
  [[nodiscard]] std::size_t rows_before(std::size_t block,
                                        std::span<const std::uint32_t> chosen) const {
    const std::size_t row = survey_.row_offsets[block];
    return chosen.empty() ? row : std::ranges::lower_bound(chosen, row) - chosen.begin();
  }

  [[nodiscard]] bool has_row_in_each_line(std::size_t block) const {
    return block + 1 < file_.blocks.size() &&
           file_.blocks[block + 1].lines_before - file_.blocks[block].lines_before ==
               survey_.row_offsets[block + 1] - survey_.row_offsets[block];
  }

  /// Calls `body(cells, place, thread_index)` for the chosen rows of some blocks, or else for all.
  void for_each_row(std::size_t first, std::size_t end, char point,
                    std::span<const std::uint32_t> chosen, const auto& body) const {
    std::vector<RecordReader> readers(request_.thread_pool.size(), {source, file_.dialect, point});
    for_each_block(request_.thread_pool, first, end, [&](std::size_t block, unsigned thread_index) {
      RecordReader& reader = readers[thread_index];
      const auto next_row = [&] {
        while (reader.next(file_.lines_above)) {
          if (!reader.is_empty()) return true;
        }
        return false;
      };
      reader.open(file_.blocks[block]);
      std::size_t row = survey_.row_offsets[block];
      const std::size_t end_place = rows_before(block + 1, chosen);
      for (std::size_t place = rows_before(block, chosen); place < end_place; ++place) {
        const std::size_t wanted = chosen.empty() ? place : chosen[place];
        if (row < wanted && has_row_in_each_line(block)) {
          reader.skip_lines(wanted - row);
          row = wanted;
        }
        for (; row <= wanted; ++row) {
          if (!next_row()) source.refuse_as_changed();
        }
        body(reader.cells().data(), place, thread_index);
      }
      if (chosen.empty() && next_row()) source.refuse_as_changed();
    });
  }

  [[nodiscard]] std::vector<Converter> converters(std::span<const Wanted> all) const {
    std::vector<Converter> made;
    for (const auto& [column, codes] : all) {
      made.push_back({column.value_or(Converter::no_column), nullptr});
      if (!codes) continue;
      made.back().codes = std::make_unique<Converter::Codes>(codes->size());
      for (std::size_t i = 0; const std::string& text : distinct.at(*column)) {
        if (const std::int32_t code = (*codes)[i++]; code >= 0)
          made.back().codes->emplace(text, code);
      }
    }
    return made;
  }

  template <class T>
  void read_as(const Scan& scan, std::span<const Wanted> features, std::span<const Wanted> fields,
               std::span<std::vector<double>* const> field_values) const {
    const std::vector<Converter> of_features = converters(features);
    const std::vector<Converter> of_fields = converters(fields);
    for (std::size_t i = 0; i < fields.size(); ++i) {
      field_values[i]->resize(survey_.row_offsets.back());
    }

    Rows rows{.columns = features.size(), .values = Scratch<T>()};
    const std::size_t blocks = file_.blocks.size();
    for (std::size_t first = 0, end = 0; first < blocks; first = end) {
      end = std::min(first + scan.blocks_at_once(blocks, request_.thread_pool), blocks);
      const std::size_t first_row = rows_before(first, scan.chosen);
      rows.count = rows_before(end, scan.chosen) - first_row;
      auto& values = std::get<Scratch<T>>(rows.values);
      values.clear();
      values.resize(rows.count * rows.columns);
      for_each_row(first, end, file_.point, scan.chosen,
                   [&](const Cell* cells, std::size_t row, unsigned) {
                     T* to = values.data() + (row - first_row) * of_features.size();
                     for (const Converter& own : of_features)
                       *to++ = T(own.convert(cells, file_.point, source));
                     for (std::size_t i = 0; i < of_fields.size(); ++i) {
                       (*field_values[i])[row] = of_fields[i].convert(cells, file_.point, source);
                     }
                   });
      if (rows.count > 0) scan.take(rows, first_row);
    }
  }

  const Request& request_;
  DelimitedFile file_;
  Survey survey_;
};

}  // namespace

std::unique_ptr<RawTable> open_delimited(const Source& source, std::span<const Block> blocks,
                                         const Request& request) {
  return std::make_unique<DelimitedTable>(source, blocks, request);
}

}  // namespace tanglewood::boost::reader
