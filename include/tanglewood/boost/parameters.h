// Parameters, by LightGBM's names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tanglewood/export.h"

namespace tanglewood::gbdt {

/// Names and values as users write them: any alias, and lists as "1,2,3" or "[0,1],[2,3]".
using Settings = std::vector<std::pair<std::string, std::string>>;

/// A checked value for every parameter. It never changes, and is cheap to copy, so parse once and
/// reuse it for many predictions.
class TANGLEWOOD_API Parameters {
 public:
  /// The defaults.
  Parameters();
  /// Throws on a bad or unsupported value, and warns of an unknown name. A `verbosity` takes effect
  /// at once, for this thread.
  Parameters(const Settings& settings);
  Parameters(std::initializer_list<Settings::value_type> settings);

  /// A copy with some values replaced.
  [[nodiscard]] Parameters with(const Settings& changes) const;

  /// The value of a name or an alias, in its usual spelling. True and false are "1" and "0".
  [[nodiscard]] std::string get(std::string_view name) const;
  /// Every parameter under its main name, in the order of `parameter_table`.
  [[nodiscard]] Settings all() const;

 private:
  friend class Booster;
  friend class Dataset;
  friend class Folds;
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

/// One row of the table of parameters. Its views last as long as the program.
struct ParameterInfo {
  enum class Use : std::uint8_t {
    training,     ///< In effect, and recorded in model files.
    extra,        ///< Unknown to LightGBM, which warns of it, so model files have it only when set.
    ignored,      ///< Accepted, with no effect on the model.
    unsupported,  ///< An error unless it has its default.
    unsaved,      ///< For prediction or the command line, and left out of model files.
  };

  /// When the value is read. It cannot change afterwards.
  enum class Stage : std::uint8_t {
    loading,  ///< As a data set's rows are read and sampled.
    binning,  ///< As its bin bounds are found. A data set's file records these.
    layout,   ///< As the kind and the storage of each of its features are chosen.
    setup,    ///< As a booster starts training.
    anytime,  ///< At each round or call, so it may change.
  };

  std::string_view name;
  /// "bool", "int", "double" or "Text", or a list: "Ints", "Doubles", "Texts" or "IntLists".
  /// `alpha` is a "double" that may also be a list.
  std::string_view type;
  std::string default_value;
  /// An interval, choices between bars, or empty for any value.
  std::string_view accepted;
  std::vector<std::string_view> aliases;
  Use use;
  Stage stage;
  std::string_view description;

  /// Whether constructing a `Dataset` fixes the value.
  [[nodiscard]] bool is_fixed_by_dataset() const { return stage <= Stage::layout; }
};

/// Every parameter, in the order of a model's text.
TANGLEWOOD_API std::span<const ParameterInfo> parameter_table();

/// The row of a name or an alias, or null.
TANGLEWOOD_API const ParameterInfo* find_parameter(std::string_view name);

/// Why a data set that was made with `constructed` must be made again to honour `requested`, if so.
TANGLEWOOD_API std::optional<std::string> dataset_conflict(const Settings& constructed,
                                                           const Settings& requested);

/// A column, by its number from 0 or by its name.
using Column = std::variant<std::int64_t, std::string>;

/// The columns that a value of `categorical_feature` lists, as in "0,3" or "name:city,shop".
TANGLEWOOD_API std::vector<Column> parse_categorical_feature(std::string_view text);

/// The rising, distinct numbers of those columns in a table of `count` columns with these names, or
/// none. An unknown name is an error, and a number beyond the table is dropped with a warning.
TANGLEWOOD_API std::vector<std::uint32_t> categorical_columns(std::span<const Column> columns,
                                                              std::span<const std::string> names,
                                                              std::size_t count);

}  // namespace tanglewood::gbdt
