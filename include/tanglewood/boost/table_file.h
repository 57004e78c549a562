// Tables in files: CSV, TSV and their kin, and LibSVM.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tanglewood/boost/dataset.h"
#include "tanglewood/boost/matrix.h"
#include "tanglewood/boost/parameters.h"
#include "tanglewood/error.h"

namespace tanglewood::gbdt {

/// What a file holds, apart from the values of its features. Absent fields are empty.
struct TableInfo {
  /// (features,): from the header.
  std::vector<std::string> names;
  /// The features whose cells became codes, for `Booster::set_pandas_categorical_columns`.
  std::vector<std::uint32_t> coded;
  /// What those codes stand for, as `Dataset::set_pandas_categorical` takes it.
  std::string pandas_categorical = "null";
  /// The first column of labels.
  std::uint32_t label_index = 0;
  std::vector<double> labels;             ///< (label_columns, rows)
  std::vector<double> weights;            ///< (rows,)
  std::vector<std::int64_t> query_sizes;  ///< (queries,)
  std::vector<double> init_scores;        ///< (outputs, rows)
  std::vector<std::int32_t> positions;    ///< (rows,)
  /// As many as `label_column` lists.
  std::size_t label_columns = 1;
};

struct TANGLEWOOD_API FileTable : TableInfo {
  /// Every column but the labels, with zeros for weights, queries and ignored columns. It is absent
  /// if `on_batch` or `on_large` got the rows.
  std::optional<Matrix> features;
  /// Owns the values that `features` views.
  std::shared_ptr<const void> storage;

  /// Bins the features, like those of `reference` if there is one, and sets the fields and names.
  [[nodiscard]] Dataset to_dataset(const Parameters& parameters = {},
                                   const Dataset* reference = nullptr) const;
};

/// A file's columns of categories are not those of training.
class TANGLEWOOD_API CategoryError : public Error {
 public:
  using Error::Error;
};

/// What a language's bindings may add to the reader. All are optional.
struct ReaderHooks {
  /// A column that another library parses.
  struct Column {
    enum class Kind : std::uint8_t { numbers, text, other };

    std::string name;
    Kind kind;
    std::string type;  ///< For messages.
  };
  /// A table of such columns. Its values are fetched only as they are needed.
  struct Columns {
    /// A column, and whether its cells are wanted as their places among its distinct ones.
    using Wanted = std::pair<std::size_t, bool>;

    std::vector<Column> columns;
    /// (batches + 1,): the first row of each batch, and then the number of rows.
    std::vector<std::size_t> row_offsets;
    /// The distinct cells of a column, as sorted text.
    std::function<std::vector<std::string>(std::size_t column)> distinct;
    /// Fills `to[i]`, of the batch's rows, for each `wanted[i]`. A missing cell is NaN.
    std::function<void(std::size_t batch, const std::vector<Wanted>& wanted,
                       const std::vector<std::span<double>>& to)>
        read;
  };

  /// A feature that may hold one of training's lists of categories.
  struct Candidate {
    std::size_t feature;
    std::string name;
    bool has_text;
    bool is_declared;  ///< By `categorical_feature`.
  };
  /// Returns the distinct cells of some features, with or without marks such as NA.
  using Distinct = std::function<std::vector<std::vector<std::string>>(
      const std::vector<std::size_t>& features, bool with_marks)>;
  /// For each list, its feature, and the code or -1 of each of that one's distinct cells and marks.
  using Matches = std::vector<std::pair<std::size_t, std::vector<std::int32_t>>>;

  /// Returns the contents of a gzip stream. Without it, such a file is an error.
  std::function<std::string(std::string_view packed)> gunzip{};
  /// Opens a Parquet file, from `contents` if it was a pipe or packed. Without it, one is an error.
  std::function<Columns(std::optional<std::string_view> contents)> open_parquet{};
  /// By default a cell must equal its category. Without `pandas_categorical_columns`, the columns
  /// of text take the lists in order, together with the declared ones if they are too few.
  std::function<Matches(const std::vector<Candidate>&, const Distinct&)> match_categories{};
};

struct TableOptions {
  /// Those of a model or a reference data set, by which the file's columns are then found.
  std::vector<std::string> feature_names{};
  /// Theirs too. Text then takes its codes from these lists.
  std::string pandas_categorical = "null";
  /// The feature of each list, if the model records them.
  std::vector<std::uint32_t> pandas_categorical_columns{};
  /// The model's. It stands for a `label_column` that is a name, in a file without a header.
  std::optional<std::int32_t> label_index{};
  /// False for rows to predict, which may lack labels. No field or sidecar file is then read.
  bool labelled = true;
  /// Gets the features in order, a few megabytes at a time, so that they never fill the memory. The
  /// whole file has been checked by then. A batch is valid only during its call.
  std::function<void(const Matrix& batch, std::size_t first_row, std::size_t all_rows)> on_batch{};
  /// Gets the features of a table that is too large to be worth holding, or of any with
  /// `two_round`, to bin them during the call. `info` still lacks the fields.
  std::function<void(const TableInfo& info, const Batches& features)> on_large{};
  ReaderHooks hooks{};
};

/// Reads a file or a pipe, and its `.weight`, `.query`, `.position` and `.init` files. Of the
/// parameters, `header`, `label_column`, `weight_column`, `group_column`, `ignore_column`,
/// `categorical_feature`, `predict_disable_shape_check` and `num_threads` count, and for `on_large`
/// `two_round` and `bin_construct_sample_cnt`. The threads never change the result.
TANGLEWOOD_API FileTable read_table(const std::filesystem::path& path,
                                    const Settings& parameters = {},
                                    const TableOptions& options = {});

/// Gives what `read_table` and then `to_dataset` would, but reads a large table twice and never
/// holds its values.
TANGLEWOOD_API Dataset read_dataset(const std::filesystem::path& path,
                                    const Settings& parameters = {}, TableOptions options = {},
                                    const Dataset* reference = nullptr);

}  // namespace tanglewood::gbdt
