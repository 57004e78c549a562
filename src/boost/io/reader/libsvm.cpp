#include "boost/io/reader/libsvm.h"

#include <algorithm>
#include <utility>

#include "boost/io/reader/libsvm_line.h"
#include "boost/io/reader/unicode.h"

namespace tanglewood::boost::reader {
namespace {

using Entries = std::span<const LibsvmLine::Entry>;

/// What some consecutive lines hold.
struct Summary {
  std::size_t rows = 0;
  std::size_t entries = 0;
  std::size_t labels = 0;
  std::size_t queries = 0;
  std::size_t width = 1;
  bool needs_double = false;
  bool has_column_0 = false;
  // Lines, or 0.
  std::size_t first_blank = 0;
  std::size_t last_row = 0;
  /// Each query's id and number of rows.
  std::vector<std::pair<std::string, std::int64_t>> runs;

  void add_to_query(std::string_view id, std::int64_t count) {
    if (runs.empty() || runs.back().first != id) runs.emplace_back(id, 0);
    runs.back().second += count;
    queries += count;
  }

  void add(const LibsvmLine& row, Entries kept, std::size_t line) {
    ++rows;
    last_row = line;
    entries += kept.size();
    labels += std::size_t{row.label.has_value()};
    if (!row.query.empty()) add_to_query(row.query, 1);
    if (!row.entries.empty()) {
      width = std::max(width, std::size_t(row.entries.back().column) + 1);
      has_column_0 = has_column_0 || row.entries.front().column == 0;
    }
    needs_double = needs_double || !std::ranges::all_of(kept, [](const LibsvmLine::Entry& entry) {
                     return fits_float(entry.number.value());
                   });
  }

  void add(const Summary& later) {
    rows += later.rows;
    entries += later.entries;
    labels += later.labels;
    width = std::max(width, later.width);
    needs_double = needs_double || later.needs_double;
    has_column_0 = has_column_0 || later.has_column_0;
    if (first_blank == 0) first_blank = later.first_blank;
    last_row = std::max(last_row, later.last_row);
    for (const auto& [id, count] : later.runs) add_to_query(id, count);
  }
};

/// One pass checks and counts, so that the second can write each row to its place.
class LibsvmReader {
 public:
  LibsvmReader(const Source& source, std::span<const Block> blocks, const Request& request)
      : source_(source),
        blocks_(blocks),
        request_(request),
        texts_(request.thread_pool.size()),
        drops_column_0_(request.labelled && request.parameters.ignore_column == "0") {}

  gbdt::TableInfo read() && {
    survey();
    gbdt::TableInfo info;
    if (request_.labelled) {
      info.labels.resize(whole_.labels);
      for (const auto& [id, count] : whole_.runs) info.query_sizes.push_back(count);
    }
    const auto scan = [&](const Scan& own) {
      whole_.needs_double ? read_as<double>(own, info.labels) : read_as<float>(own, info.labels);
    };
    const std::size_t bytes = whole_.entries * (whole_.needs_double ? 12 : 8);
    deliver(request_, info, {whole_.rows, width(), bytes, /*samples_quickly=*/false, scan});
    return info;
  }

 private:
  struct Start {
    std::size_t row;
    std::size_t entry;
  };

  /// A rare feature may first occur in validation, where no tree can ask for it.
  [[nodiscard]] bool drops_new_columns() const {
    return request_.labelled && !request_.feature_names.empty();
  }

  [[nodiscard]] Entries kept_entries(const LibsvmLine& row) const {
    Entries kept = row.entries;
    if (drops_column_0_ && !kept.empty() && kept.front().column == 0) kept = kept.subspan(1);
    if (!drops_new_columns()) return kept;
    return {kept.begin(), std::ranges::lower_bound(kept, std::ssize(request_.feature_names), {},
                                                   &LibsvmLine::Entry::column)};
  }

  /// Calls `body(parsed, text, line)` for each line of a block.
  void for_each_line(std::size_t block, unsigned thread_index, const auto& body) {
    load(source_, blocks_[block], texts_[thread_index]);
    LibsvmLine parsed;
    std::size_t line = blocks_[block].lines_before;
    for (std::string_view rest = texts_[thread_index]; !rest.empty();) {
      const std::string_view text = take_line(rest);
      if (++line == 1 && request_.header == true) continue;
      parsed.parse(text, line, source_);
      body(parsed, text, line);
    }
  }

