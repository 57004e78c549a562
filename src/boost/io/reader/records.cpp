#include "boost/io/reader/records.h"

#include <algorithm>

#include "boost/io/reader/unicode.h"
#include "runtime/interrupt.h"

namespace tanglewood::boost::reader {
namespace {

constexpr std::size_t npos = std::string_view::npos;

bool is_visible_ascii(char c) { return c > ' ' && static_cast<unsigned char>(c) < 0x80; }

/// Leaves one space between the words of each line. Quotes hold a word together.
void squeeze(std::string& text, std::size_t from) {
  char* to = text.data();
  const char* line = to;
  const char* const end = to + text.size();
  bool is_parted = false;
  for (const char* at = to + from; at < end;) {
    if (*at == '\n') {
      *to++ = *at++;
      line = to;
    } else if (const std::size_t space = *at == ' '              ? 1
                                         : is_visible_ascii(*at) ? 0
                                                                 : space_at({at, end})) {
      at += space;
      is_parted = true;
    } else {
      if (is_parted && to != line) *to++ = ' ';
      is_parted = false;
      const char* stop = at + 1;
      if (*at == '"') {
        const char* close = std::find_if(stop, end, [](char c) { return c == '"' || c == '\n'; });
        if (*close == '"') stop = close + 1;
      }
      while (at < stop) *to++ = *at++;
      while (is_visible_ascii(*at) && *at != '"') *to++ = *at++;
    }
  }
  text.resize(to - text.data());
}

void load(const Source& source, const Block& block, const Dialect& dialect, std::string& text) {
  load(source, block, text);
  if (!dialect.is_aligned) return;
  const auto starts_name = [](char c) {
    return c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c & 0x80) != 0;
  };
  // NumPy writes its header as a comment.
  const bool is_marked = block.lines_before == 0 && text.starts_with("# ") && starts_name(text[2]);
  squeeze(text, is_marked ? 2 : 0);
}

/// The place of the quote that opens again after the closing one at `close`, as the second of a
/// doubled quote does, or `npos`.
std::size_t reopening(std::string_view text, std::size_t close, char delimiter) {
  const std::size_t next = delimiter == ' ' ? close + 1 : text.find_first_not_of(' ', close + 1);
  return text[next] == '"' ? next : npos;
}

/// Follows the quotes as `RecordReader` does.
bool ends_in_quotes(std::string_view text, char delimiter, bool inside) {
  const auto starts_cell = [&](std::size_t at) {
    return at == 0 || text[at - 1] == delimiter || text[at - 1] == '\n';
  };
  for (std::size_t at = text.find('"'); at != npos; at = text.find('"', at + 1)) {
    if (!inside) {
      inside = starts_cell(at) || (text[at - 1] == ' ' && starts_cell(at - 1));
    } else if (const std::size_t again = reopening(text, at, delimiter); again != npos) {
      at = again;
    } else {
      inside = false;
    }
  }
  return inside;
}

}  // namespace

RecordReader::RecordReader(const Source& source, const Dialect& dialect, char point)
    : source_(source), dialect_(dialect), point_(point == dialect.delimiter ? '\0' : point) {}

void RecordReader::open(const Block& block) {
  load(source_, block, dialect_, text_);
  at_ = first_blank_line_ = 0;
  line_ = block.lines_before;
}

void RecordReader::skip_lines(std::size_t count) {
  for (; count > 0 && at_ < text_.size(); --count, ++line_) at_ = text_.find('\n', at_) + 1;
}

bool RecordReader::skip_blank_line() {
  if (is_visible_ascii(text_[at_])) return false;
  const std::string_view line(&text_[at_], text_.find('\n', at_) - at_);
  if (!stripped(line).empty()) return false;
  // With all its tabs, it is a row of empty cells.
  if (dialect_.delimiter == '\t' && line.find_first_not_of("\t ") == npos &&
      std::ranges::count(line, '\t') + 1 == std::ptrdiff_t(dialect_.width)) {
    return false;
  }
  at_ += line.size() + 1;
  ++line_;
  if (first_blank_line_ == 0) first_blank_line_ = line_;
  return true;
}

