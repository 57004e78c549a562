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
  using IntLists = std::vector<std::vector<int>>;

#define TW_PARAMETER(use, type, name, initial, ...) type name = initial;
#include "boost/parameters.def"
#undef TW_PARAMETER

  /// Checks and applies settings on top of the present values. Afterwards `objective` and `metric`
  /// hold canonical names ("custom" stands for none), `eval_at` is
  /// sorted and the seeds are derived. Warns of unknown names, and throws on a bad or refused
  /// value.
  void update(const Settings& settings);

  /// Throws unless the parameters fit together for training.
  void check_for_training() const;

  /// What a model file records: canonical names, in the table's order.
  [[nodiscard]] Settings saved(bool with_unsaved = false) const;

  bool operator==(const Parameters&) const = default;
};

Parameters parse_parameters(const Settings& settings);

}  // namespace tanglewood::boost
