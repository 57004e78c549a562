// Parquet, which a hook parses.
#include <algorithm>
#include <limits>

#include "boost/io/reader/raw_table.h"

namespace tanglewood::boost::reader {
namespace {

using Column = gbdt::ReaderHooks::Column;

class ParquetTable final : public RawTable {
 public:
  ParquetTable(const Source& file, const Request& request) : RawTable(file), request_(request) {
    if (!request.hooks.open_parquet) {
      source.refuse("it is Parquet. Convert it to CSV, or give the reader the hook open_parquet");
    }
    std::tie(rows_, columns_) = request.hooks.open_parquet(source.held());
    if (columns_.empty()) source.refuse("it has no columns");
    for (const Column& column : columns_) names.push_back(column.name);
    width = columns_.size();
  }

  [[nodiscard]] bool has_text(std::size_t column) const override {
    return columns_[column].kind == Column::Kind::text;
  }

  [[nodiscard]] bool has_long_ids(std::size_t column) const override {
    return std::ranges::any_of(columns_[column].numbers(), is_long_id);
  }

  void check_numbers(std::size_t column) const override {
    if (columns_[column].kind == Column::Kind::numbers) return;
    source.refuse("column ", shown(names[column]), " holds ", columns_[column].type,
                  ", not numbers");
  }

  void find_distinct(std::span<const std::size_t> columns) override {
    for (const std::size_t i : columns) {
      if (!distinct.contains(i)) std::tie(distinct[i], places_[i]) = columns_[i].texts();
    }
  }

  std::vector<std::vector<double>> read(std::span<const Wanted> features,
                                        std::span<const Wanted> fields) override {
    Scratch<double> values;
    values.reserve(rows_ * features.size());
    for (const Wanted& wanted : features) {
      const std::vector<double> own = fetch(wanted);
      values.insert(values.end(), own.begin(), own.end());
    }
    Rows rows{rows_, features.size(), std::move(values), /*is_by_column=*/true};
    request_.take(rows, 0, rows_);
    std::vector<std::vector<double>> field_values;
    for (const Wanted& wanted : fields) field_values.push_back(fetch(wanted));
    return field_values;
  }

 private:
  [[nodiscard]] std::vector<double> fetch(const Wanted& wanted) const {
    if (!wanted.column) return std::vector<double>(rows_);
    std::vector<double> values;
    if (wanted.codes) {
      for (const std::int32_t place : places_.at(*wanted.column)) {
        const std::int32_t code = place < 0 ? -1 : wanted.codes->at(place);
        values.push_back(code < 0 ? std::numeric_limits<double>::quiet_NaN() : code);
      }
    } else {
      values = columns_[*wanted.column].numbers();
    }
    if (values.size() != rows_) source.refuse_as_changed();
    return values;
  }

  const Request& request_;
  std::size_t rows_ = 0;
  std::vector<Column> columns_;
  std::unordered_map<std::size_t, std::vector<std::int32_t>> places_;  // among `distinct`
};

}  // namespace

std::unique_ptr<RawTable> open_parquet(const Source& source, const Request& request) {
  return std::make_unique<ParquetTable>(source, request);
}

}  // namespace tanglewood::boost::reader
