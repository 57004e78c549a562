#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tanglewood/boost/collective.h"
#include "tanglewood/boost/matrix.h"
#include "tanglewood/boost/parameters.h"

namespace tanglewood::gbdt {

class Booster;

struct DatasetOptions {
  /// One for each column. Without them, "Column_0" and on.
  std::vector<std::string> feature_names{};
  /// The columns that hold codes of categories. Without them, those of `categorical_feature`.
  std::optional<std::vector<std::uint32_t>> categorical{};
  /// Makes the matrix this worker's rows of a larger table, of which it may have none. All workers
  /// then make the same calls, and each gets the model that one machine would.
  std::shared_ptr<Collective> collective{};
};

/// How the values of one feature become bins.
struct FeatureBins {
  /// 0 if the feature can never be split.
  std::size_t count = 0;
  /// Numerical: each bin's upper bound. A last bin for NaN has none.
  std::vector<double> upper_bounds;
  /// Categorical: each bin's category. The first bin takes all others, and holds -1.
  std::vector<std::int32_t> categories;
  /// The range of the sampled values.
  double min = 0;
  double max = 0;
};

/// A table of features sorted into bins, with a label for each row. It keeps raw values only
/// for `linear_tree`.
///
/// Copies share one data set, as do the boosters that get it. Threads may use it at once while none
/// calls a setter.
class TANGLEWOOD_API Dataset {
 public:
  /// Finds the bins from a sample of the rows, and bins every row.
  explicit Dataset(const Matrix& features, const Parameters& parameters = {},
                   const DatasetOptions& options = {});
  /// The same, bit for bit, while it holds only the sampled rows and one batch.
  explicit Dataset(const Batches& features, const Parameters& parameters = {},
                   const DatasetOptions& options = {});

  /// The rows, in rising order, from which the bins of a table of `rows` rows are found.
  static std::vector<std::uint32_t> sampled_rows(std::size_t rows,
                                                 const Parameters& parameters = {});
  /// A data set of the sample alone, with the bins that it gives a table of `rows` rows.
  static Dataset from_sample(const Matrix& sample, std::size_t rows,
                             const Parameters& parameters = {});

  /// Other rows with this data set's bins, names and collective, as a validation set needs. Of the
  /// parameters, only the device, `gpu_memory_limit` and the threads count.
  [[nodiscard]] Dataset create_valid(const Matrix& features,
                                     const Parameters& parameters = {}) const;
  [[nodiscard]] Dataset create_valid(const Batches& features,
                                     const Parameters& parameters = {}) const;
  /// These rows, with their labels and other fields.
  [[nodiscard]] Dataset subset(std::span<const std::uint32_t> rows) const;
  /// This data set with the features of another, of as many rows, after its own.
  [[nodiscard]] Dataset with_features_from(const Dataset& other) const;

  /// Writes the file of Python's `save_binary`. A failure leaves an older file whole.
  void save(const std::filesystem::path& path) const;
  /// Opens such a file. Throws if it is damaged, or if `requested` asks for other bins.
  static Dataset load(const std::filesystem::path& path, const Settings& requested = {});
  /// The same as `save` and `load`, in memory.
  [[nodiscard]] std::string to_bytes() const;
  static Dataset from_bytes(std::string_view bytes, const Settings& requested = {});
  /// Whether a file starts as `save` writes it. It reads nothing from a pipe, and throws for
  /// LightGBM's binary data sets.
  static bool is_dataset_file(const std::filesystem::path& path);

  [[nodiscard]] std::size_t rows() const;
  [[nodiscard]] std::size_t features() const;
  [[nodiscard]] FeatureBins bins(std::size_t feature) const;
  /// (rows, features): the bin of each value, or 0 in a feature that can never be split.
  [[nodiscard]] std::vector<std::uint32_t> bin_numbers() const;
  /// Whether a tree grown on one applies to the bins of the other.
  [[nodiscard]] bool has_bins_of(const Dataset& other) const;
  /// The given parameters that decided the bin bounds, under the names that they were given by.
  [[nodiscard]] const Settings& binning_parameters() const;

  // A setter copies and checks its values, and changes nothing if it throws. No values clear a
  // field. A view that a getter returns lasts until the field is set again.

  /// (rows,). They are 0 until set.
  void set_labels(std::span<const float> labels);
  /// (columns, rows): a label for each output, where NaN is one that a row lacks.
  void set_label_columns(std::span<const float> labels, std::size_t columns);
  /// (label_columns(), rows)
  [[nodiscard]] std::span<const float> labels() const;
  [[nodiscard]] std::size_t label_columns() const;

  /// (rows,): for survival, the bounds of each row's time. They are equal if its event was seen,
  /// and the upper one is infinite if that was still to come.
  void set_label_lower_bounds(std::span<const float> bounds);
  [[nodiscard]] std::span<const float> label_lower_bounds() const;
  void set_label_upper_bounds(std::span<const float> bounds);
  [[nodiscard]] std::span<const float> label_upper_bounds() const;

  /// (rows,): how much each row counts.
  void set_weights(std::span<const float> weights);
  [[nodiscard]] std::span<const float> weights() const;

  /// (queries,): for ranking, the number of consecutive rows in each query.
  void set_query_sizes(std::span<const std::int64_t> sizes);
  /// (queries + 1,): each query's first row, and then the number of rows.
  [[nodiscard]] std::span<const std::uint32_t> query_offsets() const;

  /// (rows,): for `lambdarank`, where each row was shown. Only which are equal matters.
  void set_positions(std::span<const std::int32_t> positions);
  /// Numbered from 0 in the order of first occurrence, unless workers share the data set.
  [[nodiscard]] std::span<const std::int32_t> positions() const;

  /// (outputs, rows): the raw scores that boosting starts from.
  void set_init_scores(std::span<const double> scores);
  /// Starts from a model's raw scores, as continuing from it needs. `features` holds this data
  /// set's raw values, in its rows `rows` if those are given. `parameters` are for the prediction.
  void set_init_scores(const Booster& model, const Matrix& features,
                       const Parameters& parameters = {}, std::span<const std::uint32_t> rows = {});
  [[nodiscard]] std::span<const double> init_scores() const;

  /// (features,). White space becomes `_`, and the names must then be distinct.
  void set_feature_names(std::vector<std::string> names);
  [[nodiscard]] const std::vector<std::string>& feature_names() const;

  /// JSON on one line: null, or for each categorical column the list of values that its codes stand
  /// for. Files and models carry it, and Python codes data frames by it.
  void set_pandas_categorical(std::string json);
  [[nodiscard]] const std::string& pandas_categorical() const;
  /// The column of its file that held the labels, which a model of this data set records.
  void set_label_index(std::uint32_t column);

 private:
  friend class Booster;
  friend class DatasetBuilder;
  struct Impl;
  explicit Dataset(std::shared_ptr<Impl> impl);
  /// The engine's form of the batches, which must outlive it.
  static auto view_of(const Batches& batches);

  std::shared_ptr<Impl> impl_;
};

}  // namespace tanglewood::gbdt
