#pragma once

#include <span>
#include <string>
#include <vector>

#include "boost/model/tree.h"
#include "boost/objective/loss.h"
#include "boost/parameters.h"

namespace tanglewood::boost {

/// `count` rounds from `first`, cut to those that a model has. 0 or less means all the rest.
struct Rounds {
  i64 first = 0;
  i64 count = 0;

  bool operator==(const Rounds&) const = default;
};

enum class Importance : u8 { split, gain };

/// All that a model file holds.
struct Model {
  Loss loss;
  i32 label_index = 0;
  bool averages = false;  // as a random forest does, where others add
  std::vector<std::string> feature_names;
  /// For each feature "[min:max]", or its categories between colons, or "none" if it is unusable.
  std::vector<std::string> feature_infos;
  std::vector<int> monotone_constraints;
  /// [round][output]. Within a tree, every split comes before its children.
  std::vector<Tree> trees;
  Settings parameters;
  /// JSON, which only Python reads: the values that the codes of a data frame's categories mean.
  std::string pandas_categorical = "null";
  /// The feature of each of those lists, unless the model came without them.
  std::vector<u32> pandas_categorical_columns;

  [[nodiscard]] u32 features() const { return u32(feature_names.size()); }
  [[nodiscard]] u32 rounds() const { return u32(trees.size() / loss.outputs); }
  [[nodiscard]] std::span<const Tree> trees_of(Rounds chosen) const;
  [[nodiscard]] bool are_rising_features(std::span<const u32> columns) const;

  /// For each feature, over the first `rounds` rounds.
  [[nodiscard]] std::vector<double> importances(Importance kind, i64 rounds) const;
  /// The sums over all trees of the smallest and of the largest leaf.
  [[nodiscard]] std::pair<double, double> bounds() const;
  /// Puts the rounds from `first` up to `end` in LightGBM's fixed, random order.
  void shuffle(i64 first, i64 end);
};

/// Multiplies the values of a tree.
void shrink(Tree& tree, double factor);
/// Adds to the values of a tree.
void add_bias(Tree& tree, double bias);
Tree constant_tree(double value, i64 rows);

/// A gain, or the value or weight of a split, to the six digits that model files keep. Reports use
/// it, so that they do not change when a model is saved and loaded.
double as_saved(double value);

}  // namespace tanglewood::boost
