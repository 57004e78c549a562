// Parquet, which a hook parses.
#include <algorithm>
#include <cmath>
#include <limits>

#include "boost/io/reader/raw_table.h"

namespace tanglewood::boost::reader {
namespace {

using Column = gbdt::ReaderHooks::Column;
using Columns = gbdt::ReaderHooks::Columns;

/// Where a batch of a feature or a field goes.
struct Target {
  const RawTable::Wanted* wanted;
  std::span<double> values;
};

class ParquetTable final : public RawTable {
 public:
  ParquetTable(const Source& file, const Request& request) : RawTable(file) {
    if (!request.hooks.open_parquet) {
      source.refuse("it is Parquet. Convert it to CSV, or give the reader the hook open_parquet");
    }
    file_ = request.hooks.open_parquet(source.held());
    if (file_.columns.empty()) source.refuse("it has no columns");
    if (file_.row_offsets.empty() || file_.row_offsets[0] != 0 ||
        !std::ranges::is_sorted(file_.row_offsets)) {
      fail("open_parquet must give row offsets that rise from 0");
    }
    for (const Column& column : file_.columns) names.push_back(column.name);
    width = file_.columns.size();
  }

  [[nodiscard]] bool has_text(std::size_t column) const override {
    return file_.columns[column].kind == Column::Kind::text;
  }

  [[nodiscard]] bool has_long_ids(std::size_t column) const override {
    std::vector<double> values;
    for (std::size_t batch = 0; batch < batches(); ++batch) {
      values.resize(rows_of(batch));
      file_.read(batch, {{column, false}}, {values});
      if (std::ranges::any_of(values, is_long_id)) return true;
    }
    return false;
  }

  void check_numbers(std::size_t column) const override {
    if (file_.columns[column].kind == Column::Kind::numbers) return;
    source.refuse("column ", shown(names[column]), " holds ", file_.columns[column].type,
                  ", not numbers");
  }

  void find_distinct(std::span<const std::size_t> columns) override {
    for (const std::size_t i : columns) {
      if (!distinct.contains(i)) distinct[i] = file_.distinct(i);
    }
  }

  Features read(std::span<const Wanted> features, std::span<const Wanted> fields,
                std::span<std::vector<double>* const> field_values) override {
    const std::size_t rows = file_.row_offsets.back();
    return {rows, features.size(), rows * features.size() * sizeof(double),
            /*samples_quickly=*/false,
            [=, this](const Scan& scan) { read_all(scan, features, fields, field_values); }};
  }

 private:
  [[nodiscard]] std::size_t batches() const { return file_.row_offsets.size() - 1; }
  [[nodiscard]] std::size_t rows_of(std::size_t batch) const {
    return file_.row_offsets[batch + 1] - file_.row_offsets[batch];
  }

  void read_all(const Scan& scan, std::span<const Wanted> features, std::span<const Wanted> fields,
                std::span<std::vector<double>* const> field_values) const {
    const std::size_t all_rows = file_.row_offsets.back();
    for (std::vector<double>* field : field_values) field->resize(all_rows);
    Rows rows{all_rows, features.size(), Scratch<double>(), /*is_by_column=*/true};
    auto& values = std::get<Scratch<double>>(rows.values);
    if (!scan.in_batches) values.resize(all_rows * features.size());
    for (std::size_t batch = 0; batch < batches(); ++batch) {
      const std::size_t first = file_.row_offsets[batch];
      const std::size_t count = rows_of(batch);
      if (scan.in_batches) {
        rows.count = count;
        values.clear();
        values.resize(count * features.size());
      }
      std::vector<Target> targets;
      for (std::size_t at = scan.in_batches ? 0 : first; const Wanted& wanted : features) {
        targets.push_back({&wanted, {values.data() + at, count}});
        at += rows.count;
      }
      for (std::size_t i = 0; i < fields.size(); ++i) {
        targets.push_back({&fields[i], {field_values[i]->data() + first, count}});
      }
      fetch(batch, targets);
      if (scan.in_batches) scan.take(rows, first);
    }
    if (!scan.in_batches || batches() == 0) scan.take(rows, 0);
  }

  void fetch(std::size_t batch, const std::vector<Target>& targets) const {
    std::vector<Columns::Wanted> columns;
    std::vector<std::span<double>> to;
    for (const auto& [wanted, values] : targets) {
      if (wanted->column) {
        columns.emplace_back(*wanted->column, wanted->codes.has_value());
        to.push_back(values);
      } else {
        std::ranges::fill(values, 0);
      }
    }
    if (!columns.empty()) file_.read(batch, columns, to);
    for (const auto& [wanted, values] : targets) {
      if (!wanted->codes) continue;
      const std::vector<std::int32_t>& codes = *wanted->codes;
      for (double& value : values) {
        if (std::isnan(value)) continue;
        if (value < 0 || value >= double(codes.size())) source.refuse_as_changed();
        const std::int32_t code = codes[std::size_t(value)];
        value = code < 0 ? std::numeric_limits<double>::quiet_NaN() : code;
      }
    }
  }

  Columns file_;
};

}  // namespace

std::unique_ptr<RawTable> open_parquet(const Source& source, const Request& request) {
  return std::make_unique<ParquetTable>(source, request);
}

}  // namespace tanglewood::boost::reader
