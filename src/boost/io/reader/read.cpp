#include "boost/io/reader/read.h"

#include <cmath>

#include "boost/io/dataset_file.h"
#include "boost/io/json.h"
#include "boost/io/reader/coding.h"
#include "boost/io/reader/decimal.h"
#include "boost/io/reader/libsvm.h"
#include "boost/io/reader/sidecars.h"
#include "boost/text.h"
#include "runtime/interrupt.h"

namespace tanglewood::boost::reader {
namespace {

using Wanted = RawTable::Wanted;

/// Ids are compared as text, since a double would round a long one. 7.0 is the same as 7.
Wanted query_ids(RawTable& raw, std::size_t column) {
  raw.find_distinct({&column, 1});
  std::unordered_map<std::string_view, std::int32_t> code_of;
  std::vector<std::int32_t> codes;
  for (std::string_view id : raw.distinct.at(column)) {
    const std::size_t last = id.find_last_not_of('0');
    if (last != std::string_view::npos && last > 0 && id[last] == '.' && is_digit(id[last - 1])) {
      id = id.substr(0, last);
    }
    const bool is_missing = !raw.has_text(column) && raw.is_mark(id);
    codes.push_back(is_missing ? -1 : code_of.try_emplace(id, code_of.size()).first->second);
  }
  return {column, std::move(codes)};
}

std::vector<std::int64_t> run_lengths(const std::vector<double>& ids, const Source& source) {
  std::vector<std::int64_t> sizes;
  for (std::size_t row = 0; row < ids.size(); ++row) {
    if (std::isnan(ids[row])) source.refuse("row ", row + 1, " of its data has no query id");
    if (row == 0 || ids[row] != ids[row - 1]) sizes.push_back(0);
    ++sizes.back();
  }
  return sizes;
}

std::string as_json(const std::vector<Texts>& categories) {
  std::string json = "[";
  append_joined(json, categories, ", ", [&](const Texts& column) {
    json += '[';
    append_joined(json, column, ", ", json_string);
    json += ']';
  });
  return json += ']';
}

gbdt::TableInfo read_columns(RawTable& raw, const Request& request) {
  Layout layout = find_layout(raw, request);
  if (layout.labels.empty()) raw.refuse_gaps();
  const auto column_of = [&](std::optional<std::size_t> feature) {
    const bool is_read = request.labelled && feature && *feature < layout.features.size();
    return is_read ? layout.features[*feature] : std::nullopt;
  };
  std::vector<double> queries;
  gbdt::TableInfo info;
  info.label_index = layout.labels.empty() ? 0 : std::uint32_t(layout.labels.front());
  std::vector<std::vector<double>> labels(request.labelled ? layout.labels.size() : 0);
  std::vector<Wanted> fields;
  std::vector<std::vector<double>*> targets;
  const auto want_numbers = [&](std::optional<std::size_t> column, std::vector<double>& target) {
    if (!column) return;
    raw.check_numbers(*column);
    fields.push_back({column});
    targets.push_back(&target);
  };
  for (std::size_t i = 0; i < labels.size(); ++i) want_numbers(layout.labels[i], labels[i]);
  want_numbers(column_of(layout.roles.weight), info.weights);
  if (const auto column = column_of(layout.roles.group)) {
    fields.push_back(query_ids(raw, *column));
    targets.push_back(&queries);
  }

  std::vector<Texts> found;
  const std::vector<Wanted> features = code_features(raw, layout, request, found);
  info.names = std::move(layout.names);
  for (std::uint32_t i = 0; i < features.size(); ++i) {
    if (features[i].codes) info.coded.push_back(i);
  }
  if (request.categories) found = *request.categories;
  if (!found.empty() || request.categories || !request.feature_names.empty()) {
    info.pandas_categorical = as_json(found);
  }
  deliver(request, info, raw.read(features, fields, targets));
  for (std::vector<double>& column : labels) {
    if (info.labels.empty()) {
      info.labels = std::move(column);
    } else {
      info.labels.insert(info.labels.end(), column.begin(), column.end());
    }
  }
  info.label_columns = std::max<std::size_t>(labels.size(), 1);
  info.query_sizes = run_lengths(queries, raw.source);
  return info;
}

gbdt::TableInfo read_any_format(const Source& source, const Request& request) {
  if (source.starts_with(DatasetFile::magic)) {
    source.refuse("it is from save_binary, and holds only bins. Give the table that it came from");
  }
  if (source.starts_with("PAR1")) return read_columns(*open_parquet(source, request), request);
  const std::vector<Block> blocks = cut_into_blocks(source);
  if (is_libsvm(source, blocks, request)) return read_libsvm(source, blocks, request);
  return read_columns(*open_delimited(source, blocks, request), request);
}

}  // namespace

gbdt::TableInfo read(const std::filesystem::path& path, const Request& request) {
  const Interruptible interruptible;
  gbdt::TableInfo info = read_any_format({path, request.hooks}, request);
  if (request.labelled) read_sidecars(path, request, info);
  return info;
}

}  // namespace tanglewood::boost::reader
