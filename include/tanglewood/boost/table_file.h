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
  std::vector<double> labels;             ///< (rows,)
  std::vector<double> weights;            ///< (rows,)
  std::vector<std::int64_t> query_sizes;  ///< (queries,)
  std::vector<double> init_scores;        ///< (outputs, rows)
};

struct TANGLEWOOD_API FileTable : TableInfo {
  /// Every column but the label, with zeros for weights, queries and ignored columns. It is absent
  /// if `on_batch` got the rows.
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
  /// A column that another library has parsed. Its values are fetched only if they are needed.
  struct Column {
    enum class Kind : std::uint8_t { numbers, text, other };
    /// The distinct cells as text, sorted, and each row's place among them, or -1 if it is missing.
    using Texts = std::pair<std::vector<std::string>, std::vector<std::int32_t>>;

    std::string name;
    Kind kind;
    std::string type;  ///< For messages.
    std::function<std::vector<double>()> numbers;
    std::function<Texts()> texts;
  };
  /// The number of rows, and the columns.
  using Columns = std::pair<std::size_t, std::vector<Column>>;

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
  /// False for rows to predict, which may lack labels. No field or sidecar file is then read.
  bool labelled = true;
  /// Gets the features in order, a few megabytes at a time, so that they never fill the memory. The
  /// whole file has been checked by then. A batch is valid only during its call.
  std::function<void(const Matrix& batch, std::size_t first_row, std::size_t all_rows)> on_batch{};
  ReaderHooks hooks{};
};

/// Reads a file or a pipe, and its `.weight`, `.query` and `.init` files. Of the parameters,
/// `header`, `label_column`, `weight_column`, `group_column`, `ignore_column`,
/// `categorical_feature`, `predict_disable_shape_check` and `num_threads` count. The threads never
/// change the result.
TANGLEWOOD_API FileTable read_table(const std::filesystem::path& path,
                                    const Settings& parameters = {},
                                    const TableOptions& options = {});

}  // namespace tanglewood::gbdt
