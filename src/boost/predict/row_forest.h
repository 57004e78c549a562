#pragma once

#include <span>
#include <vector>

#include "boost/model/model.h"

namespace tanglewood::boost {

/// Trees laid out to take one row through all of them, on the calling thread.
///
/// The row is first turned into *keys*: integers in the order of its values, in which a missing
/// value is already the least or the greatest. A step is then one comparison and no branch, so many
/// trees are walked side by side.
class RowForest {
 public:
  /// Without `links`, the results are raw scores.
  RowForest(const Model& model, Rounds rounds, bool links);

  [[nodiscard]] u32 outputs() const { return link_.outputs; }

  // For floats and doubles. Features that the row lacks count as 0.
  template <class T>
  void predict(std::span<const T> row, std::span<double> results) const;
  template <class T>
  void predict(std::span<const T> values, std::span<const i32> columns,
               std::span<double> results) const;

 private:
  /// One way in which splits read a feature. Each has a key.
  struct Input {
    u32 feature;
    bool is_categorical;
    i64 zero_key;
    i64 nan_key;

    static Input of(const Tree::Split& split);
    static Input of(const LinearModel::Term& term);
    [[nodiscard]] i64 key(double x) const;
    auto operator<=>(const Input&) const = default;
  };

  /// A row goes to `left`, or to the node after it if its key is above the threshold. A leaf reads
  /// key 0, which is above nothing, leads to itself, and has its value's bits for a threshold, or
  /// if some tree is linear its index among the linear leaves.
  struct Node {
    i64 threshold;
    u32 key;
    u32 left;
  };

  /// The categories that a node sends left. Word `count` stands for all the later ones.
  struct Set {
    u32 first = 0;
    u32 count = 0;
  };

  /// Its terms name keys in place of features.
  struct KeyedLeaf {
    LinearModel model;
    double value;
  };

  [[nodiscard]] u32 key_of(const Input& input) const;
  i64 add_linear_leaf(const Tree& tree, u32 leaf);
  void add(const Tree& tree);
  [[nodiscard]] i64* scratch_keys() const;
  template <bool has_sets, bool is_linear>
  void add_leaves(const i64* keys, double* sums) const;
  void finish(const i64* keys, std::span<double> results) const;

  Link link_;
  double factor_ = 1;
  u32 trees_ = 0;
  bool is_linear_ = false;
  std::vector<KeyedLeaf> linear_leaves_;
  std::vector<Input> inputs_;      // sorted; input i has key i + 1
  std::vector<u32> first_inputs_;  // features + 1
  std::vector<i64> zero_keys_;     // of a row of zeros
  std::vector<u32> roots_;         // filled up to whole groups of trees
  std::vector<Node> nodes_;
  std::vector<Set> sets_;  // by node
  /// The first is the set of every numerical split, which sends nothing right.
  std::vector<u32> words_{~0U};
};

}  // namespace tanglewood::boost
