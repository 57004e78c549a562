#pragma once

#include <string>
#include <utility>
#include <vector>

namespace tanglewood::boost {

/// Names and values as users write them: any alias, and lists as "1,2,3" or "[0,1],[2,3]".
using Settings = std::vector<std::pair<std::string, std::string>>;

/// One field for each row of parameters.def.
struct Parameters {
  using Text = std::string;
  using Texts = std::vector<std::string>;
  using Ints = std::vector<int>;
  using Doubles = std::vector<double>;
  using DoubleOrList = std::vector<double>;  // never empty
  using IntLists = std::vector<std::vector<int>>;

#define TW_PARAMETER(use, type, name, initial, ...) type name = initial;
#include "boost/parameters.def"
#undef TW_PARAMETER

  /// Checks and applies settings on top of the present values. Afterwards `objective` and `metric`
  /// hold canonical names ("custom" stands for none), `eval_at` is
  /// sorted and the seeds are derived. Warns of unknown names, and throws on a bad or refused
  /// value.
  void update(const Settings& settings);

  /// Throws unless the parameters fit together for training, on so many columns of labels.
  void check_for_training(unsigned label_columns) const;

  /// Whether the rows of a leaf are counted, and not estimated from hessians. Those of some losses
  /// differ so widely that one side of a split would seem to have no rows.
  [[nodiscard]] bool counts_exactly() const;

  /// What a model file records: canonical names, in the table's order.
  [[nodiscard]] Settings saved(bool with_unsaved = false) const;

  bool operator==(const Parameters&) const = default;
};

/// Whether a metric takes a score for each class.
bool measures_classes(const std::string& metric);

Parameters parse_parameters(const Settings& settings);

}  // namespace tanglewood::boost
