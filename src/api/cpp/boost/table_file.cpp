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

using boost::reader::Features;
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

/// Reading twice saves all but the sample's share of the memory, and costs time.
bool is_large(const Features& features, const boost::Parameters& parameters) {
  const std::size_t sample = parameters.bin_construct_sample_cnt;
  return parameters.two_round || (features.samples_quickly && features.rows >= 3 * sample) ||
         (features.rows > sample && features.bytes >= std::size_t{256} << 20);
}

/// The features must outlive the result.
Batches batches_of(const Features& features) {
  const auto scan = [&features](std::span<const std::uint32_t> chosen, const Batches::Take& take) {
    features.scan({.in_batches = true, .chosen = chosen, .take = [&](Rows& rows, std::size_t) {
                     take(view_of(rows));
                   }});
  };
  Batches batches{features.rows, features.columns,
                  [scan](const Batches::Take& take) { scan({}, take); }};
  if (features.samples_quickly) batches.read_rows = scan;
  return batches;
}

/// `features` is a `Matrix` or `Batches`.
Dataset binned(const TableInfo& info, const auto& features, std::size_t width,
               const Parameters& parameters, const Dataset* reference) {
  if (reference != nullptr) return reference->create_valid(features, parameters);
  std::vector<Column> columns = parse_categorical_feature(parameters.get("categorical_feature"));
  for (Column& column : columns) {
    if (auto* name = std::get_if<std::string>(&column)) *name = boost::reader::stored_name(*name);
  }
  for (const std::uint32_t column : info.coded) columns.emplace_back(std::int64_t{column});
  Texts stored;
  for (const std::string& name : info.names) stored.push_back(boost::reader::stored_name(name));
  Dataset data(features, parameters, {stored, categorical_columns(columns, stored, width)});
  data.set_pandas_categorical(info.pandas_categorical);
  return data;
}

Dataset with_fields(Dataset data, const TableInfo& info) {
  if (!info.labels.empty())
    data.set_label_columns(as_floats(info.labels, "label"), info.label_columns);
  data.set_weights(as_floats(info.weights, "weight"));
  data.set_query_sizes(info.query_sizes);
  data.set_init_scores(info.init_scores);
  data.set_positions(info.positions);
  data.set_label_index(info.label_index);
  return data;
}

}  // namespace

FileTable read_table(const std::filesystem::path& path, const Settings& parameters,
                     const TableOptions& options) {
  FileTable table;
  const boost::Parameters parsed = boost::parse_parameters(parameters);
  const auto deliver = [&](const TableInfo& info, const Features& features) {
    if (options.on_large && is_large(features, parsed)) {
      return options.on_large(info, batches_of(features));
    }
    const auto take = [&](Rows& rows, std::size_t first_row) {
      if (options.on_batch) return options.on_batch(view_of(rows), first_row, features.rows);
      const auto kept = std::make_shared<const Rows>(std::move(rows));
      table.features = view_of(*kept);
      table.storage = kept;
    };
    features.scan({.in_batches = bool(options.on_batch), .take = take});
  };
  static_cast<TableInfo&>(table) = boost::reader::read(
      path, {.parameters = parsed,
             .header = std::ranges::any_of(parameters, gives_header) ? std::optional(parsed.header)
                                                                     : std::nullopt,
             .feature_names = options.feature_names,
             .categories = lists_in(options.pandas_categorical),
             .coded = options.pandas_categorical_columns,
             .label_index = options.label_index,
             .labelled = options.labelled,
             .hooks = options.hooks,
             .thread_pool = ThreadPool(std::max(parsed.num_threads, 0)),
             .deliver = deliver});
  return table;
}

Dataset FileTable::to_dataset(const Parameters& parameters, const Dataset* reference) const {
  if (!features) fail("this table has no features, since on_batch or on_large got them");
  return with_fields(binned(*this, *features, features->columns(), parameters, reference), *this);
}

Dataset read_dataset(const std::filesystem::path& path, const Settings& parameters,
                     TableOptions options, const Dataset* reference) {
  std::optional<Dataset> data;
  options.on_large = [&](const TableInfo& info, const Batches& features) {
    data = binned(info, features, features.columns, parameters, reference);
  };
  const FileTable table = read_table(path, parameters, options);
  return data ? with_fields(*data, table) : table.to_dataset(parameters, reference);
}

}  // namespace tanglewood::gbdt