/// Unescapes the cell in place.
char* RecordReader::read_quoted(char* quote, Cell& cell) {
  const std::size_t opening_line = line_;
  char* const first = quote + 1;
  char* to = first;
  char* at = first;
  char* const last = &text_.back();
  const char* own_line = nullptr;  // the start of one that began within the cell
  for (; at < last; ++at) {
    if (*at == '"') {
      const std::size_t again = reopening(text_, at - text_.data(), dialect_.delimiter);
      if (again == npos) break;
      if (&text_[again] == at + 1) *to++ = '"';
      while (++at < &text_[again]) *to++ = ' ';
      continue;
    }
    if (*at == '\n') {
      ++line_;
      if (own_line != nullptr && stripped({own_line, to}).empty()) to -= to - own_line;
      own_line = to + 1;
    }
    *to++ = *at;
  }
  cell.text = {first, to};
  const bool is_closed = at < last;
  if (is_closed) ++at;
  while (*at == ' ' && dialect_.delimiter != ' ') ++at;
  if ((!is_closed || (*at != dialect_.delimiter && *at != '\n')) && bad_quote_line_ == 0) {
    bad_quote_line_ = opening_line;
  }
  while (*at != dialect_.delimiter && *at != '\n') ++at;
  return at;
}

char* RecordReader::read_text(char* at, Cell& cell) {
  const char delimiter = dialect_.delimiter;
  char* const quote = at + int(*at == ' ' && delimiter != ' ');
  if (*quote == '"') {
    at = read_quoted(quote, cell);
  } else {
    char* const first = at;
    while (*at != delimiter && *at != '\n') ++at;
    cell.text = {first, at};
  }
  // Quoted and padded numbers are common enough to be worth a second try.
  const char* first = cell.text.data();
  const char* const end = first + cell.text.size();
  while (first < end && *first == ' ') ++first;
  cell.is_decimal = point_ != 0 && first < end && scan_decimal(first, point_, cell.number) == end;
  return at;
}

bool RecordReader::next_of_any_form() {
  do {
    if (at_ == text_.size()) return false;
  } while (skip_blank_line());
  ++line_;
  bad_quote_line_ = 0;
  const char delimiter = dialect_.delimiter;
  const char point = point_;
  char* at = &text_[at_];
  Cell* cell = cells_.data();
  const Cell* room = cell + cells_.size();
  do {
    if (cell == room) {
      const std::size_t count = cells_.size();
      cells_.resize(std::max({dialect_.width, 2 * count, std::size_t{16}}));
      cell = cells_.data() + count;
      room = cells_.data() + cells_.size();
    }
    const char* end = point != 0 ? scan_decimal(at, point, cell->number) : nullptr;
    if (end != nullptr && (*end == delimiter || *end == '\n')) {
      cell->text = {at, std::size_t(end - at)};
      cell->is_decimal = true;
      at += end - at;
    } else {
      at = read_text(at, *cell);
    }
    ++cell;
  } while (*at++ != '\n');
  count_ = cell - cells_.data();
  at_ = at - text_.data();
  return true;
}

bool RecordReader::next(std::size_t above) {
  do {
    if (!next_of_any_form()) return false;
  } while (line_ <= above);
  if (has_bad_quote()) {
    source_.refuse("line ", bad_quote_line_,
                   " has a quote that does not close at the end of a cell");
  }
  if (count_ != dialect_.width) {
    source_.refuse("line ", line_, " has ", count_, count_ == 1 ? " cell" : " cells", ", but line ",
                   dialect_.first_full_line, " has ", dialect_.width);
  }
  return true;
}

bool RecordReader::is_empty() const {
  return std::ranges::all_of(
      cells(), [](const Cell& cell) { return !cell.is_decimal && unpadded(cell.text).empty(); });
}

std::vector<Block> whole_records(const Source& source, std::span<const Block> blocks,
                                 const Dialect& dialect) {
  std::vector<Block> joined;
  std::string text;
  bool inside = false;
  for (const Block& block : blocks) {
    if (inside) {
      joined.back().end = block.end;
    } else {
      joined.push_back(block);
    }
    if (!block.has_quote || &block == &blocks.back()) continue;
    poll_interrupt();
    load(source, block, dialect, text);
    inside = ends_in_quotes(text, dialect.delimiter, inside);
  }
  return joined;
}

}  // namespace tanglewood::boost::reader