  void survey() {
    std::vector<Summary> parts(blocks_.size());
    for_each_block(request_.thread_pool, 0, parts.size(), [&](std::size_t block, unsigned thread) {
      Summary part;
      for_each_line(block, thread, [&](const LibsvmLine& row, auto text, std::size_t line) {
        if (row.is_row()) return part.add(row, kept_entries(row), line);
        if (part.first_blank == 0 && stripped(text).empty()) part.first_blank = line;
      });
      parts[block] = std::move(part);
    });
    for (const Summary& part : parts) {
      whole_.add(part);
      starts_.push_back({whole_.rows, whole_.entries});
    }
    if (whole_.rows == 0) source_.refuse("the file has no rows of data");
    if (whole_.labels == 0 && whole_.first_blank != 0 && whole_.first_blank < whole_.last_row) {
      source_.refuse("line ", whole_.first_blank,
                     " is empty. Delete it, or write 0:0 for a row of zeros");
    }
    for (const auto& [name, count] : {std::pair("label", whole_.labels), {"qid", whole_.queries}}) {
      if (count == 0 || count == whole_.rows) continue;
      source_.refuse(whole_.rows - count, " of its ", whole_.rows, " rows have no ", name);
    }
    for (const auto& [name, value] : {std::pair("weight_column", request_.parameters.weight_column),
                                      {"group_column", request_.parameters.group_column}}) {
      if (!request_.labelled || value.empty()) continue;
      if (whole_.has_column_0) source_.refuse(name, " does not apply to a LibSVM file");
      source_.alert(name, " is ignored, since no row has a column 0");
    }
    if (whole_.width > width()) {
      source_.alert("the columns from ", width(), " on are ignored, since training had none");
    }
  }

  [[nodiscard]] std::size_t width() const {
    if (drops_new_columns()) return request_.feature_names.size();
    // If many rows list nearly every value, and none the last, that column has been left out.
    const bool lacks_columns =
        whole_.rows >= 50 &&
        double(whole_.entries) > 0.9 * double(whole_.rows) * double(whole_.width);
    if (lacks_columns && !request_.parameters.predict_disable_shape_check) {
      return whole_.width;
    }
    return std::max(whole_.width, request_.feature_names.size());  // the last may hold only zeros
  }

  template <class T>
  void read_as(const Scan& scan, std::vector<double>& labels) {
    Rows rows{.columns = width(), .values = Scratch<T>()};
    for (std::size_t first = 0, end = 0; first < blocks_.size(); first = end) {
      end = std::min(first + scan.blocks_at_once(blocks_.size(), request_.thread_pool),
                     blocks_.size());
      const Start base = starts_[first];
      auto& values = std::get<Scratch<T>>(rows.values);
      rows.count = starts_[end].row - base.row;
      rows.offsets.assign(rows.count + 1, 0);
      values.clear();
      values.resize(starts_[end].entry - base.entry);
      rows.indices.clear();
      rows.indices.resize(values.size());
      for_each_block(request_.thread_pool, first, end, [&](std::size_t block, unsigned thread) {
        Start at = starts_[block];
        const Start stop = starts_[block + 1];
        for_each_line(block, thread, [&](const LibsvmLine& row, auto /*text*/, auto /*line*/) {
          if (!row.is_row()) return;
          const Entries entries = kept_entries(row);
          if (at.row == stop.row || at.entry + entries.size() > stop.entry) {
            source_.refuse_as_changed();
          }
          for (const auto& [column, number] : entries) {
            rows.indices[at.entry - base.entry] = column;
            values[at.entry++ - base.entry] = T(number.value());
          }
          if (!labels.empty()) labels[at.row] = row.label.value_or(0);
          rows.offsets[++at.row - base.row] = std::int64_t(at.entry - base.entry);
        });
        if (at.row != stop.row || at.entry != stop.entry) source_.refuse_as_changed();
      });
      if (rows.count > 0) scan.take(rows, base.row);
    }
  }

  const Source& source_;
  std::span<const Block> blocks_;
  const Request& request_;
  std::vector<std::string> texts_;  // one for each thread
  bool drops_column_0_;
  Summary whole_;
  std::vector<Start> starts_{{0, 0}};  // of each block, and the end
};

}  // namespace

bool is_libsvm(const Source& source, std::span<const Block> blocks, const Request& request) {
  const bool may_hold_text =
      request.feature_names.empty() || (request.categories && !request.categories->empty());
  std::string text;
  load(source, sample_of(blocks), text);
  std::string_view rest = text;
  bool is_in_quotes = false;
  for (int count = 0; count < 32 && !rest.empty(); ++count) {
    const std::string_view line = take_line(rest);
    if (!is_in_quotes && line.starts_with('#')) continue;
    if (!is_in_quotes && !line.starts_with('"') && looks_like_libsvm(line, may_hold_text)) {
      return true;
    }
    is_in_quotes = is_in_quotes != (std::ranges::count(line, '"') % 2 == 1);
  }
  return false;
}

gbdt::TableInfo read_libsvm(const Source& source, std::span<const Block> blocks,
                            const Request& request) {
  const Parameters& given = request.parameters;
  for (const auto& [name, value] : {std::pair("label_column", given.label_column),
                                    {"weight_column", given.weight_column},
                                    {"group_column", given.group_column},
                                    {"ignore_column", given.ignore_column}}) {
    if (request.labelled && !value.empty() && value != "0") {
      source.refuse(name, " does not apply to a LibSVM file");
    }
  }
  return LibsvmReader(source, blocks, request).read();
}

}  // namespace tanglewood::boost::reader
