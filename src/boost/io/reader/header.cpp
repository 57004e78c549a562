#include "boost/io/reader/header.h"

#include <algorithm>
#include <unordered_set>

#include "boost/io/reader/cells.h"
#include "boost/io/reader/dialect.h"
#include "boost/io/reader/unicode.h"
#include "boost/text.h"
#include "runtime/interrupt.h"

namespace tanglewood::boost::reader {
namespace {

using TextSet = std::unordered_set<std::string_view>;

constexpr std::size_t sampled_rows = 1000;

/// As do years, and the names that pandas gives to columns that have none.
bool counts_up(const Texts& cells) {
  std::size_t count = 0;
  std::uint64_t next = 0;
  for (const std::string& text : cells) {
    const auto number = parse_number<std::uint64_t>(text);
    if (!number) continue;
    if (count++ > 0 && *number != next) return false;
    next = *number + 1;
  }
  return count >= 3 && count + 1 >= cells.size();
}

/// A line that is the only feature's name, or a known category, is one cell whatever it holds.
bool has_whole_line(const Source& source, const Block& sample, std::string_view name,
                    const TextSet& known) {
  std::string text;
  load(source, sample, text);
  std::string_view rest = text;
  for (std::size_t line = 0; line < sampled_rows && !rest.empty(); ++line) {
    const std::string_view cell = stripped(take_line(rest));
    if (known.contains(cell) || (line == 0 && stored_name(cell) == name)) return true;
  }
  return false;
}

class FormFinder {
 public:
  FormFinder(const Source& source, std::span<const Block> blocks, const Request& request)
      : source_(source), request_(request) {
    if (request.categories) {
      for (const Texts& column : *request.categories) known_.insert(column.begin(), column.end());
    }
    const bool is_one_column =
        request.feature_names.size() == 1 && !known_.empty() &&
        has_whole_line(source, sample_of(blocks), request.feature_names[0], known_);
    file_.dialect =
        is_one_column ? Dialect{.width = 1, .first_full_line = 1} : find_dialect(source, blocks);
    file_.blocks = whole_records(source, blocks, file_.dialect);
    file_.lines_above = file_.dialect.title_lines;
  }

  DelimitedFile find() && {
    find_first_row();
    const bool is_certain = must_be_header();
    const bool seems_header = is_certain || has_only_new_names();
    // Lines above the table are a title only if a header follows. Otherwise they are ragged.
    if (file_.lines_above > 0 && !seems_header && (request_.header != true || skips_a_row())) {
      any_record(0, 1, [](const RecordReader&) { return true; });  // which refuses the first
    }
    const bool has_header = request_.header.value_or(seems_header);
    if (!request_.header && !is_certain) warn_of_doubt(has_header);
    if (has_header) {
      file_.lines_above = first_line_;
      for (std::size_t i = 0; i < first_.size(); ++i) {
        file_.names.push_back(first_[i].empty() ? concat("Column_", i) : first_[i]);
      }
    }
    if (has_decimal_commas()) file_.point = ',';
    return std::move(file_);
  }

 private:
  /// Visits the records below a line, until `visit` returns true or `most` have been seen.
  bool any_record(std::size_t above, std::size_t most, const auto& visit) const {
    RecordReader reader(source_, file_.dialect);
    for (const Block& block : file_.blocks) {
      poll_interrupt();
      reader.open(block);
      while (reader.next(above)) {
        if (visit(reader)) return true;
        if (--most == 0) return false;
      }
    }
    return false;
  }

  void find_first_row() {
    first_.clear();
    any_record(file_.lines_above, 50, [&](const RecordReader& record) {
      Texts cells;
      for (const Cell& cell : record.cells()) cells.emplace_back(stripped(cell.text));
      const auto is_filled = [](const std::string& text) { return !text.empty(); };
      const auto filled = std::ranges::count_if(cells, is_filled);
      // A spreadsheet pads a title with empty cells.
      const bool is_title =
          cells.size() > 2 && filled == 1 && is_word(*std::ranges::find_if(cells, is_filled));
      if (filled > 0 && (!is_title || first_.empty())) {
        first_ = std::move(cells);
        first_line_ = record.line();
      }
      return filled > 0 && !is_title;
    });
    if (first_.empty()) source_.refuse("the file has no rows of data");
  }

  /// Whether a word of the first row comes again in its column.
  [[nodiscard]] bool a_word_recurs() const {
    std::vector<std::size_t> words;
    for (std::size_t i = 0; i < first_.size(); ++i) {
      if (is_word(first_[i])) words.push_back(i);
    }
    return any_record(file_.lines_above, SIZE_MAX, [&](const RecordReader& record) {
      return record.line() != first_line_ && std::ranges::any_of(words, [&](std::size_t i) {
               return unpadded(record.cells()[i].text) == first_[i];
             });
    });
  }

