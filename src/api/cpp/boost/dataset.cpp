#include "tanglewood/boost/dataset.h"

#include <algorithm>

#include "api/cpp/boost/impl.h"
#include "boost/data/batches.h"
#include "boost/data/sample.h"
#include "boost/data/stored_bins.h"
#include "boost/io/dataset_file.h"
#include "boost/io/file.h"
#include "boost/io/json.h"
#include "boost/parameter_stages.h"
#include "boost/text.h"
#include "tanglewood/boost/booster.h"

namespace tanglewood::gbdt {
namespace {

std::vector<u32> categorical_of(const DatasetOptions& options, const boost::Parameters& parsed,
                                std::size_t columns) {
  if (options.categorical) return *options.categorical;
  return categorical_columns(parse_categorical_feature(parsed.categorical_feature),
                             options.feature_names, columns);
}

/// `Impl` is that of `Dataset`, which is private.
template <class Impl>
std::shared_ptr<Impl> opened(const boost::DatasetFile& file, const std::string& name,
                             const Settings& requested) {
  std::shared_ptr<Impl> impl;
  try {
    check_pandas_categorical(file.pandas_categorical);
    const Settings binning = boost::binning_settings(file.parameters);
    impl =
        std::make_shared<Impl>(boost::spelled_as_parsed(binning, boost::parse_parameters(binning)),
                               file.pandas_categorical, file.contents);
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    fail("The data set ", name, " is damaged: ", error.what());
  }
  if (const auto conflict = dataset_conflict(impl->binning, boost::binning_settings(requested))) {
    fail(name, " is already binned. ", *conflict);
  }
  return impl;
}

}  // namespace

void check_pandas_categorical(std::string_view json) {
  const boost::JsonView value(json);
  const auto is_list = [](boost::JsonView item) { return item.is_array(); };
  if (json.find_first_of("\r\n") != std::string_view::npos ||
      !(value.is_null() || (value.is_array() && std::ranges::all_of(value.items(), is_list)))) {
    fail("pandas_categorical must be null or a list of lists, on one line, but is ",
         boost::excerpt(json));
  }
}

Dataset::Dataset(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

Dataset::Dataset(const Matrix& features, const Parameters& parameters,
                 const DatasetOptions& options) {
  const auto& [given, parsed] = *parameters.impl_;
  impl_ = std::make_shared<Impl>(boost::spelled_as_parsed(boost::binning_settings(given), parsed),
                                 "null", features.impl_->view,
                                 categorical_of(options, parsed, features.columns()), parsed,
                                 engine_collective(options.collective));
  if (!options.feature_names.empty()) set_feature_names(options.feature_names);
}

std::vector<std::uint32_t> Dataset::sampled_rows(std::size_t rows, const Parameters& parameters) {
  constexpr std::size_t most = boost::Matrix::max_rows;
  if (rows > most) fail("data has ", rows, " rows; the limit is ", most);
  return boost::RowSample(u32(rows), {}, parameters.impl_->parsed).own;
}

Dataset Dataset::from_sample(const Matrix& sample, std::size_t rows, const Parameters& parameters) {
  if (sample.rows() == 0 || sample.rows() > rows) {
    fail("a sample of ", sample.rows(), " rows cannot stand for a table of ", rows);
  }
  const auto& [given, parsed] = *parameters.impl_;
  // Every row counts, and a leaf needs only the sample's share of its rows.
  boost::Parameters scaled = parsed;
  scaled.bin_construct_sample_cnt = int(sample.rows());
  scaled.min_data_in_leaf = int(u64(parsed.min_data_in_leaf) * sample.rows() / rows);
  return Dataset(std::make_shared<Impl>(
      boost::spelled_as_parsed(boost::binning_settings(given), parsed), "null", sample.impl_->view,
      categorical_of({}, parsed, sample.columns()), scaled));
}

auto Dataset::view_of(const Batches& batches) {
  using Take = boost::Batches::Take;
  if (!batches.read) fail("the batches have no function to read them");
  const auto viewing = [](const Take& take) {
    return [&take](const Matrix& batch) { take(batch.impl_->view); };
  };
  boost::Batches view{batches.rows, batches.columns,
                      [&batches, viewing](const Take& take) { batches.read(viewing(take)); }};
  if (batches.read_rows) {
    view.read_rows = [&batches, viewing](std::span<const u32> rows, const Take& take) {
      batches.read_rows(rows, viewing(take));
    };
  }
  return view;
}

Dataset::Dataset(const Batches& features, const Parameters& parameters,
                 const DatasetOptions& options) {
  const auto& [given, parsed] = *parameters.impl_;
  impl_ = std::make_shared<Impl>(boost::spelled_as_parsed(boost::binning_settings(given), parsed),
                                 "null", view_of(features),
                                 categorical_of(options, parsed, features.columns), parsed,
                                 engine_collective(options.collective));
  if (!options.feature_names.empty()) set_feature_names(options.feature_names);
}

Dataset Dataset::create_valid(const Batches& features, const Parameters& parameters) const {
  return Dataset(std::make_shared<Impl>(impl_->binning, impl_->pandas_categorical,
                                        view_of(features), impl_->engine,
                                        parameters.impl_->parsed));
}

Dataset Dataset::create_valid(const Matrix& features, const Parameters& parameters) const {
  return Dataset(std::make_shared<Impl>(impl_->binning, impl_->pandas_categorical,
                                        features.impl_->view, impl_->engine,
                                        parameters.impl_->parsed));
}

Dataset Dataset::subset(std::span<const std::uint32_t> rows) const {
  constexpr std::size_t most = boost::Matrix::max_rows;
  if (rows.empty() || rows.size() > most) {
    fail("used_indices has ", rows.size(), " rows; a subset needs 1 to ", most);
  }
  Dataset some(
      std::make_shared<Impl>(impl_->binning, impl_->pandas_categorical, impl_->engine, rows));
  some.set_label_index(impl_->label_index);
  return some;
}

Dataset Dataset::with_features_from(const Dataset& other) const {
  boost::HostDataset contents = impl_->engine.to_host();
  contents.append_features(other.impl_->engine.to_host());
  return Dataset(std::make_shared<Impl>(impl_->binning, "null", contents));
}

void Dataset::save(const std::filesystem::path& path) const {
  boost::DatasetFile{impl_->engine.to_host(), impl_->binning, impl_->pandas_categorical}.write(
      path);
}

std::string Dataset::to_bytes() const {
  return boost::DatasetFile{impl_->engine.to_host(), impl_->binning, impl_->pandas_categorical}
      .to_bytes();
}

Dataset Dataset::load(const std::filesystem::path& path, const Settings& requested) {
  const auto file = boost::DatasetFile::from_bytes(boost::read_file(path), path.string());
  return Dataset(opened<Impl>(file, path.string(), requested));
}

Dataset Dataset::from_bytes(std::string_view bytes, const Settings& requested) {
  const std::string name = "<bytes>";
  return Dataset(opened<Impl>(boost::DatasetFile::from_bytes(bytes, name), name, requested));
}

bool Dataset::is_dataset_file(const std::filesystem::path& path) {
  return boost::DatasetFile::is_at(path);
}

std::size_t Dataset::rows() const { return impl_->engine.rows(); }
std::size_t Dataset::features() const { return impl_->engine.features().size(); }

FeatureBins Dataset::bins(std::size_t feature) const {
  if (feature >= features()) fail("there is no feature ", feature, " among ", features());
  const boost::FeatureBins& bins = impl_->engine.features()[feature];
  return {bins.usable ? bins.count : 0, bins.bounds, bins.categories, bins.min, bins.max};
}

std::vector<std::uint32_t> Dataset::bin_numbers() const {
  const boost::HostDataset table = impl_->engine.to_host();
  std::vector<u32> usual;
  for (const boost::FeatureBins& bins : table.features) {
    usual.push_back(bins.usable ? bins.most_freq_bin : 0);
  }
  std::vector<u32> numbers;
  numbers.reserve(rows() * usual.size());
  for (u32 row = 0; row < table.rows; ++row)
    numbers.insert(numbers.end(), usual.begin(), usual.end());
  boost::for_each_stored_bin(table, table.features, [&](u32 row, u32 feature, u32 bin) {
    numbers[row * usual.size() + feature] = bin;
  });
  return numbers;
}

bool Dataset::has_bins_of(const Dataset& other) const {
  return impl_->engine.has_bins_of(other.impl_->engine);
}

const Settings& Dataset::binning_parameters() const { return impl_->binning; }

void Dataset::set_labels(std::span<const float> labels) { impl_->engine.set_labels(labels); }
std::span<const float> Dataset::labels() const { return impl_->engine.targets().labels; }

void Dataset::set_label_columns(std::span<const float> labels, std::size_t columns) {
  impl_->engine.set_labels(labels, columns);
}

std::size_t Dataset::label_columns() const { return impl_->engine.targets().label_columns; }

void Dataset::set_label_lower_bounds(std::span<const float> bounds) {
  impl_->engine.set_lower_bounds(bounds);
}

std::span<const float> Dataset::label_lower_bounds() const {
  return impl_->engine.targets().lower_bounds;
}

void Dataset::set_label_upper_bounds(std::span<const float> bounds) {
  impl_->engine.set_upper_bounds(bounds);
}

std::span<const float> Dataset::label_upper_bounds() const {
  return impl_->engine.targets().upper_bounds;
}

void Dataset::set_weights(std::span<const float> weights) { impl_->engine.set_weights(weights); }
std::span<const float> Dataset::weights() const { return impl_->engine.targets().weights; }

void Dataset::set_query_sizes(std::span<const std::int64_t> sizes) {
  impl_->engine.set_query_sizes(view_as<i64>(sizes));
}

std::span<const std::uint32_t> Dataset::query_offsets() const {
  return impl_->engine.targets().query_offsets;
}

void Dataset::set_positions(std::span<const std::int32_t> positions) {
  impl_->engine.set_positions(positions);
}

std::span<const std::int32_t> Dataset::positions() const {
  return impl_->engine.targets().positions;
}

void Dataset::set_init_scores(std::span<const double> scores) {
  impl_->engine.set_init_scores(scores);
}

void Dataset::set_init_scores(const Booster& model, const Matrix& features,
                              const Parameters& parameters, std::span<const std::uint32_t> rows) {
  const std::size_t count = rows.empty() ? features.rows() : rows.size();
  if (count != this->rows()) {
    fail("the data set has ", this->rows(), " rows, and the features for its scores ", count);
  }
  if (!rows.empty() && std::ranges::max(rows) >= features.rows()) {
    fail("there is no row ", std::ranges::max(rows), " among ", features.rows());
  }
  const auto raw = model.predict(features, {PredictType::raw_score}, parameters);
  if (rows.empty() && raw.columns == 1) return set_init_scores(raw.values());
  std::vector<double> scores(raw.columns * count);
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t output = 0; output < raw.columns; ++output) {
      scores[output * count + i] = raw(rows.empty() ? i : rows[i], output);
    }
  }
  set_init_scores(scores);
}

std::span<const double> Dataset::init_scores() const { return impl_->engine.targets().init_scores; }

void Dataset::set_feature_names(std::vector<std::string> names) {
  impl_->engine.set_feature_names(std::move(names));
}

const std::vector<std::string>& Dataset::feature_names() const {
  return impl_->engine.feature_names();
}

void Dataset::set_pandas_categorical(std::string json) {
  check_pandas_categorical(json);
  impl_->pandas_categorical = std::move(json);
}

const std::string& Dataset::pandas_categorical() const { return impl_->pandas_categorical; }

void Dataset::set_label_index(std::uint32_t column) { impl_->label_index = column; }

}  // namespace tanglewood::gbdt
