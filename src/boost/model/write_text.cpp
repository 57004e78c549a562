#include <algorithm>
#include <functional>
#include <numeric>

#include "boost/model/formats.h"
#include "boost/text.h"
#include "runtime/interrupt.h"

namespace tanglewood::boost {
namespace {

constexpr int full_digits = 17;

/// Appends "name=a b c", for a field or function of each item.
template <class Items, class Field = std::identity>
void append_line(std::string& text, std::string_view name, const Items& items, Field field = {},
                 int digits = full_digits) {
  (text += name) += '=';
  append_joined(text, items, " ", [&](const auto& item) {
    const auto& value = std::invoke(field, item);
    using Value = std::remove_cvref_t<decltype(value)>;
    if constexpr (std::is_floating_point_v<Value>) {
      append_number(text, double(value), std::chars_format::general, digits);
    } else if constexpr (std::is_integral_v<Value>) {
      append_number(text, value);
    } else {
      text += value;
    }
  });
  text += '\n';
}

u32 decision_type(const Tree::Split& split) {
  return (split.categories.empty() ? 0U : decision_categorical) |
         (split.default_left ? decision_default_left : 0U) |
         u32(split.missing) << decision_missing_shift;
}

void append_linear_models(std::string& text, const std::vector<LinearModel>& models) {
  using Term = LinearModel::Term;
  std::vector<Term> terms;
  for (const LinearModel& model : models) {
    terms.insert(terms.end(), model.terms.begin(), model.terms.end());
  }
  append_line(text, "leaf_const", models, &LinearModel::constant);
  append_line(text, "num_features", models, [](const auto& model) { return model.terms.size(); });
  append_line(text, "leaf_features", terms, &Term::feature);
  append_line(text, "leaf_coeff", terms, &Term::coefficient);
}

void append_tree(std::string& text, const Tree& tree, int short_digits) {
  using Split = Tree::Split;
  using Leaf = Tree::Leaf;
  std::vector<double> thresholds;
  std::vector<std::size_t> boundaries{0};
  std::vector<u32> words;
  for (const Split& split : tree.splits) {
    const bool numerical = split.categories.empty();
    thresholds.push_back(numerical ? split.threshold : double(boundaries.size() - 1));
    if (numerical) continue;
    words.insert(words.end(), split.categories.begin(), split.categories.end());
    boundaries.push_back(words.size());
  }
  append_line(text, "num_leaves", std::array{tree.leaves.size()});
  append_line(text, "num_cat", std::array{boundaries.size() - 1});
  append_line(text, "split_feature", tree.splits, &Split::feature);
  append_line(text, "split_gain", tree.splits, &Split::gain, short_digits);
  append_line(text, "threshold", thresholds);
  append_line(text, "decision_type", tree.splits, &decision_type);
  append_line(text, "left_child", tree.splits, &Split::left);
  append_line(text, "right_child", tree.splits, &Split::right);
  append_line(text, "leaf_value", tree.leaves, &Leaf::value);
  // LightGBM gives the only leaf of a tree no weight, unless it is linear.
  const bool has_weights = !tree.splits.empty() || tree.is_linear();
  append_line(text, "leaf_weight",
              std::span(tree.leaves).first(has_weights ? tree.leaves.size() : 0), &Leaf::weight);
  append_line(text, "leaf_count", tree.leaves, &Leaf::count);
  append_line(text, "internal_value", tree.splits, &Split::value, short_digits);
  append_line(text, "internal_weight", tree.splits, &Split::weight, short_digits);
  append_line(text, "internal_count", tree.splits, &Split::count);
  if (!words.empty()) {
    append_line(text, "cat_boundaries", boundaries);
    append_line(text, "cat_threshold", words);
  }
  text += tree.is_linear() ? "is_linear=1\n" : "is_linear=0\n";
  if (tree.is_linear()) append_linear_models(text, tree.linear);
  append_line(text, "shrinkage", std::array{tree.shrinkage}, std::identity{}, short_digits);
  text += "\n\n";
}

std::string header(const Model& model) {
  std::string text = "tree\nversion=v4\n";
  append_line(text, "num_class", std::array{model.loss.outputs});
  append_line(text, "num_tree_per_iteration", std::array{model.loss.outputs});
  append_line(text, "label_index", std::array{model.label_index});
  append_line(text, "max_feature_idx", std::array{i64(model.features()) - 1});
  if (!model.loss.is_custom()) text += concat(model.loss.line_name(), '=', model.loss.line(), '\n');
  if (model.averages) text += "average_output\n";
  append_line(text, "feature_names", model.feature_names);
  if (!model.monotone_constraints.empty()) {
    append_line(text, "monotone_constraints", model.monotone_constraints);
  }
  append_line(text, "feature_infos", model.feature_infos);
  // Without its last line, such a model would give a frame's categories the wrong codes.
  if (model.pandas_categorical.starts_with("[[")) {
    text += model.pandas_categorical_columns.empty() ? "needs_pandas_categorical"
                                                     : "needs_pandas_categorical=";
    append_joined(text, model.pandas_categorical_columns, " ", std::identity{});
    text += '\n';
  }
  return text;
}

void append_importances(std::string& text, const Model& model, const TextOptions& options) {
  std::vector<double> totals = model.importances(options.importance, options.rounds.count);
  for (double& total : totals) total = total >= 1 ? std::min(std::trunc(total), 0x1p63) : 0;
  std::vector<u32> order(totals.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](u32 feature) { return totals[feature]; });
  text += "\nfeature_importances:\n";
  for (const u32 feature : order) {
    if (totals[feature] == 0) break;
    append_line(text, model.feature_names[feature], std::array{u64(totals[feature])});
  }
}

}  // namespace

std::string to_text(const Model& model, const TextOptions& options) {
  const Interruptible interruptible;
  std::string trees;
  std::vector<std::size_t> sizes;
  for (const Tree& tree : model.trees_of(options.rounds)) {
    const std::size_t start = trees.size();
    append_line(trees, "Tree", std::array{sizes.size()});
    append_tree(trees, tree, options.exact ? full_digits : 6);
    sizes.push_back(trees.size() - start);
    poll_interrupt();
  }
  std::string text = header(model);
  append_line(text, "tree_sizes", sizes);
  ((text += '\n') += trees) += "end of trees\n";
  append_importances(text, model, options);
  if (!model.parameters.empty()) {
    text += "\nparameters:\n";
    for (auto [name, value] : model.parameters) {
      std::ranges::replace_if(value, [](char c) { return c == '\n' || c == '\r'; }, ' ');
      text += concat('[', name, ": ", value, "]\n");
    }
    text += "\nend of parameters\n";
  }
  return std::move(text) + "\npandas_categorical:" + model.pandas_categorical + '\n';
}

}  // namespace tanglewood::boost