  [[nodiscard]] bool is_all_new_words() const {
    return std::ranges::all_of(
        first_, [&](const std::string& text) { return is_word(text) && !known_.contains(text); });
  }

  /// Where every feature is text, other names differ from new categories only in not recurring.
  [[nodiscard]] bool has_only_new_names() const {
    return first_.size() > 1 && is_all_new_words() &&
           any_record(first_line_, 1, [](const RecordReader&) { return true; }) && !a_word_recurs();
  }

  /// Whether the first row lists training's names, which may be years or wavelengths. One name, or
  /// those that start as 0, 1, 2 do, could well be data.
  [[nodiscard]] bool repeats_names() const {
    const Texts& names = request_.feature_names;
    return names.size() > 1 && names.front().size() > 1 &&
           !std::ranges::search(first_, names).empty();
  }

  [[nodiscard]] bool must_be_header() const {
    Texts words;
    std::ranges::copy_if(first_, std::back_inserter(words), is_word);
    if (words.empty()) return repeats_names();
    const bool has_number = std::ranges::any_of(first_, looks_like_number);
    const Texts& expected = request_.feature_names;
    // A label of true or false may have only text beside it, which then comes again below.
    if (expected.empty()) return !has_number && !(is_named_value(first_[0]) && a_word_recurs());

    const TextSet names(expected.begin(), expected.end());
    std::unordered_set<std::string> own;
    for (const std::string& text : first_) own.insert(stored_name(text));
    const auto any_word = [&](const auto& test) { return std::ranges::any_of(words, test); };
    if (std::ranges::all_of(expected, [&](const auto& name) { return own.contains(name); })) {
      return true;
    }
    if (has_number || any_word([&](const auto& word) { return known_.contains(word); })) {
      return false;
    }
    if (any_word([&](const auto& word) { return names.contains(stored_name(word)); })) return true;

    // Otherwise only a row that cannot be data is a header.
    const std::size_t text_columns = request_.categories ? request_.categories->size() : 0;
    if (words.size() <= text_columns) return false;
    if (words.size() + std::ranges::count(first_, "") == first_.size()) return true;
    // A name may look like a mark, as Na does. A label or an ignored column may be text too.
    std::vector<bool> has_word;
    any_record(first_line_, sampled_rows, [&](const RecordReader& record) {
      has_word.resize(first_.size());
      for (std::size_t i = 0; i < first_.size(); ++i) {
        if (!has_word[i]) has_word[i] = is_word(record.cells()[i].text);
      }
      return false;
    });
    if (has_word.empty()) return words.size() + names.size() > first_.size() + text_columns;
    return std::ssize(words) > std::count(has_word.begin(), has_word.end(), true);
  }

  /// Whether a line above the table is too wide for a title, as is R's header of one less.
  [[nodiscard]] bool skips_a_row() const {
    RecordReader reader(source_, file_.dialect);
    reader.open(sample_of(file_.blocks));
    while (reader.next_of_any_form() && reader.line() <= file_.lines_above) {
      if (reader.cells().size() + 1 >= file_.dialect.width) return true;
    }
    return false;
  }

  void warn_of_doubt(bool has_header) const {
    const char* const doubt = counts_up(first_) ? "counts up"
                              : is_all_new_words()
                                  ? "holds neither names nor categories of training"
                                  : nullptr;
    if (doubt == nullptr) return;
    source_.alert("the first row ", doubt, ". It is read as ",
                  has_header ? "the header unless header=false" : "data unless header=true",
                  " is given");
  }

  [[nodiscard]] bool has_decimal_commas() const {
    const auto may_hold_comma = [&, text = std::string()](const Block& block) mutable {
      if (block.lines_before > file_.lines_above + sampled_rows) return false;
      if (file_.dialect.delimiter == ',') return block.has_quote;
      load(source_, block, text);
      return text.find(',') != std::string::npos;
    };
    // This spares a wide file one more parse.
    if (std::ranges::none_of(file_.blocks, may_hold_comma)) return false;
    std::size_t commas = 0;
    std::size_t points = 0;
    any_record(file_.lines_above, sampled_rows, [&](const RecordReader& record) {
      for (const Cell& cell : record.cells()) {
        commas += std::size_t{has_decimal_point(cell.text, ',')};
        points += std::size_t{has_decimal_point(cell.text, '.')};
      }
      return false;
    });
    return commas > 0 && commas >= points;  // among cells such as 0.5, one such as 1,2 is a list
  }

  const Source& source_;
  const Request& request_;
  TextSet known_;
  DelimitedFile file_;
  Texts first_;  // the first row that is no title, stripped
  std::size_t first_line_ = 0;
};

}  // namespace

DelimitedFile find_form(const Source& source, std::span<const Block> blocks,
                        const Request& request) {
  return FormFinder(source, blocks, request).find();
}

}  // namespace tanglewood::boost::reader
