#include "tanglewood/boost/table_file.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "boost/io/json.h"
#include "boost/io/reader/cells.h"
#include "boost/io/reader/read.h"
#include "boost/text.h"
#include "runtime/fail.h"

namespace tanglewood::gbdt {
namespace {

using boost::reader::Rows;
using boost::reader::Texts;

Matrix view_of(const Rows& rows) {
  const auto view = [&](const auto& values) {
    if (!rows.offsets.empty()) {
      return Matrix::csr(std::span(values), rows.offsets, rows.indices, rows.columns);
    }
    return Matrix::strided(values.data(), rows.count, rows.columns,
                           rows.is_by_column ? 1 : std::ptrdiff_t(rows.columns),
                           rows.is_by_column ? std::ptrdiff_t(rows.count) : 1);
  };
  return std::visit(view, rows.values);
}

std::optional<std::vector<Texts>> lists_in(std::string_view json) {
  const boost::JsonView value(json);
  if (value.is_null()) return std::nullopt;
  std::vector<Texts> lists;
  for (const boost::JsonView list : value.items()) {
    lists.emplace_back();
    for (const boost::JsonView item : list.items()) lists.back().push_back(item.string());
  }
  return lists;
}

bool gives_header(const Settings::value_type& setting) {
  return find_parameter(setting.first) == find_parameter("header") &&
         !boost::trimmed(setting.second).empty();
}

std::vector<float> as_floats(const std::vector<double>& values, std::string_view name) {
  for (const double value : values) {
    if (std::isfinite(value) && std::abs(value) > std::numeric_limits<float>::max()) {
      fail(name, " has the value ", value, ", which float32 cannot hold");
    }
  }
  return {values.begin(), values.end()};
}

}  // namespace

FileTable read_table(const std::filesystem::path& path, const Settings& parameters,
                     const TableOptions& options) {
  FileTable table;
  const boost::Parameters parsed = boost::parse_parameters(parameters);
  const auto take = [&](Rows& rows, std::size_t first_row, std::size_t all_rows) {
    if (options.on_batch) return options.on_batch(view_of(rows), first_row, all_rows);
    const auto kept = std::make_shared<const Rows>(std::move(rows));
    table.features = view_of(*kept);
    table.storage = kept;
  };
  static_cast<TableInfo&>(table) = boost::reader::read(
      path, {.parameters = parsed,
             .header = std::ranges::any_of(parameters, gives_header) ? std::optional(parsed.header)
                                                                     : std::nullopt,
             .feature_names = options.feature_names,
             .categories = lists_in(options.pandas_categorical),
             .coded = options.pandas_categorical_columns,
             .labelled = options.labelled,
             .hooks = options.hooks,
             .thread_pool = ThreadPool(std::max(parsed.num_threads, 0)),
             .in_batches = bool(options.on_batch),
             .take = take});
  return table;
}

Dataset FileTable::to_dataset(const Parameters& parameters, const Dataset* reference) const {
  if (!features) fail("this table has no features, since on_batch got them");
  const auto binned_afresh = [&] {
    std::vector<Column> columns = parse_categorical_feature(parameters.get("categorical_feature"));
    for (Column& column : columns) {
      if (auto* name = std::get_if<std::string>(&column)) *name = boost::reader::stored_name(*name);
    }
    for (const std::uint32_t column : coded) columns.emplace_back(std::int64_t{column});
    Texts stored;
    for (const std::string& name : names) stored.push_back(boost::reader::stored_name(name));
    Dataset data(*features, parameters,
                 {stored, categorical_columns(columns, stored, features->columns())});
    data.set_pandas_categorical(pandas_categorical);
    return data;
  };
  Dataset data =
      reference != nullptr ? reference->create_valid(*features, parameters) : binned_afresh();
  if (!labels.empty()) data.set_labels(as_floats(labels, "label"));
  data.set_weights(as_floats(weights, "weight"));
  data.set_query_sizes(query_sizes);
  data.set_init_scores(init_scores);
  return data;
}

}  // namespace tanglewood::gbdt
